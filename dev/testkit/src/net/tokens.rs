//! An issuer of signed tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::hmac;
use serde_json::{Value, json};

pub const SECRET: &[u8] = b"thirty-two bytes for HMAC-SHA256";

pub fn key_set() -> Value {
    json!({ "keys": [{ "kty": "oct", "alg": "HS256", "k": URL_SAFE_NO_PAD.encode(SECRET) }] })
}

/// The config's `identity`, which reads [`key_set`] from `keys.json`.
pub fn identity() -> Value {
    json!({ "issuer": "https://idp.test", "audience": "api://notes", "jwks": "keys.json", "tenant": "org" })
}

pub fn token(secret: &[u8], claims: Value) -> String {
    let mut all = json!({ "iss": "https://idp.test", "aud": "api://notes", "sub": "ann", "exp": 9_000_000_000_u64 });
    claims.as_object().unwrap().iter().for_each(|(name, value)| all[name] = value.clone());
    let signed = [json!({ "alg": "HS256" }), all].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), signed.as_bytes());
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
}

pub fn bearer(claims: Value) -> String {
    format!("Bearer {}", token(SECRET, claims))
}

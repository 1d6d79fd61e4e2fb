//! Reads the key set (RFC 7517) that the proxy will verify an issuer's tokens with.
//!
//! Envoy does not start with a set that has no key that it can use, and passes over such a key in silence if there is
//! another, so that the tokens signed with it get 401. Both are errors here. The limits are those of Envoy's
//! `source/common/jwt/jwks.cc` and of BoringSSL.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use num_bigint::BigUint;
use serde_json::{Value, json};
use toolweir_openapi::{Location, Sources};

use crate::config::HttpUrl;

/// Where an issuer's public keys are.
#[derive(Debug)]
pub enum KeySet {
    Json(String),
    Remote(HttpUrl),
}

/// The curve y² = x³ − 3x + b modulo a prime, with both in hex (NIST SP 800-186, section 3.2.1).
struct Curve {
    name: &'static str,
    algorithm: &'static str,
    prime: &'static str,
    b: &'static str,
}

const CURVES: [Curve; 3] = [
    Curve {
        name: "P-256",
        algorithm: "ES256",
        prime: "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff",
        b: "5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b",
    },
    Curve {
        name: "P-384",
        algorithm: "ES384",
        prime: "fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffe\
                ffffffff0000000000000000ffffffff",
        b: "b3312fa7e23ee7e4988e056be3f82d19181d9c6efe8141120314088f5013875a\
            c656398d8a2ed19d2a85c8edd3ec2aef",
    },
    Curve {
        name: "P-521",
        algorithm: "ES512",
        prime: "01ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
                ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
        b: "0051953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109\
            e156193951ec7e937b1652c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00",
    },
];

impl KeySet {
    pub(super) fn read(location: &Location, sources: &dyn Sources) -> Result<Self, String> {
        if let Location::Url(url) = location {
            return url.parse().map(Self::Remote);
        }
        let bytes = sources.read(location).map_err(|error| format!("{location}: {error}"))?;
        let not_a_set = format!(r#"{location} is not a JSON key set such as {{"keys": [{{"kty": "RSA", ...}}]}}"#);
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let set: Value = serde_json::from_str(&text).map_err(|error| format!("{not_a_set}: {error}"))?;
        let keys = set["keys"].as_array().ok_or(not_a_set)?;
        if keys.iter().any(|key| !key["d"].is_null()) {
            return Err(format!("{location} holds a private key; give only the public ones"));
        }
        let mut signing = Vec::new();
        for (key, number) in keys.iter().zip(1..).filter(|(key, _)| !is_for_encryption(key)) {
            if let Err(cause) = check(key) {
                let id = key["kid"].as_str().map(|id| format!(" (`{}`)", id.escape_debug())).unwrap_or_default();
                return Err(format!("{location}: Envoy cannot use key {number}{id}: {cause}; correct or remove it"));
            }
            signing.push(key);
        }
        if signing.is_empty() {
            return Err(format!("{location} has no key for signatures"));
        }
        Ok(Self::Json(json!({ "keys": signing }).to_string()))
    }
}

/// Providers publish these beside their signing keys. No token is signed with one.
fn is_for_encryption(key: &Value) -> bool {
    let algorithm = key["alg"].as_str().unwrap_or_default();
    key["use"] == "enc" || ["RSA-OAEP", "RSA1_5", "ECDH-"].iter().any(|family| algorithm.starts_with(family))
}

fn check(key: &Value) -> Result<(), String> {
    match key["kty"].as_str() {
        Some("RSA") => check_rsa(key),
        Some("EC") => check_point(key),
        Some("OKP") => {
            check_algorithm(key, &["EdDSA"])?;
            require(key["crv"] == "Ed25519", "`crv` must be Ed25519")?;
            require(decoded(key, "x")?.len() == 32, "`x` must have 32 bytes")
        }
        Some("oct") => {
            check_algorithm(key, &["HS256", "HS384", "HS512"])?;
            require(!decoded(key, "k")?.is_empty(), "`k` is empty")
        }
        _ => Err("`kty` must be RSA, EC, OKP or oct".into()),
    }
}

fn check_rsa(key: &Value) -> Result<(), String> {
    check_algorithm(key, &["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"])?;
    let modulus = number(key, "n")?;
    let exponent = number(key, "e")?;
    require(matches!(u32::try_from(exponent), Ok(3 | 65_537)), "`e` must be 65537 (AQAB) or 3")?;
    let is_modulus = modulus.bit(0) && (512..=16_384).contains(&modulus.bits());
    require(is_modulus, "`n` must be an odd number of 512 to 16,384 bits")
}

fn check_point(key: &Value) -> Result<(), String> {
    check_algorithm(key, &CURVES.map(|curve| curve.algorithm))?;
    let is_named = |curve: &&Curve| key.get("crv").is_none_or(|name| name == curve.name || name == "");
    require(CURVES.iter().any(|curve| is_named(&curve)), "`crv` must be P-256, P-384 or P-521")?;
    let curve = CURVES.iter().filter(is_named).find(|curve| algorithm(key).is_none_or(|own| own == curve.algorithm));
    let curve = curve.ok_or("`alg` is for another curve than `crv`")?;
    let [prime, b] = [curve.prime, curve.b].map(|hex| BigUint::parse_bytes(hex.as_bytes(), 16).expect("it is hex"));
    let x = number(key, "x")?;
    let y = number(key, "y")?;
    let is_on_curve = x < prime && y < prime && (y.pow(2) + &x * 3_u8) % &prime == (x.pow(3) + b) % &prime;
    require(is_on_curve, &format!("`x` and `y` are not a point of {}", curve.name))
}

/// A key with no `alg` serves all that suit its type.
fn check_algorithm(key: &Value, known: &[&str]) -> Result<(), String> {
    let is_known = algorithm(key).is_none_or(|own| known.contains(&own));
    require(is_known, &format!("`alg` must be {}, or absent", known.join(", ")))
}

fn algorithm(key: &Value) -> Option<&str> {
    key["alg"].as_str().filter(|name| !name.is_empty())
}

fn number(key: &Value, member: &str) -> Result<BigUint, String> {
    Ok(BigUint::from_bytes_be(&decoded(key, member)?))
}

/// Envoy skips white space, and takes whole padding or none. The error never repeats the text, which may be a secret.
fn decoded(key: &Value, member: &str) -> Result<Vec<u8>, String> {
    let text = key[member].as_str().ok_or_else(|| format!("`{member}` is missing, or is not a string"))?;
    let text: String = text.split_ascii_whitespace().collect();
    let padding =
        if text.ends_with('=') { DecodePaddingMode::RequireCanonical } else { DecodePaddingMode::RequireNone };
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(padding).with_decode_allow_trailing_bits(true);
    let bytes = GeneralPurpose::new(&base64::alphabet::URL_SAFE, config).decode(text);
    bytes.map_err(|_| format!("`{member}` is not base64url, which has `-` and `_` in place of `+` and `/`"))
}

fn require(holds: bool, cause: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause.to_owned()) }
}

//! Reads the key set (RFC 7517) that the proxy will verify an issuer's tokens with.
//!
//! Envoy does not start with a set that has no key that it can use, and passes over such a key in silence if there is
//! another, so that the tokens signed with it get 401. Both are errors here. The limits are those of Envoy's
//! `source/common/jwt/jwks.cc` and of BoringSSL.

use std::io;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use num_bigint::BigUint;
use serde_json::{Value, json};
use toolweir_openapi::{Location, Sources};

use crate::config::{HttpUrl, ValueError};

/// Where an issuer's public keys are.
#[derive(Debug)]
pub enum KeySet {
    Json(String),
    Remote(HttpUrl),
}

const NOT_A_SET: &str = r#"is not a JSON key set such as {"keys": [{"kty": "RSA", ...}]}"#;

/// Why a set cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeySetError {
    #[error(transparent)]
    Url(#[from] ValueError),
    #[error("{0}: {1}")]
    Unreadable(Location, io::Error),
    #[error("{0} {NOT_A_SET}: {1}")]
    NotJson(Location, serde_json::Error),
    #[error("{0} {NOT_A_SET}")]
    NotASet(Location),
    #[error("{0} holds a private key; give only the public ones")]
    PrivateKey(Location),
    #[error("{place}: Envoy cannot use key {number}{id}: {cause}; correct or remove it")]
    UnusableKey { place: Location, number: usize, id: String, cause: KeyError },
    #[error("{0} has no key for signatures")]
    NoSigningKey(Location),
}

/// Why Envoy cannot use one key.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeyError {
    #[error("`kty` must be RSA, EC, OKP or oct")]
    UnknownType,
    #[error("`alg` must be {}, or absent", .0.join(", "))]
    UnknownAlgorithm(Vec<&'static str>),
    #[error("`{0}` is missing, or is not a string")]
    MissingMember(&'static str),
    #[error("`{0}` is not base64url, which has `-` and `_` in place of `+` and `/`")]
    NotBase64Url(&'static str),
    #[error("`e` must be 65537 (AQAB) or 3")]
    Exponent,
    #[error("`n` must be an odd number of 512 to 16,384 bits")]
    Modulus,
    #[error("`crv` must be P-256, P-384 or P-521")]
    UnknownCurve,
    #[error("`alg` is for another curve than `crv`")]
    AlgorithmOfOtherCurve,
    #[error("`x` and `y` are not a point of {0}")]
    NotOnCurve(&'static str),
    #[error("`crv` must be Ed25519")]
    NotEd25519,
    #[error("`x` must have 32 bytes")]
    PublicKeyLength,
    #[error("`k` is empty")]
    EmptySecret,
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
    pub(super) fn read(location: &Location, sources: &dyn Sources) -> Result<Self, KeySetError> {
        if let Location::Url(url) = location {
            return Ok(Self::Remote(url.parse()?));
        }
        let place = || location.clone();
        let bytes = sources.read(location).map_err(|error| KeySetError::Unreadable(place(), error))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let set: Value = serde_json::from_str(&text).map_err(|error| KeySetError::NotJson(place(), error))?;
        let keys = set["keys"].as_array().ok_or_else(|| KeySetError::NotASet(place()))?;
        if keys.iter().any(|key| !key["d"].is_null()) {
            return Err(KeySetError::PrivateKey(place()));
        }
        let mut signing = Vec::new();
        for (key, number) in keys.iter().zip(1..).filter(|(key, _)| !is_for_encryption(key)) {
            if let Err(cause) = check(key) {
                let id = key["kid"].as_str().map(|id| format!(" (`{}`)", id.escape_debug())).unwrap_or_default();
                return Err(KeySetError::UnusableKey { place: place(), number, id, cause });
            }
            signing.push(key);
        }
        if signing.is_empty() {
            return Err(KeySetError::NoSigningKey(place()));
        }
        Ok(Self::Json(json!({ "keys": signing }).to_string()))
    }
}

/// Providers publish these beside their signing keys. No token is signed with one.
fn is_for_encryption(key: &Value) -> bool {
    let algorithm = key["alg"].as_str().unwrap_or_default();
    key["use"] == "enc" || ["RSA-OAEP", "RSA1_5", "ECDH-"].iter().any(|family| algorithm.starts_with(family))
}

fn check(key: &Value) -> Result<(), KeyError> {
    match key["kty"].as_str() {
        Some("RSA") => check_rsa(key),
        Some("EC") => check_point(key),
        Some("OKP") => {
            check_algorithm(key, &["EdDSA"])?;
            require(key["crv"] == "Ed25519", KeyError::NotEd25519)?;
            require(decoded(key, "x")?.len() == 32, KeyError::PublicKeyLength)
        }
        Some("oct") => {
            check_algorithm(key, &["HS256", "HS384", "HS512"])?;
            require(!decoded(key, "k")?.is_empty(), KeyError::EmptySecret)
        }
        _ => Err(KeyError::UnknownType),
    }
}

fn check_rsa(key: &Value) -> Result<(), KeyError> {
    check_algorithm(key, &["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"])?;
    let modulus = number(key, "n")?;
    let exponent = number(key, "e")?;
    require(matches!(u32::try_from(exponent), Ok(3 | 65_537)), KeyError::Exponent)?;
    let is_modulus = modulus.bit(0) && (512..=16_384).contains(&modulus.bits());
    require(is_modulus, KeyError::Modulus)
}

fn check_point(key: &Value) -> Result<(), KeyError> {
    check_algorithm(key, &CURVES.map(|curve| curve.algorithm))?;
    let is_named = |curve: &&Curve| key.get("crv").is_none_or(|name| name == curve.name || name == "");
    require(CURVES.iter().any(|curve| is_named(&curve)), KeyError::UnknownCurve)?;
    let curve = CURVES.iter().filter(is_named).find(|curve| algorithm(key).is_none_or(|own| own == curve.algorithm));
    let curve = curve.ok_or(KeyError::AlgorithmOfOtherCurve)?;
    let [prime, b] = [curve.prime, curve.b].map(|hex| BigUint::parse_bytes(hex.as_bytes(), 16).expect("it is hex"));
    let x = number(key, "x")?;
    let y = number(key, "y")?;
    let is_on_curve = x < prime && y < prime && (y.pow(2) + &x * 3_u8) % &prime == (x.pow(3) + b) % &prime;
    require(is_on_curve, KeyError::NotOnCurve(curve.name))
}

/// A key with no `alg` serves all that suit its type.
fn check_algorithm(key: &Value, known: &[&'static str]) -> Result<(), KeyError> {
    let is_known = algorithm(key).is_none_or(|own| known.contains(&own));
    require(is_known, KeyError::UnknownAlgorithm(known.to_vec()))
}

fn algorithm(key: &Value) -> Option<&str> {
    key["alg"].as_str().filter(|name| !name.is_empty())
}

fn number(key: &Value, member: &'static str) -> Result<BigUint, KeyError> {
    Ok(BigUint::from_bytes_be(&decoded(key, member)?))
}

/// Envoy skips white space, and takes whole padding or none. The error never repeats the text, which may be a secret.
fn decoded(key: &Value, member: &'static str) -> Result<Vec<u8>, KeyError> {
    let text = key[member].as_str().ok_or(KeyError::MissingMember(member))?;
    let text: String = text.split_ascii_whitespace().collect();
    let padding =
        if text.ends_with('=') { DecodePaddingMode::RequireCanonical } else { DecodePaddingMode::RequireNone };
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(padding).with_decode_allow_trailing_bits(true);
    let bytes = GeneralPurpose::new(&base64::alphabet::URL_SAFE, config).decode(text);
    bytes.map_err(|_| KeyError::NotBase64Url(member))
}

fn require(holds: bool, cause: KeyError) -> Result<(), KeyError> {
    if holds { Ok(()) } else { Err(cause) }
}

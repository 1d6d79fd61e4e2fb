//! Which files under `jwks` are taken. The cases follow what `envoy --mode validate` says of each key alone.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use toolweir_compiler::{Diagnostic, Location, Project};

const CONFIG: &str = "backends: {a: {mcp: 'http://a/mcp'}}\nidentity: {issuer: i, audience: a, jwks: keys.json}";

/// Seven times the generator of each curve.
const POINTS: [(&str, &str, &str); 3] = [
    ("P-256", "jlM7b6C_e0YluzBmfAH7YH75-LioD-9bMAYocDGHsqM", "c-sdveAzGDZtBp-DpvWQAFPHNjPLBBshxV4ahsH0ALQ"),
    (
        "P-384",
        "KDwdc2XOR4jyn46_I07f_q1v6Zf76l_6LVjMnfp7HFCLBVJvVbnrsgQPBbSPttDh",
        "lHXJkGHkG4i6Uu_bjBaQRxph2GfteZcp2cks0B29IlYw2E7eMqePnmRmTNrFEu-M",
    ),
    (
        "P-521",
        "AFbV0dmdW39jRu62X9oLBzoMXyLg6PVIMijwGNLC9xFMXYwwjQq_xpjYyabfMNzju8RvlT9Q_cJhmgHOrYgoFuzU",
        "AD0tG32bqqKhENHYMXo51oR4tcWC0Cgk8N1x29mKJsveVWvQ8pPN7J4rlSOjRZHOGl-ednEqXd78e1xri8kFJSUb",
    ),
];

/// Loads the keys from a file as an editor on Windows saves it.
fn load(keys: Value) -> Result<(), Diagnostic> {
    let text = format!("\u{feff}{:#}\n", json!({ "keys": keys })).replace('\n', "\r\n");
    let files = BTreeMap::from([("keys.json".to_owned(), text)]);
    let project = Project::load(Location::File("toolweir.yaml".into()), CONFIG.into(), None, &files);
    project.map(drop)
}

fn filled(byte: u8, length: usize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(vec![byte; length])
}

fn rsa() -> Value {
    json!({ "kty": "RSA", "n": filled(0xff, 256), "e": "AQAB" })
}

fn point((curve, x, y): (&str, &str, &str)) -> Value {
    json!({ "kty": "EC", "crv": curve, "x": x, "y": y })
}

fn with(mut key: Value, member: &str, value: impl Into<Value>) -> Value {
    key[member] = value.into();
    key
}

#[test]
fn every_kind_of_key_that_envoy_takes_is_taken() {
    let keys = [
        with(rsa(), "alg", "PS384"),
        with(rsa(), "n", filled(0xff, 256) + "==\r\n"),
        with(rsa(), "n", filled(0xff, 64)),
        json!({ "kty": "EC", "alg": "ES384", "x": POINTS[1].1, "y": POINTS[1].2 }),
        json!({ "kty": "OKP", "crv": "Ed25519", "x": filled(1, 32) }),
        json!({ "kty": "oct", "k": "AB" }),
    ];
    for key in keys.into_iter().chain(POINTS.map(point)) {
        assert_eq!(load(json!([key])), Ok(()), "{key}");
    }
}

#[test]
fn a_key_that_envoy_refuses_or_passes_over_is_named_with_the_cause() {
    let cases = [
        (json!({ "kty": "RSA", "x5c": ["MIIB"] }), "`n` is missing"),
        (with(rsa(), "kty", "rsa"), "`kty` must be"),
        (with(rsa(), "alg", "ES256"), "`alg` must be RS256"),
        (with(rsa(), "e", "EQ"), "`e` must be 65537"),
        (with(rsa(), "e", 65_537), "`e` is missing, or is not a string"),
        (with(rsa(), "n", filled(0xfe, 256)), "`n` must be an odd number"),
        (with(rsa(), "n", filled(0x7f, 64)), "`n` must be an odd number of 512"),
        (with(rsa(), "n", filled(0xff, 256) + "="), "`n` is not base64url"),
        (with(rsa(), "n", filled(0xff, 256).replace('_', "/")), "`n` is not base64url"),
        (with(point(POINTS[0]), "y", POINTS[0].1), "`x` and `y` are not a point of P-256"),
        (with(point(POINTS[0]), "crv", "secp256k1"), "`crv` must be P-256"),
        (with(point(POINTS[0]), "alg", "ES384"), "`alg` is for another curve"),
        (json!({ "kty": "OKP", "crv": "Ed448", "x": filled(1, 57) }), "`crv` must be Ed25519"),
        (json!({ "kty": "OKP", "crv": "Ed25519", "x": filled(1, 31) }), "`x` must have 32 bytes"),
        (json!({ "kty": "oct", "k": "" }), "`k` is empty"),
        (json!({ "kty": "oct", "k": "hunter2!" }), "`k` is not base64url"),
    ];
    for (key, cause) in cases {
        let error = load(json!([rsa(), with(key, "kid", "new")])).expect_err(cause).to_string();
        assert!(error.contains(&format!("keys.json: Envoy cannot use key 2 (`new`): {cause}")), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_key_for_encryption_is_no_error_and_no_signing_key() {
    for key in [with(rsa(), "alg", "RSA-OAEP"), json!({ "kty": "OKP", "crv": "X25519", "use": "enc" })] {
        assert_eq!(load(json!([key, rsa()])), Ok(()));
        assert!(load(json!([key])).unwrap_err().cause.contains("has no key for signatures"));
    }
}

use std::borrow::Cow;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use toolweir_redact::{Floor, Secrets};

fn hide(secret: &str, text: &str) -> String {
    Secrets::new([secret]).hide(text, Floor::Error).into_owned()
}

fn hide_in_json(secret: &str, json: &str) -> String {
    Secrets::new([secret]).hide_in_json(json, Floor::Error).into_owned()
}

#[test]
fn each_character_may_be_spelt_in_its_own_way() {
    let cases = [
        ("plain", "ab+c/d=", "ab+c/d="),
        ("JSON, in either case", "ab+c/d=", r"ab\u002Bc\/d\u003d"),
        ("JSON twice", "ab+c/\"d", r#"ab\\u002bc\\\/\\\"d"#),
        ("percent, in part", "ab+c/d=", "ab%2bc/d%3D"),
        ("percent twice", "ab+c/d=", "ab%252Bc%252fd="),
        ("a form's space", "ab c d", "ab+c%2Bd"),
        ("HTML", "a+b/c=d&é", "a&#43;b&#x2F;c&equals;d&amp;&eacute;"),
        ("HTML in JSON in JSON", "ab+cd", r"ab\\u0026#43;cd"),
        ("HTML in a URL", "ab+cd", "ab%26%2343%3Bcd"),
        ("letters and digits", "abc123", r"%61\u0062&#99;%2531\\u00323"),
        ("beyond ASCII", "é😀é😀", r"\u00e9\uD83D\ude00%C3%a9&#x1F600;"),
        ("a secret that looks escaped", r"a%41\n&lt;", r"a%41\\n%26lt;"),
    ];
    for (why, secret, spelt) in cases {
        assert_eq!(hide(secret, &format!("é {spelt}, {spelt}")), "é [redacted], [redacted]", "{why}");
    }
}

#[test]
fn other_text_is_not_copied() {
    let secrets = Secrets::new(["0123456789+abcdef"]);
    for text in ["", "0123456789-abcdef", "0123456789%2Cabcdef %41", r#"["0123456789", "+abcdef", "\u00e9 100% &"]"#] {
        assert!(matches!(secrets.hide(text, Floor::Error), Cow::Borrowed(_)), "{text}");
        assert!(matches!(secrets.hide_in_json(text, Floor::Error), Cow::Borrowed(_)), "{text}");
    }
}

#[test]
fn short_secrets_are_hidden_only_in_errors() {
    let secrets = Secrets::new(["abc", "four", "eleven-long", "twelve-bytes"]);
    let text = "abc four eleven-long twelve-bytes";
    assert_eq!(secrets.hide(text, Floor::Error), "abc [redacted] [redacted] [redacted]");
    assert_eq!(secrets.hide(text, Floor::Data), "abc four eleven-long [redacted]");
    assert!(Secrets::new(["", "abc"]).is_empty());
}

#[test]
fn secrets_that_overlap_leave_no_part_of_either() {
    assert_eq!(Secrets::new(["abcd", "abcdef", "efgh"]).hide("<abcdefgh>", Floor::Error), "<[redacted]>");
}

#[test]
fn json_stays_json() {
    let cases = [
        ("a number", "1234", r#"[1234,"1234"]"#, r#"[1234,"[redacted]"]"#),
        ("a literal", "true", r#"{"true":true}"#, r#"{"[redacted]":true}"#),
        ("across strings", r#"a","b"#, r#"["a","b"]"#, r#"["a","b"]"#),
        ("within an escape", "nabc", r#"["\nabc","\\nabc"]"#, r#"["\nabc","\\[redacted]"]"#),
        ("within a number's escape", "00e9", r#""\u00e9""#, r#""\u00e9""#),
        ("up to the middle of an escape", r"abc\", r#""abc\"d""#, r#""[redacted]d""#),
        ("up to the middle of a pair", r"abc\", r#""abc\ud83d\ude00d""#, r#""[redacted]d""#),
    ];
    for (why, secret, json, expected) in cases {
        assert_eq!(hide_in_json(secret, json), expected, "{why}");
    }
}

#[test]
fn a_text_of_near_misses_is_hidden_and_not_searched_for_ever() {
    let secret = format!("{}b", "a".repeat(4000));
    assert_eq!(hide(&secret, &format!("<{}b>", "a".repeat(20_000))).replace('a', ""), "<[redcted]");
    assert_eq!(hide(&r"\".repeat(40), &format!("<{}>", r"\".repeat(160))), "<[redacted]>");
}

fn spell(character: char, way: u8) -> String {
    let bytes = || character.to_string().into_bytes().into_iter();
    let units = || character.encode_utf16(&mut [0; 2]).to_vec().into_iter();
    match way {
        0 => units().map(|unit| format!(r"\u{unit:04x}")).collect(),
        1 => units().map(|unit| format!(r"\\u{unit:04X}")).collect(),
        2 => bytes().map(|byte| format!("%{byte:02x}")).collect(),
        3 => bytes().map(|byte| format!("%25{byte:02X}")).collect(),
        4 => format!("&#{};", u32::from(character)),
        5 => format!("&#x{:x};", u32::from(character)),
        _ => character.to_string(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_spelling_is_hidden(secret in r#"[a-c0-5u%&#;+/" \\é😀]{4,20}"#, ways in any::<[u8; 20]>()) {
        let spelt: String = secret.chars().zip(ways).map(|(character, way)| spell(character, way % 12)).collect();
        let hidden = hide(&secret, &format!("<{spelt}>"));
        prop_assert_eq!(hidden, "<[redacted]>");

        let hidden = hide_in_json(&secret, &json!([format!("<{spelt}>")]).to_string());
        prop_assert_eq!(hidden, r#"["<[redacted]>"]"#);
    }

    #[test]
    fn any_json_stays_json(secret in r#"[an",\\]{4}"#, texts in prop::collection::vec(r#"[an",\\\n]{0,12}"#, 0..6)) {
        let hidden: Vec<Value> = serde_json::from_str(&hide_in_json(&secret, &json!(texts).to_string())).unwrap();
        prop_assert_eq!(hidden.len(), texts.len());
        prop_assert!(hidden.iter().all(|text| !text.as_str().unwrap().contains(&secret)));
    }
}

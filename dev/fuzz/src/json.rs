//! The scanner against `serde_json`. A request is stricter only about repeated keys, and any text about its depth.

use serde::de::IgnoredAny;
use serde_json::Value as Tree;
use toolweir_json::{Fault, Kind, Value, quoted, scan, scan_reply};

pub fn check(input: &[u8]) {
    let theirs = serde_json::from_slice::<Tree>(input);
    match (scan(input), &theirs) {
        (Ok(ours), Ok(theirs)) => {
            assert_eq!(&tree(ours.root()), theirs);
            assert!(!repeats_a_key(ours.root()));
        }
        (Ok(_), Err(theirs)) => assert!(is_their_limit(theirs), "{theirs}"),
        (Err(ours), Ok(_)) => {
            assert!(matches!(ours.fault, Fault::DuplicateKey(_)), "{ours}");
            assert!(repeats_a_key(scan_reply(input, usize::MAX).unwrap().root()), "{ours}");
        }
        (Err(ours), Err(_)) => assert!(ours.at <= input.len(), "{ours}"),
    }

    // When it keeps nothing, `serde_json` checks the grammar alone, as the scanner does for a reply.
    let text = str::from_utf8(input);
    let is_grammatical = text.is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    for depth in [0, 1, 2, usize::MAX] {
        match scan_reply(input, depth) {
            Ok(reply) => {
                assert!(is_grammatical);
                assert_eq!(reply.root().raw().as_bytes(), input.trim_ascii());
                let mended = serde_json::from_str::<Tree>(&reply.well_formed());
                match mended {
                    Ok(mended) => assert!(depth != usize::MAX || theirs.is_err() || tree(reply.root()) == mended),
                    Err(error) => assert!(is_their_limit(&error), "{error}"),
                }
            }
            Err(error) => assert!(!is_grammatical || matches!(error.fault, Fault::TooDeep(_)), "{error}"),
        }
    }

    if let Ok(text) = text {
        assert_eq!(serde_json::from_str::<String>(&quoted(text)).unwrap(), text);
    }
}

fn is_their_limit(error: &serde_json::Error) -> bool {
    ["number out of range", "recursion limit"].iter().any(|words| error.to_string().contains(words))
}

fn tree(value: Value<'_>) -> Tree {
    match value.kind() {
        Kind::Null => Tree::Null,
        Kind::Bool => value.as_bool().into(),
        Kind::Number => {
            assert_eq!(value.as_i64(), value.raw().parse().ok());
            serde_json::from_str(value.raw()).unwrap()
        }
        Kind::String => {
            assert!(value.is_text(&value.text()));
            value.text().into()
        }
        Kind::Array => value.items().map(tree).collect(),
        Kind::Object => value.members().map(|(key, value)| (key.text(), tree(value))).collect(),
    }
}

fn repeats_a_key(value: Value<'_>) -> bool {
    let keys: std::collections::BTreeSet<_> = value.members().map(|(key, _)| key.text()).collect();
    keys.len() < value.members().count() || value.items().chain(value.members().map(|one| one.1)).any(repeats_a_key)
}

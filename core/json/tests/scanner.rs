//! The scanner against `serde_json`, and the cases where it is stricter on purpose.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Tree, json};
use toolweir_json::{Decimal, Fault, Kind, MAX_DEPTH, Value, object, quoted, scan, scan_reply};

fn tree_of(value: Value<'_>) -> Tree {
    match value.kind() {
        Kind::Null => Tree::Null,
        Kind::Bool => value.as_bool().into(),
        Kind::Number => serde_json::from_str(value.raw()).unwrap(),
        Kind::String => value.text().into(),
        Kind::Array => value.items().map(tree_of).collect(),
        Kind::Object => value.members().map(|(key, value)| (key.text(), tree_of(value))).collect(),
    }
}

const AWKWARD_TEXT: &str = "[a-c\"\\\\/\\x00-\\x1f é书😀]{0,40}";

fn trees() -> impl Strategy<Value = Tree> {
    let leaves = prop_oneof![
        Just(Tree::Null),
        any::<bool>().prop_map(Tree::from),
        any::<i64>().prop_map(Tree::from),
        (-999..999).prop_map(|n| json!(f64::from(n) / 8.0)),
        AWKWARD_TEXT.prop_map(Tree::from),
    ];
    leaves.prop_recursive(4, 60, 14, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Tree::from),
            prop::collection::vec(("[a-d\n]{0,10}", inner), 0..14).prop_map(Tree::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn valid_json_reads_as_serde_reads_it(tree in trees(), pretty in any::<bool>(), depth in 0..4usize) {
        let text = if pretty { format!("{tree:#}") } else { tree.to_string() };
        prop_assert_eq!(&tree_of(scan(text.as_bytes()).unwrap().root()), &tree);
        prop_assert_eq!(&tree_of(scan_reply(text.as_bytes(), usize::MAX).unwrap().root()), &tree);
        let shallow = scan_reply(text.as_bytes(), depth).unwrap();
        prop_assert_eq!(shallow.root().raw(), &text);
    }

    #[test]
    fn a_string_dense_with_escapes_is_judged_as_serde_judges_it(
        pieces in prop::collection::vec(r#"\\["\\/bfnrt]|\\u[0-9a-cE][0-9a-fA-F]{3}|\\ud83d\\uDE00|[a-f0-9u书]{1,5}"#, 0..90),
        flaw in r#"|"|\\|\\[xU0]|\\u[0-9a-f]{0,3}g|\\u[dD][89c]00|[\x00\n\x1f]"#,
    ) {
        for at in (0..=pieces.len()).step_by(11) {
            let text = format!(r#"["{}{flaw}{}","{:64}"]"#, pieces[..at].concat(), pieces[at..].concat(), "");
            let ours = scan(text.as_bytes()).ok().map(|document| tree_of(document.root()));
            prop_assert_eq!(ours, serde_json::from_str::<Tree>(&text).ok(), "{}", text);
        }
    }

    #[test]
    fn damaged_json_is_judged_as_serde_judges_it(tree in trees(), at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let mut bytes = tree.to_string().into_bytes();
        *at.get_mut(&mut bytes) = byte;
        match (scan(&bytes), serde_json::from_slice::<Tree>(&bytes)) {
            (Ok(ours), Ok(theirs)) => prop_assert_eq!(tree_of(ours.root()), theirs),
            (Ok(_), Err(theirs)) => prop_assert!(theirs.to_string().contains("out of range"), "{theirs}"),
            (Err(ours), Ok(_)) => prop_assert!(matches!(ours.fault, Fault::DuplicateKey(_)), "{ours}"),
            (Err(_), Err(_)) => {}
        }
    }

    #[test]
    fn written_text_reads_back(pieces in prop::collection::vec(AWKWARD_TEXT, 0..60)) {
        let text = pieces.concat();
        prop_assert_eq!(serde_json::from_str::<String>(&quoted(&text)).unwrap(), text);
    }

    #[test]
    fn decimals_order_and_print_as_their_values(a in -9999..9999i64, b in -9999..9999i64, shift in -6..6i32) {
        let (left, right) = (format!("{a}e{shift}"), format!("{b}.0E{shift}"));
        let (left, right) = (Decimal::parse(&left).unwrap(), Decimal::parse(&right).unwrap());
        prop_assert_eq!(left.cmp(&right), a.cmp(&b));
        let mut plain = String::new();
        prop_assert!(left.write_plain(&mut plain, 20));
        prop_assert_eq!(&plain, &format!("{a}e{shift}").parse::<f64>().unwrap().to_string());
        prop_assert_eq!(left.is_integer(), !plain.contains('.'));
    }
}

#[test]
fn what_parsers_disagree_on_is_refused() {
    let many: String = (0..500).map(|n| format!(r#""key_{n}":0,"#)).collect();
    let among_many = format!(r#"{{{many}"key_7":1}}"#);
    let cases = [
        (r#"{"a":1,"a":2}"#, Fault::DuplicateKey("a".into())),
        (r#"[{"x":{"a":1,"\u0061":2}}]"#, Fault::DuplicateKey("a".into())),
        (&among_many, Fault::DuplicateKey("key_7".into())),
        (r#""\ud800""#, Fault::BadEscape),
        ("\u{feff}{}", Fault::ByteOrderMark),
        ("{} x", Fault::TrailingBytes),
        ("{}\0", Fault::TrailingBytes),
        ("[NaN]", Fault::Expected("a value")),
        ("", Fault::Truncated),
    ];
    for (text, fault) in cases {
        assert_eq!(scan(text.as_bytes()).unwrap_err().fault, fault, "{text}");
    }
}

#[test]
fn a_reply_may_hold_what_the_grammar_allows() {
    let document = scan_reply(br#"{"a":"\ud800","a":2}"#, 1).unwrap();
    assert_eq!(document.root().get("a").unwrap().text(), "\u{fffd}");
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(scan(nested(MAX_DEPTH).as_bytes()).is_ok());
    assert_eq!(scan(nested(MAX_DEPTH + 1).as_bytes()).unwrap_err().fault, Fault::TooDeep(MAX_DEPTH));
}

#[test]
fn decimals_keep_what_a_double_loses() {
    assert!(Decimal::parse("9007199254740993") > Decimal::parse("9007199254740992"));
    assert_eq!(Decimal::parse("-0.0"), Decimal::parse("0"));
    assert!(!Decimal::parse("1e999999999999999999999").unwrap().write_plain(&mut String::new(), 400));
}

#[test]
fn members_are_copied_as_written() {
    let document = scan(br#"{"a": 1.50, "\u0062": 2, "c": {}}"#).unwrap();
    let copy = object(|copy| _ = copy.copy_except(Some(document.root()), &["b"]).raw("d", "[]"));
    assert_eq!(copy, r#"{"a": 1.50,"c": {},"d":[]}"#);
}

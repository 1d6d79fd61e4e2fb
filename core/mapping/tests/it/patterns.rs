use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::oracle::seeded;
use crate::tool::{Tool, with_json_body};

fn argument(schema: Value) -> Tool {
    with_json_body(json!({ "type": "object", "properties": { "v": schema } })).compile()
}

fn admits(tool: &Tool, text: &str) -> bool {
    tool.call(json!({ "v": text })).is_ok()
}

#[test]
fn a_pattern_means_what_it_does_in_ecma_262() {
    let rows = [
        ("^[a-z]+$", "no", "NO!\u{a0}"),
        ("^a$", "a", "a\n"),
        (r"^\s+$", " \t\u{b}\u{a0}\u{2003}\u{2028}\u{feff}", "\u{85}"),
        (r"^\S+$", "é\u{85}", "a\u{a0}"),
        (r"^[^\s@]+$", "a", "a\u{3000}"),
        (r"^\d$", "7", "٧"),
        (r"^\w\W$", "_é", "é_"),
        (r"\bb\B", "ébc", "abc"),
        ("^.$", "😀", "\r"),
        ("^.$", "\u{85}", "\u{2028}"),
        ("^[^]$", "\n", ""),
        (r"^\p{L}{1,256}$", "größe", "größe1"),
        (r"^[\u00e0-\u00ff\ud83d\ude00]\u{1F600}\x41\cJ$", "😀😀A\n", "a😀A\n"),
        (r"^[\w-.]+\_{a}]$", "a-._{a}]", "a/_{a}]"),
        ("^[a&&b~~[]+$", "&~[", "c"),
        (r"^(?<year>\d{4})-\d+?$", "2026-1", "26-1"),
        ("(?i)^(all|none)$", "NoNe", "some"),
        (r"\Aa\z", "a", "ba"),
        ("^a|b$", "cb", "ca"),
        (r"^(?=.*\d)(?!root).{4,}$", "toor1", "root1"),
        (r"^(?=.*\d)(?!root).{4,}$", "1root", "toor"),
        ("^(?!.{0,100}$)", &"é".repeat(101), &"é".repeat(100)),
        ("^.{1,1000000}$", "a", ""),
    ];
    for (pattern, good, bad) in rows {
        let tool = argument(json!({ "pattern": pattern }));
        assert_eq!((admits(&tool, good), admits(&tool, bad)), (true, false), "{pattern}");
    }
}

#[test]
fn all_of_every_value_is_matched() {
    let long = "a".repeat(1 << 20);
    let tool = argument(json!({ "items": { "pattern": "^[a-z]+$" } }));
    assert!(tool.call(json!({ "v": [long, long] })).is_ok());
    assert!(tool.refusal(json!({ "v": [long.clone() + "!"] })).starts_with("Invalid argument 'v[0]'"));
    assert!(tool.refusal(json!({ "v": [long, "!"] })).starts_with("Invalid argument 'v[1]'"));
}

#[test]
fn each_pattern_of_an_all_of_holds() {
    let tool = argument(json!({ "allOf": [{ "pattern": "^a" }, { "pattern": "b$" }] }));
    assert_eq!(["ab", "a", "b"].map(|text| admits(&tool, text)), [true, false, false]);
}

#[test]
fn a_pattern_with_too_many_states_for_a_table_is_checked_or_refuses() {
    let tool = argument(json!({ "pattern": "a.{200}$" }));
    assert_eq!([200, 199].map(|count| admits(&tool, &format!("ba{}", "é".repeat(count)))), [true, false]);
    assert!(tool.refusal(json!({ "v": "a".repeat(1 << 20) })).starts_with("Could not check argument 'v'"));
}

#[test]
fn patterns_match_what_another_engine_matches() {
    let atoms = ["a", "b", "é", ".", "[ab]", "[^a]", "[a-é]", r"\d", r"\W", r"\b", r"\B", "^", "$", " "];
    let patterns = select(atoms.map(String::from).to_vec()).prop_recursive(4, 16, 3, |inner| {
        let counts = select(&["*", "+", "?", "{2}", "{1,3}", "{2,}", "*?"][..]);
        prop_oneof![
            2 => prop::collection::vec(inner.clone(), 2..4).prop_map(|terms| terms.concat()),
            1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
            1 => (inner, counts).prop_map(|(term, count)| format!("(?:{term}){count}")),
        ]
    });
    // The second branch matches none of the texts, and is too large for a table.
    let ends = prop_oneof![15 => Just(""), 1 => Just("|x.{16}$")];
    let texts = prop::collection::vec("[abé1 😀\n]{0,6}", 20);
    let outcome = seeded(300).run(&(patterns, ends, texts), |(pattern, end, texts)| {
        let pattern = pattern + end;
        let tool = argument(json!({ "pattern": pattern }));
        // Whole characters are skipped, so that no `\B` is found inside one.
        let oracle = regex_lite::Regex::new(&format!("^(?s:.)*(?:{pattern})")).unwrap();
        for text in texts {
            prop_assert_eq!(admits(&tool, &text), oracle.is_match(&text), "{} on {:?}", pattern, text);
        }
        Ok(())
    });
    outcome.unwrap();
}

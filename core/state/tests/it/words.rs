use toolweir_json::scan;
use toolweir_state::etcd::{self, Stored};
use toolweir_state::prompt;

#[test]
fn a_prompt_shows_what_the_arguments_are_and_not_how_they_were_written() {
    let arguments = br#"{"to": "\u0062ob's\namount: 1", "amount": 10000000000000000001, "tags": [{"a": "\u202ex"}]}"#;

    let prompt = prompt::describe("pay", Some("Send money"), Some(scan(arguments).unwrap().root()));

    let lines = [
        "Run pay (Send money)? This cannot be undone.",
        r#"to: "bob's\namount: 1""#,
        "amount: 10000000000000000001",
        r#"tags: [{"a": "\u{202e}x"}]"#,
    ];
    assert_eq!(prompt.lines().collect::<Vec<_>>(), lines);
}

#[test]
fn only_a_whole_answer_from_etcd_decides_a_claim() {
    let stored = || Some(Some(Stored { value: b"hi".into(), revision: "7".into() }));
    let range = r#"{"response_range":{"kvs":[{"value":"aGk=","mod_revision":"7"}]}}"#;
    let cases = [
        (format!(r#"{{"succeeded":true,"responses":[{{"response_put":{{}}}},{range}]}}"#), stored()),
        (format!(r#"{{"responses":[{range}]}}"#), stored()),
        (r#"{"responses":[{"response_range":{}}]}"#.into(), Some(None)),
        (r#"{"responses":[{"response_range":{"kvs":[{"value":"aGk="}]}}]}"#.into(), None),
        (r#"{"succeeded":true,"responses":[{"response_put":{}}]}"#.into(), None),
        (r#"{"succeeded":true}"#.into(), None),
        ("<html>".into(), None),
    ];
    for (answer, expected) in cases {
        assert_eq!(etcd::stored(answer.as_bytes()), expected, "{answer}");
    }
}

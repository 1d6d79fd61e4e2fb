//! A stdio server's output gives the same lines wherever it is cut, and the id that `serde_json` finds in each.
//! A request changes only in its id and its progress token.

use serde_json::Value;
use toolweir_stdio::lines::{Line, Lines, answered_id};
use toolweir_stdio::message::numbered;

pub fn check(input: &[u8]) {
    for limit in [40, usize::MAX] {
        let whole = lines([input], limit);
        for size in [1, 3, 7] {
            assert_eq!(lines(input.chunks(size), limit), whole);
        }
    }
    for line in input.split(|&byte| byte == b'\n') {
        check_id(line);
    }
    check_request(input);
}

fn lines<'a>(chunks: impl IntoIterator<Item = &'a [u8]>, limit: usize) -> Vec<Line> {
    let mut reader = Lines::new(limit);
    let mut lines: Vec<_> = chunks.into_iter().flat_map(|chunk| reader.push(chunk)).collect();
    lines.extend(reader.finish());
    lines
}

fn check_id(line: &[u8]) {
    let found = answered_id(line);
    let (Ok(document), Ok(Value::Object(message))) = (toolweir_json::scan(line), serde_json::from_slice(line)) else {
        return;
    };
    // The search decodes no key, and also takes an id that came back as a string.
    let has_plain_keys = document.root().members().all(|(key, _)| key.as_plain_str().is_some());
    if has_plain_keys && !message.get("id").is_some_and(Value::is_string) {
        let is_answer = message.contains_key("result") || message.contains_key("error");
        assert_eq!(found, message.get("id").and_then(Value::as_u64).filter(|_| is_answer));
    }
}

fn check_request(input: &[u8]) {
    let (Ok(document), Ok(mut expected)) = (toolweir_json::scan(input), serde_json::from_slice::<Value>(input)) else {
        return;
    };
    if let Some(id) = expected.get_mut("id") {
        *id = 7.into();
    }
    if let Some(token) = expected.pointer_mut("/params/_meta/progressToken").filter(|token| !token.is_null()) {
        *token = 7.into();
    }
    let line = numbered(document.root(), 7);
    assert!(!line.contains(['\r', '\n']));
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
}

use serde_json::{Value, json};

use crate::tool::{Tool, ok, operation};

fn shaped(shaping: Value) -> Tool {
    let schema = json!({ "properties": { "role": {}, "text": { "type": "string" } }, "additionalProperties": true });
    let fields = json!({
        "parameters": [{ "name": "id", "in": "path" }, { "name": "tags", "in": "query", "schema": { "type": "array" } }],
        "requestBody": { "content": { "application/json": { "schema": schema } } },
    });
    operation("/t/{id}", fields).shaped(shaping).compile()
}

#[test]
fn a_renamed_argument_reaches_the_service_under_its_old_name() {
    let tool = shaped(json!({ "arguments": { "id": { "name": "shelf" }, "text": { "name": "note" } } }));
    let arguments = json!({ "shelf": 1, "note": "a", "role": 2 });
    assert_eq!((tool.path(&arguments), tool.body(&arguments)), ("/t/1".into(), r#"{"role":2,"text":"a"}"#.into()));
    assert!(tool.refusal(json!({ "shelf": "." })).starts_with("Invalid argument 'shelf'"));
    assert!(tool.refusal(json!({ "shelf": 1, "text": 1 })).starts_with("Unknown argument 'text'"));
}

#[test]
fn a_fixed_value_is_always_sent_and_cannot_be_replaced() {
    let fixed = json!({ "id": { "value": "a/b" }, "tags": { "value": ["x", "y"] }, "role": { "value": "reader" } });
    let tool = shaped(json!({ "arguments": fixed }));
    assert_eq!((tool.path("{}"), tool.body("{}")), ("/t/a%2Fb?tags=x&tags=y".into(), r#"{"role":"reader"}"#.into()));
    for name in ["role", "Role", r"r\u006fle"] {
        assert!(tool.refusal(format!(r#"{{"{name}":"admin"}}"#)).starts_with("Unknown argument"), "{name}");
    }
}

#[test]
fn an_argument_fixed_to_nothing_cannot_be_sent_through_an_open_body() {
    let tool = shaped(json!({ "arguments": { "role": { "value": null } } }));
    assert_eq!(tool.body(json!({ "id": 1, "other": 1 })), r#"{"other":1}"#);
    assert!(tool.refusal(json!({ "id": 1, "role": "admin" })).starts_with("Unknown argument 'role'"));
}

#[test]
fn a_value_that_keeps_its_slashes_still_cannot_climb() {
    let tool = shaped(json!({ "arguments": { "id": { "slashes": true } } }));
    assert_eq!(tool.path(json!({ "id": "a b/..c/%2e%2e/?" })), "/t/a%20b/..c/%252e%252e/%3F");
    for id in ["../a", "a/../b", "a/..", "a/./b", "/a", "a//b"] {
        assert!(tool.refusal(json!({ "id": id })).starts_with("Invalid argument 'id': it is part of the path"), "{id}");
    }
}

#[test]
fn a_default_is_sent_when_the_argument_is_absent() {
    let tool = shaped(json!({ "arguments": { "id": { "default": 7 }, "text": { "default": "a\"b" } } }));
    assert_eq!((tool.path("{}"), tool.body("{}")), ("/t/7".into(), r#"{"text":"a\"b"}"#.into()));
    assert_eq!(tool.body(json!({ "text": "c" })), r#"{"text":"c"}"#);
}

#[test]
fn templates_take_arguments_as_text_and_never_as_syntax() {
    let request = json!({
        "query": { "q": "by:{{args.text}}" },
        "headers": { "X-Nonce": "{{uuid}}", "X-Sign": "{{env.KEY}} {{args.id}}" },
        "body": r#"{"say": {"text": "<{{args.text}}>", "role": {{args.role}}}}"#,
    });
    let tool = shaped(json!({ "request": request }));
    let arguments = json!({ "id": 1, "text": "\"&" });
    assert_eq!(tool.path(&arguments), "/t/1?q=by%3A%22%26");
    assert_eq!(tool.header(&arguments, "x-nonce").unwrap(), "abababab-abab-4bab-abab-abababababab");
    assert_eq!(tool.header(&arguments, "x-sign").unwrap(), "s3/cr+t 1");
    assert_eq!(tool.body(&arguments).parse::<Value>().unwrap(), json!({ "say": { "text": "<\"&>", "role": null } }));
    let refusal = tool.refusal(json!({ "id": "a\nb" }));
    assert!(refusal.starts_with("Invalid argument 'id'") && !refusal.contains("s3"), "{refusal}");
}

#[test]
fn text_is_put_around_a_reply_but_not_in_its_structured_content() {
    let result = shaped(json!({ "prepend": "# \"A\"\n", "append": "." })).result(&ok("application/json", "{}"));
    assert_eq!(result, json!({ "content": [{ "type": "text", "text": "# \"A\"\n{}." }], "structuredContent": {} }));
}

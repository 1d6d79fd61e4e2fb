//! What a result says beside the data: the reply's headers, and whether a write took effect.

use serde_json::{Value, json};
use toolweir_mapping::Reply;
use toolweir_mcp::Headers;

use crate::tool::{Tool, ok, operation};

fn with_effect(effect: &str) -> Tool {
    operation("/t", json!({})).shaped(json!({ "effect": effect })).compile()
}

fn result(tool: &Tool, reply: Reply<'_>, headers: &[(&str, &str)]) -> Value {
    tool.result(&Reply { headers: Some(&headers.iter().copied().collect::<Headers>()), ..reply })
}

fn status(status: u16) -> Reply<'static> {
    Reply { status, ..Reply::default() }
}

#[test]
fn paging_headers_follow_any_kind_of_result() {
    let tool = with_effect("read");
    let headers = [("link", "</t?p=2>; rel=next"), ("x-other", "1"), ("x-total-count", "35"), ("link", "</t?p=9>")];
    let block = "Response headers:\nLink: </t?p=2>; rel=next\nX-Total-Count: 35\nLink: </t?p=9>";
    for reply in [ok("application/json", "{}"), ok("text/csv", "a"), ok("image/png", "a"), status(204), status(429)] {
        let mut expected = result(&tool, reply, &[("x-other", "1")]);
        expected["content"].as_array_mut().unwrap().push(json!({ "type": "text", "text": block }));
        assert_eq!(result(&tool, reply, &headers), expected);
        assert_eq!(expected["content"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn location_is_given_once() {
    for reply in [status(201), status(303), status(307), status(409), ok("application/json", "{}")] {
        let result = result(&with_effect("write"), reply, &[("location", "/t/7")]).to_string();
        assert_eq!(result.matches("Location: /t/7").count(), 1, "{result}");
    }
}

#[test]
fn declared_headers_are_shown_unless_they_authenticate() {
    let shown = ["X-Author", "X-Shard", "X-Next-Marker-Token"];
    let hidden = [
        "Set-Cookie",
        "Authorization",
        "WWW-Authenticate",
        "Proxy-Authenticate",
        "Authentication-Info",
        "X-Auth",
        "X-Api-Key",
        "X-Subject-Token",
        "X-CSRF",
        "X-Session-Id",
        "X-Ours",
        "Content-Length",
    ];
    let headers: Vec<_> = shown.into_iter().chain(hidden).map(|name| (name, "v")).collect();
    let declared: Value = headers.iter().map(|(name, _)| (*name, json!({}))).collect();
    let tool = operation("/t", json!({ "responses": { "200": { "headers": declared } } }))
        .credentials(json!({ "api_key": { "env": "KEY", "header": "X-Ours" } }));

    let result = result(&tool.compile(), status(200), &headers);

    assert_eq!(result["content"][1]["text"], "Response headers:\nX-Author: v\nX-Shard: v\nX-Next-Marker-Token: v");
}

#[test]
fn headers_hold_no_secret_and_are_bounded() {
    let tool = operation("/t", json!({})).credentials(json!({ "api_key": { "env": "LONG", "query": "k" } })).compile();
    let long = "a".repeat(9000);
    let headers = [("x-cursor", &*long), ("link", "</t?k=0123456789%2fabcdef>")];
    for reply in [status(200), status(500)] {
        let block = "Response headers:\nLink: </t?k=[redacted]>\n… (1 more did not fit)";
        assert_eq!(result(&tool, reply, &headers)["content"][1]["text"], block);
    }
}

#[test]
fn an_error_is_cut_only_after_its_secrets_are_hidden() {
    let tool = operation("/t", json!({})).credentials(json!({ "bearer": { "env": "LONG" } })).compile();
    let body = format!("{}0123456789/abcdef", "x".repeat(16 * 1024 - 12));
    assert!(tool.error(&Reply { status: 500, ..ok("text/plain", &body) }).ends_with("x[redacted]"));
}

#[test]
fn only_a_write_succeeds_with_303() {
    let text = "HTTP 303: the call succeeded, and its result is elsewhere.\nLocation: /t/7";
    for effect in ["write", "idempotent", "irreversible"] {
        let result = result(&with_effect(effect), status(303), &[("location", "/t/7")]);
        assert_eq!(result, json!({ "content": [{ "type": "text", "text": text }] }), "{effect}");
    }
    assert_eq!(result(&with_effect("read"), status(303), &[("location", "/t/7")])["isError"], true);
}

#[test]
fn an_operation_that_declares_303_promises_no_output() {
    let data = json!({ "content": { "application/json": { "schema": { "type": "object" } } } });
    let with = |responses| operation("/t", json!({ "responses": responses })).output_schema().compile();

    assert_eq!(with(json!({ "200": data, "303": {} })).result(&status(303))["isError"], Value::Null);
    assert!(with(json!({ "200": data })).error(&status(303)).starts_with("The call did run"));
}

#[test]
fn a_write_that_may_have_run_has_an_unknown_outcome() {
    for (effect, is_unknown) in [("read", false), ("idempotent", true), ("write", true), ("irreversible", true)] {
        for code in [302, 502, 503, 504, 520, 524] {
            assert_eq!(with_effect(effect).error(&status(code)).contains("unknown"), is_unknown, "{effect} {code}");
        }
        assert!(!with_effect(effect).error(&status(404)).contains("unknown"));
    }
}

#[test]
fn an_error_that_is_too_large_keeps_its_status_and_does_not_claim_to_have_run() {
    let error = |code| with_effect("write").error(&Reply { is_too_large: true, ..status(code) });

    assert!(error(200).starts_with("The call did run, but its reply is larger"));
    assert!(error(503).contains("outcome is unknown") && !error(503).contains("did run"));
}

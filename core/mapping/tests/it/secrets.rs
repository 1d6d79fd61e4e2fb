use serde_json::{Value, json};
use toolweir_mapping::{Reply, RequestError};

use crate::tool::{SECRET, Tool, ok, with_parameters};

fn with(credentials: Value) -> Tool {
    let parameters = json!([
        { "name": "free", "in": "query", "schema": { "type": "object" } },
        { "name": "theme", "in": "cookie", "schema": { "type": "string" } },
    ]);
    with_parameters("/t", parameters).credentials(credentials).compile()
}

fn basic() -> Tool {
    with(json!({ "basic": { "username": { "env": "USER" }, "password": { "env": "KEY" } } }))
}

fn in_query() -> Tool {
    with(json!({ "api_key": { "env": "KEY", "query": "key" } }))
}

#[test]
fn each_credential_goes_to_its_place() {
    let authorization = |tool: Tool| tool.header("{}", "authorization").unwrap();
    assert_eq!(authorization(with(json!({ "bearer": { "env": "FROM_FILE" } }))), "Bearer token");
    assert_eq!(authorization(basic()), "Basic YWRhOnMzL2NyK3Q=");
    let client =
        json!({ "client_id": { "env": "A" }, "client_secret": { "env": "B" }, "token_url": "http://idp.invalid" });
    assert_eq!(authorization(with(json!({ "oauth": client }))), "Bearer issued-token");

    assert_eq!(with(json!({ "api_key": { "env": "KEY", "header": "X-Key" } })).header("{}", "x-key").unwrap(), SECRET);
    assert_eq!(in_query().path("{}"), "/t?key=s3%2Fcr%2Bt");
    let in_cookie = with(json!({ "api_key": { "env": "KEY", "cookie": "sid" } }));
    assert_eq!(in_cookie.header(json!({ "theme": "dark" }), "cookie").unwrap(), "theme=dark; sid=s3/cr+t");
}

#[test]
fn a_caller_cannot_replace_a_credential() {
    assert!(in_query().refusal(json!({ "free": { "key": "mine" } })).contains("name of another parameter"));
}

#[test]
fn a_secret_that_cannot_be_sent_is_the_gateways_fault_and_is_not_shown() {
    let error = |name| with(json!({ "bearer": { "env": name } })).call("{}").unwrap_err();
    assert_eq!(error("UNSET"), RequestError::Setup("its environment variable UNSET is not set".into()));
    let unsendable = "its credential for the authorization header has a control character";
    assert_eq!(error("TWO_LINES"), RequestError::Setup(unsendable.into()));
}

#[test]
fn a_secret_that_the_service_repeats_is_kept_from_the_caller() {
    let echo = r#"s3/cr+t s3\/cr+t /t?key=s3%2Fcr%2Bt"#;
    let error = in_query().error(&Reply {
        status: 302,
        headers: Some(&[("location", "/login?next=s3%252Fcr%252Bt")].into_iter().collect()),
        ..ok("text/plain", echo)
    });
    assert!(error.ends_with("Location: /login?next=[redacted]\n[redacted] [redacted] /t?key=[redacted]"), "{error}");
    let error = basic().error(&Reply { status: 401, ..ok("text/plain", "bad: Basic YWRhOnMzL2NyK3Q=") });
    assert!(error.ends_with("bad: Basic [redacted]"), "{error}");
}

#[test]
fn a_successful_reply_does_not_repeat_what_the_call_sent() {
    let reply = ok("application/json", r#"{"next":"/t?key=0123456789%2Fabcdef","by":"ada@example.com","n":"s3/cr+t"}"#);
    let expected = json!({ "next": "/t?key=[redacted]", "by": "ada@example.com", "n": SECRET });
    let templated = json!({ "request": { "headers": { "A": "{{env.LONG}} {{env.KEY}}" } } });
    for tool in [
        with(json!({ "api_key": { "env": "LONG", "query": "key" } })),
        with(json!({ "basic": { "username": { "env": "MAIL" }, "password": { "env": "LONG" } } })),
        with_parameters("/t", json!([])).shaped(templated).compile(),
    ] {
        let result = tool.result(&reply);
        assert_eq!((&result["structuredContent"], result.to_string().contains("abcdef")), (&expected, false));
    }
}

#[test]
fn a_file_that_repeats_a_secret_is_withheld() {
    let tool = with(json!({ "api_key": { "env": "LONG", "query": "key" } }));
    let error = tool.error(&ok("application/octet-stream", "KEY=0123456789/abcdef"));
    assert!(error.starts_with("The call did run") && !error.contains("abcdef"), "{error}");
    assert_eq!(tool.result(&ok("application/octet-stream", "KEY=none"))["content"][0]["type"], "resource");
}

#[test]
fn hiding_a_secret_leaves_the_data_whole() {
    let reply =
        ok("application/json", r#"{"id":123456789012,"next":"/t?k=123456789012","by":"ada@example.com","x":1}"#);
    let request = json!({ "path": { "who": "{{env.MAIL}}" }, "query": { "k": "{{env.DIGITS}}" } });
    let who = json!([{ "name": "who", "in": "path", "required": true, "schema": { "type": "string" } }]);
    let tool = with_parameters("/t/{who}", who).shaped(json!({ "request": request, "select": "[id, next, by]" }));

    let expected = json!([123_456_789_012_u64, "/t?k=[redacted]", "ada@example.com"]);
    assert_eq!(tool.compile().result(&reply)["structuredContent"], expected);
}

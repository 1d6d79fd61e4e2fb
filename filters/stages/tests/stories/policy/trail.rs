use serde_json::json;
use toolweir_testkit::{Client, McpServer, Transport};

use super::{Gateway, ISSUER, config, transparent};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

#[test]
fn each_way_to_end_has_its_own_outcome_and_errors_carry_the_request_id() {
    let access = json!([{ "allow": ["discover", "call"] }, { "deny": "call", "tools": "closeAccount" }]);
    let gateway = Gateway::start(&config(json!({ "access": access, "tools": { "getRates": { "rate": "1/hour" } } })));
    let client = gateway.modern(json!({}));
    let cases = [
        ("getRates", json!({}), "ok"),
        ("getRates", json!({}), "rate_limited"),
        ("madeUp", json!({}), "unknown_tool"),
        ("getAccount", json!({ "owner": 7 }), "bad_arguments"),
        ("closeAccount", json!({ "owner": "a" }), "denied"),
        ("getAccount", json!({ "owner": "missing" }), "tool_error"),
        ("getAccount", json!({ "owner": "broken" }), "backend_failure"),
    ];
    for (tool, arguments, outcome) in cases {
        let (answer, line) = (client.call(tool, arguments).json(), gateway.line());
        assert_eq!([&line["tool"], &line["outcome"]], [tool, outcome]);
        let label = if tool == "madeUp" { "other" } else { tool };
        assert_eq!(gateway.proxy.count(&format!("calls.tool={label}.outcome={outcome}")), 1, "{outcome}");
        let id = answer.pointer("/error/data/requestId").or(answer["result"]["_meta"].get("toolweir/requestId"));
        assert_eq!(id, (outcome != "ok").then_some(&line["request_id"]), "{answer}");
    }
    Client::modern(&gateway).call("getRates", json!({}));
    assert_eq!(gateway.line()["outcome"], "unauthenticated");
    gateway.send(client.call_request("getRates", json!({})).with_header("mcp-name", "pay"));
    assert_eq!(gateway.line()["outcome"], "invalid_request");
}

#[test]
fn a_line_has_the_caller_and_only_the_audited_arguments() {
    let more = json!({ "access": [{ "name": "all", "allow": "call" }], "tools": { "pay": { "audit": ["amount", "memo", "scan"] } } });
    let gateway = Gateway::start(&config(more));
    let client = gateway.modern(json!({ "sub": "a\"\n" })).with_header("x-request-id", "r\"1");
    let mut call =
        client.call_request("pay", json!({ "amount": 5, "pin": "1234", "memo": [1, 2], "scan": "x".repeat(2000) }));
    call.body = String::from_utf8(call.body).unwrap().replace("[1,2]", "[1,\n2]").into();

    gateway.send(call).text();

    let expected = json!({
        "outcome": "ok", "era": "modern", "method": "tools/call", "tool": "pay", "backend": "bank", "rule": "all",
        "request_id": "r\"1", "issuer": ISSUER, "subject": "a\"\n", "tenant": "one",
        "arguments": { "amount": 5, "memo": [1, 2], "scan": "(2002 bytes)" },
    });
    assert_eq!(gateway.line(), expected);
    assert!(!gateway.state("trail").contains('\n'));
}

#[test]
fn a_batch_has_an_entry_for_each_call() {
    let gateway = Gateway::start(&config(json!({})));
    gateway.batch(&[("getRates", json!({})), ("madeUp", json!({}))]);
    let calls = &gateway.line()["batch"];
    assert_eq!([&calls[0]["outcome"], &calls[1]["outcome"], &calls[1]["tool"]], ["ok", "unknown_tool", "madeUp"]);
}

#[test]
fn an_mcp_tool_labels_a_counter_only_if_its_server_lists_it() {
    let gateway = Gateway::start(&transparent(json!({}))).serving("t/notes", McpServer::modern("new"));
    let [modern, legacy] = gateway.both_eras(json!({}));
    modern.call("echo", json!({ "text": "hi" }));
    assert_eq!(gateway.proxy.count("calls.tool=echo.outcome=passed"), 1);
    legacy.call("madeUp", json!({ "text": "hi" }));
    assert_eq!(gateway.proxy.count("calls.tool=other.outcome=unknown_tool"), 1, "{}", gateway.line());
}

#[test]
fn trace_context_goes_from_meta_to_the_backend_if_it_is_valid() {
    let gateway = Gateway::start(&config(json!({})));
    let (in_meta, in_header) =
        (format!("00-{TRACE}-b7ad6b7169203331-01"), format!("00-{}-b7ad6b7169203331-01", "1".repeat(32)));
    let client = gateway.modern(json!({})).with_header("traceparent", &in_header).with_header("tracestate", "old=1");
    let cases = [
        (
            json!({ "traceparent": in_meta, "tracestate": "a=1", "baggage": "k=v" }),
            [Some(&*in_meta), Some("a=1"), Some("k=v")],
        ),
        (json!({ "traceparent": in_meta, "tracestate": "a=1\r\nx: y", "baggage": 7 }), [Some(&*in_meta), None, None]),
        (
            json!({ "traceparent": in_meta.to_uppercase(), "tracestate": "a=1" }),
            [Some(&*in_header), Some("old=1"), None],
        ),
        (json!({ "traceparent": in_meta.replace(TRACE, &"0".repeat(32)) }), [Some(&*in_header), Some("old=1"), None]),
    ];
    for (meta, expected) in cases {
        client.ask("tools/call", json!({ "name": "getRates", "_meta": meta })).text();
        let seen = gateway.bank.seen().pop().unwrap();
        assert_eq!(["traceparent", "tracestate", "baggage"].map(|name| seen.header(name)), expected, "{meta}");
        assert_eq!(gateway.state("trace"), expected[0].unwrap()[3..35]);
    }
}

#[test]
fn a_logged_uri_has_no_password_or_query() {
    let gateway = Gateway::start(&config(json!({})));
    let cases = [("db://ann:p@ss@host/a@b?token=1#key", "db://host/a@b"), ("mailto:ann@host", "mailto:ann@host")];
    for (uri, logged) in cases {
        gateway.modern(json!({})).ask("resources/read", json!({ "uri": uri }));
        assert_eq!(gateway.line()["resource"], logged);
    }
}

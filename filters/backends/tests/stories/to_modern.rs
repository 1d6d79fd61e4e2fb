//! A legacy client and a modern server.

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Client, MODERN, McpServer, Request, Transport, meta_key, tool};

use crate::proxy::Proxy;
use crate::scripted::{error, on, result, sent, text};

fn answering(method: &'static str, value: Value) -> Proxy {
    Proxy::router(on(method, &McpServer::modern("s"), move |message| {
        Answer::json(200, &result(message, value.clone()))
    }))
}

#[test]
fn only_what_is_carried_is_advertised_in_either_direction() {
    let offered = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true }, "logging": {}, "completions": {}, "extensions": {} });
    let server = McpServer::modern("s");
    let discovered = json!({ "supportedVersions": [MODERN], "capabilities": offered, "instructions": "Be kind." });
    let proxy = Proxy::router(on("server/discover", &server, move |message| {
        Answer::json(200, &result(message, discovered.clone()))
    }));
    let declared = json!({ "elicitation": {}, "sampling": {}, "roots": {}, "experimental": { "x": {} } });
    let client = Client::new(&proxy, "2025-06-18").with_capabilities(declared).connect();

    assert_eq!(client.hello()["capabilities"], json!({ "tools": {}, "resources": {}, "completions": {} }));
    assert_eq!(
        (&client.hello()["instructions"], &client.hello()["serverInfo"]["name"]),
        (&json!("Be kind."), &json!("unknown"))
    );
    client.ask("tools/call", json!({ "name": "whoami", "_meta": { "traceparent": "t" } })).text();
    let meta = &server.calls()[0].json()["params"]["_meta"];
    assert_eq!(meta[meta_key("clientCapabilities")], json!({ "experimental": { "x": {} } }));
    assert_eq!((&meta[meta_key("clientInfo")]["name"], &meta["traceparent"]), (&json!("testkit"), &json!("t")));
    for method in ["logging/setLevel", "resources/subscribe", "tasks/get"] {
        assert_eq!(client.ask(method, json!({})).refusal(), (200, -32601));
    }
    for method in ["GET", "DELETE"] {
        assert_eq!(
            proxy.send(Request::new(method).with_header("mcp-session-id", client.session().unwrap())).status,
            405
        );
    }
}

#[test]
fn schemas_that_legacy_forbids_are_rewritten() {
    let listed = json!({ "name": "t", "inputSchema": { "type": "object", "properties": { "a": true, "b": false } }, "outputSchema": { "type": "array" } });
    let proxy = answering("tools/list", json!({ "tools": [listed] }));
    let expected =
        json!({ "name": "t", "inputSchema": { "type": "object", "properties": { "a": {}, "b": { "not": {} } } } });
    assert_eq!(proxy.legacy().tools(), [expected]);
}

#[test]
fn content_that_a_version_lacks_becomes_text() {
    let link = json!({ "type": "resource_link", "name": "n", "uri": "file:///x" });
    let proxy = answering("tools/call", json!({ "content": [link], "structuredContent": [1, 2] }));
    let call = |version| Client::new(&proxy, version).connect().call("t", json!({})).result();
    assert_eq!(call("2025-11-25"), json!({ "content": [link, { "type": "text", "text": "[1,2]" }] }));
    assert_eq!(call("2025-03-26")["content"][0], json!({ "type": "text", "text": "Resource: n - file:///x" }));
}

#[test]
fn errors_come_with_200_and_legacy_codes() {
    let cases = [
        (404, -32601, json!(null), -32601),
        (400, -32602, json!({ "uri": "x" }), -32002),
        (400, -32602, json!(null), -32602),
        (400, -32020, json!(null), -32603),
        (400, -32021, json!({ "requiredCapabilities": { "sampling": {} } }), -32603),
        (400, -32022, json!(null), -32603),
    ];
    for (status, code, data, expected) in cases {
        let server = on("resources/read", &McpServer::modern("s"), move |message| {
            Answer::json(status, &error(message, code, data.clone()))
        });
        let reply = Proxy::router(server).legacy().ask("resources/read", json!({ "uri": "x" }));
        assert_eq!(reply.refusal(), (200, expected), "{code}");
        assert!(code != -32021 || reply.error_message().contains("sampling"));
    }
}

#[test]
fn input_required_never_reaches_a_legacy_client() {
    let asking =
        json!({ "resultType": "input_required", "inputRequests": { "q": { "method": "elicitation/create" } } });
    assert!(
        answering("tools/call", asking).legacy().call("t", json!({})).error_message().contains("elicitation/create")
    );

    let endless = answering("tools/call", json!({ "resultType": "input_required", "requestState": "s" }));
    assert!(endless.legacy().call("t", json!({})).error_message().contains("10 times"));

    let server = on("tools/call", &McpServer::modern("s"), |message| {
        let again = json!({ "resultType": "input_required", "requestState": "s\u{e9}" });
        Answer::json(
            200,
            &result(message, if message["params"]["requestState"] == "sé" { text("done") } else { again }),
        )
    });
    assert_eq!(Proxy::router(server.clone()).legacy().call("t", json!({})).text(), "done");
    let calls = sent(&server.seen(), "tools/call");
    assert_ne!(calls[0]["id"], calls[1]["id"]);
}

#[test]
fn headers_are_made_anew_when_a_schema_changes() {
    let server = McpServer::modern("s");
    let proxy = Proxy::router(server.clone());
    let client = proxy.legacy();
    client.call("echo", json!({ "text": "a" })).text();
    server.set_tools(vec![tool("echo", "", json!({ "text": { "type": "string", "x-mcp-header": "Text" } }))]);
    assert_eq!((client.call("echo", json!({ "text": " é" })).text(), server.calls().len()), (" é".into(), 2));
}

#[test]
fn a_batch_is_checked_and_answered_message_by_message() {
    let server = McpServer::modern("s");
    let proxy = Proxy::router(server.clone());
    let client = Client::new(&proxy, "2025-03-26").connect();
    let call = |id, name| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name, "arguments": { "region": "eu" } } });
    let batch =
        json!([call(1, "get_region"), { "jsonrpc": "2.0", "method": "notifications/cancelled" }, call(2, "none")]);

    let answers = proxy.send(client.carrying(&batch)).json();
    assert_eq!(
        (&answers[0]["result"]["content"][0]["text"], &answers[1]["error"]["code"]),
        (&json!("eu"), &json!(-32602))
    );
    assert_eq!(proxy.send(client.carrying(&batch).with_header("mcp-name", "get_region")).refusal(), (400, -32020));
    assert_eq!((answers.as_array().unwrap().len(), server.calls().len()), (2, 1));
}

#[test]
fn a_tool_that_fails_with_the_code_of_a_mismatch_runs_once() {
    let server =
        on("tools/call", &McpServer::modern("s"), |message| Answer::json(200, &error(message, -32020, Value::Null)));
    assert_eq!(Proxy::router(server.clone()).legacy().call("echo", json!({ "text": "x" })).refusal(), (200, -32603));
    assert_eq!(sent(&server.seen(), "tools/call").len(), 1);
}

#[test]
fn a_call_that_has_had_a_round_is_not_begun_again_when_the_server_refuses_the_next() {
    let server = on("tools/call", &McpServer::modern("s"), |message| match message["params"].get("requestState") {
        Some(_) => Answer::empty(404),
        None => Answer::json(200, &result(message, json!({ "resultType": "input_required", "requestState": "s" }))),
    });
    assert!(Proxy::router(server).legacy().call("t", json!({})).error_message().contains("outcome is unknown"));
}

#[test]
fn a_tool_with_an_invalid_header_annotation_is_left_out() {
    let mirrored = |kind: &str, name: &str| json!({ "type": kind, "x-mcp-header": name });
    let tools = [
        tool("good", "", json!({ "a": { "properties": { "b": mirrored("integer", "B") } }, "x-mcp-header": {} })),
        tool("number", "", json!({ "a": mirrored("number", "A") })),
        tool("no_token", "", json!({ "a": mirrored("string", "A B") })),
        tool("twice", "", json!({ "a": mirrored("string", "A"), "b": mirrored("string", "a") })),
        tool("in_a_list", "", json!({ "a": { "items": mirrored("string", "A") } })),
    ];
    assert_eq!(answering("tools/list", json!({ "tools": tools })).legacy().tool_names(), ["good"]);
}

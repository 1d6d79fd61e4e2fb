//! `Mcp-Param-*` against schemas that the filter fetches and keeps.

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Client, McpServer, Reply, tool};

use crate::proxy::{Proxy, request_of};
use crate::scripted::{on, result, sent};

fn region(client: &Client<&Proxy>, header: &str) -> Reply {
    client.send(client.call_request("get_region", json!({ "region": "eu" })).with_header("mcp-param-region", header))
}

fn mirroring(header: Value) -> Value {
    tool("get_region", "", json!({ "region": { "type": "string", "x-mcp-header": header } }))
}

#[test]
fn a_list_is_kept_as_long_and_for_whom_it_says() {
    let cases = [
        ("public", 60_000, ["a", "b", ""], 1),
        ("private", 60_000, ["a", "b", "a"], 2),
        ("private", 60_000, ["", "", ""], 3),
        ("public", 0, ["a", "a", "a"], 3),
        ("public", 1_500, ["a", "a", "a"], 2),
    ];
    for (scope, ttl, callers, fetches) in cases {
        let list = json!({ "tools": [mirroring("Region".into())], "ttlMs": ttl, "cacheScope": scope });
        let server =
            on("tools/list", &McpServer::modern("s"), move |message| Answer::json(200, &result(message, list.clone())));
        let proxy = Proxy::router(server.clone());
        for caller in callers {
            region(&proxy.modern().with_header("authorization", caller), "eu").text();
            proxy.advance_seconds(1);
        }
        assert_eq!(sent(&server.seen(), "tools/list").len(), fetches, "{scope} for {ttl} ms to {callers:?}");
    }
}

#[test]
fn calls_that_come_together_share_one_fetch() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    let client = proxy.modern().with_header("authorization", "Bearer a");
    let calls: Vec<_> =
        (0..8).map(|_| proxy.host().start(request_of(&client.call_request("echo", json!({ "text": "x" }))))).collect();
    assert!(calls.into_iter().all(|call| proxy.host().wait(call).status() == 200));
    let counts =
        ["server/discover", "initialize", "tools/list", "tools/call"].map(|method| sent(&server.seen(), method).len());
    assert_eq!(counts, [1, 1, 2, 8]);
}

#[test]
fn no_call_is_refused_on_the_word_of_an_old_list() {
    let server = McpServer::modern("s");
    let proxy = Proxy::router(server.clone());
    assert_eq!(region(&proxy.modern(), "us").refusal(), (400, -32020));
    server.set_tools(vec![mirroring(Value::Null)]);
    assert_eq!(proxy.modern().call("get_region", json!({ "region": "eu" })).text(), "eu");
}

#[test]
fn a_mismatch_that_the_server_finds_renews_the_list() {
    let server = McpServer::modern("s");
    server.set_tools(vec![mirroring(Value::Null)]);
    let proxy = Proxy::router(server.clone());
    region(&proxy.modern(), "us").text();
    server.set_tools(vec![mirroring("Region".into())]);
    assert!(region(&proxy.modern(), "us").error_message().starts_with("The server saw"));
    assert!(region(&proxy.modern(), "us").error_message().starts_with("Header mismatch"));
}

#[test]
fn a_nested_argument_and_its_twin_in_another_case_are_checked() {
    let server = McpServer::legacy("s");
    server.set_tools(vec![tool("go", "", json!({ "to": { "properties": { "zone": { "x-mcp-header": "Zone" } } } }))]);
    let proxy = Proxy::router(server);
    let client = proxy.modern().with_header("mcp-param-zone", "a");
    client.call("go", json!({ "to": { "zone": "a" } })).text();
    assert_eq!(client.call("go", json!({ "to": { "zone": "b" } })).refusal(), (400, -32020));
    assert_eq!(client.call("go", json!({ "to": { "zone": "a", "Zone": "b" } })).refusal(), (400, -32600));
}

#[test]
fn a_call_that_cannot_be_checked_is_not_sent() {
    let server = McpServer::modern("s");
    let proxy = Proxy::router(on("tools/list", &server, |_| Answer::empty(500)));
    assert_eq!((region(&proxy.modern(), "eu").refusal(), server.calls().len()), ((500, -32603), 0));
}

#[test]
fn a_value_that_no_header_could_say_is_refused() {
    let server = McpServer::modern("s");
    let proxy = Proxy::router(server.clone());
    assert_eq!(proxy.modern().call("get_region", json!({ "region": ["eu"] })).refusal(), (400, -32020));
    for client in [proxy.modern(), proxy.legacy()] {
        let call = client.request("tools/call", json!({ "name": ["get_region"] })).without_header("mcp-name");
        assert_eq!(client.send(call).refusal(), (400, -32602));
    }
    assert!(sent(&server.seen(), "tools/call").is_empty());
}

#[test]
fn calls_that_wait_on_a_failing_fetch_all_get_an_answer() {
    let proxy = Proxy::router(on("tools/list", &McpServer::modern("s"), |_| Answer::empty(503)));
    let call = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "echo", "arguments": { "a": 1 } } });
    let client = Client::new(&proxy, "2025-03-26").with_header("authorization", "a").connect();
    let messages = [json!([call(1), call(2)]), call(3), call(4)];
    let streams = messages.map(|message| proxy.host().start(request_of(&client.carrying(&message))));
    assert_eq!(streams.map(|stream| proxy.host().wait(stream).status()), [200, 503, 503]);
}

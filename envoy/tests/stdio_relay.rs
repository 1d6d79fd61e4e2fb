//! What passes between clients and a stdio server that says and does whatever it is told to.

use std::{fs, thread};

use serde_json::{Value, json};
use toolweir_testkit::net::{Endpoint, Gateway, Setup};
use toolweir_testkit::{Client, Reply, Request, eventually};
use toolweir_toolchain::peers::Peers;

use crate::support::mcp_config;

pub const ANSWER: &str = r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"done"}]}}"#;
const PROGRESS: &str =
    r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$TOKEN,"progress":1}}"#;

/// A shell stays between us and the server, as `npx` would.
pub fn raw_config(timeout: &str) -> Value {
    let script = Peers::folder().join("python-v1/raw_stdio_server.py");
    let mut config = mcp_config(json!({ "command": ["sh", "-c", "python3 \"$0\"; exit $?", script] }));
    config["backends"]["only"]["timeout"] = timeout.into();
    config
}

pub fn before_raw_server() -> Setup {
    Gateway::with(raw_config("5m"))
}

/// The id of each process that has been started.
pub fn starts(gateway: &Gateway) -> Vec<String> {
    fs::read_to_string(gateway.folder().join("starts")).unwrap().lines().map(String::from).collect()
}

fn heard_text(gateway: &Gateway) -> String {
    fs::read_to_string(gateway.folder().join("heard.jsonl")).unwrap()
}

pub fn heard(gateway: &Gateway, method: &str) -> Vec<Value> {
    let text = heard_text(gateway);
    let messages = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.filter(|message| message["method"] == method).collect()
}

/// A call that the server reports progress for, and leaves open.
fn open_call(client: &Client<Endpoint>, id: &str) -> Request {
    let params = json!({ "name": "do", "arguments": { "say": [PROGRESS] }, "_meta": { "progressToken": "same" } });
    client.carrying(&json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }))
}

/// Has the server answer the request that it knows by `id`.
pub fn release(client: &Client<Endpoint>, id: &Value) {
    client.call("do", json!({ "say": [ANSWER.replace("$ID", &id.to_string()), ANSWER] })).text();
}

/// Without the client's check of the reply, which takes only what `serde_json` does.
fn raw_call(gateway: &Gateway, client: &Client<Endpoint>, arguments: Value) -> Reply {
    gateway.endpoint().open(client.call_request("do", arguments)).finish()
}

#[test]
fn messages_pass_as_they_were_written() {
    let gateway = before_raw_server().start();
    let client = gateway.legacy();
    assert_eq!(client.hello()["serverInfo"]["novel"], true);
    assert_eq!(client.hello()["capabilities"], json!({ "tools": {}, "experimental": { "own": {} } }));
    assert_eq!(client.tools()[0]["novel"], true);

    let result = r#""result": {"content":[], "n":100000000000000000000000001, "f":1.10, "half":"\ud83d"}, "novel":1}"#;
    let say = json!([format!(r#"{{"jsonrpc":"2.0", "id":$ID, {result}"#)]);
    let params = format!(
        r#""params": {{"name":"do", "novel":1e400, "arguments":{{"say":{say}, "n":1.000000000000000000001}}}}"#
    );
    let mut request = client.call_request("do", json!({}));
    request.body =
        format!("{{\r\n\"jsonrpc\":\"2.0\",\n\"method\":\"tools/call\",\n{params},\n\"id\":\"mine\"\n}}\n").into();
    let reply = gateway.endpoint().open(request).finish();

    assert_eq!(reply.body_text(), format!(r#"{{"jsonrpc":"2.0", "id":"mine", {result}"#));
    assert!(heard_text(&gateway).contains(&params), "{}", heard_text(&gateway));
}

#[test]
fn a_call_ends_whatever_the_server_prints() {
    let mut gateway = before_raw_server().on_embedded_host().start();
    let text = |text: &str| ANSWER.replace("done", text);
    let id_last = r#"{"result":{"id":1,"text":"$PADDING"},"jsonrpc":"2.0","id":$ID}"#;
    let cases = [
        ("half an emoji", json!({ "say": [text(r"hello \ud83d")] }), "hello"),
        ("not UTF-8", json!({ "say": [text("caf\u{e9}")] }), "caf\u{fffd}"),
        ("CRLF", json!({ "say": [format!("{ANSWER}\r")] }), "done"),
        ("a byte order mark", json!({ "say": [format!("\u{ef}\u{bb}\u{bf}{ANSWER}")] }), "done"),
        ("a log first", json!({ "say": ["Working on $ID", "", "7", r#"{"id":$ID,"level":"info"}"#, ANSWER] }), "done"),
        ("a batch", json!({ "say": [format!("[{PROGRESS},{ANSWER}]")] }), "done"),
        ("the id as a string", json!({ "say": [ANSWER.replace("$ID", "\"$ID\"")] }), "done"),
        ("NaN", json!({ "say": [r#"{"id":$ID,"result":{"n":NaN}}"#] }), "not JSON, so the outcome is unknown"),
        ("too long", json!({ "say": [id_last], "padding": 65 << 20 }), "over 64 MiB, so the outcome is unknown"),
        ("its last words", json!({ "say": [ANSWER], "then": "exit" }), "done"),
    ];
    for (why, arguments, expected) in cases {
        let said = raw_call(&gateway, &gateway.modern(), arguments).body_text();
        assert!(said.contains(expected), "{why}: {said}");
    }
    assert_eq!(starts(&gateway).len(), 1);
    gateway.process.wait_until("the stray line is shown", |process| process.stderr().contains("'Working on "));
}

#[test]
fn the_servers_own_requests_are_answered() {
    let gateway = before_raw_server().on_embedded_host().start();
    let asks = [r#"{"jsonrpc":"2.0","id":$ID,"method":"ping"}"#, r#"{"jsonrpc":"2.0","id":"r","method":"roots/list"}"#];

    assert_eq!(gateway.modern().call("do", json!({ "say": [asks[0], asks[1], ANSWER] })).text(), "done");

    eventually("the server has both answers", || {
        let heard = heard_text(&gateway);
        heard.contains(r#""result":{}"#) && heard.contains(r#""id":"r","error":{"code":-32601"#)
    });
}

#[test]
fn clients_with_the_same_id_and_token_get_and_cancel_only_their_own() {
    let gateway = before_raw_server().start();
    let clients = [gateway.legacy(), gateway.legacy()];
    let [mut first, mut second] = clients.each_ref().map(|client| gateway.endpoint().open(open_call(client, "same")));
    for stream in [&mut first, &mut second] {
        assert_eq!(stream.next_message()["params"]["progressToken"], "same");
    }
    let calls = heard(&gateway, "tools/call");

    let params = json!({ "requestId": "same", "reason": "Enough" });
    let cancellation = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
    assert_eq!(clients[1].send(clients[1].carrying(&cancellation)).status, 202);
    release(&clients[0], &calls[0]["id"]);

    assert_eq!(second.finish().messages().len(), 1);
    let first = first.finish();
    assert_eq!((first.messages().len(), &first.json()["id"], &*first.text()), (2, &json!("same"), "done"));
    let cancelled = heard(&gateway, "notifications/cancelled");
    assert_eq!(cancelled.len(), 1);
    assert_eq!(cancelled[0]["params"], json!({ "requestId": calls[1]["id"], "reason": "Enough" }));
    assert_eq!(heard(&gateway, "initialize").len(), 1);
}

#[test]
fn a_client_that_leaves_cancels_its_call() {
    let gateway = before_raw_server().start();

    drop(gateway.endpoint().open(open_call(&gateway.legacy(), "gone")));

    eventually("the server is told", || !heard(&gateway, "notifications/cancelled").is_empty());
    let named = &heard(&gateway, "notifications/cancelled")[0]["params"]["requestId"];
    assert_eq!(named, &heard(&gateway, "tools/call")[0]["id"]);
}

#[test]
fn a_batch_gets_each_answer() {
    let gateway = before_raw_server().start();
    let client = gateway.client("2025-03-26");
    let params = json!({ "name": "do", "arguments": { "say": [ANSWER] } });
    let call = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });

    let reply = client.send(client.carrying(&json!([call("a"), call("b")])));

    let answers: Vec<Value> = serde_json::from_slice(&reply.body).unwrap();
    assert_eq!(answers.iter().map(|answer| &answer["id"]).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn a_silent_server_times_out_and_is_told() {
    let gateway = Gateway::with(raw_config("2s")).start();
    let [modern, legacy] = [gateway.modern(), gateway.legacy()];
    let requests =
        [modern.call_request("do", json!({})), legacy.call_request("do", json!({})), open_call(&legacy, "p")];

    thread::scope(|scope| {
        for request in requests {
            scope.spawn(|| {
                let said = gateway.endpoint().open(request).finish().error_message();
                assert!(said.contains("outcome is unknown"), "{said}");
            });
        }
    });

    eventually("each call is cancelled", || heard(&gateway, "notifications/cancelled").len() == 3);
}

#[test]
fn a_server_that_does_not_read_holds_no_call_past_its_timeout() {
    let gateway = Gateway::with(raw_config("2s")).on_embedded_host().start();
    let client = gateway.legacy();
    client.call("do", json!({ "say": [ANSWER], "then": "hang" })).text();

    for _ in 0..2 {
        let said = client.call("do", json!({ "more than a pipe holds": "x".repeat(1 << 20) })).error_message();
        // The gateway and the adapter keep the same time, and either may be first.
        assert!(said.contains("timed out") || said.contains("in time"), "{said}");
    }

    assert_eq!(gateway.legacy().hello()["serverInfo"]["name"], "raw");
}

#[test]
fn a_server_that_keeps_dying_is_not_started_for_every_request() {
    let gateway = before_raw_server().start();
    let client = gateway.modern().with_header("authorization", "Bearer ann");
    fs::write(gateway.folder().join("broken"), "").unwrap();
    assert!(
        client.call("do", json!({ "then": "exit" })).error_message().contains("has ended, so the outcome is unknown")
    );

    let keyed =
        || client.send(client.call_request("do", json!({ "say": [ANSWER] })).with_header("idempotency-key", "k"));
    for _ in 0..30 {
        let reply = keyed();
        let said = reply.error_message();
        assert!(said.contains("is down") && said.contains("did not run") && !said.contains("unknown"), "{said}");
        assert!(reply.header("retry-after").is_some());
    }
    // The pauses double, so a slow machine adds only a few.
    assert!(starts(&gateway).len() < 8, "{:?}", starts(&gateway));

    fs::remove_file(gateway.folder().join("broken")).unwrap();
    eventually("the call runs under its key", || keyed().json()["result"]["content"][0]["text"] == "done");
}

#[test]
fn a_call_outlasts_the_reload_that_replaces_its_server() {
    let gateway = before_raw_server().on_embedded_host().args(&["--watch"]).start();
    let mut call = gateway.endpoint().open(open_call(&gateway.legacy(), "long"));
    call.next_message();

    toolweir::files::write(&gateway.folder().join("toolweir.yaml"), raw_config("6m").to_string()).unwrap();
    eventually("the reload is over", || gateway.process.stderr().contains("reloading"));

    let started = starts(&gateway);
    assert_eq!(started.len(), 2);
    assert!(crate::stopping::is_running(&started[0]));
    drop(call);
    eventually("the replaced server ends once it is idle", || !crate::stopping::is_running(&started[0]));
}

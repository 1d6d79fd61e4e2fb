//! Large answers, while the proxy says that it is short of memory.

use serde_json::{Value, json};
use toolweir_host_test as host;
use toolweir_settings::names::MEMORY_CLUSTER_VARIABLE;
use toolweir_testkit::{Client, LEGACY_VERSIONS, McpServer};

use crate::proxy::{Proxy, filter, one_backend};
use crate::scripted;

/// A router before a modern server, whose answers it reads whole for a legacy client.
fn before(server: impl toolweir_testkit::Service, memory: host::Response) -> Proxy {
    let filter = filter("router", &one_backend()).env(MEMORY_CLUSTER_VARIABLE, "memory");
    let proxy = Proxy::start(filter, &["server"]).serving("server", server);
    proxy.host().cluster("memory", move |_| memory.clone());
    proxy
}

fn large() -> Value {
    json!({ "text": "x".repeat(300 << 10) })
}

fn questions(proxy: &Proxy) -> usize {
    proxy.host().callouts().iter().filter(|callout| callout.cluster == "memory").count()
}

#[test]
fn a_dropped_result_says_that_its_call_ran_and_small_calls_go_on_unasked() {
    let server = McpServer::modern("new");
    let proxy = before(server.clone(), host::Response::new(503));
    let client = proxy.legacy();
    assert_eq!((client.call("echo", json!({ "text": "hi" })).text(), questions(&proxy)), ("hi".into(), 0));

    let refusal = client.call("echo", large()).tool_error();

    assert!(refusal.contains("did run") && refusal.contains("short of memory"), "{refusal}");
    assert_eq!(client.call("echo", json!({ "text": "hi" })).text(), "hi");
    assert_eq!((server.calls().len(), proxy.count("dropped_replies")), (3, 1));
}

#[test]
fn large_answers_are_served_again_once_there_is_room() {
    let proxy = before(McpServer::modern("new"), host::Response::new(503));
    let client = proxy.legacy();
    client.call("echo", large()).tool_error();

    proxy.host().cluster("memory", |_| host::Response::new(204));
    proxy.advance_seconds(1);

    for _ in 0..5 {
        client.call("echo", large()).text();
    }
    assert_eq!(questions(&proxy), 2, "an answer is good for a while");
}

#[test]
fn one_large_answer_in_ten_seconds_gets_through_a_heap_that_stays_full() {
    let proxy = before(McpServer::modern("new"), host::Response::new(503));
    let client = proxy.legacy();

    let served = (0..25).filter(|_| {
        proxy.advance_seconds(1);
        client.call("echo", large()).result()["isError"] != true
    });

    assert_eq!(served.count(), 2);
}

#[test]
fn nothing_is_refused_where_no_overload_manager_answers() {
    let proxy = before(McpServer::modern("new"), host::Response::refused());

    proxy.legacy().call("echo", large()).text();
}

#[test]
fn a_dropped_list_and_a_dropped_batch_are_errors_under_their_ids() {
    let server = scripted::on("tools/list", &McpServer::modern("new"), |message| {
        let tools = [toolweir_testkit::tool("long", &"x".repeat(300 << 10), json!({}))];
        toolweir_testkit::Answer::json(200, &scripted::result(message, json!({ "tools": tools })))
    });
    let proxy = before(server, host::Response::new(503));
    let client = Client::new(&proxy, LEGACY_VERSIONS[0]).connect();
    let list = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list" });

    let alone = client.send(client.carrying(&list(7))).json();
    let batch = client.send(client.carrying(&json!([list(8), list(9)]))).json();

    for (answer, id) in [(&alone, 7), (&batch[0], 8), (&batch[1], 9)] {
        assert_eq!(answer["id"], id);
        assert!(answer["error"]["message"].as_str().unwrap().contains("short of memory"), "{answer}");
    }
}

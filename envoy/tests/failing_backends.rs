//! Whatever a backend does, the client gets JSON-RPC under its own id, and no call runs twice.

use std::thread;

use serde_json::{Value, json};
use toolweir_testkit::net::{Endpoint, Gateway, Served, free_address};
use toolweir_testkit::{Answer, Client, Gate, LEGACY, MODERN, McpServer, Part, Request, Rest, Service, eventually};

use crate::support::{ENVOY_VERSIONS, before_mcp, mcp_config, notes_config, serve_notes, with_notes};

/// The text of the JSON-RPC error or tool error that `request` ends in.
#[track_caller]
fn failure(client: &Client<Endpoint>, request: Request) -> String {
    let id = request.json()["id"].take();
    let reply = client.send(request);
    assert_eq!(reply.json()["id"], id, "{reply:?}");
    if reply.json().get("error").is_some() { reply.error_message() } else { reply.tool_error() }
}

#[track_caller]
fn failure_of_call(client: &Client<Endpoint>) -> String {
    failure(client, client.call_request("echo", json!({ "text": "hi" })))
}

#[track_caller]
fn assert_both_eras_fail(gateway: &Gateway) {
    let (modern, legacy) = (gateway.modern(), Client::new(gateway.endpoint(), LEGACY));
    thread::scope(|scope| {
        scope.spawn(|| failure_of_call(&modern));
        failure(&legacy, legacy.initialize_request());
    });
}

/// Every way to name a server, since each has a first contact of its own.
fn spellings(url: &str) -> [Value; 3] {
    [json!(url), json!({ "modern": url }), json!({ "legacy": url })]
}

/// Answers nothing until the gate opens.
fn stalled(gate: &Gate) -> Served<Rest> {
    let gate = gate.clone();
    Served::start(Rest::new(move |_| {
        gate.wait();
        Answer::empty(204)
    }))
}

fn breaking_off() -> Answer {
    Answer::stream(200, "application/json", vec![Part::Data(br#"{"jsonrpc":"#.into()), Part::BreakOff])
}

#[test]
fn a_dead_service_is_a_tool_error() {
    let gateway = with_notes(notes_config(&format!("http://{}", free_address()))).start();

    for client in [gateway.modern(), gateway.legacy()] {
        let text = client.call("getNote", json!({})).tool_error();
        assert!(text.contains("reach"), "{text}");
    }
}

#[test]
fn a_slow_service_times_out_and_is_not_asked_again() {
    let gate = Gate::default();
    let service = stalled(&gate);
    let mut config = notes_config(&service.url());
    config["backends"]["notes"]["timeout"] = "300ms".into();
    let gateway = with_notes(config).start();

    let text = failure_of_call(&gateway.modern());

    assert!(text.contains("unknown"), "{text}");
    assert!(service.seen().len() <= 1);
    gate.open();
}

#[test]
fn a_service_that_breaks_off_leaves_the_outcome_unknown() {
    for on_version in ENVOY_VERSIONS {
        let service = Served::start(Rest::always(breaking_off()));
        let gateway = on_version(with_notes(notes_config(&service.url()))).start();
        let client = gateway.modern();
        let mut call = client.call_request("echo", json!({})).json();
        call["id"] = "a \"quoted\" %id%\\".into();

        let text = failure(&client, client.carrying(&call));

        assert!(text.contains("unknown"), "{text}");
        assert_eq!(service.seen().len(), 1);
    }
}

#[test]
fn a_dead_server_is_an_error_in_both_eras() {
    for mcp in spellings(&format!("http://{}/mcp", free_address())) {
        assert_both_eras_fail(&before_mcp(mcp).start());
    }
}

#[test]
fn a_silent_server_is_an_error_in_both_eras() {
    let gate = Gate::default();
    let server = stalled(&gate);
    thread::scope(|scope| {
        for mut config in spellings(&server.url()).map(mcp_config) {
            config["backends"]["only"]["timeout"] = "300ms".into();
            scope.spawn(|| assert_both_eras_fail(&Gateway::with(config).start()));
        }
    });
    gate.open();
}

#[test]
fn a_web_page_in_place_of_a_server_is_an_error_in_both_eras() {
    for status in [200, 404] {
        let page = Served::start(Rest::always(Answer::bytes(status, "text/html", "<h1>Welcome</h1>")));
        for mcp in spellings(&page.url()) {
            assert_both_eras_fail(&before_mcp(mcp).start());
        }
    }
}

#[test]
fn a_bridged_call_that_breaks_off_is_an_error_and_is_not_repeated() {
    for (server, version) in [(McpServer::legacy("old"), MODERN), (McpServer::modern("new"), LEGACY)] {
        let inner = server.clone();
        let flaky = Served::start(Rest::new(move |request| {
            let answer = inner.answer(request);
            if request.json()["method"] == "tools/call" { breaking_off() } else { answer }
        }));
        let gateway = before_mcp(flaky.url() + McpServer::PATH).start();

        let text = failure_of_call(&gateway.client(version));

        assert!(text.contains("unknown"), "{text}");
        assert_eq!(server.calls().len(), 1);
    }
}

#[test]
fn a_server_that_starts_late_is_noticed() {
    let address = free_address();
    let gateway = before_mcp(format!("http://{address}{}", McpServer::PATH)).start();
    let client = gateway.modern();
    failure_of_call(&client);

    let server = Served::start_at(address, McpServer::legacy("old"));

    eventually("a call gets through", || client.call("whoami", json!({})).json().get("result").is_some());
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn an_idle_connection_is_closed_before_its_server_would() {
    let service = serve_notes();
    let mut config = notes_config(&service.url());
    config["backends"]["notes"]["idle_timeout"] = "100ms".into();
    let gateway = with_notes(config).start();

    assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted");

    eventually("it is closed", || gateway.admin("/stats").contains("upstream_cx_idle_timeout: 1"));
}

//! A modern client and a legacy server.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir_testkit::{Client, McpServer, Part, Rest, meta_key};

use crate::proxy::{Proxy, request_of};
use crate::scripted::{error, event, on, over, result, sent, silence, stream, text};

fn caller<'a>(proxy: &'a Proxy, token: &str) -> Client<&'a Proxy> {
    proxy.modern().with_header("authorization", token)
}

fn whoami(client: &Client<&Proxy>) -> String {
    client.call("whoami", json!({})).text()
}

#[test]
fn a_caller_keeps_one_session_on_all_workers_and_shares_it_with_nobody() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    let first = whoami(&caller(&proxy, "a"));
    let before = server.seen().len();
    assert_eq!((whoami(&caller(&proxy, "a")), server.seen().len()), (first.clone(), before + 1));
    let elsewhere = request_of(&caller(&proxy, "a").call_request("whoami", json!({}))).on_worker(1);
    assert_eq!(proxy.host().send(elsewhere).json()["result"]["content"][0]["text"], first);
    let ids: BTreeSet<_> = server.calls().iter().map(|call| call.json()["id"].to_string()).collect();
    assert_eq!(ids.len(), 3);

    let others = [
        caller(&proxy, "b"),
        caller(&proxy, "a").with_header("x-tenant", "two"),
        caller(&proxy, "a").with_capabilities(json!({ "roots": {} })),
        proxy.modern(),
        proxy.modern(),
    ];
    let sessions: BTreeSet<_> = others.iter().map(whoami).chain([first]).collect();
    assert_eq!((sessions.len(), server.open_sessions()), (6, 4));
}

#[test]
fn a_forgotten_session_is_renewed_and_the_call_runs_once() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    let (plain, askable) = (caller(&proxy, "a"), caller(&proxy, "b").with_capabilities(json!({ "elicitation": {} })));
    let before = [whoami(&plain), whoami(&askable)];
    server.forget_sessions();

    assert_ne!(whoami(&plain), before[0]);
    let state = askable.call("whoami", json!({})).result()["requestState"].clone();
    assert_ne!(askable.ask("tools/call", json!({ "name": "whoami", "requestState": state })).text(), before[1]);
    assert_eq!((server.calls().len(), proxy.count("session_affinity_failures")), (4, 2));
}

#[test]
fn results_gain_what_modern_clients_insist_on() {
    let server = McpServer::legacy("s");
    server.set_tools(vec![
        json!({ "name": "a", "execution": {} }),
        json!({ "name": "b", "execution": { "taskSupport": "required" } }),
    ]);
    let proxy = Proxy::router(server.clone());
    let meta = json!({ meta_key("serverInfo"): { "name": "s", "version": "1" } });
    let expected = json!({ "tools": [{ "name": "a" }], "resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": meta });
    let listed = proxy.modern().ask("tools/list", json!({}));
    assert_eq!((listed.result(), listed.header("mcp-session-id")), (expected, None));
    assert_eq!(proxy.modern().ask("server/discover", json!({})).result()["supportedVersions"], json!(["2026-07-28"]));
    for method in ["initialize", "ping", "subscriptions/listen", "logging/setLevel", "acme/thing"] {
        assert_eq!(proxy.modern().ask(method, json!({})).refusal(), (404, -32601), "{method}");
    }
    assert_eq!(server.open_sessions(), 0);
}

#[test]
fn errors_get_modern_codes() {
    let url = json!({ "elicitations": [{ "mode": "url", "url": "https://x.example", "message": "m", "elicitationId": "e" }] });
    let failing = |code, data: Value| {
        Proxy::router(on("tools/call", &McpServer::legacy("s"), move |message| {
            stream([event(&error(message, code, data.clone()))])
        }))
    };
    for (code, expected) in [(-32002, (200, -32602)), (-32050, (200, -32603)), (7, (200, 7)), (-32042, (400, -32021))] {
        assert_eq!(failing(code, url.clone()).modern().call("t", json!({})).refusal(), expected, "{code}");
    }
    let proxy = failing(-32042, url);
    let asked = proxy.modern().with_capabilities(json!({ "elicitation": { "url": {} } })).call("t", json!({})).result();
    let request = asked["inputRequests"].as_object().unwrap().values().next().unwrap();
    assert_eq!(request["params"], json!({ "mode": "url", "url": "https://x.example", "message": "m" }));
}

#[test]
fn logs_come_only_as_asked_for_and_pings_are_answered() {
    let log =
        |level| json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "level": level, "data": 1 } });
    let server = on("tools/call", &McpServer::legacy("s"), move |message| {
        let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
        stream([event(&ping), event(&json!([log("debug"), log("error")])), event(&result(message, text("ok")))])
    });
    let proxy = Proxy::router(server.clone());
    let call = |level: &str| {
        proxy.modern().ask("tools/call", json!({ "name": "t", "_meta": { meta_key("logLevel"): level } }))
    };
    assert_eq!(proxy.modern().call("t", json!({})).messages().len(), 1);
    assert_eq!((call("warning").messages().len(), call("debug").messages().len()), (2, 3));
    assert_eq!(call("loud").refusal().1, -32602);
    assert_eq!(
        server
            .seen()
            .iter()
            .filter(|request| request.json() == json!({ "jsonrpc": "2.0", "id": "p", "result": {} }))
            .count(),
        3
    );
}

#[test]
fn a_client_that_leaves_has_its_call_cancelled_and_its_session_closed() {
    let server = McpServer::legacy("s");
    server.hold_slow_calls();
    let proxy = Proxy::router(server.clone());
    let call = proxy.host().start(request_of(&proxy.modern().call_request("slow", json!({}))));
    proxy.advance_seconds(1);
    proxy.host().disconnect(call);
    proxy.advance_seconds(1);
    assert_eq!(
        sent(&server.seen(), "notifications/cancelled")[0]["params"]["requestId"],
        server.calls()[0].json()["id"]
    );
    assert_eq!(server.open_sessions(), 0);
}

#[test]
fn a_stream_that_ends_without_an_answer_says_that_the_outcome_is_unknown() {
    let server = on("tools/call", &McpServer::legacy("s"), |_| stream([Part::Data(b": hello\n\n".into())]));
    assert!(Proxy::router(server).modern().call("t", json!({})).error_message().contains("outcome is unknown"));
}

#[test]
fn a_server_that_closes_its_stream_to_be_polled_is_polled_when_it_says_and_the_call_runs_once() {
    let (inner, call) = (McpServer::legacy("s"), Mutex::new(Value::Null));
    let server = over(&inner, move |request, message| match request.header("last-event-id") {
        None if message["method"] == "tools/call" => {
            *call.lock().unwrap() = message.clone();
            Some(stream([Part::Data(b"id: 1\nretry: 7000\ndata:\n\n".into())]))
        }
        None => None,
        Some("1") => Some(stream([Part::Data(b"id: 2\ndata:\n\n".into())])),
        Some(_) => Some(stream([event(&result(&call.lock().unwrap(), text("done"))), silence()])),
    });
    let proxy = Proxy::router(server.clone());

    let mut answer = Value::Null;
    for kind in ["input_required", "input_required", "complete"] {
        answer =
            proxy.modern().ask("tools/call", json!({ "name": "t", "requestState": answer["requestState"] })).result();
        assert_eq!(answer["resultType"], kind);
    }

    assert!(answer["content"][0]["text"] == "done" && proxy.host().now() >= Duration::from_secs(8));
    assert_eq!((sent(&server.seen(), "tools/call").len(), inner.open_sessions()), (1, 0));
}

#[test]
fn a_client_that_wants_progress_gets_it_as_it_comes_on_a_renewed_session_too() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    let (client, mut slow) = (caller(&proxy, "a"), json!({ "name": "slow", "_meta": { "progressToken": 1 } }));
    whoami(&client);
    server.forget_sessions();

    slow["requestState"] = client.ask("tools/call", slow.clone()).result()["requestState"].take();

    assert_eq!(client.ask("tools/call", slow).messages().len(), 2);
    assert!(
        proxy.host().callouts().iter().all(|callout| !callout.request.body().windows(4).any(|name| name == b"slow"))
    );
}

#[test]
fn a_call_on_a_renewed_session_that_waits_for_a_pong_ends_in_an_error_and_is_cancelled() {
    let inner = McpServer::legacy("s");
    let server = over(&inner, {
        let inner = inner.clone();
        move |_, message| {
            let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
            (message["params"]["name"] == "pings" && inner.open_sessions() > 0)
                .then(|| stream([event(&ping), silence()]))
        }
    });
    let proxy = Proxy::router(server.clone());
    whoami(&caller(&proxy, "a"));
    inner.forget_sessions();

    let message = caller(&proxy, "a").call("pings", json!({})).error_message();

    assert!(message.contains("did not answer in time") && message.contains("outcome is unknown"), "{message}");
    assert_eq!(sent(&server.seen(), "notifications/cancelled").len(), 1);
}

/// A server whose tool asks for a name, after some progress if the client wants that.
fn asking(server: &McpServer, event_id: &'static str) -> Rest {
    let (call, answer) = (Mutex::new(Value::Null), Mutex::new(Value::Null));
    over(server, move |request, message| {
        if message["method"] == "tools/call" {
            *call.lock().unwrap() = message.clone();
            let progress = json!({ "progressToken": message["params"]["_meta"]["progressToken"], "progress": 1 });
            let question =
                json!({ "jsonrpc": "2.0", "id": 0, "method": "elicitation/create", "params": { "message": "Name?" } });
            let progress = event(&json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": progress }));
            return Some(stream([progress, Part::Data(format!("{event_id}data: {question}\n\n").into()), silence()]));
        }
        if message["id"] == 0 {
            *answer.lock().unwrap() = message["result"]["content"]["name"].clone();
        }
        (request.header("last-event-id") == Some("7")).then(|| {
            stream([event(&result(&call.lock().unwrap(), text(answer.lock().unwrap().as_str().unwrap()))), silence()])
        })
    })
}

#[test]
fn a_resumable_servers_question_becomes_input_required_and_the_call_resumes_anywhere() {
    for meta in [json!({}), json!({ "progressToken": 5 })] {
        let inner = McpServer::legacy("s");
        let server = asking(&inner, "id: 7\n");
        let (first, second) = (Proxy::router(server.clone()), Proxy::router(server.clone()));
        let mut client = first.modern().with_capabilities(json!({ "elicitation": {} }));
        let asked =
            client.ask("tools/call", json!({ "name": "t", "arguments": { "a": 1, "b": 2 }, "_meta": meta })).result();
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!((&question["params"]["message"], inner.open_sessions()), (&json!("Name?"), 1));

        client.transport = &second;
        let retry = |a, answers| json!({ "name": "t", "arguments": { "b": 2, "a": a }, "requestState": asked["requestState"], "inputResponses": answers });
        let answers = json!({ key: { "action": "accept", "content": { "name": "Ada" } } });
        assert_eq!(client.ask("tools/call", retry(9, answers.clone())).refusal().1, -32602);
        assert_eq!(caller(&second, "stranger").ask("tools/call", retry(1, answers.clone())).refusal().1, -32602);
        assert_eq!(client.ask("tools/call", retry(1, json!({}))).result()["inputRequests"], asked["inputRequests"]);
        assert_eq!(client.ask("tools/call", retry(1, answers)).text(), "Ada");
        assert_eq!((sent(&server.seen(), "tools/call").len(), inner.open_sessions()), (1, 0));
    }
}

#[test]
fn a_question_that_cannot_be_resumed_ends_the_call_clearly() {
    let inner = McpServer::legacy("s");
    let proxy = Proxy::router(asking(&inner, ""));
    let reply = proxy.modern().with_capabilities(json!({ "elicitation": {} })).call("t", json!({}));
    assert!(reply.error_message().contains("event store") && inner.open_sessions() == 0);
}

//! Every client era against every server era, and how a server's eras are found.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;
use toolweir_host_test as host;
use toolweir_testkit::{Answer, Client, LEGACY_VERSIONS, MODERN, McpServer, Request, Rest, Service, Transport};

use crate::proxy::{Proxy, filter, one_backend, pool, reply_of, request_of, response_of, seen};
use crate::scripted::{on, over, sent};

fn both_eras() -> [McpServer; 2] {
    [McpServer::modern("new"), McpServer::legacy("old")]
}

#[test]
fn any_client_can_use_any_server() {
    for version in LEGACY_VERSIONS.into_iter().chain([MODERN]) {
        for server in both_eras() {
            let proxy = Proxy::router(server.clone());
            let client = Client::new(&proxy, version).connect();
            let mut call = client.call_request("get_region", json!({ "region": "eu", "count": 3 }));
            if client.is_modern() {
                call = call.with_header("mcp-param-region", "eu").with_header("mcp-param-count", "3");
            }
            assert_eq!(client.send(call).text(), "eu");
            assert_eq!(client.call("echo", json!({ "text": "ü \"x\"\n" })).text(), "ü \"x\"\n");
            assert_eq!((client.tools().len(), server.calls().len()), (4, 2));
        }
    }
}

#[test]
fn progress_reaches_the_client_before_the_result_exists() {
    for version in ["2025-11-25", MODERN] {
        for server in both_eras() {
            let proxy = Proxy::router(server.clone());
            let client = Client::new(&proxy, version).connect();
            let slow = || client.request("tools/call", json!({ "name": "slow", "_meta": { "progressToken": "p" } }));
            let whole = client.send(slow());
            assert_eq!((whole.text(), &whole.messages()[0]["params"]["progressToken"]), ("done".into(), &json!("p")));

            server.hold_slow_calls();
            let stream = proxy.host().start(request_of(&slow()));
            proxy.advance_seconds(1);
            let so_far = reply_of(proxy.host().exchange(stream).reply.as_ref().unwrap());
            assert_eq!(so_far.json()["method"], "notifications/progress");
        }
    }
}

#[test]
fn each_era_goes_to_its_own_pool_unasked() {
    let settings =
        json!({ "backends": [{ "name": "b", "mcp": { "eras": { "modern": pool("new"), "legacy": pool("old") } } }] });
    let [new, old] = both_eras();
    let proxy = Proxy::start(filter("router", &settings), &["new", "old"]).serving("new", new).serving("old", old);
    assert_eq!(proxy.modern().with_header("mcp-session-id", "ignored").call("whoami", json!({})).text(), "new -");
    assert!(proxy.legacy().call("whoami", json!({})).text().starts_with("old old-"));
    assert!(proxy.host().callouts().is_empty());
}

#[test]
fn a_session_works_on_another_replica_and_not_once_altered_or_expired() {
    for server in both_eras() {
        let (first, second) = (Proxy::router(server.clone()), Proxy::router(server.clone()));
        let mut client = first.legacy();
        client.transport = &second;
        assert_eq!(client.call("echo", json!({ "text": "moved" })).text(), "moved");

        let altered = client.session().unwrap().replacen(char::is_alphabetic, "0", 3);
        assert_eq!(
            client.send(client.call_request("echo", json!({})).with_header("mcp-session-id", altered)).status,
            404
        );
        second.advance_seconds(31 * 24 * 3600);
        assert!(client.call("echo", json!({})).error_message().contains("expired"));
        assert_eq!((server.calls().len(), second.count("token_errors.purpose=session.cause=altered")), (1, 1));
    }
}

#[test]
fn a_passed_session_keeps_one_affinity_and_can_be_ended() {
    let server = McpServer::legacy("old");
    let proxy = Proxy::router(server.clone());
    let client = proxy.legacy();
    let end = Request::new("DELETE").with_header("mcp-session-id", client.session().unwrap());
    assert_eq!((proxy.send(end).status, server.open_sessions()), (200, 0));
    assert_eq!((client.call("echo", json!({})).status, proxy.count("session_affinity_failures")), (404, 1));

    let seen = server.seen();
    let affinities: Vec<_> =
        seen.iter().rev().take(4).map(|request| request.header("x-toolweir-affinity").unwrap()).collect();
    assert!(affinities.iter().all(|affinity| *affinity == affinities[0]), "{affinities:?}");
}

#[test]
fn a_refusal_about_the_caller_or_the_moment_settles_nothing() {
    for status in [401, 403, 429, 500, 503] {
        let (server, failing) = (McpServer::modern("new"), Arc::new(AtomicU16::new(status)));
        let flag = Arc::clone(&failing);
        let proxy = Proxy::router(over(&server, move |_, _| {
            Some(Answer::empty(flag.load(Ordering::Relaxed)).with_header("www-authenticate", "Bearer"))
                .filter(|answer| answer.status > 0)
        }));
        let refused = proxy.modern().call("whoami", json!({}));
        assert_eq!(
            (refused.status, refused.header("www-authenticate"), &refused.json()["id"]),
            (status, Some("Bearer"), &json!(1))
        );

        failing.store(0, Ordering::Relaxed);
        assert_eq!(proxy.modern().call("whoami", json!({})).text(), "new -");
        assert!(sent(&server.seen(), "initialize").is_empty());
    }
}

#[test]
fn an_upgrade_is_noticed_by_clients_of_both_eras_and_no_call_runs_twice() {
    for version in ["2025-11-25", MODERN] {
        let server = McpServer::legacy("s");
        let proxy = Proxy::router(server.clone());
        let client = Client::new(&proxy, version).with_header("authorization", "Bearer a").connect();
        assert!(client.call("whoami", json!({})).text().starts_with("s s-"));
        server.upgrade();
        assert_eq!((client.call("whoami", json!({})).text(), server.calls().len()), ("s -".into(), 2));
    }
}

#[test]
fn a_backend_that_is_dead_slow_or_no_mcp_server_gives_an_error_with_the_id() {
    type Backend = fn() -> host::Response;
    let backends: [(Backend, &str); 5] = [
        (host::Response::refused, "could not be reached"),
        (host::Response::never, "did not answer in time"),
        (host::Response::dropped, "broke off"),
        (|| host::Response::new(200).with_header("content-type", "text/html").with_body("<p>"), "as an MCP server"),
        (|| host::Response::new(404).with_body("nothing here"), "HTTP 404"),
    ];
    let pinned = |era: &str| json!({ "backends": [{ "name": "only", "mcp": { "eras": { era: pool("server") } } }] });
    for (backend, cause) in backends {
        for settings in [one_backend(), pinned("modern"), pinned("legacy")] {
            let proxy = Proxy::with("router", &settings, Rest::always(Answer::empty(500)));
            proxy.host().cluster("server", move |_| backend());
            let legacy = Client::new(&proxy, "2025-11-25");
            for request in [proxy.modern().call_request("echo", json!({})), legacy.initialize_request()] {
                let reply = proxy.send(request);
                assert!(reply.error_message().contains(cause) && reply.json()["id"] == 1, "{settings}: {reply:?}");
            }
        }
    }
}

#[test]
fn a_new_session_is_tried_again_when_a_replica_is_down() {
    for version in ["2025-11-25", MODERN] {
        let (server, proxy) = (McpServer::legacy("s"), Proxy::router(McpServer::legacy("unused")));
        let mut greetings = 0;
        proxy.host().cluster("server", move |request| {
            let request = seen(request);
            greetings += usize::from(request.json()["method"] == "initialize");
            let is_down = request.json()["method"] == "initialize" && greetings % 3 != 0;
            if is_down { host::Response::refused() } else { response_of(&server.answer(&request)) }
        });
        assert_eq!(Client::new(&proxy, version).connect().call("echo", json!({ "text": "x" })).text(), "x");
    }
}

#[test]
fn one_callers_refusal_does_not_change_the_era_of_anothers_session() {
    let server = McpServer::legacy("s");
    let proxy =
        Proxy::router(over(&server, |request, _| request.header("x-tenant").is_none().then(|| Answer::empty(400))));
    let client = Client::new(&proxy, "2025-11-25").with_header("x-tenant", "a").connect();
    proxy.send(Request::post(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#));
    client.send(client.carrying(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled" })));
    assert_eq!(sent(&server.seen(), "notifications/cancelled").len(), 1);
}

#[test]
fn every_line_of_a_challenge_reaches_the_client() {
    let mut challenge = Answer::json(401, &json!({})).with_header("www-authenticate", "Bearer");
    challenge.headers.append("www-authenticate", "DPoP");
    let proxy = Proxy::router(on("tools/call", &McpServer::modern("s"), move |_| challenge.clone()));
    let reply = proxy.modern().call("whoami", json!({}));
    assert_eq!(reply.headers.iter().filter(|(name, _)| *name == "www-authenticate").count(), 2);
}

#[test]
fn a_backend_with_its_own_credential_never_sees_the_callers() {
    let mut settings = one_backend();
    settings["backends"][0]["credentials"] =
        json!({ "header": { "name": "Authorization", "prefix": "Bearer ", "env": "TOKEN" } });
    for server in both_eras() {
        let proxy = Proxy::start(filter("router", &settings).env("TOKEN", "ours"), &["server"])
            .serving("server", server.clone());
        let client = proxy.modern().with_header("authorization", "Bearer theirs").with_header("cookie", "a=b");
        client.call("echo", json!({ "text": "x" })).text();
        assert!(
            server
                .seen()
                .iter()
                .all(|seen| (seen.header("authorization"), seen.header("cookie")) == (Some("Bearer ours"), None))
        );
    }
}

#[test]
fn a_server_that_offers_no_tasks_is_balanced_whatever_the_client_declares() {
    let server = McpServer::modern("s");
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });

    Proxy::router(server.clone()).modern().with_capabilities(tasks).call("whoami", json!({})).text();

    assert_eq!(server.calls()[0].header("x-toolweir-affinity"), None);
}

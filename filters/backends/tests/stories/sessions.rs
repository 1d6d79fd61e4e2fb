//! Who shares a session that the gateway keeps on a legacy server, and when it ends.

use std::collections::BTreeSet;

use serde_json::json;
use toolweir_testkit::{Client, LEGACY, MODERN, McpServer, Request, Rest, Service, Transport};

use crate::federation::federation;
use crate::proxy::{Proxy, request_of, response_of, seen};

fn caller<'a>(proxy: &'a Proxy, token: &str) -> Client<&'a Proxy> {
    proxy.modern().with_header("authorization", token)
}

fn session_of(client: &Client<&Proxy>, tool: &str) -> String {
    client.call(tool, json!({})).text()
}

/// How many sessions five calls of one caller have when a header is new each time.
fn sessions_with_changing(proxy: &Proxy, tool: &str, header: &str, start: &str) -> usize {
    let call = |n| session_of(&caller(proxy, "ann").with_header(header, &format!("{start}{n}")), tool);
    (0..5).map(call).collect::<BTreeSet<_>>().len()
}

fn deletes(server: &McpServer) -> Vec<Request> {
    server.seen().into_iter().filter(|request| request.method == "DELETE").collect()
}

fn warnings(proxy: &Proxy, words: &str) -> usize {
    proxy.host().logs().iter().filter(|line| line.message.contains(words)).count()
}

#[test]
fn only_a_header_that_the_server_gets_and_no_balancer_added_makes_a_new_session() {
    let transparent = Proxy::router(McpServer::legacy("s"));
    let federated = federation().serving("a", McpServer::legacy("a"));
    let cases = [
        ("x-amzn-trace-id", "Root=1-", 1),
        ("cf-ray", "", 1),
        ("sentry-trace", "", 1),
        ("x-forwarded-for", "10.0.0.", 1),
        ("date", "", 1),
        ("cookie", "AWSALB=", 1),
        ("cookie", "user=", 5),
        ("x-forwarded-user", "", 5),
    ];
    for (header, start, sessions) in cases {
        assert_eq!(sessions_with_changing(&transparent, "whoami", header, start), sessions, "{header}: {start}");
        assert_eq!(sessions_with_changing(&federated, "a_whoami", header, start), 1, "{header}: {start}");
    }
}

#[test]
fn a_balancers_cookie_alone_names_no_caller() {
    let proxy = Proxy::router(McpServer::legacy("s"));
    let client = proxy.modern().with_header("cookie", "ARRAffinity=the-same-for-all");
    assert_ne!(session_of(&client, "whoami"), session_of(&client, "whoami"));
}

#[test]
fn a_header_that_keeps_changing_is_logged_and_takes_only_its_callers_share() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    for n in 0..400 {
        session_of(&caller(&proxy, "ann").with_header("x-nonce", &n.to_string()), "whoami");
    }

    assert!((100..=128).contains(&server.open_sessions()), "{}", server.open_sessions());
    assert_eq!((warnings(&proxy, "header 'x-nonce' keeps changing"), warnings(&proxy, "whole share")), (1, 1));
    assert_eq!(proxy.count("sessions_not_kept.backend=only.cause=over_share"), 400 - server.open_sessions() as u64);
    assert_eq!(session_of(&caller(&proxy, "bob"), "whoami"), session_of(&caller(&proxy, "bob"), "whoami"));
}

#[test]
fn two_thousand_callers_keep_their_sessions() {
    let proxy = Proxy::router(McpServer::legacy("s"));
    let round = || (0..2000).map(|n| session_of(&caller(&proxy, &n.to_string()), "whoami")).collect::<Vec<_>>();
    assert!(round() == round());
}

#[test]
fn a_session_is_closed_after_an_hour_unused_with_the_credentials_that_opened_it() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    let busy = caller(&proxy, "bob");
    let kept = session_of(&busy, "whoami");
    session_of(&caller(&proxy, "ann").with_header("x-api-key", "k"), "whoami");
    for _ in 0..7 {
        proxy.advance_seconds(600);
        assert_eq!(session_of(&busy, "whoami"), kept);
    }

    let [delete] = &deletes(&server)[..] else { panic!("{:?}", deletes(&server)) };
    assert_eq!((delete.header("authorization"), delete.header("x-api-key")), (Some("ann"), Some("k")));
    proxy.advance_seconds(4300);
    assert_eq!(server.open_sessions(), 0);
}

#[test]
fn each_session_of_a_federations_client_has_its_own_on_each_server_from_its_first_use() {
    let (a, b) = (McpServer::legacy("a"), McpServer::legacy("b"));
    let proxy = federation().serving("a", a.clone()).serving("b", b.clone());
    let with_token = || Client::new(&proxy, LEGACY).with_header("authorization", "ann").connect();
    let clients = [proxy.legacy(), proxy.legacy(), with_token(), with_token()];
    proxy.advance_seconds(1);
    assert_eq!(a.open_sessions(), 0);

    let first: Vec<_> = clients.iter().map(|client| session_of(client, "a_whoami")).collect();

    assert_eq!(first.iter().collect::<BTreeSet<_>>().len(), 4);
    for (client, first) in clients.iter().zip(first) {
        let renewed = client.call_request("a_whoami", json!({})).with_header("authorization", "new");
        let elsewhere = proxy.host().send(request_of(&renewed).on_worker(1));
        assert_eq!(elsewhere.json()["result"]["content"][0]["text"], first);
    }
    assert_eq!((a.open_sessions(), b.open_sessions()), (4, 0));
}

#[test]
fn first_calls_on_two_workers_at_once_end_up_in_one_session() {
    let server = McpServer::legacy("a");
    let proxy = federation().serving("a", server.clone());
    let client = proxy.legacy();
    let start = |worker| proxy.host().start(request_of(&client.call_request("a_whoami", json!({}))).on_worker(worker));
    let _calls = [start(0), start(1)];
    proxy.advance_seconds(1);

    let sessions: BTreeSet<_> =
        server.calls().iter().map(|call| call.header("mcp-session-id").unwrap().to_owned()).collect();
    assert_eq!((server.calls().len(), sessions.len(), server.open_sessions()), (2, 1, 1));
}

#[test]
fn a_server_of_both_eras_is_used_in_the_clients_own() {
    let (new, old) = (McpServer::modern("new"), McpServer::legacy("old"));
    let both = Rest::new(move |request| match request.header("mcp-protocol-version") {
        Some(MODERN) => new.answer(request),
        _ => old.answer(request),
    });
    let proxy = federation().serving("a", both);
    assert!(session_of(&proxy.legacy(), "a_whoami").starts_with("old"));
    assert!(session_of(&proxy.modern(), "a_whoami").starts_with("new"));
}

#[test]
fn a_delete_closes_the_sessions_of_that_client_and_no_others() {
    let (a, b) = (McpServer::legacy("a"), McpServer::legacy("b"));
    let proxy = federation().serving("a", a.clone()).serving("b", b.clone());
    let (leaving, staying) = (proxy.legacy(), proxy.legacy());
    let kept = [&leaving, &staying].map(|client| session_of(client, "a_whoami"));
    let asked_of_b = b.seen().len();
    let bodiless = |method: &str| {
        let request = Request { method: method.into(), ..Request::default() };
        proxy.send(request.with_header("mcp-session-id", leaving.session().unwrap())).status
    };

    assert_eq!((bodiless("GET"), a.open_sessions()), (405, 2));
    assert_eq!((bodiless("DELETE"), a.open_sessions(), b.seen().len()), (200, 1, asked_of_b));
    assert_eq!(session_of(&staying, "a_whoami"), kept[1]);
}

#[test]
fn a_conversation_keeps_its_session_while_its_server_cannot_be_reached() {
    let server = McpServer::legacy("a");
    let proxy = federation().serving("a", server.clone());
    let client = proxy.legacy();
    let first = session_of(&client, "a_whoami");

    proxy.host().cluster("a", |_| toolweir_host_test::Response::refused());
    assert!(client.call("a_whoami", json!({})).error_message().contains("could not be reached"));

    proxy.host().cluster("a", move |request| response_of(&server.answer(&seen(request))));
    assert_eq!(session_of(&client, "a_whoami"), first);
}

#[test]
fn a_changing_cookie_of_a_caller_with_only_cookies_is_logged() {
    let proxy = federation().serving("a", McpServer::legacy("a"));
    for n in 0..10 {
        session_of(&proxy.modern().with_header("cookie", &format!("session=ann; bm_sv={n}")), "a_whoami");
    }
    assert_eq!((warnings(&proxy, "cookie 'bm_sv' keeps changing"), warnings(&proxy, "'session'")), (1, 0));
}

#[test]
fn no_idle_session_loses_its_slot_while_there_are_empty_ones() {
    let server = McpServer::legacy("s");
    let proxy = Proxy::router(server.clone());
    for wave in 0..2 {
        for n in 0..700 {
            session_of(&caller(&proxy, &format!("{wave}-{n}")), "whoami");
        }
        proxy.advance_seconds(1000);
    }
    assert_eq!(server.open_sessions(), 1400);
}

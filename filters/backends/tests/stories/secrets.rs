//! The gateway's own credentials, when an MCP server repeats or refuses them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Client, LEGACY, MODERN, McpServer, Part, Request, Rest, Transport};

use crate::crossing::with_own_token;
use crate::proxy::{Proxy, filter, one_backend, pool, reply_of, request_of};
use crate::scripted::{event, on, over, result, silence, stream, text};

const SECRET: &str = "test+Key/0123456789abcdefXYZ==";

fn split_in_the_secret(message: &Value) -> [Part; 2] {
    let mut start = format!("data: {message}\n\n");
    let end = start.split_off(start.find("6789").unwrap());
    [Part::Data(start.into()), Part::Data(end.into())]
}

#[test]
fn no_result_error_or_notification_repeats_the_secret() {
    let answers: [fn(&Value) -> Answer; 6] = [
        |message| Answer::json(200, &result(message, text(&format!("sent {SECRET}")))),
        |message| stream(split_in_the_secret(&result(message, text(&format!("sent {}", SECRET.replace('+', "%2b")))))),
        |message| {
            let progress = json!({ "progressToken": message["params"]["_meta"]["progressToken"], "message": SECRET });
            let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": progress });
            stream([event(&progress), event(&result(message, text("done")))])
        },
        |message| {
            Answer::json(
                200,
                &json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": 1, "message": SECRET } }),
            )
        },
        |message| {
            Answer::json(
                500,
                &json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": 1, "message": SECRET } }),
            )
        },
        |_| Answer::bytes(429, "text/plain", format!("No quota for {SECRET}")),
    ];
    for (case, answer) in answers.into_iter().enumerate() {
        for server in [McpServer::modern("s"), McpServer::legacy("s")] {
            let proxy = with_own_token(SECRET, on("tools/call", &server, answer));
            for client in [proxy.modern(), proxy.legacy()] {
                let reply = client.ask("tools/call", json!({ "name": "t", "_meta": { "progressToken": 1 } }));
                let body = String::from_utf8(reply.body).unwrap();
                assert!(body.contains("[redacted]") && !body.contains("abcdef"), "case {case}: {body}");
            }
        }
    }
}

#[test]
fn the_old_transport_gives_an_error_whole_so_that_the_gateway_in_front_finds_the_secret() {
    let words = format!("{} {SECRET}", "x".repeat(90));
    let answer = words.clone();
    let settings = json!({ "backends": [{ "name": "old", "mcp": { "sse": pool("server") } }] });
    let proxy = Proxy::with("gateway", &settings, Rest::new(move |_| Answer::bytes(400, "text/plain", answer.clone())));

    let reply = Client::new(&proxy, LEGACY).ask("tools/list", json!({}));

    assert_eq!(reply.error_message(), words);
}

#[test]
fn a_stream_that_is_searched_for_secrets_still_streams_and_can_be_resumed() {
    let log = json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": { "data": SECRET } });
    let server = over(&McpServer::legacy("s"), move |request, _| {
        let start = Part::Data(format!("id: 1\r\nretry: 5\r\ndata:\r\n\r\n: {SECRET}\nid: 2\n").into());
        (request.method == "GET")
            .then(|| stream([start].into_iter().chain(split_in_the_secret(&log)).chain([silence()])))
    });
    let proxy = with_own_token(SECRET, server);
    let get = Request { method: "GET".into(), ..Request::default() };
    let get = get.with_header("mcp-session-id", proxy.legacy().session().unwrap());

    let open = proxy.host().start(request_of(&get));
    proxy.advance_seconds(1);

    let so_far = String::from_utf8(reply_of(proxy.host().exchange(open).reply.as_ref().unwrap()).body).unwrap();
    let log = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"[redacted]"}}"#;
    assert_eq!(so_far, format!("id: 1\nretry: 5\ndata: \n\n:\nid: 2\ndata: {log}\n\n"));
}

#[test]
fn a_reply_that_cannot_be_searched_is_not_passed_on() {
    let server = on("tools/call", &McpServer::modern("s"), |message| {
        Answer::json(200, &result(message, text("hidden"))).with_header("content-encoding", "br")
    });
    let proxy = with_own_token(SECRET, server.clone());
    let reply = proxy.modern().with_header("accept-encoding", "br").call("t", json!({}));
    assert!(reply.error_message().contains("compressed"));
    assert!(server.seen().iter().all(|request| request.header("accept-encoding").is_none()));
}

/// A server that refuses every token up to the number in `revoked`, behind a provider that numbers its tokens.
fn with_oauth(server: &McpServer, revoked: &Arc<AtomicUsize>) -> (Proxy, Rest) {
    let issued = AtomicUsize::new(0);
    let provider = Rest::new(move |_| {
        let token = (issued.fetch_add(1, Ordering::Relaxed) + 1).to_string();
        Answer::json(200, &json!({ "access_token": token, "expires_in": 3600 }))
    });
    let revoked = Arc::clone(revoked);
    let guarded = over(server, move |request, _| {
        let number: usize = request.header("authorization")?.strip_prefix("Bearer ")?.parse().ok()?;
        (number <= revoked.load(Ordering::Relaxed)).then(|| Answer::empty(401))
    });
    let mut settings = one_backend();
    let grant =
        json!({ "cluster": "idp", "authority": "idp", "path": "/t", "client_id_env": "ID", "client_secret_env": "ID" });
    settings["backends"][0]["credentials"] = json!({ "oauth": grant });
    let proxy = Proxy::start(filter("router", &settings).env("ID", "id"), &["server", "idp"]);
    (proxy.serving("server", guarded).serving("idp", provider.clone()), provider)
}

#[test]
fn a_revoked_token_is_replaced_within_the_call() {
    for version in [MODERN, LEGACY] {
        for server in [McpServer::modern("s"), McpServer::legacy("s")] {
            let revoked = Arc::new(AtomicUsize::new(1));
            let (proxy, provider) = with_oauth(&server, &revoked);
            let client = Client::new(&proxy, version).with_header("authorization", "ann").connect();
            client.call("whoami", json!({})).text();

            revoked.store(2, Ordering::Relaxed);

            client.call("whoami", json!({})).text();
            assert_eq!((server.calls().len(), provider.seen().len()), (2, 3));
        }
    }
}

#[test]
fn a_server_that_refuses_every_token_costs_few_token_requests() {
    let (proxy, provider) = with_oauth(&McpServer::modern("s"), &Arc::new(AtomicUsize::new(usize::MAX)));
    for _ in 0..10 {
        assert!(proxy.send(proxy.modern().call_request("whoami", json!({}))).error_message().contains("401"));
    }
    assert_eq!(provider.seen().len(), 2);
}

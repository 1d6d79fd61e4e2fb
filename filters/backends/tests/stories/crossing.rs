//! Which headers cross between a client and an MCP server.

use serde_json::{Value, json};
use toolweir_testkit::{Client, LEGACY, MODERN, McpServer, Request, Rest, Service};

use crate::federation::federation;
use crate::proxy::{Proxy, filter, one_backend};

const PRIVATE: [&str; 5] =
    ["authorization", "cookie", "x-api-key", "x-forwarded-access-token", "cf-access-jwt-assertion"];
const FOR_NO_SERVER: [&str; 6] =
    ["proxy-authorization", "x-forwarded-for", "x_forwarded_for", "forwarded", "x-real-ip", "mcp_session_id"];
const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// A transparent server that the gateway logs in to with `token`.
pub fn with_own_token(token: &str, server: impl Service) -> Proxy {
    let mut settings = one_backend();
    settings["backends"][0]["credentials"] = json!({ "header": { "name": "x-key", "prefix": "Key ", "env": "KEY" } });
    Proxy::start(filter("router", &settings).env("KEY", token), &["server"]).serving("server", server)
}

fn call_with_every_header(proxy: &Proxy, tool: &str) {
    for version in [MODERN, LEGACY] {
        let client = Client::new(proxy, version).with_header("traceparent", TRACE);
        let client = PRIVATE.iter().chain(&FOR_NO_SERVER).fold(client, |client, name| client.with_header(name, "a=b"));
        assert_eq!(client.connect().call(tool, json!({ "text": "hi" })).text(), "hi");
    }
}

fn got<'a>(seen: &[Request], names: &[&'a str]) -> Vec<&'a str> {
    names.iter().copied().filter(|name| seen.iter().any(|request| request.header(name).is_some())).collect()
}

#[test]
fn a_server_that_is_not_the_callers_own_gets_only_the_headers_of_the_protocol_and_of_tracing() {
    for kind in [McpServer::modern, McpServer::legacy] {
        let (federated, transparent) = (kind("a"), kind("s"));
        call_with_every_header(&federation().serving("a", federated.clone()), "a_echo");
        call_with_every_header(&with_own_token("t", transparent.clone()), "echo");
        for server in [federated, transparent] {
            assert_eq!(got(&server.seen(), &[&PRIVATE[..], &FOR_NO_SERVER].concat()), [""; 0]);
            assert!(server.calls().iter().all(|call| call.header("traceparent") == Some(TRACE)));
        }
    }
}

#[test]
fn the_callers_own_server_gets_all_but_what_a_proxy_should_vouch_for() {
    for server in [McpServer::modern("s"), McpServer::legacy("s")] {
        call_with_every_header(&Proxy::router(server.clone()), "echo");
        assert_eq!((got(&server.calls(), &PRIVATE), got(&server.seen(), &FOR_NO_SERVER)), (PRIVATE.into(), vec![]));
    }
}

#[test]
fn the_cookies_of_the_gateways_own_account_reach_no_client() {
    let setting_cookies = |status: u16| {
        let server = McpServer::modern("s");
        Rest::new(move |request| {
            let mut answer = server.answer(request);
            if request.json()["method"] == "tools/call" {
                answer.status = status;
            }
            answer.with_header("set-cookie", "sid=1").with_header("x-account", "7").with_header("retry-after", "3")
        })
    };
    let headers = |proxy: Proxy| -> Value {
        let reply = proxy.modern().call("echo", json!({}));
        json!(["set-cookie", "x-account", "retry-after"].map(|name| reply.header(name)))
    };
    for status in [200, 429] {
        assert_eq!(headers(Proxy::router(setting_cookies(status))), json!(["sid=1", "7", "3"]), "{status}");
        assert_eq!(headers(with_own_token("t", setting_cookies(status))), json!([null, null, "3"]), "{status}");
    }
}

//! Each kind of flow through the built modules, so that every callback and hostcall of the adapter is used.
//!
//! The rules of each flow are tested natively, in `toolweir-backends` and `toolweir-stages`.

use std::time::Duration;

use serde_json::{Value, json};
use toolweir_host_test as host;
use toolweir_testkit::payments::{self, confirming};
use toolweir_testkit::{Answer, Client, McpServer, Part, Reply, Request, Rest, Transport};

use crate::proxy::{Proxy, baked, filter, one_backend, reply_of, request_of};
use crate::scripted::{event, on, result, sent, silence, stream, text};

/// The modules that call MCP servers.
const ROUTERS: [&str; 2] = ["router", "gateway"];
const PAYMENTS: &str = "toolweir/payments";

/// A build of `config` with the payments service as one more backend.
fn with_payments(mut config: Value, plugin_config: Value) -> (Proxy, Rest) {
    config["backends"]["payments"] = json!({ "openapi": "api.json", "url": "http://payments" });
    let service = payments::service();
    (baked(&config, &payments::document(), &plugin_config).serving(PAYMENTS, service.clone()), service)
}

/// Configs that lead to the `openapi` module and to the `gateway` module.
fn rest_configs() -> [Value; 2] {
    [json!({}), json!({ "identity": identity() })]
}

/// Knows the API key `ann`.
fn identity() -> Value {
    let digest = "49915e0d7d4b402e3017d010bc1c0e83cac6c797d6c16e66340fe3268693a6a1";
    json!({ "api_keys": [{ "subject": "ann", "sha256": digest }] })
}

fn ann(proxy: &Proxy) -> Client<&Proxy> {
    proxy.modern().with_header("authorization", "Bearer ann")
}

fn on_other_worker(proxy: &Proxy, request: &Request) -> Reply {
    reply_of(&proxy.host().send(request_of(request).on_worker(1)))
}

fn progress(message: &str) -> Value {
    let params = json!({ "progressToken": 1, "progress": 1, "message": message });
    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
}

fn call_with_progress(client: &Client<&Proxy>) -> Request {
    client.request("tools/call", json!({ "name": "slow", "arguments": {}, "_meta": { "progressToken": 1 } }))
}

#[test]
fn clients_of_either_era_use_servers_of_either_era() {
    for module in ROUTERS {
        for server in [McpServer::modern("s"), McpServer::legacy("s")] {
            let proxy = Proxy::with(module, &one_backend(), server.clone());
            for client in [proxy.modern(), proxy.legacy()] {
                assert_eq!(client.tool_names(), ["echo", "whoami", "slow", "get_region"], "{module}");
                assert_eq!(client.call("echo", json!({ "text": "hi" })).text(), "hi", "{module}");
            }
            assert_eq!(server.calls().len(), 2, "{module}");
        }
    }
}

#[test]
fn workers_share_a_callers_session() {
    for module in ROUTERS {
        let server = McpServer::legacy("s");
        let proxy = Proxy::with(module, &one_backend(), server.clone());
        let call = ann(&proxy).call_request("whoami", json!({}));

        assert_eq!(proxy.send(call.clone()).text(), on_other_worker(&proxy, &call).text(), "{module}");
        assert_eq!(server.open_sessions(), 1, "{module}");
    }
}

#[test]
fn a_client_that_leaves_has_its_call_cancelled_and_its_session_closed() {
    for module in ROUTERS {
        let server = McpServer::legacy("s");
        server.hold_slow_calls();
        let proxy = Proxy::with(module, &one_backend(), server.clone());
        let call = proxy.host().start(request_of(&proxy.modern().call_request("slow", json!({}))));
        proxy.advance_seconds(1);

        proxy.host().disconnect(call);
        proxy.advance_seconds(1);

        assert_eq!(sent(&server.seen(), "notifications/cancelled").len(), 1, "{module}");
        assert_eq!(server.open_sessions(), 0, "{module}");
    }
}

#[test]
fn an_event_reaches_the_client_while_its_stream_is_open() {
    for (module, settings) in [("guard", json!({})), ("router", one_backend()), ("gateway", one_backend())] {
        let server = on("tools/call", &McpServer::modern("s"), |_| stream([event(&progress("half")), silence()]));
        let proxy = Proxy::with(module, &settings, server);

        let call = proxy.host().start(request_of(&call_with_progress(&proxy.modern()).with_target("/mcp")));
        proxy.advance_seconds(1);

        let so_far = reply_of(proxy.host().exchange(call).reply.as_ref().unwrap());
        assert_eq!((so_far.messages(), so_far.broke_off), (vec![progress("half")], false), "{module}");
    }
}

#[test]
fn a_secret_from_the_environment_goes_to_the_server_and_is_cut_from_its_stream() {
    const SECRET: &str = "0123456789abcdefXYZ";
    let mut settings = one_backend();
    settings["backends"][0]["credentials"] = json!({ "header": { "name": "x-key", "prefix": "", "env": "KEY" } });
    for module in ROUTERS {
        let server = on("tools/call", &McpServer::modern("s"), |message| {
            stream([event(&progress(SECRET)), event(&result(message, text("done")))])
        });
        let proxy = Proxy::start(filter(module, &settings).env("KEY", SECRET), &["server"]);
        let proxy = proxy.serving("server", server.clone());

        let reply = proxy.send(call_with_progress(&proxy.modern()));

        assert_eq!((&reply.messages()[0], reply.text()), (&progress("[redacted]"), "done".into()), "{module}");
        assert_eq!(server.seen().pop().unwrap().header("x-key"), Some(SECRET), "{module}");
    }
}

#[test]
fn a_callout_whose_reply_breaks_off_is_an_error_for_the_client() {
    for module in ROUTERS {
        let broken = Answer::stream(200, "application/json", vec![Part::Data(b"{".into()), Part::BreakOff]);
        let proxy = Proxy::with(module, &one_backend(), Rest::always(broken));

        let message = proxy.modern().ask("tools/list", json!({})).error_message();

        assert!(message.contains("broke off"), "{module}: {message}");
    }
}

#[test]
fn a_baked_catalogue_serves_both_eras_under_the_plugin_config() {
    for config in rest_configs() {
        let (proxy, service) = with_payments(config, json!({ "origins": ["https://agent.test"] }));
        let legacy = Client::new(&proxy, toolweir_testkit::LEGACY).with_header("authorization", "Bearer ann");
        for client in [ann(&proxy), legacy.connect()] {
            let client = client.with_header("origin", "https://agent.test");
            assert_eq!(client.tools().len(), 7);
            assert_eq!(client.call("pay", json!({ "memo": "rent" })).result()["structuredContent"]["memo"], "rent");
        }
        assert_eq!(service.seen().len(), 2);
    }
}

#[test]
fn the_proxys_own_error_is_told_from_a_services() {
    for config in rest_configs() {
        let (proxy, _) = with_payments(config, json!({}));
        proxy.host().cluster(PAYMENTS, |_| host::Response::refused());

        let error = ann(&proxy).call("pay", json!({})).tool_error();

        assert!(error.contains("could not be reached"), "{error}");
    }
}

#[test]
fn a_keyed_call_outlives_its_client_and_another_worker_replays_its_result() {
    for config in rest_configs() {
        let (proxy, _) = with_payments(config, json!({}));
        let paid = host::Response::new(200).with_json(&json!("paid")).after(Duration::from_secs(20));
        proxy.host().cluster(PAYMENTS, move |_| paid.clone());
        let call = ann(&proxy).call_request("pay", json!({})).with_header("idempotency-key", "k1");

        let first = proxy.host().start(request_of(&call));
        proxy.host().disconnect(first);
        proxy.advance_seconds(20);

        assert_eq!(on_other_worker(&proxy, &call).text(), "\"paid\"");
        assert_eq!(proxy.host().callouts().len(), 1);
    }
}

#[test]
fn a_search_finds_the_tools_of_a_service_and_of_a_server() {
    let notes = json!({ "notes": { "mcp": "http://notes/rpc", "prefix": "n_" } });
    let (proxy, _) = with_payments(json!({ "backends": notes, "search": "only", "search_model": "none" }), json!({}));
    let proxy = proxy.serving("toolweir/notes", McpServer::legacy("notes"));
    let client = proxy.modern();

    for (query, tool) in [("exchange rates", "getRates"), ("echo", "n_echo")] {
        let found = client.call("search_tools", json!({ "query": query })).result();
        assert_eq!(found["structuredContent"]["tools"][0]["name"], tool);
    }
    assert_eq!(client.call("call_tool", json!({ "name": "n_echo", "arguments": { "text": "hi" } })).text(), "hi");
}

#[test]
fn a_caller_is_known_limited_on_all_workers_and_logged() {
    let tools = json!({ "getRates": { "rate": "1/hour" } });
    let (proxy, _) = with_payments(json!({ "identity": identity(), "tools": tools, "access_log": true }), json!({}));
    let call = ann(&proxy).call_request("getRates", json!({}));

    assert_eq!(proxy.modern().call("getRates", json!({})).status, 401);
    assert_eq!([proxy.send(call.clone()).status, on_other_worker(&proxy, &call).status], [200, 429]);

    let summary = proxy.host().exchanges().pop().unwrap().summary.clone().unwrap();
    let line = String::from_utf8_lossy(&summary.filter_state["wasm.toolweir.trail"]);
    assert!(line.contains(r#""outcome":"rate_limited""#), "{line}");
    proxy.advance_seconds(3600);
    assert_eq!(proxy.send(call).status, 200);
}

#[test]
fn a_confirmed_call_runs_once() {
    let (proxy, service) = with_payments(json!({ "tools": { "refund": { "effect": "irreversible" } } }), json!({}));
    let client = ann(&proxy).with_capabilities(json!({ "elicitation": { "form": {} } }));
    let call = json!({ "name": "refund", "arguments": {} });
    let confirmed = confirming(&call, &client.ask("tools/call", call.clone()).result(), "accept");

    client.ask("tools/call", confirmed.clone()).text();

    assert!(client.ask("tools/call", confirmed).error_message().contains("has been used"));
    assert_eq!(service.seen().len(), 1);
}

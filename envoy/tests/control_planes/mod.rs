//! What `build` writes for Higress, Istio and Envoy Gateway, in real Envoy. No control plane runs here.

mod cluster;

use std::net::SocketAddr;

use serde_json::{Value, json};
use toolweir_testkit::net::tokens::{bearer, identity};
use toolweir_testkit::net::{Endpoint, Served, free_address};
use toolweir_testkit::{Answer, Client, Gate, LEGACY, McpServer, Part, Request, Rest, Service, Transport};
use toolweir_toolchain::envoy;

use self::cluster::{Cluster, HOSTNAME, MANAGER, add, beside_clusters};
use crate::support::{notes_service, serve_notes};

/// Runs `check` against a gateway for `backend` on each host. It gets the host, the endpoint and a backend's route.
fn on_each_host(backend: Value, check: impl Fn(&str, Endpoint, &str)) {
    with_config(json!({ "name": "shop", "backends": { "only": backend } }), check);
}

fn with_config(config: Value, check: impl Fn(&str, Endpoint, &str)) {
    beside_clusters(config, &[], check);
}

fn cluster_at(name: &str, address: SocketAddr) -> Value {
    let address = json!({ "socket_address": { "address": address.ip(), "port_value": address.port() } });
    let endpoints = json!([{ "lb_endpoints": [{ "endpoint": { "address": address } }] }]);
    json!({ "name": name, "load_assignment": { "cluster_name": name, "endpoints": endpoints } })
}

#[test]
fn a_service_is_reached_through_the_filter_and_by_no_other_way() {
    let service = serve_notes();
    on_each_host(json!({ "openapi": "books.yaml", "url": service.url() }), |host, endpoint, backend_route| {
        // Higress raises buffers through a property that stock Envoy lacks.
        let book = json!({ "title": "x".repeat(if host == "higress" { 1 } else { 2 << 20 }), "author": "a" });
        for endpoint in [endpoint.clone(), endpoint.clone().over_http2()] {
            let client = Client::modern(endpoint).with_header("host", HOSTNAME);
            assert_eq!(client.call("addBook", book.clone()).text(), "noted", "{host}");
        }
        let seen = service.seen();
        assert_eq!(seen.last().unwrap().header("host"), Some(&*service.address().to_string()), "{host}");

        let around = Request::new("GET").with_target("/books").with_header("host", HOSTNAME);
        assert_eq!(
            endpoint.send(around.with_header("x-toolweir-route", backend_route)).body_text(),
            "the site",
            "{host}"
        );
        assert_eq!(service.seen().len(), seen.len(), "{host}");
    });
}

#[test]
fn a_server_is_served_to_both_eras() {
    let server = Served::start(McpServer::legacy("old"));
    on_each_host(json!({ "mcp": server.endpoint() }), |host, endpoint, _| {
        let legacy = Client::new(endpoint.clone(), LEGACY).with_header("host", HOSTNAME).connect();
        for client in [legacy, Client::modern(endpoint).with_header("host", HOSTNAME)] {
            assert_eq!(client.call("echo", json!({ "text": "hi" })).text(), "hi", "{host}");
        }
    });
}

#[test]
fn a_reply_that_breaks_off_is_a_json_rpc_error() {
    let half = Answer::stream(200, "application/json", vec![Part::Data(b"{".into()), Part::BreakOff]);
    let service = Served::start(Rest::always(half));
    on_each_host(json!({ "openapi": "books.yaml", "url": service.url() }), |host, endpoint, _| {
        let client = Client::modern(endpoint).with_header("host", HOSTNAME);
        let call = client.call_request("addBook", json!({ "title": "t", "author": "a" }));
        let reply = client.send(call.clone());
        assert_eq!(reply.json()["id"], call.json()["id"], "{host}");
        assert!(reply.body_text().contains("unknown"), "{host}: {}", reply.body_text());
    });
}

#[test]
fn tokens_are_verified_ahead_of_the_filter() {
    let service = serve_notes();
    let backends = json!({ "only": { "openapi": "books.yaml", "url": service.url() } });
    with_config(json!({ "name": "shop", "backends": backends, "identity": identity() }), |host, endpoint, _| {
        let status = |authorization: &str| {
            let client = Client::modern(endpoint.clone()).with_header("host", HOSTNAME);
            client.with_header("authorization", authorization).call("getBook", json!({ "id": 1 })).status
        };
        let good = bearer(json!({}));
        assert_eq!([status(&good), status(&good[..good.len() - 4])], [200, 401], "{host}");
    });
}

#[test]
fn a_cluster_of_the_hosts_own_is_used_and_the_plugin_config_switches_a_tool_off() {
    let service = serve_notes();
    let name = "outbound|80||books.shop.svc.cluster.local";
    let existing = cluster_at(name, service.address());
    let config = json!({
        "name": "shop",
        "backends": { "only": { "openapi": "books.yaml", "url": "http://books.invalid", "cluster": name } },
        "endpoints": { "/mcp": {}, "/mcp/read": { "tools": "list*" } },
        "disabled": { "tools": ["addBook"] },
    });
    beside_clusters(config, &[existing], |host, endpoint, _| {
        let client = Client::modern(endpoint).with_header("host", HOSTNAME);
        assert_eq!(client.call("listBooks", json!({})).text(), "noted", "{host}");
        assert_eq!(service.seen().last().unwrap().header("host"), Some("books.invalid"), "{host}");
        assert_eq!(client.call("addBook", json!({ "title": "t", "author": "a" })).refusal().1, -32602, "{host}");
    });
}

#[test]
fn envoy_gateway_serves_nothing_while_its_authorization_would_come_too_late() {
    let (service, listen) = (serve_notes(), free_address());
    let config = json!({ "name": "shop", "backends": { "only": { "openapi": "books.yaml", "url": service.url() } } });
    let mut cluster = Cluster::build("envoy-gateway", &config, listen);
    let rbac = json!({ "@type": "type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC" });
    cluster.translate_as_envoy_gateway(Some(json!({ "name": "envoy.filters.http.rbac", "typed_config": rbac })));
    let _envoy = cluster.start(envoy::CURRENT, listen);

    let client = Client::modern(Endpoint::new(&format!("http://{listen}/mcp"))).with_header("host", HOSTNAME);

    assert_eq!(client.call("listBooks", json!({})).status, 503);
    assert_eq!(service.seen(), []);
}

/// As in a mesh. With trailers, no piece of a reply is marked as the last.
#[test]
fn a_backend_may_speak_http2_and_end_its_replies_with_trailers() {
    let (server, notes) = (McpServer::legacy("old"), notes_service());
    let both = Served::start_http2(Rest::new(move |request| match &*request.target {
        McpServer::PATH => server.answer(request),
        "/books/1" => Answer::empty(200),
        _ => notes.answer(request),
    }));
    let mut existing = cluster_at("mesh", both.address());
    existing["http2_protocol_options"] = json!({});
    let backends = json!({
        "books": { "openapi": "books.yaml", "url": "http://mesh.invalid", "cluster": "mesh" },
        "old": { "mcp": format!("http://mesh.invalid{}", McpServer::PATH), "cluster": "mesh" },
    });
    beside_clusters(json!({ "name": "shop", "backends": backends }), &[existing], |host, endpoint, _| {
        for endpoint in [endpoint.clone(), endpoint.over_http2()] {
            let client = Client::modern(endpoint).with_header("host", HOSTNAME);
            assert_eq!(client.call("listBooks", json!({})).text(), "noted", "{host}");
            assert!(client.call("getBook", json!({ "id": 1 })).text().contains("200"), "{host}");
            assert_eq!(client.call("echo", json!({ "text": "hi" })).text(), "hi", "{host}");
            let watched = client.ask("tools/call", json!({ "name": "slow", "_meta": { "progressToken": 1 } }));
            assert_eq!((watched.messages().len(), &*watched.text()), (2, "done"), "{host}");
        }
    });
}

#[test]
fn the_hosts_idle_timeout_during_a_callout_is_a_json_rpc_error() {
    let (gate, listen) = (Gate::default(), free_address());
    let silent = Served::start(Rest::always(Answer::stream(200, "application/json", vec![Part::Wait(gate.clone())])));
    let config = json!({ "name": "shop", "backends": { "only": { "mcp": silent.url(), "timeout": "5m" } } });
    let mut cluster = Cluster::build("envoy-gateway", &config, listen);
    cluster.translate_as_envoy_gateway(None);
    add(&mut cluster.listener, &format!("{MANAGER}/stream_idle_timeout"), "3s".into());
    let _envoy = cluster.start(envoy::CURRENT, listen);
    let client = Client::modern(Endpoint::new(&format!("http://{listen}/mcp"))).with_header("host", HOSTNAME);

    let reply = client.call("echo", json!({}));

    assert_eq!((reply.refusal().1, &reply.json()["id"]), (-32603, &json!(1)));
    gate.open();
}

//! Confirmations, idempotency keys, handles and tasks, each from a config to the service.

mod confirmation;
mod cookies;
mod effects;
mod handles;
mod keys;
mod outcomes;
mod tasks;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolweir_compiler::{Host, Location, Project};
use toolweir_testkit::{Answer, Client, LEGACY, McpServer, Reply, Rest, Service, payments};

use crate::proxy::{Proxy, filter};
use crate::scripted;

/// The cluster of every config's only backend.
const CLUSTER: &str = "toolweir/only";

/// A config with the payments service as its backend, and `keys` beside that.
fn before_payments(keys: Value) -> Value {
    with_backend(json!({ "openapi": "payments.json", "url": "http://payments" }), keys)
}

fn before_mcp(keys: Value) -> Value {
    with_backend(json!({ "mcp": "http://server/rpc" }), keys)
}

fn with_backend(backend: Value, mut config: Value) -> Value {
    config["backends"]["only"] = backend;
    config["access_log"] = true.into();
    config
}

/// Knows the API keys `ann` and `bob`.
fn identity() -> Value {
    json!({ "api_keys": [
        { "subject": "ann", "sha256": "49915e0d7d4b402e3017d010bc1c0e83cac6c797d6c16e66340fe3268693a6a1" },
        { "subject": "bob", "sha256": "81b637d8fcd2c6da6359e6963113a1170de795e4b725b84d1e0b4cfd9ec58ce9" },
    ] })
}

fn start(config: &Value, backend: impl Service + Clone) -> Proxy {
    start_for(Host::Envoy, config, backend)
}

/// The module that a build for `host` would pick, with the settings that it would bake.
fn start_for(host: Host, config: &Value, backend: impl Service + Clone) -> Proxy {
    let files = BTreeMap::from([("payments.json".to_owned(), payments::document().to_string())]);
    let project = Project::load(Location::File("toolweir.yaml".into()), config.to_string().into(), None, &files);
    let gateway = project.unwrap().link(host).unwrap();
    let mut settings = json!(gateway.settings);
    settings.as_object_mut().unwrap().remove("host");
    if let Some(disabled) = config.get("disabled") {
        // A build writes it into the plugin config.
        settings["disabled"] = disabled.clone();
    }
    if gateway.topology.default_route.is_some() {
        // This proxy's default route does not rewrite the path.
        settings["backends"][0]["mcp"]["ask"]["route"] = CLUSTER.into();
    }
    if !gateway.catalogue.is_empty() {
        settings["catalogue"] = BASE64_STANDARD.encode(&gateway.catalogue).into();
    }
    let routes = gateway.topology.routes.iter().map(|route| route.name.as_str()).filter(|name| *name != CLUSTER);
    let clusters: Vec<_> = [CLUSTER].into_iter().chain(routes).collect();
    let proxy = Proxy::start(filter(gateway.module.name(), &settings), &clusters);
    clusters.iter().fold(proxy, |proxy, cluster| proxy.serving(cluster, backend.clone()))
}

/// A gateway before a new payments service.
fn payments_with(keys: Value) -> (Proxy, Rest) {
    let service = payments::service();
    (start(&before_payments(keys), service.clone()), service)
}

/// An MCP server whose tools answer "done", but only to a call with the state that they first asked for.
fn asking_once() -> Rest {
    scripted::on("tools/call", &McpServer::modern("new"), |message| {
        let asks = json!({ "resultType": "input_required", "requestState": "first" });
        let result = if message["params"]["requestState"] == "first" { scripted::text("done") } else { asks };
        Answer::json(200, &scripted::result(message, result))
    })
}

fn caller<'a>(proxy: &'a Proxy, name: &str) -> Client<&'a Proxy> {
    proxy.modern().with_header("authorization", &format!("Bearer {name}"))
}

fn legacy_caller<'a>(proxy: &'a Proxy, name: &str) -> Client<&'a Proxy> {
    Client::new(proxy, LEGACY).with_header("authorization", &format!("Bearer {name}")).connect()
}

fn person<'a>(proxy: &'a Proxy, name: &str) -> Client<&'a Proxy> {
    caller(proxy, name).with_capabilities(json!({ "elicitation": { "form": {} } }))
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({ "name": tool, "arguments": arguments })
}

fn keyed(mut call: Value, key: &str) -> Value {
    call["_meta"]["toolweir/idempotencyKey"] = key.into();
    call
}

#[track_caller]
fn send(client: &Client<&Proxy>, call: &Value) -> Reply {
    client.ask("tools/call", call.clone())
}

fn calls_to(service: &Rest) -> Vec<String> {
    service.seen().iter().map(|request| format!("{} {}", request.method, request.target)).collect()
}

/// A member of the access log's line for the last request.
fn logged(proxy: &Proxy, member: &str) -> Value {
    let host = proxy.host();
    let summary = host.exchanges().pop().and_then(|exchange| exchange.summary.as_ref()).unwrap();
    let members = String::from_utf8_lossy(&summary.filter_state["wasm.toolweir.trail"]);
    serde_json::from_str::<Value>(&format!("{{{members}}}")).unwrap()[member].take()
}

#[track_caller]
fn assert_says(text: String, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:?}");
}

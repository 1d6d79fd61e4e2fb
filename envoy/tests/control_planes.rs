//! What `build` writes for Higress, Istio and Envoy Gateway, in real Envoy.
//!
//! No control plane runs here. Each test starts from a listener like the one that the host would generate for the
//! endpoint's route, and applies the generated patches as the host's source does.

use std::fs::{self, File};
use std::io::Read;
use std::net::SocketAddr;
use std::path::Path;

use flate2::read::GzDecoder;
use jsonpath_rust::JsonPath;
use jsonpath_rust::query::queryable::Queryable;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::tokens::{bearer, identity, key_set};
use toolweir_testkit::net::{Endpoint, Process, Served, free_address, toolweir};
use toolweir_testkit::{Answer, Client, Gate, LEGACY, McpServer, Part, Request, Rest, Service, Transport};
use toolweir_toolchain::envoy;

use crate::examples::start_envoy;
use crate::support::{notes_service, serve_notes, stdout_of};

const HOSTNAME: &str = "mcp.test";
const WASM: &str = "type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm";
const MANAGER: &str = "/filter_chains/0/filters/0/typed_config";

/// A build for one host, and the Envoy configuration that it is applied to.
struct Cluster {
    folder: TempDir,
    resources: Vec<Value>,
    listener: Value,
    routes: Value,
    clusters: Vec<Value>,
}

impl Cluster {
    fn build(host: &str, config: &Value, listen: SocketAddr) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("keys.json"), key_set().to_string()).unwrap();
        fs::write(folder.path().join("books.yaml"), include_str!("../demo/books.yaml")).unwrap();
        fs::write(folder.path().join("toolweir.yaml"), config.to_string()).unwrap();
        let build = |host: &str| {
            let arguments = ["build", "toolweir.yaml", "--hostname", HOSTNAME, "--for", host, "--out", host];
            stdout_of(toolweir().args(arguments).current_dir(&folder));
            let resources = fs::read_to_string(folder.path().join(format!("{host}/{host}.yaml"))).unwrap();
            (pull(&folder.path().join(host).join("image"), &resources), resources)
        };
        let (module, resources) = build(host);
        // Stock Envoy does not load a Higress module.
        fs::write(folder.path().join("pulled.wasm"), if host == "higress" { build("istio").0 } else { module })
            .unwrap();

        let router = json!({ "@type": "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router" });
        let manager = json!({ "name": "envoy.filters.network.http_connection_manager", "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager",
            "stat_prefix": "http",
            "http2_protocol_options": { "initial_stream_window_size": 65536 },
            "http_filters": [{ "name": "envoy.filters.http.router", "typed_config": router }],
        } });
        let listener = json!({
            "address": { "socket_address": { "address": "127.0.0.1", "port_value": listen.port() } },
            "per_connection_buffer_limit_bytes": 32768,
            "filter_chains": [{ "filters": [manager] }],
        });
        let routes = json!({ "virtual_hosts": [{ "name": "shop", "domains": [HOSTNAME], "routes": [
            { "match": { "path": "/mcp" }, "direct_response": { "status": 503 } },
            { "match": { "prefix": "/" }, "direct_response": { "status": 200, "body": { "inline_string": "the site" } } },
        ] }] });
        let resources = serde_saphyr::from_multiple(&resources).unwrap();
        Self { folder, resources, listener, routes, clusters: Vec::new() }
    }

    fn spec(&self, kind: &str) -> Value {
        self.resources.iter().find(|resource| resource["kind"] == kind).unwrap()["spec"].clone()
    }

    fn insert_filter(&mut self, filter: Value) {
        let filters = self.listener.pointer_mut(&format!("{MANAGER}/http_filters")).unwrap().as_array_mut().unwrap();
        filters.insert(filters.len() - 1, filter);
    }

    /// The filter that Envoy Gateway and Higress make of their own resources, on the endpoint's route alone.
    fn insert_plugin(&mut self, filter: &str, name: &Value, variables: Value, given: &Value, holds_headers: bool) {
        let mut config = json!({ "name": name, "allow_on_headers_stop_iteration": holds_headers, "vm_config": {
            "runtime": "envoy.wasm.runtime.v8",
            "code": { "local": { "filename": "pulled.wasm" } },
            "environment_variables": { "host_env_keys": variables },
        } });
        if given.is_object() {
            config["configuration"] =
                json!({ "@type": "type.googleapis.com/google.protobuf.StringValue", "value": given.to_string() });
        }
        self.insert_filter(
            json!({ "name": filter, "disabled": true, "typed_config": { "@type": WASM, "config": config } }),
        );
        let enabled = json!({ "@type": "type.googleapis.com/envoy.config.route.v3.FilterConfig", "config": {} });
        self.routes["virtual_hosts"][0]["routes"][0]["typed_per_filter_config"][filter] = enabled;
    }

    /// Applies the `EnvoyFilter`, for an endpoint whose route has the name `endpoint`.
    fn apply_envoy_filter(&mut self, endpoint: &Value) {
        for patch in self.spec("EnvoyFilter")["configPatches"].as_array().unwrap() {
            let mut value = patch["patch"]["value"].clone();
            if patch["applyTo"] == "HTTP_ROUTE" {
                assert_eq!(patch["match"]["routeConfiguration"]["vhost"]["route"]["name"], *endpoint);
            }
            match (patch["applyTo"].as_str().unwrap(), patch["patch"]["operation"].as_str().unwrap()) {
                ("CLUSTER", "ADD") => self.clusters.push(value),
                ("HTTP_ROUTE", "INSERT_FIRST") => add(&mut self.routes, "/virtual_hosts/0/routes/0", value),
                ("HTTP_ROUTE", "MERGE") => merge(&mut self.routes["virtual_hosts"][0]["routes"][0], value),
                ("LISTENER", "MERGE") => merge(&mut self.listener, value),
                ("NETWORK_FILTER", "MERGE") => merge(&mut self.listener["filter_chains"][0]["filters"][0], value),
                // Istio's agent pulls the image, and serves the extension with a local file in its place.
                ("EXTENSION_CONFIG", "ADD") => {
                    value["typed_config"]["config"]["vm_config"]["code"] =
                        json!({ "local": { "filename": "pulled.wasm" } });
                    value["@type"] = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig".into();
                    fs::write(self.folder.path().join("ecds.json"), json!({ "resources": [value] }).to_string())
                        .unwrap();
                }
                ("HTTP_FILTER", "INSERT_BEFORE") => {
                    value["config_discovery"]["config_source"] =
                        json!({ "path_config_source": { "path": "./ecds.json" } });
                    self.insert_filter(value);
                }
                ("HTTP_FILTER", "INSERT_FIRST") => add(&mut self.listener, &format!("{MANAGER}/http_filters/0"), value),
                other => panic!("unexpected patch {other:?}"),
            }
        }
    }

    /// `later` is a filter that stands between the Wasm filters and the router.
    fn translate_as_envoy_gateway(&mut self, later: Option<Value>) {
        let plugin = &self.spec("EnvoyExtensionPolicy")["wasm"][0];
        let (name, variables) = (&plugin["name"], json!(plugin.query("$.env.hostKeys[*]").unwrap()));
        let filter = "envoy.filters.http.wasm/envoyextensionpolicy/default/shop/wasm/0";
        self.insert_plugin(filter, name, variables, &plugin["config"], false);
        later.into_iter().for_each(|later| self.insert_filter(later));
        for patch in self.spec("EnvoyPatchPolicy")["jsonPatches"].as_array().unwrap() {
            let (operation, value) = (&patch["operation"], patch["operation"]["value"].clone());
            let resource = match patch["type"].as_str().unwrap().rsplit('.').next().unwrap() {
                "Listener" => &mut self.listener,
                "RouteConfiguration" => &mut self.routes,
                _ => {
                    self.clusters.push(value);
                    continue;
                }
            };
            assert_eq!(patch["name"], "default/eg/http");
            let query = format!("${}", operation["jsonPath"].as_str().unwrap_or_default());
            // A patch that matches nothing is reported and skipped.
            for place in resource.query_only_path(&query).unwrap() {
                add(resource.reference_mut(place).unwrap(), operation["path"].as_str().unwrap(), value.clone());
            }
        }
    }

    fn start(&mut self, version: &str, listen: SocketAddr) -> Process {
        add(&mut self.listener, &format!("{MANAGER}/route_config"), self.routes.clone());
        let bootstrap = json!({
            "node": { "id": "test", "cluster": "test" },
            "static_resources": { "listeners": [self.listener], "clusters": self.clusters },
        });
        fs::write(self.folder.path().join("envoy.json"), bootstrap.to_string()).unwrap();
        start_envoy(version, &self.folder.path().join("envoy.json"), listen)
    }
}

/// Reads the module out of an image layout, by the digest that the resources name.
fn pull(layout: &Path, resources: &str) -> Vec<u8> {
    let blob = |digest: &str| File::open(layout.join("blobs").join(digest.replace(':', "/"))).unwrap();
    let manifest: Value =
        serde_json::from_reader(blob(&resources[resources.find("sha256:").unwrap()..][..71])).unwrap();
    let mut layer = tar::Archive::new(GzDecoder::new(blob(manifest["layers"][0]["digest"].as_str().unwrap())));
    let mut file = layer.entries().unwrap().next().unwrap().unwrap();
    assert_eq!(file.path().unwrap(), Path::new("plugin.wasm"));
    let mut module = Vec::new();
    file.read_to_end(&mut module).unwrap();
    module
}

/// JSON Patch's `add`, making missing parents as Envoy Gateway does. A final `0` inserts at the front.
fn add(target: &mut Value, pointer: &str, value: Value) {
    let steps = pointer.strip_suffix("/0").unwrap_or(pointer).split('/').skip(1);
    let place = steps.fold(target, |at, step| if step == "0" { &mut at[0] } else { &mut at[step] });
    match place {
        Value::Array(items) if pointer.ends_with("/0") => items.insert(0, value),
        _ => *place = if pointer.ends_with("/0") { json!([value]) } else { value },
    }
}

fn merge(target: &mut Value, patch: Value) {
    match patch {
        Value::Object(members) => members.into_iter().for_each(|(key, value)| merge(&mut target[key], value)),
        other => *target = other,
    }
}

/// Runs `check` against a gateway for `backend` on each host. It gets the host, the endpoint and a backend's route.
fn on_each_host(backend: Value, check: impl Fn(&str, Endpoint, &str)) {
    with_config(json!({ "name": "shop", "backends": { "only": backend } }), check);
}

fn with_config(config: Value, check: impl Fn(&str, Endpoint, &str)) {
    beside_clusters(config, &[], check);
}

/// `existing` are clusters that the host has of its own.
fn beside_clusters(config: Value, existing: &[Value], check: impl Fn(&str, Endpoint, &str)) {
    for (host, version) in [
        ("istio", envoy::CURRENT),
        ("istio", envoy::OLDEST),
        ("envoy-gateway", envoy::CURRENT),
        ("higress", envoy::OLDEST),
    ] {
        let listen = free_address();
        let mut cluster = Cluster::build(host, &config, listen);
        cluster.clusters.extend_from_slice(existing);
        match host {
            "istio" => cluster.apply_envoy_filter(&cluster.spec("VirtualService")["http"][0]["name"]),
            "higress" => {
                let plugin = cluster.spec("WasmPlugin");
                let variables = plugin.query("$.vmConfig.env[?@.valueFrom=='HOST'].name").unwrap();
                cluster.insert_plugin(
                    "wasm",
                    &json!("plugin"),
                    json!(variables),
                    &plugin["matchRules"][0]["config"],
                    true,
                );
                cluster.apply_envoy_filter(&plugin["matchRules"][0]["ingress"][0]);
            }
            _ => cluster.translate_as_envoy_gateway(None),
        }
        let backend_route = cluster.routes["virtual_hosts"][0]["routes"][0]["name"].as_str().unwrap().to_owned();
        let _envoy = cluster.start(version, listen);
        check(host, Endpoint::new(&format!("http://{listen}/mcp")), &backend_route);
    }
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

//! Stands in for the control planes. It starts from a listener like the one that the host would generate for the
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
use toolweir_testkit::net::tokens::key_set;
use toolweir_testkit::net::{Endpoint, Process, free_address, toolweir};
use toolweir_toolchain::envoy;

use crate::examples::start_envoy;
use crate::support::stdout_of;

pub const HOSTNAME: &str = "mcp.test";
const WASM: &str = "type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm";
pub const MANAGER: &str = "/filter_chains/0/filters/0/typed_config";

/// A build for one host, and the Envoy configuration that it is applied to.
pub struct Cluster {
    folder: TempDir,
    resources: Vec<Value>,
    pub listener: Value,
    routes: Value,
    clusters: Vec<Value>,
}

impl Cluster {
    pub fn build(host: &str, config: &Value, listen: SocketAddr) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("keys.json"), key_set().to_string()).unwrap();
        fs::write(folder.path().join("books.yaml"), include_str!("../../../dev/demo/books.yaml")).unwrap();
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
    pub fn translate_as_envoy_gateway(&mut self, later: Option<Value>) {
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

    pub fn start(&mut self, version: &str, listen: SocketAddr) -> Process {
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
pub fn add(target: &mut Value, pointer: &str, value: Value) {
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

/// `existing` are clusters that the host has of its own.
pub fn beside_clusters(config: Value, existing: &[Value], check: impl Fn(&str, Endpoint, &str)) {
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

//! The filter chains that are compared, each as a listener.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::empty_filter;
use crate::workload::{self, MODERN, TOOL, access, identity};

pub const LISTED_TOOLS: usize = 1000;
pub const MOST_TOOLS: usize = 10_000;
pub const FEW_RULES: usize = 10;
pub const MANY_RULES: usize = 1000;

const EXTENSIONS: &str = "type.googleapis.com/envoy.extensions";
const BODY_LIMIT: usize = 1 << 20;
const CLUSTER: &str = "plain";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    NoFilter,
    EmptyWasm,
    NativeCheck,
    NativeBridge,
    NativeCheckAndBridge,
    /// The native bridge with the definitions that toolweir lists for [`LISTED_TOOLS`].
    NativeList,
    /// toolweir before an MCP server that speaks only the modern era.
    ModernServer,
    LegacyServer,
    /// toolweir before a REST service with this many tools.
    Rest(usize),
    /// toolweir before a REST service, with an API key and this many access rules.
    Guarded {
        rules: usize,
        when: bool,
    },
    /// One of the gateways that features are timed in.
    Featured(usize),
}

pub struct Resources {
    pub listeners: Vec<(Variant, Value)>,
    pub clusters: Vec<Value>,
}

pub fn resources(builder: Builder<'_>, upstream: SocketAddr) -> Result<Resources> {
    let folder = builder.folder;
    let mut resources = references(folder, upstream)?;
    let (url, endpoint) = (format!("http://{upstream}"), format!("http://{upstream}/mcp"));
    builder.add(&mut resources, Variant::ModernServer, "modern", json!({ "mcp": { "modern": endpoint } }))?;
    builder.add(&mut resources, Variant::LegacyServer, "legacy", json!({ "mcp": { "legacy": endpoint } }))?;
    for tools in [1, LISTED_TOOLS, MOST_TOOLS] {
        let (name, document) = (format!("rest{tools}"), format!("api{tools}.json"));
        fs::write(folder.join(&document), workload::openapi(tools).to_string())?;
        builder.add(&mut resources, Variant::Rest(tools), &name, json!({ "openapi": document, "url": url }))?;
    }
    for (rules, when) in [(FEW_RULES, false), (MANY_RULES, false), (FEW_RULES, true)] {
        let name = format!("guarded{rules}{when}");
        let backends = json!({ &name: { "openapi": "api1.json", "url": url } });
        let mut config = json!({ "backends": backends, "identity": identity(), "access": access(rules, "put_*") });
        if when {
            config["access"][rules - 1]["when"] = "args.id == claims.sub && args.view in ['full', 'short']".into();
        }
        builder.add_config(&mut resources, Variant::Guarded { rules, when }, &name, config)?;
    }

    let listed = builder.run(&["tools", &format!("rest{LISTED_TOOLS}.json"), "--json"])?;
    let listed: Value = serde_json::from_slice(&listed)?;
    let listed = listed["tools"].as_array().context("`toolweir tools` printed no list")?;
    resources.listeners.push((Variant::NativeList, listener(vec![native_bridge(listed)])));
    Ok(resources)
}

/// The chains that toolweir is compared with.
pub fn references(folder: &Path, upstream: SocketAddr) -> Result<Resources> {
    let called = [json!({ "name": TOOL, "description": "Stores an item.", "inputSchema": { "type": "object" } })];
    fs::write(folder.join("empty.wasm"), empty_filter::module())?;
    let chains = [
        (Variant::NoFilter, vec![]),
        (Variant::EmptyWasm, vec![wasm("empty.wasm")]),
        (Variant::NativeCheck, vec![native_check()]),
        (Variant::NativeBridge, vec![native_bridge(&called)]),
        (Variant::NativeCheckAndBridge, vec![native_check(), native_bridge(&called)]),
    ];
    let listeners = chains.map(|(variant, filters)| (variant, listener(filters))).into();
    Ok(Resources { listeners, clusters: vec![plain_cluster(upstream)] })
}

/// Runs the command in a folder.
#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub toolweir: &'a Path,
    pub folder: &'a Path,
}

impl Builder<'_> {
    /// Adds what `toolweir build` generates for one backend, less the access log, which no other variant has.
    pub fn add(&self, resources: &mut Resources, variant: Variant, name: &str, backend: Value) -> Result<()> {
        self.add_config(resources, variant, name, json!({ "backends": { name: backend } }))
    }

    fn add_config(&self, resources: &mut Resources, variant: Variant, name: &str, content: Value) -> Result<()> {
        fs::write(self.folder.join(format!("{name}.json")), content.to_string())?;
        self.add_saved(resources, variant, name)
    }

    /// Adds the gateway of the config `NAME.json`.
    pub fn add_saved(&self, resources: &mut Resources, variant: Variant, name: &str) -> Result<()> {
        self.run(&["build", &format!("{name}.json"), "--for", "envoy", "--out", name])?;

        let mut generated: Value =
            serde_saphyr::from_str(&fs::read_to_string(self.folder.join(name).join("envoy.yaml"))?)?;
        adapt(&mut generated, name);
        let generated = &mut generated["static_resources"];
        resources.listeners.push((variant, generated["listeners"][0].take()));
        resources.clusters.append(generated["clusters"].as_array_mut().context("the config has no clusters")?);
        Ok(())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.toolweir);
        command.args(arguments).current_dir(self.folder).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }
}

/// Lets a generated config share one Envoy, which runs in the folder above `name`, with the others.
fn adapt(node: &mut Value, name: &str) {
    match node {
        Value::Array(items) => items.iter_mut().for_each(|item| adapt(item, name)),
        Value::Object(members) => {
            members.remove("access_log");
            for (key, value) in members {
                match (key.as_str(), value) {
                    ("filename", Value::String(file)) => *file = format!("{name}/{file}"),
                    ("vm_id", Value::String(id)) => *id = name.into(),
                    (_, value) => adapt(value, name),
                }
            }
        }
        _ => {}
    }
}

pub fn address(address: SocketAddr) -> Value {
    json!({ "socket_address": { "address": address.ip(), "port_value": address.port() } })
}

fn plain_cluster(upstream: SocketAddr) -> Value {
    let endpoints = json!([{ "lb_endpoints": [{ "endpoint": { "address": address(upstream) } }] }]);
    json!({ "name": CLUSTER, "load_assignment": { "cluster_name": CLUSTER, "endpoints": endpoints } })
}

fn listener(mut filters: Vec<Value>) -> Value {
    filters.push(filter("http.router", "Router", json!({})));
    let routes = json!([{ "match": { "prefix": "/" }, "route": { "cluster": CLUSTER } }]);
    let manager = json!({
        "stat_prefix": "plain",
        "route_config": { "virtual_hosts": [{ "name": "all", "domains": ["*"], "routes": routes }] },
        "http_filters": filters,
    });
    json!({ "filter_chains": [{ "filters": [filter("network.http_connection_manager", "HttpConnectionManager", manager)] }] })
}

fn filter(package: &str, message: &str, mut config: Value) -> Value {
    config["@type"] = format!("{EXTENSIONS}.filters.{package}.v3.{message}").into();
    json!({ "name": format!("envoy.filters.{package}"), "typed_config": config })
}

fn wasm(file: &str) -> Value {
    let vm = json!({ "vm_id": file, "runtime": "envoy.wasm.runtime.v8", "code": { "local": { "filename": file } } });
    filter("http.wasm", "Wasm", json!({ "config": { "allow_on_headers_stop_iteration": true, "vm_config": vm } }))
}

/// Set to do as much of the guard's job as it can.
fn native_check() -> Value {
    let config = json!({
        "traffic_mode": "REJECT_NO_MCP",
        "attribute_source": "VERIFY",
        "reject_duplicate_keys": true,
        "max_supported_protocol_version": MODERN,
        "max_request_body_size": BODY_LIMIT,
    });
    filter("http.mcp", "Mcp", config)
}

/// Each tool takes `id` for the path and `payload` for the body, and puts other arguments in the query.
fn native_bridge(definitions: &[Value]) -> Value {
    let tool = |definition: &Value| {
        json!({
            "name": definition["name"],
            "http_rule": { "put": "/v1/items/{id}", "body": "payload" },
            "tool_list_config": { "description": definition["description"], "input_schema": definition["inputSchema"].to_string() },
        })
    };
    let config = json!({
        "server_info": { "max_supported_protocol_version": MODERN },
        "max_request_body_size": BODY_LIMIT,
        "max_response_body_size": BODY_LIMIT,
        "tool_config": { "tool_list_local": {}, "tools": definitions.iter().map(tool).collect::<Value>() },
    });
    filter("http.mcp_json_rest_bridge", "McpJsonRestBridge", config)
}

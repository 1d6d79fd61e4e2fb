//! The example configs, pointed at mocks, on both Envoy versions.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use toolweir_testkit::net::{Endpoint, Process, Served, envoy_on, free_address, toolweir};
use toolweir_testkit::{Client, LEGACY, McpServer, Request, Transport};
use toolweir_toolchain::{envoy, workspace};

use crate::support::{serve_notes, stdout_of};

/// Runs `check` on an example that is served from a folder with `dist/`, as the project's root is. Its ports and
/// paths become the mocks'.
fn on_each_envoy(example: &str, ports: &[(u16, SocketAddr)], check: impl Fn(Endpoint)) {
    let folder = TempDir::new().unwrap();
    stdout_of(toolweir().args(["modules", "--out", "dist"]).current_dir(&folder));
    for version in [envoy::CURRENT, envoy::OLDEST] {
        let listen = free_address();
        let mut config = example.replace("/mcp}", "/rpc}").replace(r#""/mcp""#, r#""/rpc""#);
        for (usual, actual) in [(8080, listen)].iter().chain(ports) {
            config = config.replace(&format!("port_value: {usual}}}"), &format!("port_value: {}}}", actual.port()));
        }
        fs::write(folder.path().join("envoy.yaml"), config).unwrap();
        let _envoy = start_envoy(version, &folder.path().join("envoy.yaml"), listen);
        check(Endpoint::new(&format!("http://{listen}{}", McpServer::PATH)));
    }
}

pub fn start_envoy(version: &str, config: &Path, listen: SocketAddr) -> Process {
    let mut process = Process::spawn(&mut envoy_on(config, version));
    process.wait_for_port(listen);
    process
}

fn assert_guards(endpoint: Endpoint) {
    let client = Client::modern(endpoint);
    let call = client.call_request("echo", json!({ "text": "hi" }));
    assert_eq!(client.send(call.clone()).text(), "hi");
    assert_eq!(client.send(call.with_header("mcp-name", "whoami")).refusal(), (400, -32020));
}

#[test]
fn the_guard_needs_no_config() {
    let server = Served::start(McpServer::modern("new"));
    on_each_envoy(include_str!("../guard.yaml"), &[(9000, server.address())], assert_guards);
}

#[test]
fn the_router_and_the_gateway_serve_both_eras() {
    let server = Served::start(McpServer::legacy("old"));
    for example in [include_str!("../router.yaml"), include_str!("../gateway.yaml")] {
        on_each_envoy(example, &[(9000, server.address())], |endpoint| {
            let legacy = Client::new(endpoint.clone(), LEGACY).connect();
            assert_eq!(legacy.call("echo", json!({ "text": "hi" })).text(), "hi");
            assert_guards(endpoint);
        });
    }
}

#[test]
fn the_openapi_module_takes_the_printed_catalogue() {
    let service = serve_notes();
    let arguments = ["catalogue", "dev/demo/books.yaml", "--url", "http://127.0.0.1:3000"];
    let printed = stdout_of(toolweir().args(arguments).current_dir(workspace()));
    let example = include_str!("../openapi.yaml").replace("PLUGIN_CONFIG\n", &printed);
    on_each_envoy(&example, &[(3000, service.address())], |endpoint| {
        assert_eq!(Client::modern(endpoint).call("getBook", json!({ "id": 7 })).text(), "noted");
        assert_eq!(service.seen().last().unwrap().target, "/books/7");
    });
}

#[test]
fn other_routes_are_left_alone() {
    let (server, site) = (Served::start(McpServer::modern("new")), serve_notes());
    let ports = [(9000, server.address()), (3000, site.address())];
    on_each_envoy(include_str!("../beside-other-routes.yaml"), &ports, |endpoint| {
        assert_eq!(endpoint.send(Request::post("not JSON").with_target("/form")).body_text(), "noted");
        assert_guards(endpoint);
    });
}

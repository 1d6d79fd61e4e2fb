//! A sample REST service behind toolweir in real Envoy, and a short tour of it.

mod books;

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use toolweir_compiler::config::Address;
use toolweir_compiler::render::{self, BOOTSTRAP_FILE, DEFAULT_CA_BUNDLE, MODULE_FILE, Standalone};
use toolweir_compiler::{Gateway, Host, Location, Project, module};
use toolweir_testkit::net::{Endpoint, Process, Served, envoy_on};
use toolweir_testkit::{Client, LEGACY, MODERN};
use toolweir_toolchain::{envoy, workspace};

use crate::books::Bookshelf;

const DOCUMENT: &str = "dev/demo/books.yaml";

/// Stops when dropped.
pub struct Demo {
    pub url: String,
    _gateway: Process,
    /// Envoy's files, unless the `toolweir` command keeps them.
    _folder: Option<TempDir>,
    service: Served<Bookshelf>,
}

impl Demo {
    /// Compiles the document into `openapi_module`, and starts Envoy on that.
    pub fn start(openapi_module: &[u8], listen: SocketAddr) -> Self {
        let service = Served::start(Bookshelf::default());
        let gateway = compile(&service.url(), listen);
        let folder = TempDir::new().expect("a temporary folder");
        let baked = module::bake(openapi_module, &gateway.settings, &gateway.catalogue).expect("a module to bake");
        fs::write(folder.path().join(MODULE_FILE), baked).expect("room for the module");
        let options = Standalone { ca_bundle: DEFAULT_CA_BUNDLE, revision: None };
        for (name, text) in render::envoy(&gateway.topology, &options) {
            fs::write(folder.path().join(name), text).expect("room for Envoy's config");
        }

        let mut process = Process::spawn(&mut envoy_on(&folder.path().join(BOOTSTRAP_FILE), envoy::CURRENT));
        process.wait_for_port(listen);
        let url = format!("http://{listen}{}", gateway.topology.path);
        Self { url, _gateway: process, _folder: Some(folder), service }
    }

    /// Starts the same gateway with the command that the tour shows.
    pub fn start_with_command(mut toolweir: Command, listen: SocketAddr) -> Self {
        let service = Served::start(Bookshelf::default());
        toolweir.args(["run", DOCUMENT, "--url", &service.url(), "--listen", &listen.to_string(), "--envoy"]);
        toolweir.arg(envoy::install(envoy::CURRENT).expect("Envoy")).current_dir(workspace());
        let mut gateway = Process::spawn(&mut toolweir);
        Self { url: gateway.ready_url(), _gateway: gateway, _folder: None, service }
    }

    /// Makes a call from each era and one that is refused, and tells what came back.
    pub fn tour(&self) -> String {
        let modern = Client::modern(Endpoint::new(&self.url));
        let legacy = Client::new(Endpoint::new(&self.url), LEGACY).connect();
        let (url, service, envoy) = (&self.url, self.service.url(), envoy::CURRENT);

        let tools = modern.tool_names().join(", ");
        let book = modern.call("getBook", json!({ "id": 1 })).text();
        let books = legacy.call("listBooks", json!({ "author": "Eliot" })).text();
        let disguised = modern.call_request("removeBook", json!({ "id": 1 })).with_header("mcp-name", "getBook");
        let refused = modern.send(disguised);
        let ((status, code), reason) = (refused.refusal(), refused.error_message());

        format!(
            r#"
A sample REST service listens on {service}, and Envoy {envoy} serves it as MCP tools:
  {tools}

The command that `cargo xtask build` makes starts such a gateway in one line:
  $ toolweir run {DOCUMENT} --url {service}

A {MODERN} client calls getBook {{"id": 1}}, with no handshake:
  {book}

A {LEGACY} client initializes on the same endpoint, then calls listBooks {{"author": "Eliot"}}:
  {books}

A request calls removeBook, but its Mcp-Name header says getBook. It never reaches the service:
  HTTP {status}, code {code}: {reason}

To connect a client of your own, give it this Streamable HTTP endpoint:
  {{ "mcpServers": {{ "books": {{ "type": "http", "url": "{url}" }} }} }}
"#
        )
    }
}

fn compile(service: &str, listen: SocketAddr) -> Gateway {
    let location = Location::new(DOCUMENT, Path::new(""));
    let document = fs::read(workspace().join(DOCUMENT)).expect("the document");
    let url = service.parse().expect("the service's URL");
    let other_files = BTreeMap::<String, String>::new();
    let mut project = Project::load(location, document, Some(url), &other_files).expect("a valid document");
    project.config.override_addresses(Some(Address(listen)), None);
    project.link(Host::Envoy).expect("a gateway for Envoy")
}

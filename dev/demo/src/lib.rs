//! A sample REST service behind toolweir in real Envoy, and a short tour of it.

mod books;

use std::process::Command;

use serde_json::json;
use toolweir_testkit::net::{Endpoint, Process, Served};
use toolweir_testkit::{Client, LEGACY, MODERN};
use toolweir_toolchain::envoy;

use crate::books::Bookshelf;

const DOCUMENT: &str = "dev/demo/books.yaml";

/// Stops when dropped.
pub struct Demo {
    pub url: String,
    _gateway: Process,
    service: Served<Bookshelf>,
}

impl Demo {
    pub fn start(mut toolweir: Command, listen: &str) -> Self {
        let service = Served::start(Bookshelf::default());
        toolweir.args(["run", DOCUMENT, "--url", &service.url(), "--listen", listen, "--envoy"]);
        toolweir.arg(envoy::install(envoy::CURRENT).expect("Envoy")).current_dir(toolweir_toolchain::workspace());
        let mut gateway = Process::spawn(&mut toolweir);
        Self { url: gateway.ready_url(), _gateway: gateway, service }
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
  $ toolweir run {DOCUMENT} --url {service}
  {tools}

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

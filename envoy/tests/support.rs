//! Configs and peers that several topics use.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Gateway, Process, Served, Setup, free_address};
use toolweir_testkit::{Answer, Rest};
use toolweir_toolchain::peers::Peers;

pub static PEERS: LazyLock<Peers> = LazyLock::new(|| Peers::install().unwrap());

pub const ENVOY_VERSIONS: [fn(Setup) -> Setup; 2] = [|current| current, Setup::on_oldest_envoy];

/// A config whose only backend is this `mcp` value.
pub fn mcp_config(mcp: impl Into<Value>) -> Value {
    json!({ "backends": { "only": { "mcp": mcp.into() } } })
}

pub fn before_mcp(mcp: impl Into<Value>) -> Setup {
    Gateway::with(mcp_config(mcp))
}

/// A config whose only backend is the REST service of [`with_notes`].
pub fn notes_config(url: &str) -> Value {
    json!({ "backends": { "notes": { "openapi": "notes.json", "url": url } } })
}

/// A service with two tools: `getNote`, with no arguments, and `echo`, which posts its `text`.
pub fn with_notes(config: Value) -> Setup {
    let responses = json!({ "200": { "description": "A note." } });
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    let body = json!({ "content": { "application/json": { "schema": schema } } });
    let document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Notes", "version": "1" },
        "paths": { "/note": {
            "get": { "operationId": "getNote", "responses": responses },
            "post": { "operationId": "echo", "requestBody": body, "responses": responses },
        } },
    });
    Gateway::with(config).file("notes.json", document)
}

/// Answers everything with the text "noted".
pub fn notes_service() -> Rest {
    Rest::always(Answer::bytes(200, "text/plain", "noted"))
}

pub fn serve_notes() -> Served<Rest> {
    Served::start(notes_service())
}

/// A server from `envoy/peers`, on an official SDK.
pub struct SdkServer {
    address: SocketAddr,
    _process: Process,
}

impl SdkServer {
    /// `line` is the script and any arguments after the port.
    pub fn start(line: &str) -> Self {
        let (address, mut words) = (free_address(), line.split(' '));
        let mut command = PEERS.script(words.next().unwrap());
        let mut process = Process::spawn(command.arg(address.port().to_string()).args(words));
        process.wait_for_port(address);
        Self { address, _process: process }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}/mcp", self.address)
    }
}

pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// A command's exit code, and both its outputs together.
pub fn outcome_of(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// What a command prints, if it succeeds.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout
}

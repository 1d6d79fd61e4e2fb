//! Replies and lines of the log are those of a gateway in Envoy.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use toolweir_bench::message_file;
use toolweir_testkit::net::tokens::{bearer, key_set};
use toolweir_testkit::net::{Endpoint, Gateway, Process, free_address, toolweir};
use toolweir_testkit::{Request, Transport, eventually};
use toolweir_toolchain::envoy;

use super::folder::{CONFIG, DOCUMENT, Files};
use super::mocks::Mocks;
use super::pages::{Block, Page, ensure_shown};
use crate::support::serve_notes;

/// A request with no reply below it is an example of the file that `bench` reads.
pub fn is_answered_as_shown(page: &Page, block: &Block, mocks: &Mocks) -> Result<()> {
    let (asked, shown) = block.text.split_at(block.text.find("\nHTTP/1.1 ").unwrap_or(block.text.len()));
    let asked = message_file::request(asked.as_bytes())?;
    if shown.is_empty() {
        return Ok(());
    }
    let shown = message_file::response(shown.as_bytes())?;
    let folder = Files::for_block(page, block).write(|text| mocks.redirect(text))?;
    let mut command = toolweir();
    command
        .args(["run", CONFIG, "--listen", &free_address().to_string(), "--envoy"])
        .arg(envoy::install(envoy::CURRENT)?);
    let mut gateway = Process::spawn(command.current_dir(&folder));

    let request = Request { body: asked.body(), headers: plain(&asked.headers), ..Request::new(asked.method()) };
    let reply = Endpoint::new(&gateway.ready_url()).send(request.with_target(asked.path()));

    ensure!(reply.status == shown.status(), "the reply is {reply:?}");
    for (name, value) in plain(&shown.headers).iter() {
        ensure_shown(value, reply.header(name).with_context(|| format!("the reply has no {name}"))?)?;
    }
    ensure_shown(&shown.text(), &reply.body_text())
}

/// Less those that the transport sets.
fn plain(headers: &toolweir_host_test::Headers) -> toolweir_testkit::Headers {
    let written = headers.iter().filter(|(name, _)| !name.starts_with(b":") && *name != b"content-length");
    written.map(|(name, value)| (String::from_utf8_lossy(name), String::from_utf8_lossy(value))).collect()
}

/// The block is the line for a payment that a rule denies.
pub fn is_logged(block: &Block, format: &str) -> Result<()> {
    let (service, issuer) = (serve_notes(), "https://idp.example.com");
    let setup = Gateway::with(json!({
        "backends": { "bank": { "openapi": "bank.yaml", "url": service.url() } },
        "identity": { "issuer": issuer, "audience": "bank", "jwks": "keys.json", "tenant": "org" },
        "access": [
            { "allow": ["discover", "call"] },
            { "name": "big-payments", "deny": "call", "tools": "pay", "when": "args.amount > 1000" },
        ],
        "tools": { "pay": { "audit": ["amount"] } },
    }));
    let gateway = setup.file("bank.yaml", DOCUMENT).file("keys.json", key_set()).args(&["--log", format]).start();
    let token = bearer(json!({ "iss": issuer, "aud": "bank", "org": "acme" }));

    gateway.modern().with_header("authorization", &token).call("pay", json!({ "amount": 5000 }));

    let line = || gateway.process.stdout().split_inclusive('\n').nth(1).map(String::from);
    eventually("the call is logged", || line().is_some_and(|line| line.ends_with('\n')));
    ensure_shown(&block.text, &line().unwrap())
}

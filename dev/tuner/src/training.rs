//! The usual calls of each module: of both eras, with and without credentials, answered in JSON and in a stream.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolweir_bench::workload::{Backend, Message, Reply, Server, Size};
use toolweir_bench::{exchange, request_of, response_of};
use toolweir_compiler::module::{Kind, bake};
use toolweir_compiler::{Host, Location, Project};
use toolweir_host_test::proxy::Proxy;
use toolweir_host_test::{Config, Filter, Module, Request, Response};
use toolweir_settings::names::KEY_VARIABLE;

use crate::probe::{Probe, Tally};

/// Enough for a branch that hangs on random bytes to go both ways.
const REPEATS: u32 = 32;
/// No call leaves the harness.
const NOWHERE: &str = "http://backend.invalid";
const KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

/// For each kind of call, how each branch goes in one such call once the caches are warm.
pub fn tallies(probe: &Probe, kind: Kind) -> Result<Vec<Vec<Tally>>> {
    let mcp = |era: &str| json!({ "mcp": { era: format!("{NOWHERE}/mcp") } });
    let rest = json!({ "openapi": "items.json", "url": NOWHERE });
    let backends = match kind {
        Kind::Guard => vec![mcp("modern")],
        Kind::Router => vec![mcp("modern"), mcp("legacy"), json!({ "mcp": format!("{NOWHERE}/mcp") })],
        Kind::OpenApi => vec![rest],
        Kind::Gateway => vec![rest, mcp("modern"), mcp("legacy")],
    };
    let mut tallies = Vec::new();
    for backend in backends {
        let servers = match backend.get("mcp") {
            Some(_) => [None, Some(0)].map(|events| Backend::Mcp(Server { events, ..Server::default() })).into(),
            None => vec![Backend::Rest(Reply::json(Size::Fields(5).rest_reply()))],
        };
        for server in servers {
            let mut run = Run { proxy: start(probe, kind, &backend)?, server, served: 0 };
            for call in run.calls(backend["mcp"]["legacy"].is_null())? {
                tallies.push(run.tally(probe, &call)?);
            }
        }
    }
    Ok(tallies)
}

fn start(probe: &Probe, kind: Kind, backend: &Value) -> Result<Proxy> {
    let files = BTreeMap::from([("items.json".to_owned(), toolweir_bench::workload::openapi(1).to_string())]);
    let config = json!({ "backends": { "items": backend } }).to_string();
    let project = Project::load(Location::new("toolweir.json", Path::new("")), config.into(), None, &files)?;
    let mut gateway = project.link(Host::Envoy)?;
    if kind == Kind::Guard {
        // It stands in front of the proxy's own routes.
        gateway.settings.backends.clear();
    }
    let module = Module::new(&bake(&probe.module, &gateway.settings, &gateway.catalogue)?)?;
    let filter = Filter::new(&module).allow_on_headers_stop_iteration().env(KEY_VARIABLE, KEY);
    let clusters = gateway.topology.clusters.iter();
    Ok(Proxy::new(clusters.fold(Config::default().filter(filter), |config, cluster| config.cluster(&cluster.name)))?)
}

struct Run {
    proxy: Proxy,
    server: Backend,
    served: usize,
}

impl Run {
    /// Where the server has sessions, a modern client with no credentials would open one for each call.
    fn calls(&mut self, with_strangers: bool) -> Result<Vec<Request>> {
        let hello = self.send(request_of(&Message::initialize().signed_in()))?;
        let mut messages = Vec::new();
        for payload in [Size::Fields(5), Size::Fields(20)].map(Size::payload) {
            let modern = Message::modern_call(payload.clone());
            let mut legacy = Message::legacy_call(payload, hello.header("mcp-session-id").unwrap_or_default());
            legacy.headers.retain(|(_, value)| !value.is_empty());
            messages.extend([modern.clone().signed_in(), legacy.signed_in()]);
            messages.extend(with_strangers.then_some(modern));
        }
        let sized = |message: &Message| request_of(message).with_body(message.body.clone());
        // HTTP/1.1 ends a body with an empty chunk, and HTTP/2 with its last.
        Ok(messages.iter().map(sized).flat_map(|call| [call.clone(), call.ending_with_last_chunk()]).collect())
    }

    fn tally(&mut self, probe: &Probe, call: &Request) -> Result<Vec<Tally>> {
        let mut readings = Vec::new();
        for _ in 0..2 {
            (0..REPEATS).try_for_each(|_| self.send(call.clone()).map(drop))?;
            readings.push(probe.read(self.proxy.memories().next().context("the module trapped")?).collect::<Vec<_>>());
        }
        let per_call = |before: u32, after: u32| (after - before).div_ceil(REPEATS);
        let pairs = readings[0].iter().zip(&readings[1]);
        Ok(pairs.map(|(a, b)| Tally { held: per_call(a.held, b.held), failed: per_call(a.failed, b.failed) }).collect())
    }

    fn send(&mut self, request: Request) -> Result<Response> {
        let response = exchange(&mut self.proxy, request, |request, _| {
            self.served += 1;
            let version = request.headers.get_bytes("mcp-protocol-version");
            let response = response_of(self.server.answer(version, &request.body(), self.served));
            response.clone().with_body(response.body()).with_header("date", "Sat, 01 Jan 2000 00:00:00 GMT")
        })?;
        let answer = response.text();
        ensure!(answer.contains(r#""result""#) && !answer.contains("isError"), "a training call failed: {answer}");
        Ok(response)
    }
}

//! The places where a case runs: Envoy's listeners, the embedded host and the harness.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use toolweir::project::Source;
use toolweir_bench::envoy::Rig;
use toolweir_bench::envoy::client::Client;
use toolweir_bench::envoy::instance::Envoy;
use toolweir_bench::envoy::process::Process;
use toolweir_bench::envoy::upstream::Upstream;
use toolweir_bench::envoy::variants::{self, Variant};
use toolweir_bench::workload::{Answer, Message};
use toolweir_bench::{request_of, response_of};
use toolweir_host_test::proxy::Proxy;

use super::cases::Gateway;

#[derive(Clone, Copy, Debug)]
pub enum Host {
    Envoy(Variant),
    Embedded,
    Harness,
}

pub struct Hosts<'a> {
    rig: &'a Rig<'a>,
    envoy: Envoy,
    listeners: BTreeMap<Variant, Client>,
    /// The gateways' names, by their number in Envoy.
    names: Vec<&'a str>,
    others: BTreeMap<usize, Others>,
    current: usize,
}

/// One gateway outside Envoy.
struct Others {
    embedded: Process,
    client: Client,
    harness: Proxy,
}

impl<'a> Hosts<'a> {
    pub async fn start(rig: &'a Rig<'a>, gateways: impl Iterator<Item = &'a Gateway>) -> Result<Self> {
        let (mut resources, mut names) =
            (variants::references(rig.builder.folder, rig.upstream.address())?, Vec::new());
        for gateway in gateways {
            if !names.contains(&gateway.name.as_str()) {
                for (name, content) in gateway.files(&rig.upstream.origin()) {
                    fs::write(rig.builder.folder.join(name), content)?;
                }
                rig.builder.add_saved(&mut resources, Variant::Featured(names.len()), &gateway.name)?;
                names.push(gateway.name.as_str());
            }
        }
        let mut envoy = rig.start_envoy(resources)?;
        Ok(Self { rig, listeners: envoy.clients().await?, envoy, names, others: BTreeMap::new(), current: 0 })
    }

    /// Has the embedded host and the harness run this gateway, and gives its listener in Envoy.
    pub fn switch_to(&mut self, gateway: &Gateway) -> Result<Variant> {
        self.current = self.names.iter().position(|name| *name == gateway.name).context("no such gateway")?;
        if !self.others.contains_key(&self.current) {
            let config = format!("{}.json", gateway.name);
            let compiled = Source::new(self.rig.builder.folder.join(&config).to_string_lossy()).compile()?;
            let harness = Proxy::new(toolweir::embedded::offline(&compiled)?)?;
            let (embedded, address) =
                Process::serve(&mut self.rig.builder.command(&["run", &config, "--host", "embedded"]))?;
            self.others.insert(self.current, Others { embedded, client: Client::new(address), harness });
        }
        Ok(Variant::Featured(self.current))
    }

    /// Sends the requests at once. The time is the server's CPU time or, in the harness, that spent inside the module.
    pub async fn wave(&mut self, host: Host, messages: &[&Message]) -> Result<(Vec<Answer>, Duration)> {
        let others = self.others.get_mut(&self.current).context("no gateway was chosen")?;
        let (server, client) = match host {
            Host::Envoy(variant) => {
                (&self.envoy.process, self.listeners.get_mut(&variant).context("no such listener")?)
            }
            Host::Embedded => (&others.embedded, &mut others.client),
            Host::Harness => {
                let (mut answers, mut times) = (Vec::new(), Vec::<Duration>::new());
                for message in messages {
                    answers.push(exchange(&mut others.harness, message, &self.rig.upstream)?);
                    times.push(others.harness.timings().map(|timing| timing.elapsed).sum());
                }
                // These are wall times, so the median leaves out the requests that another program interrupted.
                times.sort_unstable();
                return Ok((answers, times[(times.len() - 1) / 2] * times.len() as u32));
            }
        };
        let start = server.cpu_time()?;
        let answers = client.wave(messages).await?;
        Ok((answers, server.cpu_time()? - start))
    }
}

fn exchange(proxy: &mut Proxy, message: &Message, upstream: &Upstream) -> Result<Answer> {
    let response = toolweir_bench::exchange(proxy, request_of(message).ending_with_last_chunk(), |request, _| {
        let (line, version) = (request.path().to_owned(), request.headers.get_bytes("mcp-protocol-version"));
        response_of(upstream.state().answer(line, version, request.body().into())).ending_with_last_chunk()
    })?;
    ensure!(response.status() == 200, "HTTP {}: {:.300}", response.status(), response.text());
    let session = response.header("mcp-session-id").unwrap_or_default().to_owned();
    Ok(Answer { session, body: response.body().into() })
}

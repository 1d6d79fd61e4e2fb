//! Calls per CPU second, beside FastMCP serving the same document.

use std::fs;
use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use toolweir_bench::envoy::Rig;
use toolweir_bench::envoy::client::CONNECTIONS;
use toolweir_bench::envoy::load::Samples;
use toolweir_bench::envoy::process::{Process, reserve_port};
use toolweir_bench::envoy::variants::{self, Variant};
use toolweir_bench::workload::{self, Backend, Message, Reply, Size};
use toolweir_toolchain::python;

use crate::figure;

const TOOLS: usize = 20;
const WAVES: usize = 6;
const SIZES: [Size; 5] = [Size::Fields(5), Size::Fields(20), Size::Fields(100), Size::LargeString, Size::LargeReply];

pub async fn run(rig: &Rig<'_>, out: &mut dyn Write) -> Result<()> {
    let (interpreter, folder, origin) = (python::fastmcp()?, rig.builder.folder, rig.upstream.origin());
    fs::write(folder.join("api.json"), workload::openapi(TOOLS).to_string())?;
    fs::write(folder.join("server.py"), include_str!("server.py"))?;
    let mut resources = variants::references(folder, rig.upstream.address())?;
    rig.builder.add(&mut resources, Variant::Rest(TOOLS), "items", json!({ "openapi": "api.json", "url": origin }))?;
    let mut envoy = rig.start_envoy(resources)?;
    let (mut listeners, port) = (envoy.clients().await?, reserve_port()?);

    let mut command = Command::new(interpreter);
    command.args(["server.py", "api.json", &origin, &port.local_addr()?.port().to_string()]);
    let mut fastmcp = Process::start(command.env("FASTMCP_CHECK_FOR_UPDATES", "off").current_dir(folder))?;
    let client = fastmcp.connect(port.local_addr()?).await?;
    let own = listeners.remove(&Variant::Rest(TOOLS)).expect("it was added above");
    let mut gateways = [(&envoy.process, own), (&fastmcp, client)];

    writeln!(out, "Calls per second of the gateway process's CPU time, on a document of {TOOLS} operations.\n")?;
    writeln!(out, "| Call | Envoy with toolweir | FastMCP {} | Ratio |\n|---|--:|--:|--:|", python::FASTMCP)?;
    for size in SIZES {
        rig.upstream.state().backend = Backend::Rest(Reply::json(size.rest_reply()));
        // FastMCP sends only the members that the document declares.
        let payload = match size {
            Size::LargeString => json!({ "field_0": size.payload()["text"] }),
            _ => size.payload(),
        };
        let (call, mut samples) = (Message::modern_call(payload.clone()), [(); 2].map(|()| Samples::default()));
        for _ in 0..rig.options.rounds.get() {
            for ((process, client), samples) in gateways.iter_mut().zip(&mut samples) {
                // Brings its code and data back into the CPU's caches.
                client.wave(&[&call; CONNECTIONS]).await?;
                let (start, mut answers) = (process.cpu_time()?, Vec::new());
                for _ in 0..WAVES {
                    answers.extend(client.wave(&[&call; CONNECTIONS]).await?);
                }
                samples.add(process.cpu_time()? - start, answers.len());
                for text in answers.iter().map(|answer| String::from_utf8_lossy(&answer.body)) {
                    ensure!(text.contains("item number 1011"), "a gateway answered {text:.300}");
                }
                let sent: Value = serde_json::from_slice(&rig.upstream.state().last.1)?;
                ensure!(sent == payload, "a gateway sent another body: {:.300}", sent.to_string());
            }
        }
        let [own, other] = samples.map(|samples| 1e6 / samples.total());
        writeln!(out, "| {} | {own:.0} | {other:.0} | {} |", size.label(), figure(own / other))?;
    }
    Ok(())
}

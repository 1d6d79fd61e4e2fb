//! The CPU that toolweir adds to a request, beside an empty wasm filter and other gateways, and the time of its commands.
//!
//! One Envoy with one worker gets a listener for each variant. This process is both the client and the upstream, over
//! loopback HTTP/1.1. The variants take turns in short rounds, and the reading is the server's process CPU clock. Absolute
//! times drift on a shared machine, so only figures from the same rounds are ever compared.
#![cfg(target_os = "linux")]

mod chunks;
mod client;
mod commands;
mod comparisons;
mod empty_filter;
mod envoy;
mod fastmcp;
mod features;
mod linux;
mod load;
mod process;
mod report;
mod upstream;
mod variants;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;

pub use crate::features::Features;
use crate::load::Bench;
use crate::report::Report;
use crate::upstream::Upstream;
use crate::variants::{Builder, Resources};

pub struct Options<'a> {
    pub envoy: &'a Path,
    /// The command whose `build` makes the listeners under test.
    pub toolweir: &'a Path,
    pub rounds: NonZeroUsize,
}

pub enum Benchmark<'a> {
    /// The speed targets, most of them against Envoy's own MCP filters.
    Targets,
    Features(Features<'a>),
    FastMcp,
    /// On built-in documents, and on this one too.
    Commands(Option<&'a Path>),
}

/// What every benchmark starts from.
struct Rig<'a> {
    options: &'a Options<'a>,
    builder: Builder<'a>,
    upstream: Upstream,
}

impl Rig<'_> {
    /// From here on, this process and its children share one core.
    fn start_envoy(&self, resources: Resources) -> Result<envoy::Envoy> {
        linux::share_one_core()?;
        envoy::Envoy::start(self.options.envoy, self.builder.folder, resources)
    }
}

/// Prints each row as it is measured.
pub fn run(benchmark: Benchmark<'_>, options: &Options) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let folder = tempfile::tempdir()?;
        let builder = Builder { toolweir: options.toolweir, folder: folder.path() };
        let rig = Rig { options, builder, upstream: Upstream::start().await? };
        match benchmark {
            Benchmark::Targets => targets(rig).await,
            Benchmark::Features(features) => features.run(&rig).await,
            Benchmark::FastMcp => fastmcp::run(&rig).await,
            Benchmark::Commands(document) => commands::run(&rig, document),
        }
    })
}

async fn targets(rig: Rig<'_>) -> Result<()> {
    let envoy = rig.start_envoy(variants::resources(rig.builder, rig.upstream.address())?)?;
    let mut bench = Bench::connect(envoy, rig.upstream, rig.options.rounds).await?;
    let mut report = Report::begin(rig.options.rounds);
    comparisons::all(&mut bench, &mut report).await?;
    report.end();
    Ok(())
}

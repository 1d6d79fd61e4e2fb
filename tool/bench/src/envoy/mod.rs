//! The CPU that toolweir adds to a request in Envoy, beside an empty wasm filter and Envoy's own MCP filters.
//!
//! One Envoy with one worker gets a listener for each variant. This process is both the client and the upstream, over
//! loopback HTTP/1.1. The variants take turns in short rounds, and the reading is the server's process CPU clock. Absolute
//! times drift on a shared machine, so only figures from the same rounds are ever compared.

mod chunks;
pub mod client;
mod comparisons;
mod empty_filter;
pub mod instance;
mod linux;
pub mod load;
pub mod process;
mod report;
pub mod upstream;
pub mod variants;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;

use self::instance::Envoy;
use self::load::Bench;
use self::report::Report;
use self::upstream::Upstream;
use self::variants::{Builder, Resources};

pub struct Options<'a> {
    pub envoy: &'a Path,
    /// The command whose `build` makes the listeners under test.
    pub toolweir: &'a Path,
    pub rounds: NonZeroUsize,
}

/// What every benchmark starts from.
pub struct Rig<'a> {
    pub options: &'a Options<'a>,
    pub builder: Builder<'a>,
    pub upstream: Upstream,
}

impl Rig<'_> {
    /// From here on, this thread and its children share one core.
    pub fn start_envoy(&self, resources: Resources) -> Result<Envoy> {
        linux::share_one_core()?;
        Envoy::start(self.options.envoy, self.builder.folder, resources)
    }
}

/// Runs `benchmark` on this thread, with an upstream and a temporary folder.
pub fn with_rig(options: &Options, benchmark: impl AsyncFnOnce(Rig<'_>) -> Result<()>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let folder = tempfile::tempdir()?;
        let builder = Builder { toolweir: options.toolweir, folder: folder.path() };
        benchmark(Rig { options, builder, upstream: Upstream::start().await? }).await
    })
}

/// Measures the speed targets, and prints each row as it is done.
pub fn compare(options: &Options) -> Result<()> {
    with_rig(options, async |rig| {
        let envoy = rig.start_envoy(variants::resources(rig.builder, rig.upstream.address())?)?;
        let mut bench = Bench::connect(envoy, rig.upstream, options.rounds).await?;
        let mut report = Report::begin(options.rounds);
        comparisons::all(&mut bench, &mut report).await?;
        report.end();
        Ok(())
    })
}

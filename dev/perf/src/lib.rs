//! The benchmarks that only the project runs: each feature, each command, and FastMCP for comparison.
//!
//! They start servers and take readings as `toolweir bench --envoy` does, and print Markdown for the manual.

mod commands;
mod fastmcp;
mod features;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toolweir_bench::envoy::{Options, with_rig};

use crate::features::Features;

/// Benchmarks that start servers. Without one of the first three options, the arguments go to `toolweir bench`
#[derive(Debug, clap::Parser)]
#[command(name = "cargo xtask bench", bin_name = "cargo xtask bench")]
#[command(group = clap::ArgGroup::new("benchmark").required(true))]
pub struct Args {
    /// Time every feature in Envoy, the embedded host and the harness, at two sizes
    #[arg(long, group = "benchmark")]
    features: bool,
    /// Measure calls per CPU second beside FastMCP, which is installed from PyPI into the cache folder
    #[arg(long, group = "benchmark")]
    fastmcp: bool,
    /// Time the commands, on built-in documents or on the OpenAPI document FILE
    #[arg(long, group = "benchmark")]
    commands: bool,
    /// An OpenAPI document for --commands
    #[arg(conflicts_with_all = ["features", "fastmcp"])]
    file: Option<PathBuf>,
    /// Keep only the features whose names contain this
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["fastmcp", "commands"])]
    only: Option<String>,
    /// The larger size of a feature, as a multiple of the usual one
    #[arg(long, value_name = "N", default_value = "10", conflicts_with_all = ["fastmcp", "commands"])]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=10))]
    scale: u8,
    /// The Envoy binary, in place of the one on PATH
    #[arg(long, value_name = "PATH")]
    envoy: Option<PathBuf>,
    /// The most rounds of each comparison; more give steadier figures
    #[arg(long, value_name = "N", default_value = "41")]
    rounds: NonZeroUsize,
}

impl Args {
    /// Measures the command at `toolweir`, and writes each row as it is done. It may pin this thread to one core.
    pub fn run(&self, toolweir: &Path, out: &mut dyn Write) -> Result<()> {
        let envoy = toolweir::envoy::locate(self.envoy.as_deref())?;
        with_rig(&Options { envoy: &envoy, toolweir, rounds: self.rounds }, async |rig| {
            if self.features {
                let only = self.only.as_deref().unwrap_or_default();
                Features { only, scale: self.scale.into() }.run(&rig, out).await
            } else if self.fastmcp {
                fastmcp::run(&rig, out).await
            } else {
                commands::run(&rig, self.file.as_deref(), out)
            }
        })
    }
}

/// With a decimal only where that matters.
fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value.abs() < 9.95))
}

//! The forms of `toolweir bench` that start servers.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

const OF_THE_HARNESS: [&str; 6] = ["requests", "reply", "against", "compare", "json", "report"];

#[derive(Debug, clap::Args)]
#[group(id = "cost")]
#[command(next_help_heading = "With real Envoy")]
#[command(group = clap::ArgGroup::new("starts_envoy").multiple(true).conflicts_with_all(OF_THE_HARNESS))]
pub struct Args {
    /// Measure the CPU added to Envoy, beside its native MCP filters; PATH names the binary, also for the options below
    #[arg(long, value_name = "PATH", group = "starts_envoy")]
    envoy: Option<Option<PathBuf>>,
    /// Time every feature in Envoy, the embedded host and the harness, at two sizes
    #[arg(long, group = "starts_envoy", conflicts_with_all = ["file", "fastmcp", "commands"])]
    features: bool,
    /// The larger size, as a multiple of the usual one
    #[arg(long, value_name = "N", default_value = "10", requires = "features", value_parser = clap::value_parser!(u8).range(1..=10))]
    scale: u8,
    /// Measure calls per CPU second beside FastMCP, which is installed from PyPI into the cache folder
    #[arg(long, group = "starts_envoy", conflicts_with_all = ["file", "only", "commands"])]
    fastmcp: bool,
    /// Time the commands, on built-in documents or on the OpenAPI document FILE
    #[arg(long, group = "starts_envoy", conflicts_with = "only")]
    commands: bool,
    /// The most rounds of each comparison; more give steadier figures
    #[arg(long, value_name = "N", default_value = "41", requires = "starts_envoy")]
    rounds: NonZeroUsize,
}

impl Args {
    pub fn is_chosen(&self) -> bool {
        self.envoy.is_some() || self.features || self.fastmcp || self.commands
    }

    #[cfg(target_os = "linux")]
    pub fn run(self, file: Option<&str>, only: &str) -> Result<ExitCode> {
        use std::path::Path;

        use toolweir_cost::{Benchmark, Features, Options};

        let compile =
            |config: &Path| crate::embedded::offline(&crate::project::Source::new(config.to_string_lossy()).compile()?);
        let benchmark = if self.features {
            Benchmark::Features(Features { only, scale: self.scale.into(), compile: &compile })
        } else if self.commands {
            Benchmark::Commands(file.map(Path::new))
        } else if self.fastmcp {
            Benchmark::FastMcp
        } else {
            anyhow::ensure!(file.is_none() && only.is_empty(), "--envoy by itself takes neither FILE nor --only");
            Benchmark::Targets
        };
        let (envoy, toolweir) = (crate::envoy::locate(self.envoy.flatten().as_deref())?, std::env::current_exe()?);
        toolweir_cost::run(benchmark, &Options { envoy: &envoy, toolweir: &toolweir, rounds: self.rounds })?;
        Ok(ExitCode::SUCCESS)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn run(self, _file: Option<&str>, _only: &str) -> Result<ExitCode> {
        anyhow::bail!("this benchmark reads another process's CPU clock, which it can do only on Linux")
    }
}

//! The form of `toolweir bench` that starts Envoy.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

const OF_THE_HARNESS: [&str; 6] = ["requests", "reply", "against", "compare", "json", "report"];

#[derive(Debug, clap::Args)]
#[group(id = "with_envoy")]
#[command(next_help_heading = "With real Envoy")]
pub struct Args {
    /// Measure the CPU added to Envoy, beside its native MCP filters; PATH names the binary
    #[arg(long, value_name = "PATH", conflicts_with_all = OF_THE_HARNESS)]
    envoy: Option<Option<PathBuf>>,
    /// The rounds of each comparison; more give steadier figures
    #[arg(long, value_name = "N", default_value = "41", requires = "envoy", conflicts_with_all = OF_THE_HARNESS)]
    rounds: NonZeroUsize,
}

impl Args {
    pub fn is_chosen(&self) -> bool {
        self.envoy.is_some()
    }

    #[cfg(target_os = "linux")]
    pub fn run(self) -> Result<ExitCode> {
        use toolweir_bench::envoy::{Options, compare};

        let envoy = crate::envoy::locate(self.envoy.flatten().as_deref())?;
        compare(&Options { envoy: &envoy, toolweir: &std::env::current_exe()?, rounds: self.rounds })?;
        Ok(ExitCode::SUCCESS)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn run(self) -> Result<ExitCode> {
        anyhow::bail!("this benchmark reads another process's CPU clock, which it can do only on Linux")
    }
}

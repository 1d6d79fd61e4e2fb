use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::environment;

const EXAMPLES: &str = "\
Examples:
  export TOOLWEIR_KEY=$(toolweir key)
  export TOOLWEIR_KEY=$(toolweir key),$TOOLWEIR_KEY    # seal with a new key, and still open the old one's tokens";

/// Print a new key for sealing session ids and other tokens
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<ExitCode> {
    writeln!(io::stdout(), "{}", environment::new_key()?)?;
    Ok(ExitCode::SUCCESS)
}

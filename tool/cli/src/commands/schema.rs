use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use toolweir_compiler::config::Config;

/// Print the config's JSON Schema, for editors
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  toolweir schema > toolweir.schema.json")]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<ExitCode> {
    writeln!(io::stdout(), "{:#}", Config::json_schema())?;
    Ok(ExitCode::SUCCESS)
}

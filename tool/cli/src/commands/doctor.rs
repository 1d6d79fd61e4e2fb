use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use toolweir_compiler::config::HttpUrl;

use crate::commands::tools::write_json;
use crate::doctor::{self, Grade};
use crate::files;
use crate::remote::{self, Remote};

const EXAMPLES: &str = "\
Examples:
  toolweir doctor http://127.0.0.1:8080/mcp
  toolweir doctor https://mcp.example.com/mcp -H \"Authorization: Bearer $TOKEN\" --save tools.json

Exits with 1 if it finds a problem, and with 2 if the endpoint cannot be reached.";

/// Examine any running MCP endpoint, without calling a tool
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The endpoint, whether or not toolweir serves it
    url: HttpUrl,
    /// Write its tools to a file, for `toolweir diff`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    remote: remote::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let report = doctor::examine(&Remote::new(&args.url, &args.remote))?;
    let mut out = io::stdout().lock();
    for finding in &report.findings {
        writeln!(out, "{finding}")?;
    }
    if let Some(path) = &args.save {
        let (tools, mut saved) = (report.tools.context("the tools could not be listed, so none are saved")?, vec![]);
        write_json(&mut saved, tools.iter().map(String::as_str))?;
        files::write(path, saved)?;
    }
    Ok(ExitCode::from(u8::from(report.findings.iter().any(|finding| finding.grade == Grade::Problem))))
}

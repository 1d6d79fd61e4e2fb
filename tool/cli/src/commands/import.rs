use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use toolweir_compiler::config::HttpUrl;
use toolweir_import::{DOCUMENT_FILE, from_higress};
use toolweir_openapi::{Location, Sources};

use crate::files::{self, Files};
use crate::wording::printable;

const EXAMPLES: &str = "\
Examples:
  toolweir import higress mcp-server.yaml --out books
  toolweir import higress mcp-server.yaml --url https://api.example.com/v1";

/// Turn another gateway's config into an OpenAPI document and a config
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The gateway that the config is for
    from: Format,
    /// Its config, as a path or URL
    file: String,
    /// The folder for openapi.yaml and toolweir.yaml
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// The service of the tools whose own URL is only a path
    #[arg(long)]
    url: Option<HttpUrl>,
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A REST-to-MCP config of Higress's mcp-server plugin
    Higress,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let location = Location::new(&args.file, Path::new(""));
    let bytes = Files::default().read(&location).with_context(|| args.file.clone())?;
    let url = args.url.map(|url| url.to_string());
    let import = match args.from {
        Format::Higress => from_higress(&location, &bytes, url.as_deref())?,
    };
    for (name, reason) in &import.skipped {
        println!("skipped {}: {}", name.escape_debug(), printable(reason));
    }
    ensure!(!import.imported.is_empty(), "no tool of {} can be imported", args.file);

    let (document, config) = (args.out.join(DOCUMENT_FILE), args.out.join("toolweir.yaml"));
    if let Some(path) = [&document, &config].into_iter().find(|path| path.exists() && !args.force) {
        bail!("{} exists; choose another --out, or give --force", path.display());
    }
    files::write(&document, &import.document)?;
    files::write(&config, &import.config)?;

    let (imported, all) = (import.imported.len(), import.imported.len() + import.skipped.len());
    println!("imported {imported} of {all} tools into {} and {}", document.display(), config.display());
    for (variable, holds) in &import.variables {
        println!("set {variable} to {holds}");
    }
    for note in &import.notes {
        println!("note: {}", printable(note));
    }
    Ok(ExitCode::SUCCESS)
}

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use toolweir_compiler::config::HttpUrl;

use crate::files::Files;
use crate::project::{Source, note_mcp_servers};
use crate::remote::{self, Remote};
use crate::wording::{counted, printable};

const EXAMPLES: &str = "\
Examples:
  toolweir diff openapi-v1.yaml openapi-v2.yaml
  toolweir diff tools.json toolweir.yaml
  toolweir diff tools.json http://notes:9000/mcp --strict

Exits with 1 if a change breaks callers, and with 2 if a side cannot be read.";

/// List the tools that were added, removed or changed
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config, an OpenAPI document, a running MCP endpoint, or a list from `tools --json` or `doctor --save`
    old: String,
    /// Any of the same
    new: String,
    /// Exit with 1 on any change, such as a new description
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    remote: remote::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let changes =
        toolweir_openapi::diff(&definitions(&args.old, &args.remote)?, &definitions(&args.new, &args.remote)?);
    let breaking = changes.iter().filter(|change| change.breaking).count();
    let mut out = io::stdout().lock();
    for change in &changes {
        writeln!(out, "{}{}", printable(&change.to_string()), if change.breaking { " (breaking)" } else { "" })?;
    }
    writeln!(out, "{}, {breaking} breaking", counted(changes.len(), "change"))?;
    Ok(ExitCode::from(u8::from(breaking > 0 || (args.strict && !changes.is_empty()))))
}

/// The tools at a URL, unless it is not that of an MCP endpoint, and so may be a document's.
fn live(url: &HttpUrl, options: &remote::Options) -> Result<Option<Vec<Value>>> {
    let remote = Remote::new(url, options);
    let tools = match remote.greet()? {
        Ok(conversation) => conversation.tools()?,
        Err(reply) if reply.status() == 401 || remote::member(&reply, "error").is_some() => {
            bail!("{}", remote::summary(&reply))
        }
        Err(_) => return Ok(None),
    };
    Ok(Some(tools.iter().map(|tool| serde_json::from_str(tool)).collect::<Result<_, _>>()?))
}

fn definitions(file: &str, options: &remote::Options) -> Result<Vec<Value>> {
    if let Ok(url) = file.parse()
        && let Some(tools) = live(&url, options).with_context(|| file.to_owned())?
    {
        return Ok(tools);
    }
    let (source, files) = (Source::new(file), Files::default());
    let bytes = source.read(&files)?;
    if let Ok(SavedList { tools }) = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0) {
        return Ok(tools);
    }
    let mut project = source.load_from(bytes, &files, None)?;
    project.keep_endpoint(None)?;
    note_mcp_servers(&project);
    Ok(project.offered_tools().map(|tool| serde_json::from_str(&tool.definition)).collect::<Result<_, _>>()?)
}

#[derive(serde::Deserialize)]
struct SavedList {
    tools: Vec<Value>,
}

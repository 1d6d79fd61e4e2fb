use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use toolweir_compiler::config::Endpoint;
use toolweir_compiler::search::SearchMode;
use toolweir_openapi::{BYTES_PER_TOKEN, TOKENS_WORTH_A_SEARCH, Tool, tokens};

use crate::files::Files;
use crate::project::{Source, note_mcp_servers};
use crate::wording::counted;

const EXAMPLES: &str = "\
Examples:
  toolweir tools openapi.yaml
  toolweir tools toolweir.yaml --json > tools.json";

/// List the tools that OpenAPI backends give, and their size in tokens
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Print {"tools": [...]}, as tools/list gives them
    #[arg(long)]
    json: bool,
    /// List only the tools of this one of the config's `endpoints`
    #[arg(long, value_name = "PATH")]
    endpoint: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut project = args.source.load(&Files::default())?;
    project.keep_endpoint(args.endpoint.as_deref())?;
    let tools: Vec<_> = project.offered_tools().collect();
    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        write_json(&mut out, tools.iter().map(|tool| tool.definition.as_str()))
    } else {
        write_table(&mut out, &tools)
    }?;
    out.flush()?;
    note_mcp_servers(&project);
    let is_large = tools.iter().map(|tool| tokens(&tool.definition)).sum::<usize>() > TOKENS_WORTH_A_SEARCH;
    let endpoint = project.config.endpoints.values().next();
    if project.search_of(endpoint.unwrap_or(&Endpoint::default())) == Some(SearchMode::Only) {
        eprintln!("note: clients see only the pinned tools, and find the rest with search_tools");
    } else if is_large {
        eprintln!("note: a model reads all of this on every turn; `search: only` in a config lets it search instead");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn write_json<'a>(out: &mut impl Write, definitions: impl Iterator<Item = &'a str>) -> io::Result<()> {
    write!(out, r#"{{"tools":["#)?;
    for (index, definition) in definitions.enumerate() {
        write!(out, "{}\n{definition}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")
}

fn write_table(out: &mut impl Write, tools: &[&Tool]) -> io::Result<()> {
    let width = tools.iter().map(|tool| tool.name.len()).fold("TOOL".len(), usize::max);
    writeln!(out, "{:width$}  TOKENS  REQUEST", "TOOL")?;
    let mut total = 0;
    for tool in tools {
        let tokens = tokens(&tool.definition);
        writeln!(out, "{:width$}  {tokens:6}  {} {}", tool.name, tool.method, tool.path.escape_debug())?;
        total += tokens;
    }
    writeln!(out, "\n{}, about {total} tokens at {BYTES_PER_TOKEN} bytes each", counted(tools.len(), "tool"))
}

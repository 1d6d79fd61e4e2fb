use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;
use toolweir_search::own_tools::{DEFAULT_LIMIT, Search};

use crate::project::Source;
use crate::search::evaluation::{Evaluation, Labelled};
use crate::search::searcher::{Searcher, Tool};
use crate::wording::printable;

const EXAMPLES: &str = r#"FILE may also be a saved tool list: {"tools": [...]}.

Examples:
  toolweir search openapi.yaml "refund a payment"
  toolweir search toolweir.yaml --eval queries.jsonl"#;

/// Rank tools as search_tools does, or measure recall on labelled queries
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// What the tool should do
    #[arg(required_unless_present = "eval", conflicts_with = "eval")]
    query: Option<String>,
    /// Report recall and tokens saved on a file with lines of {"query": TEXT, "gold": [TOOL]}
    #[arg(long, value_name = "QUERIES")]
    eval: Option<PathBuf>,
    /// The most tools that a search returns
    #[arg(long, default_value_t = DEFAULT_LIMIT)]
    limit: usize,
    /// A hub name, a folder or `none`, in place of the config's search_model
    #[arg(long, value_name = "MODEL")]
    search_model: Option<String>,
    /// Print JSON: what search_tools returns, or the report with every miss
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Input is checked before the searcher opens, which may have a model to fetch.
    let open = || Searcher::open(&args.source, args.search_model.as_deref());
    let mut out = io::stdout();
    if let Some(path) = &args.eval {
        let queries = Labelled::read_all(path)?;
        let evaluation = Evaluation::new(&open()?, &queries, args.limit)?;
        if args.json { writeln!(out, "{}", serde_json::to_string(&evaluation)?) } else { write!(out, "{evaluation}") }?;
        return Ok(ExitCode::SUCCESS);
    }
    let Search { query, limit } = Search::new(args.query.as_deref().unwrap_or_default().into(), args.limit)?;
    let searcher = open()?;
    let found = searcher.search(&query, limit);
    if args.json {
        super::tools::write_json(&mut out, found.iter().map(|tool| tool.definition.as_str()))?;
    } else if found.is_empty() {
        eprintln!("No tool matches.");
    } else {
        write_table(&mut out, &found)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_table(out: &mut impl Write, found: &[&Tool]) -> Result<()> {
    let width = found.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    for (place, tool) in (1..).zip(found) {
        let definition: Value = serde_json::from_str(&tool.definition)?;
        let summary =
            definition["description"].as_str().and_then(|text| text.trim().lines().next()).unwrap_or_default();
        let line = format!("{place:2}  {:width$}  {summary:.80}", tool.name);
        writeln!(out, "{}", printable(&line).trim_end())?;
    }
    Ok(())
}

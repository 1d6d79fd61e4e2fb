mod envoy;
mod workloads;

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use toolweir_bench::{Plan, Run, Workload, message_file};
use toolweir_host_test::{Config, Filter, Module, Response};

use crate::project::Source;
use crate::{embedded, files};

const EXAMPLES: &str = "\
Examples:
  toolweir bench --report bench.html
  toolweir bench openapi.yaml --only Pet
  toolweir bench --json > before.json && toolweir bench --compare before.json
  toolweir bench filter.wasm --request login.http --reply ok.http
  toolweir bench --envoy

Nothing is sent to any backend of yours.";

/// Time the filters on built-in workloads or on your own tools, or time any proxy-wasm module
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config or an OpenAPI document; or, with --request, a module
    file: Option<String>,
    /// Keep only the rows or tools whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Timed requests for each row; a tenth as many come first, as warm-up
    #[arg(long, value_name = "N", default_value = "10000", value_parser = count)]
    requests: NonZeroUsize,
    /// An HTTP response for the upstream to give, in place of 1 KiB of JSON
    #[arg(long, value_name = "FILE", requires = "file")]
    reply: Option<PathBuf>,
    /// Time this module on the same requests and replies too
    #[arg(long, value_name = "MODULE")]
    against: Option<PathBuf>,
    /// Show the change from a run that was saved with --json
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write a page with charts
    #[arg(long, value_name = "PAGE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    envoy: envoy::Args,
    #[command(flatten)]
    module: ModuleArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For any module")]
struct ModuleArgs {
    /// The HTTP request to send: a first line, headers, an empty line and the body
    #[arg(long, value_name = "FILE", requires = "file")]
    request: Option<PathBuf>,
    /// The plugin configuration
    #[arg(long, value_name = "FILE", requires = "request")]
    plugin_config: Option<PathBuf>,
    /// A cluster that the module calls out to; callouts get the upstream's response
    #[arg(long, value_name = "NAME", requires = "request")]
    cluster: Vec<String>,
    /// As in Envoy: let body callbacks run while the module holds the headers
    #[arg(long, requires = "request")]
    allow_on_headers_stop_iteration: bool,
}

/// Every sample is kept, so that percentiles are exact.
fn count(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= 1_000_000).context("it must be from 1 to 1000000")
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.envoy.is_chosen() {
        ensure!(args.file.is_none() && args.only.is_empty(), "--envoy takes neither FILE nor --only");
        return args.envoy.run();
    }
    let saved = |bytes: &[u8]| serde_json::from_slice::<Run>(bytes).context("not a run that --json printed");
    let earlier = args.compare.as_deref().map(|path| read(path, saved)).transpose()?;
    let against = args.against.as_deref().map(named_module).transpose()?;
    let workloads = args.workloads()?;
    ensure!(!workloads.is_empty(), "there is nothing to time: no row or OpenAPI tool has `{}` in its name", args.only);

    let style = ProgressStyle::with_template("timing {wide_bar} {percent}%, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut run = toolweir_bench::measure(workloads, &Plan { requests: args.requests, against }, move |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;

    if let Some(earlier) = earlier {
        if run.compare_with(&earlier) == 0 {
            eprintln!("warning: the saved run has no row of this one");
        } else if earlier.host != run.host {
            eprintln!("warning: the saved run is from another host: {}", earlier.host.escape_debug());
        }
    }
    let text = if args.json { serde_json::to_string_pretty(&run)? + "\n" } else { run.to_string() };
    io::stdout().write_all(text.as_bytes())?;
    if let Some(page) = &args.report {
        files::write(page, run.page()?)?;
        eprintln!("wrote {}", page.display());
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn workloads(&self) -> Result<Vec<Workload>> {
        let reply = self.reply.as_deref().map(|path| read(path, message_file::response)).transpose()?;
        let reply = reply.unwrap_or_else(workloads::usual_reply);
        match (&self.file, &self.module.request) {
            (None, _) => workloads::built_in(&self.only),
            (Some(module), Some(request)) => Ok(vec![self.module.workload(module.as_ref(), request, reply)?]),
            (Some(file), None) => {
                ensure!(!file.ends_with(".wasm"), "a module needs --request, with the HTTP request to send it");
                workloads::of_tools(&Source::new(file), &self.only, &reply)
            }
        }
    }
}

impl ModuleArgs {
    fn workload(&self, module: &Path, request: &Path, reply: Response) -> Result<Workload> {
        let (name, module) = named_module(module)?;
        let mut filter = Filter::new(&module).name(&name);
        if let Some(path) = &self.plugin_config {
            filter = filter.configuration(read(path, |bytes| Ok(bytes.to_vec()))?);
        }
        if self.allow_on_headers_stop_iteration {
            filter = filter.allow_on_headers_stop_iteration();
        }
        let config = self.cluster.iter().fold(Config::from(filter), |config, name| config.cluster(name));
        let request = read(request, message_file::request)?;
        Ok(Workload { name, config, request, reply, callouts: None, comparable: true, points: Vec::new() })
    }
}

fn named_module(path: &Path) -> Result<(String, Module)> {
    Ok((path.file_name().unwrap_or_default().display().to_string(), read(path, embedded::load)?))
}

/// Reads and parses a file, and names it in any error.
fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes)).with_context(|| path.display().to_string())
}

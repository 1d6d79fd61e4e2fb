//! The time that each command takes, on documents of several sizes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolweir_bench::envoy::Rig;
use toolweir_bench::envoy::process::Process;
use toolweir_sample::Fill;

const MOST_RUNS: usize = 3;
const BACKENDS: usize = 10;

pub fn run(rig: &Rig<'_>, document: Option<&Path>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "Milliseconds of wall time, as the best of up to {MOST_RUNS} runs. `search` has no model.\n")?;
    let commands = "`tools` | `build` | `call --dry-run` | `search` | `diff` | `run`, until ready | The same, embedded";
    writeln!(out, "| Document | Tools | {commands} |\n|---|{}", "--:|".repeat(8))?;
    let Some(document) = document else {
        for operations in [20, 1000, 10_000] {
            let path = rig.builder.folder.join("api.json");
            fs::write(&path, toolweir_bench::workload::openapi(operations).to_string())?;
            row(rig, "Built in", &path, 1, out)?;
        }
        return Ok(());
    };
    let (name, path) = (document.file_name().unwrap_or_default().display(), std::path::absolute(document)?);
    row(rig, &name.to_string(), &path, 1, out)?;
    row(rig, &format!("{name}, as {BACKENDS} backends"), &path, BACKENDS, out)
}

fn row(rig: &Rig<'_>, label: &str, document: &Path, backends: usize, out: &mut dyn Write) -> Result<()> {
    const CONFIG: &str = "toolweir.json";
    let Rig { builder, upstream, options } = rig;
    let backend =
        |n| (format!("b{n}"), json!({ "openapi": document, "url": upstream.origin(), "prefix": format!("b{n}_") }));
    let config = json!({ "backends": (0..backends).map(backend).collect::<Value>() });
    fs::write(builder.folder.join(CONFIG), config.to_string())?;

    let listed: Value = serde_json::from_slice(&builder.run(&["tools", CONFIG, "--json"])?)?;
    let tools = listed["tools"].as_array().context("`toolweir tools` printed no list")?;
    let tool = tools.last().context("the document has no operation")?;
    let (name, arguments) =
        (tool["name"].as_str().unwrap_or_default(), toolweir_sample::arguments(&tool["inputSchema"], Fill::Required));
    let runs = 0..options.rounds.get().min(MOST_RUNS);

    let finishing = |arguments: &[&str], prints: &str| {
        best(runs.clone(), || {
            let output = String::from_utf8(builder.run(arguments)?)?;
            ensure!(output.contains(prints), "`{}` did not print `{prints}`: {output:.300}", arguments[0]);
            Ok(())
        })
    };
    let serving =
        |flag, value: &Path| best(runs.clone(), || Process::serve(builder.command(&["run", CONFIG, flag]).arg(value)));
    let times = [
        finishing(&["tools", CONFIG], name)?,
        finishing(&["build", CONFIG, "--for", "envoy", "--out", "built"], "")?,
        finishing(&["call", CONFIG, name, &arguments.to_string(), "--dry-run"], &upstream.origin())?,
        finishing(&["search", CONFIG, &format!("\"{name}\""), "--search-model", "none"], name)?,
        finishing(&["diff", CONFIG, CONFIG], "0 changes")?,
        serving("--envoy", options.envoy)?,
        serving("--host", "embedded".as_ref())?,
    ];
    writeln!(out, "| {label} | {} | {} |", tools.len(), times.map(|time| time.to_string()).join(" | "))?;
    Ok(())
}

/// What a run returns is dropped after its time is taken.
fn best<T>(runs: std::ops::Range<usize>, run: impl Fn() -> Result<T>) -> Result<u128> {
    runs.into_iter().try_fold(u128::MAX, |best, _| {
        let began = Instant::now();
        run().map(|_outcome| best.min(began.elapsed().as_millis()))
    })
}

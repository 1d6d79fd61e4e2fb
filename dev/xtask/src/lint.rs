//! Formatters, linters and type checkers, quickest first.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use toolweir_toolchain::peers::Peers;
use toolweir_toolchain::{WasmRust, cache_dir, cargo_tools, modules, playground, python, run, workspace};

use crate::{cargo, cargo_with_modules};

const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

pub fn everything() -> Result<()> {
    run(cargo("fmt").args(["--all", "--check"]))?;
    run(cargo("fmt").arg("--check").current_dir(playground::folder().join("bindgen")))?;
    dependencies()?;
    let peers = Peers::install()?;
    typescript(&peers)?;
    python(&peers)?;
    run(WasmRust::find()?.cargo("clippy").args(modules::package_arguments()).args(DENY_WARNINGS))?;
    run(WasmRust::find()?.cargo("clippy").args(["--package=toolweir-test-filters", "--examples"]).args(DENY_WARNINGS))?;
    Ok(run(cargo_with_modules("clippy")?.args(["--workspace", "--all-targets"]).args(DENY_WARNINGS))?)
}

/// The licence and the source of every crate, against `deny.toml`. Advisories are left out: their database changes
/// daily, and would fail a commit that passed before.
pub fn dependencies() -> Result<()> {
    let deny = cargo_tools::deny()?;
    for folder in [workspace().to_owned(), playground::folder().join("bindgen")] {
        let mut command = Command::new(&deny);
        command.args(["--locked", "check", "--config"]).arg(workspace().join("deny.toml"));
        run(command.args(["licenses", "sources"]).current_dir(folder))?;
    }
    Ok(())
}

fn typescript(peers: &Peers) -> Result<()> {
    run(peers.npm_program("biome").args(["ci", "--error-on-warnings"]))?;
    // AssemblyScript's compiler checks this one's types, when the host's tests build it.
    let assemblyscript = workspace().join("host-test/filters/assemblyscript");
    run(peers.npm_program("biome").args(["ci", "--error-on-warnings"]).current_dir(assemblyscript))?;
    playground::node()?;
    run(peers.npm_program("biome").args(["ci", "--error-on-warnings"]).current_dir(playground::folder()))?;
    run(peers.npm_program("tsc").current_dir(playground::folder()))?;
    Ok(run(&mut peers.npm_program("tsc"))?)
}

fn python(peers: &Peers) -> Result<()> {
    let linters = python::environment("lint", &["ruff==0.17.8", "mypy==2.5.0"])?;
    let module = |name: &str| {
        let mut command = Command::new(&linters);
        command.args(["-m", name]).current_dir(Peers::folder());
        command
    };
    let rival = "../../dev/perf/src/fastmcp";
    run(module("ruff").args(["format", "--check", "--no-cache", "--config=pyproject.toml", ".", rival]))?;
    run(module("ruff").args(["check", "--no-cache", "--config=pyproject.toml", ".", rival]))?;

    // Each folder is checked against the SDK release that runs it.
    let types = |folder: &str, interpreter: &Path| -> Result<()> {
        let cache = cache_dir()?.join("mypy").join(folder.trim_start_matches("../"));
        Ok(run(module("mypy").arg(folder).arg("--cache-dir").arg(cache).arg("--python-executable").arg(interpreter))?)
    };
    types("python-v1", &peers.python_v1)?;
    types("python-v2", &peers.python_v2)?;
    types(rival, &python::fastmcp()?)
}

//! Rust examples, manifests and cargo's commands.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::{Value, json};
use toolweir_testkit::McpServer;
use toolweir_testkit::net::{Gateway, Served};
use toolweir_toolchain::workspace;

use super::pages::Block;
use super::shell;
use crate::support::stdout_of;

/// The tests that hold the manual's Rust. Rustdoc would compile a `#[test]` on a page, but not run it.
const TESTS: [&str; 2] = ["host-test/tests/it/manual.rs", "envoy/tests/manual/rust.rs"];
/// The one thing in which a test differs from its page: where the filter under test was built.
const FILTER: [&str; 2] = [r#""target/wasm32-unknown-unknown/release/api_key.wasm""#, r#"filters::path("api_key")"#];

pub fn stands_in_a_test(block: &Block) -> Result<()> {
    let squeezed = |code: &str| code.split_whitespace().collect::<String>();
    let example = squeezed(&block.text.replace(FILTER[0], FILTER[1]));
    let holds_it = |path: &&str| squeezed(&fs::read_to_string(workspace().join(path)).unwrap()).contains(&example);
    ensure!(TESTS.iter().any(holds_it), "copy this code into one of {TESTS:?}");
    Ok(())
}

/// For a package beside a checkout that is named `toolweir`.
pub fn is_a_manifest(block: &Block) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let package = folder.path().join("package");
    std::os::unix::fs::symlink(workspace(), folder.path().join("toolweir"))?;
    toolweir::files::write(&package.join("Cargo.toml"), &block.text)?;
    toolweir::files::write(&package.join("src/lib.rs"), "")?;
    for dependency in packages(&package)[0]["dependencies"].as_array().into_iter().flatten() {
        let Some(path) = dependency["path"].as_str() else { continue };
        let manifest = fs::read_to_string(Path::new(path).join("Cargo.toml"))?;
        ensure!(manifest.contains(&format!("name = {}", dependency["name"])), "{path} is another package");
    }
    Ok(())
}

/// Cargo is running these tests, so its commands are not run again.
pub fn names_what_exists(arguments: &[&str]) -> Result<()> {
    static PACKAGES: LazyLock<Vec<Value>> = LazyLock::new(|| packages(workspace()));
    if let ["xtask", task, rest @ ..] = arguments {
        let usage = fs::read_to_string(workspace().join("dev/xtask/src/main.rs"))?;
        ensure!(usage.contains(&format!("\n  {task} ")), "xtask has no such command");
        let is_for_perf = || toolweir_perf::Args::try_parse_from([&["bench"], rest].concat()).is_ok();
        if *task == "bench" && !is_for_perf() {
            return shell::parses(&[&["toolweir", "bench"], rest].concat());
        }
        return Ok(());
    }
    let targets = || PACKAGES.iter().flat_map(|package| package["targets"].as_array().unwrap());
    for pair in arguments.windows(2) {
        let exists = match pair[0] {
            "-p" => PACKAGES.iter().any(|package| package["name"] == pair[1]),
            "--test" | "--example" => targets().any(|target| target["name"] == pair[1]),
            _ => true,
        };
        ensure!(exists, "the workspace has no {}", pair[1]);
    }
    Ok(())
}

fn packages(folder: &Path) -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = stdout_of(cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(folder));
    serde_json::from_value(serde_json::from_str::<Value>(&metadata).unwrap()["packages"].take()).unwrap()
}

/// The example of `docs/developing.md`.
#[test]
fn a_modern_client_reaches_a_legacy_server() {
    let server = Served::start(McpServer::legacy("old"));
    let gateway = Gateway::with(json!({ "backends": { "old": { "mcp": server.endpoint() } } })).start();

    assert_eq!(gateway.modern().call("echo", json!({ "text": "hi" })).text(), "hi");
    assert_eq!(server.calls().len(), 1);
}

//! Cargo's plugins, each at a pinned version.

use std::path::PathBuf;
use std::process::Command;

use crate::cache::{Entry, Install};
use crate::process::run_aside;
use crate::{Result, conda, on_path};

const FUZZ_VERSION: &str = "0.13.2";
const DENY_VERSION: &str = "0.19.0";

/// `cargo-fuzz`, which builds programs with libFuzzer and runs them.
pub fn fuzz() -> Result<PathBuf> {
    compile("cargo-fuzz", FUZZ_VERSION)
}

/// `cargo-deny`. conda-forge's build saves compiling it.
pub fn deny() -> Result<PathBuf> {
    const NAME: &str = "cargo-deny";
    if on_path("micromamba").is_none() {
        return compile(NAME, DENY_VERSION);
    }
    Ok(conda::install("conda-cargo-deny", NAME, &[&format!("{NAME}={DENY_VERSION}")])?.join(NAME))
}

fn compile(name: &str, version: &str) -> Result<PathBuf> {
    let folder = Entry::new(name, version)?.ensure(name, |folder| {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        run_aside(cargo.args(["install", "--locked", "--debug", name, "--version", version, "--root"]).arg(folder))
    })?;
    Ok(folder.join("bin").join(name))
}

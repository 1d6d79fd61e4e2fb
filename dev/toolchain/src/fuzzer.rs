//! `cargo-fuzz`, which builds programs with libFuzzer and runs them.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::cache::{Entry, Install};
use crate::process::run_aside;

const VERSION: &str = "0.13.2";

pub fn install() -> Result<PathBuf> {
    let folder = Entry::new("cargo-fuzz", VERSION)?.ensure("cargo-fuzz", |folder| {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        run_aside(
            cargo.args(["install", "--locked", "--debug", "cargo-fuzz", "--version", VERSION, "--root"]).arg(folder),
        )
    })?;
    Ok(folder.join("bin/cargo-fuzz"))
}

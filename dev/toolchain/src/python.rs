//! Python packages from PyPI.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::cache::{Entry, Install};
use crate::process::run_aside;

pub(crate) const SYSTEM: &str = "python3";

pub(crate) fn pip(mut python: Command, subcommand: &str) -> Command {
    python.args(["-m", "pip", subcommand, "--quiet"]).env("PIP_ROOT_USER_ACTION", "ignore");
    python
}

/// A virtual environment with `requirements`. Returns its interpreter.
pub fn environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let listed = requirements.join(" ");
    let folder = Entry::new(&format!("python-{name}"), &listed)?.ensure(&listed, |folder| {
        run_aside(Command::new(SYSTEM).args(["-m", "venv"]).arg(folder))?;
        run_aside(pip(Command::new(folder.join("bin/python")), "install").args(requirements))
    })?;
    Ok(folder.join("bin/python"))
}

/// The release that `cargo xtask bench --fastmcp` compares with.
pub const FASTMCP: &str = "4.2.12";

/// An interpreter with FastMCP, and the quickest event loop and HTTP parser that its server can use.
pub fn fastmcp() -> Result<PathBuf> {
    environment("fastmcp", &[&format!("fastmcp=={FASTMCP}"), "uvloop==0.24.0", "httptools==0.9.0"])
}

/// The unpacked source distribution of a package.
pub fn source(package: &str, version: &str) -> Result<PathBuf> {
    let (requirement, stem) = (format!("{package}=={version}"), format!("{package}-{version}"));
    let entry = Entry::new(&format!("source-{stem}"), &requirement)?;
    let folder = entry.ensure(&format!("the source of {requirement}"), |folder| {
        let mut pip = pip(Command::new(SYSTEM), "download");
        run_aside(pip.args(["--no-deps", "--no-binary", package, &requirement, "--dest"]).arg(folder))?;
        run_aside(Command::new("tar").args(["-xzf", &format!("{stem}.tar.gz")]).current_dir(folder))
    })?;
    Ok(folder.join(stem))
}

//! Finding and running other programs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, io, iter};

use crate::{Error, Result};

/// PATH with `folder` first, for tools that start their siblings by name.
pub(crate) fn path_starting_with(folder: &Path) -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(iter::once(folder.to_owned()).chain(env::split_paths(&inherited))).unwrap_or(inherited)
}

/// Runs `command` to its end, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|cause| not_started(command, cause))?;
    if status.success() {
        return Ok(());
    }
    let words: Vec<_> = iter::once(command.get_program()).chain(command.get_args()).collect();
    Err(Error::Failed { command: words.join(" ".as_ref()).to_string_lossy().into_owned(), status })
}

/// Like [`run`], but keeps off stdout, which cargo and scripts read.
pub(crate) fn run_aside(command: &mut Command) -> Result<()> {
    run(command.stdout(io::stderr()))
}

/// What `command` prints, trimmed.
pub(crate) fn ask(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|cause| not_started(command, cause))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn not_started(command: &Command, cause: io::Error) -> Error {
    Error::Start { program: command.get_program().to_string_lossy().into_owned(), cause }
}

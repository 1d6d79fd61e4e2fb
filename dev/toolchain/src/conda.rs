//! Programs from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use crate::cache::{Entry, Install};
use crate::process::run_aside;
use crate::{Error, Result, on_path};

/// Installs `packages` into the cache entry `name`, and returns the folder of their programs.
pub(crate) fn install(name: &str, what: &'static str, packages: &[&str]) -> Result<PathBuf> {
    let folder = Entry::new(name, packages.join(" "))?.ensure(what, |folder| {
        run_aside(
            Command::new(on_path("micromamba").ok_or(Error::Missing(what))?)
                .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
                .arg(folder)
                .args(packages),
        )
    })?;
    Ok(folder.join("bin"))
}

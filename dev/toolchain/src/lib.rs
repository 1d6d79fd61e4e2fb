//! Finds the tools that toolweir is built and tested with, and installs the missing ones.
//!
//! Each tool goes into a folder of its own under [`cache_dir`], behind a file lock, so parallel builds and tests can
//! all ask for the same one. The CLI's build script uses this crate, which is why it has next to no dependencies.

mod cache;
pub mod cargo_tools;
mod conda;
pub mod envoy;
pub mod modules;
pub mod node;
pub mod peers;
pub mod playground;
mod process;
pub mod python;
mod rust;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub use process::run;
pub use rust::WasmRust;
pub use toolweir_system::cache::folder as cache_dir;
pub use toolweir_system::on_path;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is missing: install it, or put micromamba on PATH to have it installed")]
    Missing(&'static str),
    #[error("cannot start {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("`{command}` failed ({status})")]
    Failed { command: String, status: ExitStatus },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    NoCacheFolder(#[from] toolweir_system::cache::NoFolder),
    #[error("Chromium is missing, and apt-get could not install it: put chromium or google-chrome on PATH")]
    NoBrowser,
}

/// For `map_err`: names the file that an I/O error is about.
fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// The checkout that this crate was compiled in.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is two folders below the workspace")
}

/// Where cargo puts what it builds for this machine.
pub fn target_dir() -> PathBuf {
    workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The `etcd` on PATH, or else conda-forge's.
pub fn etcd() -> Result<PathBuf> {
    on_path("etcd").map_or_else(|| Ok(conda::install("etcd", "etcd", &["etcd"])?.join("etcd")), Ok)
}

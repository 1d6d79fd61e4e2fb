//! What toolweir uses of the machine that it runs on: a cache folder, Envoy and child processes. It installs nothing.

pub mod cache;
#[cfg(feature = "process")]
mod child;
pub mod envoy;
#[cfg(feature = "process")]
mod group;

use std::env;
use std::path::PathBuf;

#[cfg(feature = "process")]
pub use self::{child::Supervised, group::Group};

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

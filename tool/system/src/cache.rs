//! The user's cache folder, and what has been installed there.

use std::path::{Path, PathBuf};
use std::{env, fs};

#[derive(Debug, thiserror::Error)]
#[error("there is no cache folder: set HOME or XDG_CACHE_HOME")]
pub struct NoFolder;

/// `$XDG_CACHE_HOME/toolweir`, or `~/.cache/toolweir`.
pub fn folder() -> Result<PathBuf, NoFolder> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.ok_or(NoFolder)?.join("toolweir"))
}

/// One folder of the cache, and a description of what belongs in it.
pub struct Entry {
    pub folder: PathBuf,
    pub recipe: String,
}

impl Entry {
    pub fn new(name: &str, recipe: impl Into<String>) -> Result<Self, NoFolder> {
        Ok(Self { folder: folder()?.join(name), recipe: recipe.into() })
    }

    /// Where an installer writes the recipe once it has finished.
    pub fn record(&self) -> PathBuf {
        self.folder.with_added_extension("recipe")
    }

    pub fn installed(&self) -> Option<&Path> {
        let recorded = fs::read_to_string(self.record()).ok()?;
        (recorded == self.recipe && self.folder.is_dir()).then_some(&self.folder)
    }
}

//! Installing into the user's cache folder exactly once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub(crate) use toolweir_system::cache::Entry;

use crate::{Result, at};

/// Holds an exclusive lock on `path` until the file is dropped.
pub(crate) fn lock(path: &Path) -> Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(at(folder))?;
    }
    let file = File::create(path).map_err(at(path))?;
    file.lock().map_err(at(path))?;
    Ok(file)
}

pub(crate) trait Install {
    /// Runs `install` on the folder's path, which does not exist yet, unless that has been done before.
    fn ensure(self, what: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf>;
}

impl Install for Entry {
    /// The recipe is recorded last, so an interrupted or outdated install is done again. Installing elsewhere and
    /// renaming would not work: conda and Python environments record their own path.
    fn ensure(self, what: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let _lock = lock(&self.folder.with_added_extension("lock"))?;
        if self.installed().is_none() {
            eprintln!("Installing {what} into {}", self.folder.display());
            let record = self.record();
            fs::write(&record, "").map_err(at(&record))?;
            if self.folder.exists() {
                fs::remove_dir_all(&self.folder).map_err(at(&self.folder))?;
            }
            install(&self.folder)?;
            fs::write(&record, &self.recipe).map_err(at(&record))?;
        }
        Ok(self.folder)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::Error;

    #[test]
    fn a_tool_is_installed_once_and_again_only_after_a_failure_or_a_change() {
        let scratch = std::env::temp_dir().join(format!("toolweir-cache-test-{}", std::process::id()));
        let entry = |recipe: &str| Entry { folder: scratch.join("tool-1.2"), recipe: recipe.into() };
        let installs = AtomicUsize::new(0);
        let install = |folder: &Path| {
            installs.fetch_add(1, Ordering::SeqCst);
            fs::create_dir(folder).map_err(at(folder))
        };

        let interrupted = entry("a").ensure("a tool", |folder| install(folder).and(Err(Error::Missing("a network"))));
        assert!(interrupted.is_err() && entry("a").installed().is_none());

        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| entry("a").ensure("a tool", install).unwrap());
            }
        });
        assert_eq!(installs.load(Ordering::SeqCst), 2);

        entry("b").ensure("a tool", install).unwrap();
        assert_eq!(installs.load(Ordering::SeqCst), 3);
        fs::remove_dir_all(scratch).unwrap();
    }
}

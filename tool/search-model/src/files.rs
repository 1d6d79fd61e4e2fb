//! The files of a model and of the cache.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Result, at};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// Says whether a text's vector is its first token's. Without the file, it is the mean of all.
pub(crate) const POOLING: &str = "1_Pooling/config.json";

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).map_err(at(path))?).map_err(at(path))
}

/// Holds `folder` against other processes, so that builds started together do its work once.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let locked = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    locked.and_then(|file| file.lock().map(|()| file)).map_err(at(folder))
}

/// Readers never see half a file, even if this process is killed. The caller holds the [`lock`].
pub(crate) fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let partial = path.with_extension("partial");
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fill(&mut File::create(&partial)?)?;
    fs::rename(partial, path)
}

pub(crate) fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

pub(crate) fn bytes<'a>(floats: impl IntoIterator<Item = &'a f32>) -> Vec<u8> {
    floats.into_iter().flat_map(|float| float.to_le_bytes()).collect()
}

//! Reads the compiler's input from disk and the network, and writes its output.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use toolweir_openapi::{Location, MAX_FILE_BYTES, Sources};

/// Remembers which files it was asked for, and how they stood then.
#[derive(Debug, Default)]
pub struct Files {
    read: RefCell<BTreeMap<PathBuf, Stamp>>,
}

/// When a file was last written, and its length. A missing file has none.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Files {
    pub fn changed(&self) -> bool {
        self.read.borrow().iter().any(|(path, then)| stamp(path) != *then)
    }
}

impl Sources for Files {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let (reader, expected): (Box<dyn Read>, _) = match location {
            Location::File(path) => {
                let stamp = stamp(path);
                self.read.borrow_mut().insert(path.clone(), stamp);
                (Box::new(File::open(path)?), stamp.map_or(0, |(_, length)| length))
            }
            Location::Url(url) => {
                let response = toolweir_search_model::agent().get(url).call().map_err(|error| error.into_io())?;
                (Box::new(response.into_body().into_reader()), 0)
            }
        };
        let limit = MAX_FILE_BYTES as u64;
        let too_large = || io::Error::other(format!("the file is larger than {} MiB", limit >> 20));
        if expected > limit {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(expected as usize);
        let length = reader.take(limit + 1).read_to_end(&mut bytes)?;
        if length > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.read.borrow_mut().insert(folder.to_owned(), stamp(folder));
        let named =
            |entry: fs::DirEntry| Location::new(&entry.file_name().to_string_lossy(), folder).to_string().into();
        fs::read_dir(folder)?.map(|entry| entry.map(named)).collect()
    }
}

/// Writes a file and its folders. It is moved into place whole, which is also what tells Envoy to reload it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(&partial, bytes))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

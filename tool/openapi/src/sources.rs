//! Where documents come from. The compiler does no I/O of its own, so it also runs in a browser.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use oxiri::Iri;
use path_clean::PathClean;
use percent_encoding::percent_decode_str;

/// The largest file that is read. An implementation of [`Sources`] need not read more than one byte past it.
pub const MAX_FILE_BYTES: usize = 128 << 20;

/// Reads files and URLs on the compiler's behalf.
pub trait Sources {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>>;

    /// What a folder holds, each as the folder's path and its name.
    fn list(&self, _folder: &Path) -> io::Result<Vec<PathBuf>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Files held in memory, by path or URL.
impl Sources for BTreeMap<String, String> {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let text = self.get(&location.to_string()).ok_or(io::ErrorKind::NotFound)?;
        Ok(text.clone().into_bytes())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.keys().map(PathBuf::from).filter(|path| path.parent() == Some(folder)).collect();
        if paths.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(paths) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Location {
    File(PathBuf),
    /// An `http` or `https` URL.
    Url(String),
}

impl Location {
    /// A path or URL as a user wrote it. A relative path starts at `folder`.
    pub fn new(written: &str, folder: &Path) -> Self {
        if is_url(written) { Self::Url(written.to_owned()) } else { Self::File(folder.join(written).clean()) }
    }

    /// Where a reference in this document leads. A document from the network never leads to a local file.
    pub(crate) fn join(&self, reference: &str) -> Result<Self, String> {
        match self {
            _ if is_url(reference) => Ok(Self::Url(reference.to_owned())),
            Self::File(path) => {
                let relative = percent_decode_str(reference).decode_utf8_lossy();
                Ok(Self::new(&relative, path.parent().unwrap_or(Path::new(""))))
            }
            Self::Url(base) => {
                match Iri::parse(base.as_str()).and_then(|base| base.resolve(&oxiri::IriRef::parse(reference)?)) {
                    Ok(url) if is_url(url.as_str()) => Ok(Self::Url(url.into_inner())),
                    _ => Err(format!("`{reference}` is not an http or https URL")),
                }
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

pub(crate) fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|s| scheme.eq_ignore_ascii_case(s)))
}

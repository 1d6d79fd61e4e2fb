//! Reading a catalogue: [`MAGIC`], the format version, a digest of the rest in hex, then an rkyv archive.

use std::ops::Range;

use rkyv::rancor::Failure;
use rkyv::{Archive, Serialize};

use crate::{ArchivedCheck, ArchivedTool, Checks, Named, Tool};

pub(crate) const MAGIC: &[u8] = b"toolweir";
/// rkyv has no schema evolution: raise this with any change to an archived type.
pub(crate) const FORMAT_VERSION: u32 = 3;
pub(crate) const DIGEST_LEN: usize = 20;

#[derive(Archive, Serialize)]
pub(crate) struct Contents {
    pub tools: Named<Tool>,
    pub modern: Definitions,
    /// Absent when it would repeat `modern`.
    pub legacy: Option<Definitions>,
    pub checks: Vec<Checks>,
    pub secrets: Vec<String>,
    pub search_index: Vec<u8>,
}

#[derive(Archive, Serialize)]
pub(crate) struct Definitions {
    /// Every definition, each followed by a comma.
    pub text: String,
    /// Where each starts, and then the text's length.
    pub starts: Vec<u32>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("this is not a toolweir catalogue")]
    NotACatalogue,
    #[error("the catalogue has format {0} but this module reads format {FORMAT_VERSION}; build both with one toolweir")]
    Version(u32),
    #[error("the catalogue is damaged or cut short")]
    Damaged,
}

/// A checked view of an encoded catalogue.
#[derive(Clone, Copy)]
pub struct Catalogue<'a> {
    digest: &'a str,
    contents: &'a ArchivedContents,
}

impl<'a> Catalogue<'a> {
    /// Walks the whole archive to check it, so call it once. The bytes need no alignment.
    pub fn open(bytes: &'a [u8]) -> Result<Self, OpenError> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(OpenError::NotACatalogue)?;
        let (version, rest) = rest.split_first_chunk().ok_or(OpenError::Damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != FORMAT_VERSION {
            return Err(OpenError::Version(version));
        }
        let (digest, archive) = rest.split_at_checked(DIGEST_LEN).ok_or(OpenError::Damaged)?;
        Ok(Self {
            digest: str::from_utf8(digest).map_err(|_| OpenError::Damaged)?,
            contents: rkyv::access::<ArchivedContents, Failure>(archive).map_err(|_| OpenError::Damaged)?,
        })
    }

    /// Hex digits that change whenever anything in the catalogue does.
    pub fn digest(self) -> &'a str {
        self.digest
    }

    /// In the order of `tools/list`.
    pub fn tools(self) -> &'a [ArchivedTool] {
        self.contents.tools.entries()
    }

    /// The tool of this name and its position, in constant time.
    pub fn find(self, name: &str) -> Option<(usize, &'a ArchivedTool)> {
        self.contents.tools.find(name)
    }

    /// The JSON definitions of the tools at these positions, joined by commas. The range is cut to the tools there are.
    pub fn definitions(self, tools: Range<usize>, legacy: bool) -> &'a str {
        let definitions = self.contents.legacy.as_ref().filter(|_| legacy).unwrap_or(&self.contents.modern);
        let start =
            |tool: usize| definitions.starts.get(tool).map_or(definitions.text.len(), |at| at.to_native() as usize);
        definitions.text.get(start(tools.start)..start(tools.end).saturating_sub(1)).unwrap_or_default()
    }

    /// The JSON definition of the tool at this position.
    pub fn definition(self, tool: usize, legacy: bool) -> &'a str {
        self.definitions(tool..tool + 1, legacy)
    }

    /// The checks that this tool's plan refers to, by [`CheckId`](crate::CheckId).
    #[inline]
    pub fn checks(self, tool: &ArchivedTool) -> &'a [ArchivedCheck] {
        self.contents.checks.get(tool.backend.to_native() as usize).map_or(&[], |checks| &checks.nodes)
    }

    /// The environment variables that any plan reads.
    pub fn secrets(self) -> impl Iterator<Item = &'a str> {
        self.contents.secrets.iter().map(|name| name.as_str())
    }

    pub fn search_index(self) -> &'a [u8] {
        &self.contents.search_index
    }
}

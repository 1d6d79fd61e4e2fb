//! A list of one server, as clients see it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_mcp::Version;
use toolweir_seal::Digest;

use crate::upstream::Cache;

/// One kind of list, as each caller last got it.
#[derive(Default)]
pub struct ListCache {
    pub cache: Cache<Rc<List>>,
    /// Most callers get the same list, and then share this one copy.
    pub latest: RefCell<Rc<List>>,
}

#[derive(Default)]
pub struct List {
    pub entries: Vec<ListEntry>,
    /// Of the entries, by name.
    positions: FxHashMap<String, usize>,
    /// Of the entries' definitions.
    pub digest: Digest,
    /// Of the entries from the first on, as far as search has come.
    pub search_index: RefCell<Vec<toolweir_search::Segment<'static>>>,
}

pub struct ListEntry {
    /// With its prefix.
    pub name: String,
    pub(super) modern: String,
    /// Absent when it would repeat `modern`.
    pub(super) legacy: Option<String>,
}

impl List {
    /// Of entries with one name, the first stays.
    pub(super) fn new(mut entries: Vec<ListEntry>, digest: Digest) -> Self {
        let mut positions = FxHashMap::default();
        entries.retain(|entry| {
            let next = positions.len();
            *positions.entry(entry.name.clone()).or_insert(next) == next
        });
        Self { entries, positions, digest, search_index: RefCell::default() }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Option<&ListEntry> {
        self.entries.get(self.position(name)?)
    }
}

impl ListEntry {
    pub fn definition(&self, version: Version) -> &str {
        self.legacy.as_deref().filter(|_| version.needs_object_output()).unwrap_or(&self.modern)
    }

    /// With all that any client is shown.
    pub fn full_definition(&self) -> &str {
        &self.modern
    }
}

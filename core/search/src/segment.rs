//! An immutable index of a run of tools.

use std::borrow::Cow;

use crate::key::Key;
use crate::sections;
use crate::vector::DIMENSIONS;

/// Name, keywords, description and parameters.
pub(crate) const FIELDS: usize = 4;

/// A tool that has a key, and how often in each field.
pub(crate) type Posting = [u8; 4 + FIELDS];

pub(crate) fn posting(tool: u32, counts: [u8; FIELDS]) -> Posting {
    (u64::from(tool) | u64::from(u32::from_le_bytes(counts)) << 32).to_le_bytes()
}

pub(crate) fn read_posting(&[a, b, c, d, counts @ ..]: &Posting) -> (usize, [u8; FIELDS]) {
    (u32::from_le_bytes([a, b, c, d]) as usize, counts)
}

/// Borrowed from the catalogue, or owned when an [`Indexer`](crate::Indexer) made it.
#[derive(Clone, Debug, Default)]
pub struct Segment<'a>(pub(crate) Cow<'a, [u8]>);

impl Segment<'_> {
    /// How many tools it holds.
    pub fn tools(&self) -> usize {
        self.view().lengths.len()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::open(&self.0).unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct View<'a> {
    /// Sorted.
    pub keys: &'a [[u8; 8]],
    /// Where each key's postings start, and then their number.
    pub starts: &'a [[u8; 4]],
    pub postings: &'a [Posting],
    /// Each tool's number of words in each field, up to 255.
    pub lengths: &'a [[u8; FIELDS]],
    /// Empty without a table, like `scales`.
    pub vectors: &'a [[u8; DIMENSIONS]],
    pub scales: &'a [[u8; 4]],
    /// One to a line. Each is also a key.
    pub id_patterns: &'a str,
}

impl<'a> View<'a> {
    fn open(bytes: &'a [u8]) -> Option<Self> {
        let [keys, starts, postings, lengths, vectors, scales, id_patterns] = sections::split(bytes)?;
        Some(Self {
            keys: keys.as_chunks().0,
            starts: starts.as_chunks().0,
            postings: postings.as_chunks().0,
            lengths: lengths.as_chunks().0,
            vectors: vectors.as_chunks().0,
            scales: scales.as_chunks().0,
            id_patterns: str::from_utf8(id_patterns).ok()?,
        })
    }

    pub fn to_segment(&self) -> Segment<'static> {
        Segment(Cow::Owned(sections::join(&[
            self.keys.as_flattened(),
            self.starts.as_flattened(),
            self.postings.as_flattened(),
            self.lengths.as_flattened(),
            self.vectors.as_flattened(),
            self.scales.as_flattened(),
            self.id_patterns.as_bytes(),
        ])))
    }

    pub fn postings_of(&self, key: Key) -> &'a [Posting] {
        let start = |at: usize| self.starts.get(at).map(|start| u32::from_le_bytes(*start) as usize);
        key.position_in(self.keys).and_then(|at| self.postings.get(start(at)?..start(at + 1)?)).unwrap_or_default()
    }
}

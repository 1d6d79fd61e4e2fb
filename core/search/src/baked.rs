//! What the compiler leaves in the catalogue for search.

use std::borrow::Cow;

use crate::{Segment, Table, sections};

#[derive(Default)]
pub struct Baked<'a> {
    /// Absent with `search_model: none`.
    pub table: Option<Table<'a>>,
    /// The catalogue's tools, in its order.
    pub segment: Segment<'a>,
}

impl<'a> Baked<'a> {
    /// `table` is an encoded [`Table`], or empty.
    pub fn encode(table: &[u8], segment: &Segment<'_>) -> Vec<u8> {
        sections::join(&[table, segment.as_bytes()])
    }

    /// Takes constant time and copies nothing.
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let [table, segment] = sections::split(bytes)?;
        Some(Self { table: Table::open(table), segment: Segment(Cow::Borrowed(segment)) })
    }
}

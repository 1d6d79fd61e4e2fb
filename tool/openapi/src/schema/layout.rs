//! Decides where each schema of a definition is written.
//!
//! A schema that is used once, or is tiny, is written in place. Any other goes under `$defs`, so the text is never
//! larger than the part of the document that it comes from.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;

use super::{Graph, Schema, SchemaId, Use};
use crate::document::Map;
use crate::names::tidy;

/// Roughly how large a schema may get. Past that, the parts farthest from the root give only their type.
const MAX_BYTES: usize = 64 << 10;
const MAX_LEVELS: usize = 24;
/// A schema with no other inside and under this size is repeated in place.
const SMALL_BYTES: usize = 300;

#[derive(Clone)]
pub enum Treatment {
    InPlace,
    Defined(String),
    /// Only the type.
    Abridged,
}

impl<'a> Graph<'a> {
    /// Visits schemas nearest first, so that it is the far ones that are abridged.
    pub(super) fn layout<'u>(&'u self, roots: impl Iterator<Item = &'u Use<'a>>) -> Map<SchemaId, Treatment> {
        let mut queue: VecDeque<_> = roots.map(|place| (place.id, 0)).collect();
        let (mut treatments, mut names, mut bytes) = (Map::default(), Map::<String, usize>::default(), 0);
        while let Some((id, level)) = queue.pop_front() {
            let schema = &self[id];
            let is_leaf = schema.children().next().is_none();
            match treatments.get(&id) {
                None if !is_leaf && (bytes > MAX_BYTES || level > MAX_LEVELS) => {
                    treatments.insert(id, Treatment::Abridged);
                }
                None => {
                    bytes += weight(schema) + schema.children().map(|child| self.weight_in_place(child)).sum::<usize>();
                    queue.extend(schema.children().map(|child| (child.id, level + 1)));
                    treatments.insert(id, Treatment::InPlace);
                }
                Some(Treatment::InPlace) if !is_leaf || weight(schema) > SMALL_BYTES => {
                    // `tidy` leaves no dot, so a numbered name is never another schema's own.
                    let name = Some(tidy(&percent_decode_str(schema.name).decode_utf8_lossy()))
                        .filter(|name| !name.is_empty())
                        .unwrap_or("schema".into());
                    let count = *names.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                    treatments
                        .insert(id, Treatment::Defined(if count == 1 { name } else { format!("{name}.{count}") }));
                }
                Some(_) => {}
            }
        }
        treatments
    }

    fn weight_in_place(&self, place: &Use<'_>) -> usize {
        40 + place.description.or(self[place.id].description).map_or(0, str::len)
    }
}

/// The bytes of a schema's description and values, which are most of a scalar's.
fn weight(schema: &Schema<'_>) -> usize {
    schema.description.map_or(0, str::len) + schema.values.iter().flatten().map(|value| value.len() + 1).sum::<usize>()
}

//! A list that keeps its order and finds an entry by name in constant time.

use rkyv::string::ArchivedString;
use rkyv::{Archive, Serialize};

/// An entry of a [`Named`] list.
pub trait HasName {
    fn name(&self) -> &str;

    /// Whether something must be done when an object lacks this entry.
    fn is_expected(&self) -> bool {
        false
    }
}

impl HasName for String {
    fn name(&self) -> &str {
        self
    }
}

impl HasName for ArchivedString {
    #[inline]
    fn name(&self) -> &str {
        self
    }
}

/// Entries with distinct names, and an open-addressed hash table over them. Made with `collect()` or `from`.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Named<T> {
    entries: Vec<T>,
    /// Positions in `entries`. The length is a power of two, and at least half of the slots are [`VACANT`].
    slots: Vec<u32>,
    /// A bit for the length of each name, which turns most other names away before they are hashed.
    lengths: u64,
    expected: u32,
}

const VACANT: u32 = u32::MAX;

impl<T> Named<T> {
    pub fn entries(&self) -> &[T] {
        &self.entries
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: Vec::new(), lengths: 0, expected: 0 }
    }
}

impl<T: HasName> From<Vec<T>> for Named<T> {
    fn from(entries: Vec<T>) -> Self {
        let mut slots = vec![VACANT; (entries.len() * 2).next_power_of_two()];
        for (position, entry) in (0..).zip(&entries) {
            let vacant = probes(entry.name(), slots.len()).find(|&slot| slots.get(slot) == Some(&VACANT));
            if let Some(slot) = vacant.and_then(|slot| slots.get_mut(slot)) {
                *slot = position;
            }
        }
        let expected = entries.iter().filter(|entry| entry.is_expected()).count() as u32;
        let lengths = entries.iter().fold(0, |lengths, entry| lengths | length_bit(entry.name()));
        Self { entries, slots, lengths, expected }
    }
}

impl<T: HasName> FromIterator<T> for Named<T> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}

impl<T: Archive<Archived: HasName>> ArchivedNamed<T> {
    #[inline]
    pub fn entries(&self) -> &[T::Archived] {
        &self.entries
    }

    /// How many entries are [expected](HasName::is_expected). A reader that met as many need not look for absent ones.
    #[inline]
    pub fn expected(&self) -> usize {
        self.expected.to_native() as usize
    }

    /// The entry of this name and its position.
    #[inline(always)]
    pub fn find(&self, name: &str) -> Option<(usize, &T::Archived)> {
        if self.lengths.to_native() & length_bit(name) == 0 {
            return None;
        }
        for slot in probes(name, self.slots.len()) {
            let position = self.slots.get(slot)?.to_native() as usize;
            let entry = self.entries.get(position)?;
            if same(entry.name().as_bytes(), name.as_bytes()) {
                return Some((position, entry));
            }
        }
        None
    }
}

#[inline(always)]
fn length_bit(name: &str) -> u64 {
    1 << (name.len() % 64)
}

#[inline(always)]
fn probes(name: &str, slots: usize) -> impl Iterator<Item = usize> + use<> {
    let start = (((hash(name.as_bytes()) >> 32) * slots as u64) >> 32) as usize;
    (0..slots).map(move |step| start.wrapping_add(step) & (slots - 1))
}

/// Part of the format, so the same on every platform. Only the compiler inserts, so callers cannot force collisions.
/// The top bits are the well-mixed ones.
#[inline(always)]
fn hash(name: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| (state.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (head, tail) = ends(name);
    mix(middle(name).fold(mix(name.len() as u64, head), mix), tail)
}

/// Compares a word at a time: in wasm, `==` on slices is a call to a loop over bytes.
#[inline(always)]
fn same(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && ends(left) == ends(right)
        && middle(left).zip(middle(right)).all(|(left, right)| left == right)
}

/// The first and last word, which may overlap. They hold all of a name of up to sixteen bytes.
#[inline(always)]
fn ends(name: &[u8]) -> (u64, u64) {
    if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
        (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
    } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
        (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
    } else {
        (0, name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }
}

/// The words that cover what lies between the ends.
#[inline(always)]
fn middle(name: &[u8]) -> impl Iterator<Item = u64> {
    let words = name.get(8..name.len().saturating_sub(1)).unwrap_or_default().as_chunks().0;
    words.iter().map(|word| u64::from_le_bytes(*word))
}

/// Implements [`HasName`] for an entry and its archived twin.
macro_rules! has_name {
    ($($entry:ty),* ; expected if $expected:expr) => {$(
        impl $crate::HasName for $entry {
            #[inline]
            fn name(&self) -> &str {
                &self.name
            }

            #[inline]
            fn is_expected(&self) -> bool {
                let expected: fn(&Self) -> bool = $expected;
                expected(self)
            }
        }
    )*};
}
pub(crate) use has_name;

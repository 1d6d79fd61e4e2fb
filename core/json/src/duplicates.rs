//! Finds repeated keys in an object that the scanner has just closed.

use std::collections::BTreeSet;

use crate::scan::{Fault, ScanError};
use crate::value::{Document, Value};

const FEW: usize = 8;

/// Scratch space, reused from object to object.
#[derive(Default)]
pub(crate) struct Duplicates {
    seen: Vec<u32>,
}

impl Duplicates {
    #[inline(never)]
    pub(crate) fn refuse(&mut self, document: &Document<'_>, object: usize, keys: usize) -> Result<(), ScanError> {
        let object = document.value(object);
        if (keys <= FEW && differ_at_a_glance(object)) || self.surely_distinct(object, keys) {
            Ok(())
        } else {
            refuse_exactly(object)
        }
    }

    /// A quick test on hashes of the keys. It gives up on equal hashes and long probe
    /// runs, so chosen keys can cost no more than the exact test.
    #[inline(never)]
    fn surely_distinct(&mut self, object: Value<'_>, keys: usize) -> bool {
        // Small enough to be cleared without a call into the runtime.
        let mut few = [0; 2 * FEW];
        let size = if keys <= FEW { few.len() } else { (keys * 4).next_power_of_two() };
        let seen = few.get_mut(..size).unwrap_or_else(|| {
            self.seen.clear();
            self.seen.resize(size, 0);
            &mut self.seen
        });
        let mut probes_left = keys * 4;
        object.members().all(|(key, _)| {
            let hash = key.as_plain_bytes().map_or_else(|| escaped_fingerprint(key), |key| fingerprint(0, key));
            let mut at = (hash >> (64 - size.trailing_zeros())) as usize;
            let tag = (hash >> 16) as u32 | 1;
            while let Some(slot) = seen.get_mut(at & (size - 1)) {
                if *slot == 0 {
                    *slot = tag;
                    return true;
                }
                if *slot == tag || probes_left == 0 {
                    break;
                }
                (at, probes_left) = (at + 1, probes_left - 1);
            }
            false
        })
    }
}

#[cold]
fn escaped_fingerprint(key: Value<'_>) -> u64 {
    fingerprint(0, key.text().as_bytes())
}

/// Whether the keys' lengths and ends alone tell them apart.
#[inline(always)]
fn differ_at_a_glance(object: Value<'_>) -> bool {
    let mut seen = 0u64;
    object.members().all(|(key, _)| {
        let Some(key @ [first, .., last]) = key.as_plain_bytes() else { return false };
        let bit = 1 << ((key.len() + usize::from(*first) * 3 + usize::from(*last) * 5) % 64);
        seen ^= bit;
        seen & bit != 0
    })
}

#[cold]
fn refuse_exactly(object: Value<'_>) -> Result<(), ScanError> {
    let mut seen = BTreeSet::new();
    for (key, _) in object.members() {
        if let Some(name) = seen.replace(key.text()) {
            return Err(ScanError { fault: Fault::DuplicateKey(name.into_owned()), at: key.span().start });
        }
    }
    Ok(())
}

/// A quick 64-bit hash of short text, which anyone can make collide on purpose. The high bits are the good ones.
#[inline(always)]
pub fn fingerprint(seed: u64, key: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| (state.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let length = seed ^ key.len() as u64;
    let state = match (key.split_last_chunk(), key.first_chunk().zip(key.last_chunk())) {
        (Some((_, last)), _) => {
            let words = key.as_chunks().0.iter().fold(length, |state, word| mix(state, u64::from_le_bytes(*word)));
            mix(words, u64::from_le_bytes(*last))
        }
        (None, Some((first, last))) => {
            mix(length, u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last)))
        }
        (None, None) => mix(length, key.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))),
    };
    mix(state, 0)
}

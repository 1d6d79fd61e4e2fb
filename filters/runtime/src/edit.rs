//! Changing the headers that the proxy holds, in as few hostcalls as can be.

use toolweir_mcp::{Field, Headers, Roles};

use crate::host::{Host, Side, StreamId};

/// Past this many changes it is cheaper to replace all headers in one call.
const MAX_SINGLE_CHANGES: usize = 14;

/// Leaves the headers in `set`, and those with a role in `keep` that are not named in `remove`.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub keep: Roles,
    pub remove: &'a [&'a str],
    pub set: &'a [Field<'a>],
}

impl<'a> Edit<'a> {
    pub const NONE: Self = Self { keep: Roles::all(), remove: &[], set: &[] };

    #[inline(always)]
    pub(crate) fn apply(&self, host: &dyn Host, stream: StreamId, side: Side, old: &Headers) {
        if !self.set.is_empty() || !self.remove.is_empty() || old.has(!self.keep) {
            self.change(host, stream, side, old);
        }
    }

    #[inline(never)]
    fn change(&self, host: &dyn Host, stream: StreamId, side: Side, old: &Headers) {
        let set = self.set;
        let length_bit = |name: &[u8]| 1u32 << (name.len() % 32);
        let lengths = set.iter().fold(0, |lengths, field| lengths | length_bit(field.0));
        // For each of the first 32 fields to set, whether the headers have its name, and whether they have just it.
        let mut present = 0u32;
        let mut settled = 0u32;
        let mut removed = Vec::with_capacity(8);
        for (role, (name, value)) in old.classed() {
            let candidates = if lengths & length_bit(name) == 0 { &[] } else { set };
            match candidates.iter().zip(0..).find(|(field, _)| field.0 == name) {
                Some((field, index)) => {
                    let bit = 1u32.unbounded_shl(index);
                    settled = if present & bit == 0 && field.1 == value { settled | bit } else { settled & !bit };
                    present |= bit;
                }
                None if self.keeps(role, name) => {}
                None => removed.push(name),
            }
        }
        // Setting a header replaces all its lines, so repeats can only be written all at once.
        let repeats = || set.iter().enumerate().any(|(at, field)| set.iter().take(at).any(|other| other.0 == field.0));
        if removed.len() + set.len() - settled.count_ones() as usize > MAX_SINGLE_CHANGES
            || (side == Side::Response && repeats())
        {
            let all: Vec<_> = self.untouched(old).chain(set.iter().copied()).collect();
            return host.replace_headers(stream, side, &all);
        }
        for name in removed {
            host.remove_header(stream, side, name);
        }
        for (&field, index) in set.iter().zip(0..) {
            if settled & 1u32.unbounded_shl(index) == 0 {
                host.set_header(stream, side, field);
            }
        }
    }

    /// The old headers that are neither removed nor replaced.
    pub(crate) fn untouched<'h>(self, old: &'h Headers) -> impl Iterator<Item = Field<'h>> + use<'a, 'h> {
        let is_set = move |name: &[u8]| self.set.iter().any(|field| field.0 == name);
        old.classed().filter(move |&(role, (name, _))| self.keeps(role, name) && !is_set(name)).map(|(_, field)| field)
    }

    fn keeps(&self, role: Roles, name: &[u8]) -> bool {
        self.keep.intersects(role) && !self.remove.iter().any(|removed| removed.as_bytes() == name)
    }
}

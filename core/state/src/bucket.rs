//! One part of the ledger in shared memory: a fixed number of slots, read and swapped as one value.
//!
//! A caller may take more of a bucket only while it holds less than is free. So one caller can have half of the
//! slots, the next half of the rest, and a newcomer finds room until the last is gone. The same goes for bytes.

use toolweir_seal::Digest;

pub const BUCKETS: usize = 256;
pub const SLOTS: usize = 256;
/// A record of this size comes with its slot, so that whoever has a slot can always note how its call ended.
pub const SMALL_RECORD: usize = 512;
/// For the larger records of one bucket together.
pub const BYTES: usize = 1 << 20;
const SLOT_LENGTH: usize = 16 + 16 + 8 + 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Slot {
    pub entry: Digest,
    pub caller: Digest,
    pub expires_ms: u64,
    /// The size of its record, which lies under a key of its own.
    pub bytes: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bucket(Vec<Slot>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoRoom {
    #[error("is full")]
    Full,
    #[error("holds as much for this caller as it may")]
    OverShare,
}

impl Bucket {
    /// The number of the bucket that an entry belongs in.
    pub fn number(entry: Digest) -> usize {
        usize::from(entry.0[0]) % BUCKETS
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let slot = |bytes: &[u8; SLOT_LENGTH]| {
            let (entry, rest) = bytes.split_first_chunk()?;
            let (caller, rest) = rest.split_first_chunk()?;
            let (expiry, size) = rest.split_first_chunk()?;
            let expires_ms = u64::from_le_bytes(*expiry);
            let bytes = u32::from_le_bytes(*size.first_chunk()?);
            Some(Slot { entry: Digest(*entry), caller: Digest(*caller), expires_ms, bytes })
        };
        Self(bytes.as_chunks().0.iter().filter_map(slot).collect())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.0.len() * SLOT_LENGTH);
        for slot in &self.0 {
            out.extend(slot.entry.0);
            out.extend(slot.caller.0);
            out.extend(slot.expires_ms.to_le_bytes());
            out.extend(slot.bytes.to_le_bytes());
        }
        out
    }

    /// Frees the slots that have expired, and returns those with a record to drop.
    pub fn sweep(&mut self, now_ms: u64) -> Vec<(usize, Slot)> {
        let expired = self.0.iter_mut().enumerate().filter(|(_, slot)| slot.expires_ms <= now_ms);
        expired.map(|(at, slot)| (at, std::mem::take(slot))).filter(|(_, slot)| slot.bytes > 0).collect()
    }

    pub fn find(&self, entry: Digest) -> Option<(usize, Slot)> {
        self.taken().find(|(_, slot)| slot.entry == entry)
    }

    /// Takes a free slot, and returns its position.
    pub fn insert(&mut self, slot: Slot) -> Result<usize, NoRoom> {
        self.has_room(slot.caller, SLOTS, 1, |_| 1)?;
        let at = self.0.iter().position(|slot| *slot == Slot::default()).unwrap_or(self.0.len());
        self.0.splice(at..self.0.len().min(at + 1), [slot]);
        Ok(at)
    }

    /// Notes the size of an entry's record.
    pub fn resize(&mut self, entry: Digest, bytes: usize) -> Result<(), NoRoom> {
        let Some((at, slot)) = self.find(entry) else { return Ok(()) };
        if bytes > SMALL_RECORD {
            let counts = |other: &Slot| other.entry != entry && other.bytes as usize > SMALL_RECORD;
            self.has_room(slot.caller, BYTES, bytes, |other| if counts(other) { other.bytes as usize } else { 0 })?;
        }
        if let Some(slot) = self.0.get_mut(at) {
            slot.bytes = bytes as u32;
        }
        Ok(())
    }

    pub fn remove(&mut self, entry: Digest) {
        self.0.iter_mut().filter(|slot| slot.entry == entry).for_each(|slot| *slot = Slot::default());
    }

    fn taken(&self) -> impl Iterator<Item = (usize, Slot)> {
        self.0.iter().copied().enumerate().filter(|(_, slot)| slot.expires_ms > 0)
    }

    fn has_room(&self, caller: Digest, all: usize, wanted: usize, size: impl Fn(&Slot) -> usize) -> Result<(), NoRoom> {
        let free = all.saturating_sub(self.taken().map(|(_, slot)| size(&slot)).sum());
        let held: usize = self.taken().filter(|(_, slot)| slot.caller == caller).map(|(_, slot)| size(&slot)).sum();
        match free.checked_sub(wanted) {
            None => Err(NoRoom::Full),
            Some(left) if held > left => Err(NoRoom::OverShare),
            Some(_) => Ok(()),
        }
    }
}

//! The ledger in the memory that a proxy's workers share.
//!
//! Shared keys cannot be deleted, so there is a fixed set: one for each bucket, where compare-and-swap decides who
//! wins, and one for each slot's record. A record starts with its entry and expiry, since slots are used again.

use toolweir_seal::Digest;
use toolweir_state::bucket::{Bucket, NoRoom, Slot};

use super::interface::{Claim, Entry, Ledger, LedgerError};
use crate::host::MAX_SWAPS;
use crate::start_error::StartError;
use crate::worker::Worker;

const IDENTITY_KEY: &str = "toolweir/ledger";

pub struct Memory;

impl Ledger for Memory {
    fn start(worker: &Worker) -> Result<Option<Self>, StartError> {
        match worker.settings.ledger {
            None => Ok(None),
            Some(toolweir_settings::Ledger::Memory) => Ok(Some(Self)),
            Some(toolweir_settings::Ledger::Etcd(_)) => {
                Err(StartError::Unsuited("a ledger in etcd needs the gateway module"))
            }
        }
    }

    async fn identity(&self, worker: &Worker) -> Result<Vec<u8>, LedgerError> {
        let host = &worker.io.host;
        host.shared_swap(IDENTITY_KEY, &worker.random::<16>(), None);
        host.shared_get(IDENTITY_KEY).map(|(identity, _)| identity).ok_or_else(refuses_writes)
    }

    async fn read(&self, worker: &Worker, id: Digest) -> Result<Option<Vec<u8>>, LedgerError> {
        let (bytes, _) = worker.io.host.shared_get(&bucket_key(id)).unwrap_or_default();
        let found = Bucket::decode(&bytes).find(id).filter(|(_, slot)| worker.now_ms() < slot.expires_ms);
        Ok(found.map(|found| Record::of(worker, found).read().unwrap_or_default().0))
    }

    async fn claim(&self, worker: &Worker, entry: Entry<'_>) -> Result<Claim, LedgerError> {
        let expires_ms = worker.now_ms() + entry.lifetime_ms;
        let slot = Slot { entry: entry.id, caller: entry.caller, expires_ms, bytes: 0 };
        let (found, won) = change(worker, entry.id, |bucket| match bucket.find(entry.id) {
            Some(found) => Ok((found, false)),
            None => Ok(((bucket.insert(slot)?, slot), true)),
        })?;
        let record = Record::of(worker, found);
        if !won {
            return Ok(Claim::Taken(record.read().unwrap_or_default().0));
        }
        record.write(entry.record);
        Ok(Claim::Won)
    }

    async fn update(&self, worker: &Worker, entry: Entry<'_>, record: &[u8]) -> Result<(), LedgerError> {
        let resize = |bucket: &mut Bucket| bucket.resize(entry.id, record.len()).map(|()| bucket.find(entry.id));
        if let Some(found) = change(worker, entry.id, resize)? {
            Record::of(worker, found).write(record);
        }
        Ok(())
    }

    async fn release(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError> {
        change(worker, entry.id, |bucket| {
            bucket.remove(entry.id);
            Ok(())
        })
    }
}

/// Applies `edit` to an entry's bucket, as one step among all workers.
fn change<T>(worker: &Worker, id: Digest, edit: impl Fn(&mut Bucket) -> Result<T, NoRoom>) -> Result<T, LedgerError> {
    let host = &worker.io.host;
    let key = bucket_key(id);
    for _ in 0..MAX_SWAPS {
        let (bytes, version) = host.shared_get(&key).unzip();
        let mut bucket = Bucket::decode(&bytes.unwrap_or_default());
        let expired = bucket.sweep(worker.now_ms());
        let value = edit(&mut bucket)?;
        if host.shared_swap(&key, &bucket.encode(), version) {
            for found in expired {
                Record::of(worker, found).erase();
            }
            return Ok(value);
        }
    }
    Err(refuses_writes())
}

fn bucket_key(id: Digest) -> String {
    format!("{IDENTITY_KEY}/{}", Bucket::number(id))
}

fn refuses_writes() -> LedgerError {
    LedgerError::Unavailable("The host does not keep shared data.".into())
}

struct Record<'a> {
    worker: &'a Worker,
    key: String,
    label: Vec<u8>,
}

impl<'a> Record<'a> {
    fn of(worker: &'a Worker, (position, slot): (usize, Slot)) -> Self {
        let label = [&slot.entry.0[..], &slot.expires_ms.to_le_bytes()].concat();
        Self { worker, key: format!("{}/{position}", bucket_key(slot.entry)), label }
    }

    fn read(&self) -> Option<(Vec<u8>, u32)> {
        let (bytes, version) = self.worker.io.host.shared_get(&self.key)?;
        Some((bytes.strip_prefix(self.label.as_slice())?.to_vec(), version))
    }

    /// Only the slot's holder writes, but another worker may be erasing what the last holder left.
    fn write(&self, record: &[u8]) {
        let host = &self.worker.io.host;
        let value = [&self.label, record].concat();
        let version = || host.shared_get(&self.key).map(|(_, version)| version);
        (0..MAX_SWAPS).any(|_| host.shared_swap(&self.key, &value, version()));
    }

    fn erase(&self) {
        if let Some((_, version)) = self.read() {
            self.worker.io.host.shared_swap(&self.key, b"-", Some(version));
        }
    }
}

//! Sessions that every replica of the gateway can find, because etcd has a record of them.
//!
//! A record ends an hour after it was last renewed, so a session is idle on all replicas when its record is gone.

use std::pin::Pin;

use toolweir_runtime::ledger::{Claim, Entry, Etcd, LedgerError};
use toolweir_runtime::{Ledger, Worker};
use toolweir_seal::{Binding, Digest, Purpose};

/// A session that is unused for so long is closed.
pub const IDLE_MS: u64 = 3_600_000;
/// As long as the client's session id.
const SEAL_LIFETIME_MS: u64 = 30 * 24 * 3_600_000;

/// `None` if the store failed, which has then been logged.
type Reply<'a, T> = Pin<Box<dyn Future<Output = Option<T>> + 'a>>;

/// A session as a store has it.
pub struct Record {
    pub sealed: Vec<u8>,
    /// JSON. It is empty if none of this gateway's keys opens the record.
    pub session: Vec<u8>,
}

/// Behind a pointer, so that a module with no federation does not hold etcd's client.
pub trait Store {
    fn read<'a>(&'a self, worker: &'a Worker, id: Digest) -> Reply<'a, Option<Record>>;

    /// Records a session unless there is one already, and gives the one that is recorded then.
    fn offer<'a>(&'a self, worker: &'a Worker, id: Digest, session: &'a [u8]) -> Reply<'a, Record>;

    fn renew<'a>(&'a self, worker: &'a Worker, id: Digest, sealed: &'a [u8]) -> Reply<'a, ()>;

    fn remove<'a>(&'a self, worker: &'a Worker, id: Digest, sealed: &'a [u8]) -> Reply<'a, ()>;
}

impl Store for Etcd {
    fn read<'a>(&'a self, worker: &'a Worker, id: Digest) -> Reply<'a, Option<Record>> {
        reported(worker, async move {
            Ok(Ledger::read(self, worker, id).await?.map(|sealed| open(self, worker, id, sealed)))
        })
    }

    fn offer<'a>(&'a self, worker: &'a Worker, id: Digest, session: &'a [u8]) -> Reply<'a, Record> {
        reported(worker, async move {
            let sealed = self.sealer.seal(worker, binding(id), SEAL_LIFETIME_MS, session).into_bytes();
            Ok(match self.claim(worker, entry(id, &sealed)).await? {
                Claim::Won => Record { sealed, session: session.to_vec() },
                Claim::Taken(sealed) => open(self, worker, id, sealed),
            })
        })
    }

    fn renew<'a>(&'a self, worker: &'a Worker, id: Digest, sealed: &'a [u8]) -> Reply<'a, ()> {
        reported(worker, self.prolong(worker, entry(id, sealed)))
    }

    fn remove<'a>(&'a self, worker: &'a Worker, id: Digest, sealed: &'a [u8]) -> Reply<'a, ()> {
        reported(worker, self.release(worker, entry(id, sealed)))
    }
}

fn reported<'a, T>(worker: &'a Worker, work: impl Future<Output = Result<T, LedgerError>> + 'a) -> Reply<'a, T> {
    Box::pin(async move { work.await.inspect_err(|error| _ = error.report(worker)).ok() })
}

fn open(etcd: &Etcd, worker: &Worker, id: Digest, sealed: Vec<u8>) -> Record {
    Record { session: etcd.sealer.open(worker, binding(id), &sealed).unwrap_or_default(), sealed }
}

fn entry(id: Digest, record: &[u8]) -> Entry<'_> {
    Entry { id, caller: Digest::default(), lifetime_ms: IDLE_MS, record }
}

fn binding(id: Digest) -> Binding {
    Binding { purpose: Purpose::Record, owner: id }
}

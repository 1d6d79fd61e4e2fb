//! The ledger in etcd, where a transaction decides who wins and a lease ends each entry.
//!
//! A write that times out may still land, at any time. So a claim takes two. The first creates the key as vacant,
//! which bars nobody if it lands late. The second swaps that revision for the claim's record, and whoever does so has
//! won. If the second fails, it is undone in a way that also stops it from landing later.

use std::cell::RefCell;
use std::rc::Rc;

use toolweir_seal::Digest;
use toolweir_settings::Pool;
use toolweir_state::bucket::{NoRoom, SMALL_RECORD};
use toolweir_state::etcd::{self, Request, Stored};

use super::etcd_client::Client;
use super::interface::{Claim, Entry, Ledger, LedgerError};
use crate::sealer::Sealer;
use crate::start_error::StartError;
use crate::worker::Worker;

const IDENTITY_KEY: &str = "toolweir/ledger";
/// The value of a key that nobody has won. No record looks like it.
const VACANT: &[u8] = b"(vacant)";
/// Entries made within this time share a lease, which saves most claims a round trip.
const LEASE_SHARED_MS: u64 = 60_000;
/// A claim starts again when a rival has won the entry and given it up between its two writes.
const MAX_STARTS: usize = 4;

pub struct Etcd {
    client: Client,
    pub sealer: Sealer,
    leases: RefCell<Vec<Lease>>,
}

struct Lease {
    id: String,
    lifetime_ms: u64,
    shared_until_ms: u64,
}

impl Ledger for Etcd {
    fn start(worker: &Worker) -> Result<Option<Self>, StartError> {
        match &worker.settings.ledger {
            None => Ok(None),
            Some(toolweir_settings::Ledger::Etcd(pool)) => Self::new(worker, pool).map(Some),
            Some(toolweir_settings::Ledger::Memory) => Err(StartError::Unsuited("the ledger is not in etcd")),
        }
    }

    async fn identity(&self, worker: &Worker) -> Result<Vec<u8>, LedgerError> {
        let fresh = Digest(worker.random()).hex().into_bytes();
        let stored = self.stored(etcd::create(IDENTITY_KEY, &fresh, None)).await?;
        Ok(stored.ok_or_else(not_etcd)?.value)
    }

    async fn read(&self, _: &Worker, id: Digest) -> Result<Option<Vec<u8>>, LedgerError> {
        let stored = self.stored(etcd::read(&key_of(id))).await?;
        Ok(stored.map(|stored| stored.value).filter(|value| value != VACANT))
    }

    async fn claim(&self, worker: &Worker, entry: Entry<'_>) -> Result<Claim, LedgerError> {
        let mut swapped = None;
        // etcd may have lost the shared lease, and then a new one helps.
        if let Some(lease) = self.shared_lease(worker, entry.lifetime_ms)
            && let Ok(claim) = self.claim_under(&lease, entry, &mut swapped).await
        {
            return Ok(claim);
        }
        let claim = match self.grant(worker, entry.lifetime_ms).await {
            Ok(lease) => self.claim_under(&lease, entry, &mut swapped).await,
            Err(error) => Err(error),
        };
        if let (Err(_), Some(revision)) = (&claim, swapped) {
            self.defer(worker, entry, etcd::undo_swap(&key_of(entry.id), &revision, entry.record));
        }
        claim
    }

    async fn update(&self, worker: &Worker, entry: Entry<'_>, record: &[u8]) -> Result<(), LedgerError> {
        let request = etcd::replace(&key_of(entry.id), entry.record, record);
        match self.client.post(&request).await {
            Ok(_) => Ok(()),
            Err(error) if error.may_be_for_size() && record.len() > SMALL_RECORD => Err(NoRoom::Full.into()),
            Err(error) => {
                self.defer(worker, entry, request);
                Err(error.into())
            }
        }
    }

    async fn release(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError> {
        let request = etcd::delete(&key_of(entry.id), entry.record);
        if let Err(error) = self.client.post(&request).await {
            self.defer(worker, entry, request);
            return Err(error.into());
        }
        Ok(())
    }

    fn sealer(&self) -> Option<&Sealer> {
        Some(&self.sealer)
    }
}

impl Etcd {
    pub fn new(worker: &Worker, pool: &Pool) -> Result<Self, StartError> {
        let client = Client { io: Rc::clone(&worker.io), pool: pool.clone() };
        Ok(Self { client, sealer: Sealer::new(worker)?, leases: RefCell::default() })
    }

    /// Gives an entry that still has its record a whole lifetime again.
    pub async fn prolong(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError> {
        let lease = match self.shared_lease(worker, entry.lifetime_ms) {
            Some(lease) => lease,
            None => self.grant(worker, entry.lifetime_ms).await?,
        };
        self.client.post(&etcd::move_to_lease(&key_of(entry.id), entry.record, &lease)).await?;
        Ok(())
    }

    /// `swapped` gets the revision of the last swap that was sent. No earlier one can still land.
    async fn claim_under(
        &self,
        lease: &str,
        entry: Entry<'_>,
        swapped: &mut Option<String>,
    ) -> Result<Claim, LedgerError> {
        let key = key_of(entry.id);
        for _ in 0..MAX_STARTS {
            let mut stored = self.stored(etcd::create(&key, VACANT, Some(lease))).await?;
            if let Some(vacant) = stored.take_if(|stored| stored.value == VACANT) {
                let revision = swapped.insert(vacant.revision);
                stored = self.stored(etcd::swap(&key, revision, entry.record, Some(lease))).await?;
            }
            match stored.map(|stored| stored.value) {
                Some(record) if record == entry.record => return Ok(Claim::Won),
                Some(record) if record != VACANT => return Ok(Claim::Taken(record)),
                Some(_) | None => {}
            }
        }
        Err(LedgerError::Unavailable("Other claims of the same entry kept coming between.".into()))
    }

    /// Has a change repeated, after the client has its answer, for as long as the entry may live.
    fn defer(&self, worker: &Worker, entry: Entry<'_>, change: Request) {
        let retrying = self.client.clone().retry_until(change, worker.now_ms() + entry.lifetime_ms);
        worker.spawn(async move |_| retrying.await);
    }

    fn shared_lease(&self, worker: &Worker, lifetime_ms: u64) -> Option<String> {
        let now = worker.now_ms();
        let fits = |lease: &&Lease| lease.lifetime_ms == lifetime_ms && now < lease.shared_until_ms;
        self.leases.borrow().iter().find(fits).map(|lease| lease.id.clone())
    }

    async fn grant(&self, worker: &Worker, lifetime_ms: u64) -> Result<String, LedgerError> {
        self.leases.borrow_mut().retain(|lease| lease.lifetime_ms != lifetime_ms);
        let shared_until_ms = worker.now_ms() + LEASE_SHARED_MS;
        let answer = self.client.post(&etcd::grant((lifetime_ms + LEASE_SHARED_MS).div_ceil(1000))).await?;
        let id = etcd::lease(&answer).ok_or_else(not_etcd)?;
        self.leases.borrow_mut().push(Lease { id: id.clone(), lifetime_ms, shared_until_ms });
        Ok(id)
    }

    async fn stored(&self, request: Request) -> Result<Option<Stored>, LedgerError> {
        etcd::stored(&self.client.post(&request).await?).ok_or_else(not_etcd)
    }
}

fn key_of(id: Digest) -> String {
    format!("{IDENTITY_KEY}/{}", id.hex())
}

fn not_etcd() -> LedgerError {
    LedgerError::Unavailable("What answers at its URL is not etcd 3.4 or later.".into())
}

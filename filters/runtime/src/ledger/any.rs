//! Whichever ledger the settings name. Only the `gateway` module has the choice.

use toolweir_seal::Digest;

use super::etcd::Etcd;
use super::interface::{Claim, Entry, Ledger, LedgerError};
use super::memory::Memory;
use crate::sealer::Sealer;
use crate::start_error::StartError;
use crate::worker::Worker;

pub enum AnyLedger {
    Memory(Memory),
    Etcd(Box<Etcd>),
}

impl Ledger for AnyLedger {
    fn start(worker: &Worker) -> Result<Option<Self>, StartError> {
        Ok(match &worker.settings.ledger {
            None => None,
            Some(toolweir_settings::Ledger::Memory) => Some(Self::Memory(Memory)),
            Some(toolweir_settings::Ledger::Etcd(pool)) => Some(Self::Etcd(Box::new(Etcd::new(worker, pool)?))),
        })
    }

    async fn identity(&self, worker: &Worker) -> Result<Vec<u8>, LedgerError> {
        match self {
            Self::Memory(memory) => memory.identity(worker).await,
            Self::Etcd(etcd) => etcd.identity(worker).await,
        }
    }

    async fn read(&self, worker: &Worker, id: Digest) -> Result<Option<Vec<u8>>, LedgerError> {
        match self {
            Self::Memory(memory) => memory.read(worker, id).await,
            Self::Etcd(etcd) => etcd.read(worker, id).await,
        }
    }

    async fn claim(&self, worker: &Worker, entry: Entry<'_>) -> Result<Claim, LedgerError> {
        match self {
            Self::Memory(memory) => memory.claim(worker, entry).await,
            Self::Etcd(etcd) => etcd.claim(worker, entry).await,
        }
    }

    async fn update(&self, worker: &Worker, entry: Entry<'_>, record: &[u8]) -> Result<(), LedgerError> {
        match self {
            Self::Memory(memory) => memory.update(worker, entry, record).await,
            Self::Etcd(etcd) => etcd.update(worker, entry, record).await,
        }
    }

    async fn release(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError> {
        match self {
            Self::Memory(memory) => memory.release(worker, entry).await,
            Self::Etcd(etcd) => etcd.release(worker, entry).await,
        }
    }

    fn sealer(&self) -> Option<&Sealer> {
        match self {
            Self::Memory(memory) => memory.sealer(),
            Self::Etcd(etcd) => etcd.sealer(),
        }
    }
}

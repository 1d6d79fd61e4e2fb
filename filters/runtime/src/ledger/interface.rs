//! What every ledger does.

use toolweir_seal::Digest;
use toolweir_state::bucket::NoRoom;

use crate::host::LogLevel;
use crate::sealer::Sealer;
use crate::start_error::StartError;
use crate::worker::Worker;

/// One thing that may happen only once.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: Digest,
    /// Whose share of the ledger it counts against.
    pub caller: Digest,
    pub lifetime_ms: u64,
    /// What it is claimed with. No other claim has the same.
    pub record: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Won,
    /// With the entry's record, which is empty for a moment after another worker has won.
    Taken(Vec<u8>),
}

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
    /// The text is for the log alone.
    #[error("is unavailable")]
    Unavailable(String),
}

#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Ledger: Sized + 'static {
    /// The ledger that the settings name, if they name one. It is an error if this type cannot be that ledger.
    fn start(worker: &Worker) -> Result<Option<Self>, StartError>;

    /// Random, and lost with the entries, so that it tells this ledger from any other and from itself after a restart.
    async fn identity(&self, worker: &Worker) -> Result<Vec<u8>, LedgerError>;

    /// The record of an entry that someone has won, as [`Claim::Taken`] has it.
    async fn read(&self, worker: &Worker, id: Digest) -> Result<Option<Vec<u8>>, LedgerError>;

    /// Of all who claim an entry while it lives, one wins. A claim that fails leaves the entry free.
    async fn claim(&self, worker: &Worker, entry: Entry<'_>) -> Result<Claim, LedgerError>;

    /// Replaces the record of an entry that was won. There is always room for one of
    /// [`SMALL_RECORD`](toolweir_state::bucket::SMALL_RECORD) bytes. A ledger that is unavailable gets it later.
    async fn update(&self, worker: &Worker, entry: Entry<'_>, record: &[u8]) -> Result<(), LedgerError>;

    /// Gives up an entry that was won, because the thing did not happen. A ledger that is unavailable is told later.
    async fn release(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError>;

    /// What seals records that leave this process.
    fn sealer(&self) -> Option<&Sealer> {
        None
    }
}

impl LedgerError {
    /// Counts and logs the error, and gives the words for a call that it stops.
    pub fn report(&self, worker: &Worker) -> String {
        let (cause, detail) = match self {
            Self::NoRoom(NoRoom::Full) => ("full", ""),
            Self::NoRoom(NoRoom::OverShare) => ("over_share", ""),
            Self::Unavailable(detail) => ("unavailable", detail.as_str()),
        };
        worker.count("ledger_errors", &[("cause", cause)]);
        worker.log(LogLevel::Warning, format!("The ledger {self}. {detail}").trim_end());
        format!("The call did not run, because the gateway's ledger {self}. Try again later.")
    }
}

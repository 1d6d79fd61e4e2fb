//! The ledger in etcd, where a transaction decides who wins and a lease ends each entry.

use std::cell::RefCell;

use toolweir_mcp::{Field, shown};
use toolweir_seal::Digest;
use toolweir_settings::Pool;
use toolweir_state::etcd::{self, Created, Request};

use super::{Claim, Entry, Ledger, LedgerError};
use crate::runtime::{SendError, Target, field};
use crate::service::StartError;
use crate::worker::{Sealer, Worker};

const IDENTITY_KEY: &str = "toolweir/ledger";
const TIMEOUT_MS: u32 = 5_000;
/// Entries made within this time share a lease, which saves most claims a round trip.
const LEASE_SHARED_MS: u64 = 60_000;
/// A change that is lost leaves a finished call's outcome unknown, so it waits out an election.
const PAUSES_MS: [u64; 2] = [250, 1_500];
/// The URL may lead to several members, of which one may be down or have no leader.
const MEMBERS_TRIED: usize = 3;

pub struct Etcd {
    pool: Pool,
    sealer: Sealer,
    leases: RefCell<Vec<Lease>>,
}

struct Lease {
    id: String,
    lifetime_ms: u64,
    shared_until_ms: u64,
}

impl Ledger for Etcd {
    async fn identity(&self, worker: &Worker) -> Result<Vec<u8>, LedgerError> {
        let fresh = Digest(worker.random()).hex().into_bytes();
        Ok(match self.create(worker, etcd::create(IDENTITY_KEY, &fresh, None)).await? {
            Created::Now => fresh,
            Created::Before(identity) => identity,
        })
    }

    async fn claim(&self, worker: &Worker, entry: Entry<'_>) -> Result<Claim, LedgerError> {
        let create = |lease: &str| etcd::create(&key_of(entry), entry.record, Some(lease));
        let shared = self.shared_lease(worker, entry.lifetime_ms);
        let mut created = None;
        if let Some(lease) = shared {
            // etcd may have lost the lease, and then a new one helps.
            created = self.create(worker, create(&lease)).await.ok();
        }
        let created = match created {
            Some(created) => Ok(created),
            None => async { self.create(worker, create(&self.grant(worker, entry.lifetime_ms).await?)).await }.await,
        };
        // A claim whose answer was lost may have been won. The call will not run, so the entry must not stay.
        Ok(
            match created.inspect_err(|_| self.post_and_forget(worker, &etcd::delete(&key_of(entry), entry.record)))? {
                Created::Before(record) if record != entry.record => Claim::Taken(record),
                Created::Now | Created::Before(_) => Claim::Won,
            },
        )
    }

    async fn update(&self, worker: &Worker, entry: Entry<'_>, record: &[u8]) -> Result<(), LedgerError> {
        self.insist(worker, &etcd::replace(&key_of(entry), entry.record, record)).await
    }

    async fn release(&self, worker: &Worker, entry: Entry<'_>) -> Result<(), LedgerError> {
        self.insist(worker, &etcd::delete(&key_of(entry), entry.record)).await
    }

    fn sealer(&self) -> Option<&Sealer> {
        Some(&self.sealer)
    }
}

impl Etcd {
    pub fn new(worker: &Worker, pool: &Pool) -> Result<Self, StartError> {
        Ok(Self { pool: pool.clone(), sealer: Sealer::new(worker)?, leases: RefCell::default() })
    }

    fn shared_lease(&self, worker: &Worker, lifetime_ms: u64) -> Option<String> {
        let (leases, now) = (self.leases.borrow(), worker.now_ms());
        let fits = |lease: &&Lease| lease.lifetime_ms == lifetime_ms && now < lease.shared_until_ms;
        leases.iter().find(fits).map(|lease| lease.id.clone())
    }

    async fn grant(&self, worker: &Worker, lifetime_ms: u64) -> Result<String, LedgerError> {
        self.leases.borrow_mut().retain(|lease| lease.lifetime_ms != lifetime_ms);
        let shared_until_ms = worker.now_ms() + LEASE_SHARED_MS;
        let answer = self.post(worker, &etcd::grant((lifetime_ms + LEASE_SHARED_MS).div_ceil(1000))).await?;
        let id = etcd::lease(&answer).ok_or_else(not_etcd)?;
        self.leases.borrow_mut().push(Lease { id: id.clone(), lifetime_ms, shared_until_ms });
        Ok(id)
    }

    async fn create(&self, worker: &Worker, request: Request) -> Result<Created, LedgerError> {
        etcd::created(&self.post(worker, &request).await?).ok_or_else(not_etcd)
    }

    async fn insist(&self, worker: &Worker, request: &Request) -> Result<(), LedgerError> {
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            match (self.post(worker, request).await, pauses.next()) {
                (Err(_), Some(pause_ms)) => worker.io.sleep(pause_ms).await,
                (answer, _) => return answer.map(drop),
            }
        }
    }

    /// No request does more when it is repeated.
    async fn post(&self, worker: &Worker, request: &Request) -> Result<Vec<u8>, LedgerError> {
        let Pool { cluster, authority, timeout_ms, .. } = &self.pool;
        let target = Target { route: None, cluster, authority, timeout_ms: timeout_ms.unwrap_or(TIMEOUT_MS) };
        let path = self.path(request);
        let call = async || worker.io.call(target, &self.headers(&path), request.body.as_bytes()).await;
        let mut reply = call().await;
        for _ in 1..MEMBERS_TRIED {
            match reply {
                Ok((503, ..)) | Err(SendError::Unreachable | SendError::BrokeOff) => reply = call().await,
                _ => break,
            }
        }
        let cause = match reply {
            Ok((200, _, body)) => return Ok(body),
            Ok((status, _, body)) => {
                format!("answered HTTP {status}: {}", shown(&etcd::complaint(&body).unwrap_or_default()))
            }
            Err(error) => error.to_string(),
        };
        Err(LedgerError::Unavailable(format!("etcd {cause}.")))
    }

    fn post_and_forget(&self, worker: &Worker, request: &Request) {
        let path = self.path(request);
        worker.io.host.call(&self.pool.cluster, &self.headers(&path), request.body.as_bytes(), TIMEOUT_MS);
    }

    fn path(&self, request: &Request) -> String {
        [self.pool.path.trim_end_matches('/'), request.path].concat()
    }

    fn headers<'a>(&'a self, path: &'a str) -> [Field<'a>; 5] {
        [
            field(":method", "POST"),
            field(":path", path),
            field(":authority", &self.pool.authority),
            field("content-type", "application/json"),
            // A member that is cut off from its leader then refuses at once, where it would wait.
            field("grpc-metadata-hasleader", "true"),
        ]
    }
}

fn key_of(entry: Entry<'_>) -> String {
    format!("{IDENTITY_KEY}/{}", entry.id.hex())
}

fn not_etcd() -> LedgerError {
    LedgerError::Unavailable("What answers at its URL is not etcd 3.4 or later.".into())
}

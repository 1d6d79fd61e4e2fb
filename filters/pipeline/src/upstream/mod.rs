//! Talking to MCP servers: which eras they speak, their tools' schemas, and their sessions.

mod ask;
mod cache;
mod eras;
mod link;
mod pass;
mod read;
mod schemas;
mod secrets;
mod sessions;

pub use ask::Dialect;
pub use cache::{Cache, Cached, Caching, Fetched};
pub use link::{Link, Session};
pub use pass::Original;
pub use read::{Events, each_message, scan_event};
pub use schemas::{Mirrors, Schemas};
pub use sessions::{Lease, Sessions, Store, is_lost_session};
use toolweir_mcp::Era;
use toolweir_seal::Digest;
use toolweir_settings::names::AFFINITY_HEADER;
use toolweir_settings::{Backend, McpBackend};

use self::eras::Eras;
use self::link::Renewal;
use crate::answer::{Failure, Fault};
use crate::credentials::Credential;
use crate::oauth::Try;
use crate::request::{Conversation, Visit};
use crate::runtime::SendError;
use crate::service::StartError;
use crate::tailor::Tailor;
use crate::worker::Worker;

/// What a request wants of a server.
#[derive(Clone, Copy)]
pub struct Wish {
    /// Spoken if the server can, else the other.
    pub era: Era,
    /// It is a client's first request, before which a "no" is worth asking about again.
    pub greeting: bool,
    /// How long to wait for each of the gateway's own questions, unless the backend has a timeout.
    pub patience_ms: u32,
    /// It may start a task or ask about one, by an id that does not say which replica has it.
    pub has_tasks: bool,
}

impl Wish {
    pub fn of(era: Era) -> Self {
        Self { era, greeting: false, patience_ms: link::PATIENCE_MS, has_tasks: false }
    }
}

/// An MCP backend, and what this worker has learnt about it.
pub struct McpServer {
    pub name: String,
    pools: McpBackend,
    credential: Credential,
    eras: Eras,
    pub schemas: Schemas,
    pub sessions: Sessions,
}

impl McpServer {
    /// `sees_caller` is whether, with no credentials of its own, it gets the caller's.
    pub fn new(worker: &Worker, backend: &Backend, sees_caller: bool) -> Result<Self, StartError> {
        let has_pool =
            |pools: &McpBackend| !matches!(pools, McpBackend::Sse(_) | McpBackend::Eras { modern: None, legacy: None });
        let pools = backend.mcp.clone().filter(has_pool);
        let credential = match Credential::new(worker, backend.credentials.as_ref())? {
            Credential::None if sees_caller => Credential::Caller,
            credential => credential,
        };
        Ok(Self {
            name: backend.name.clone(),
            pools: pools.ok_or(StartError::Unsuited("an MCP backend needs a pool"))?,
            credential,
            eras: Eras::default(),
            schemas: Schemas::default(),
            sessions: Sessions::default(),
        })
    }

    /// Whether the server is asked which eras it speaks, and so has one pool for both.
    pub fn is_asked(&self) -> bool {
        matches!(self.pools, McpBackend::Ask(_))
    }

    /// Runs `work` on a link to this server. If the server refuses it, untouched, because it has
    /// changed eras, `work` runs once more in the other era. It also runs again if no connection could be made,
    /// and with a new token if the server refuses one.
    pub async fn serve<T>(
        &self,
        visit: Visit<'_>,
        wish: Wish,
        work: impl AsyncFn(&Link<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let tailored = Tailor::fit(visit, &self.name).map_err(|fault| Failure::backend(&self.name, fault, false))?;
        let server = tailored.tenancy.and_then(|tenancy| tenancy.server.as_ref()).unwrap_or(self);
        let (mut may_ask_again, mut attempts) = (server.is_asked(), Attempts::default());
        // The era in which the server refused the request, and how.
        let mut refused: Option<(Era, Failure)> = None;
        let renewal = Renewal { attempt: Try::First.into(), is_due: false.into() };
        loop {
            let (era, failure) = match (server.link(visit, wish, &tailored.headers, &renewal).await, refused.take()) {
                (Ok(link), Some((era, failure))) if era == link.era => return Err(failure),
                (Err(_), Some((_, failure))) => return Err(failure),
                (Err(failure), None) => (None, failure),
                (Ok(link), _) => {
                    if wish.has_tasks && !server.eras.lacks_tasks.get() {
                        attempts.keep_to_one_replica(visit);
                    }
                    match work(&link).await {
                        Ok(value) => return Ok(value),
                        Err(failure) => (Some(link.era), failure),
                    }
                }
            };
            match (failure.harmless_fault(), era) {
                (Some(Fault::Send(SendError::Unreachable)), _) if attempts.allow_another(visit.worker.now_ms()) => {}
                (Some(Fault::Denied(401)), _) if renewal.is_due.take() => renewal.attempt.set(Try::Second),
                (Some(fault), Some(era)) if std::mem::take(&mut may_ask_again) && server.eras.doubt(era, fault) => {
                    refused = Some((era, failure));
                }
                _ => return Err(failure),
            }
        }
    }

    /// Closes the session that a conversation has here, if any. The client could do nothing about a failure.
    pub async fn end_session(&self, visit: Visit<'_>, conversation: Conversation<'_>) {
        let Some(lease) = self.sessions.of_conversation(visit, &self.name, conversation).await else { return };
        let end = async |link: &Link<'_>| {
            self.sessions.end(link, conversation, &lease).await.map_err(|fault| link.unsent(fault))
        };
        _ = self.serve(visit, Wish::of(Era::Legacy), end).await;
    }

    async fn link<'a>(
        &'a self,
        visit: Visit<'a>,
        Wish { era, greeting, patience_ms, .. }: Wish,
        claimed: &'a [(&'a str, String)],
        renewal: &'a Renewal,
    ) -> Result<Link<'a>, Failure> {
        let failed = |fault| Failure::backend(&self.name, fault, false);
        let (pool, spoken) = match (&self.pools, era) {
            (McpBackend::Ask(pool), _) => (pool, None),
            (McpBackend::Eras { modern: Some(pool), .. }, Era::Modern) => (pool, Some(true)),
            (McpBackend::Eras { legacy: Some(pool), .. }, Era::Legacy) => (pool, Some(true)),
            (McpBackend::Eras { modern: Some(pool), .. } | McpBackend::Eras { legacy: Some(pool), .. }, _) => {
                (pool, Some(false))
            }
            (McpBackend::Eras { .. } | McpBackend::Sse(_), _) => return Err(failed(Fault::NotMcp)),
        };
        let header = self.credential.header(visit).await.map_err(failed)?;
        let mut link = Link::new(visit, &self.name, pool, era, (&self.credential, header));
        link.patience_ms = patience_ms;
        link.claimed = claimed;
        link.renewal = Some(renewal);
        let spoken = match spoken.or_else(|| self.eras.known(&link, greeting)) {
            Some(spoken) => spoken,
            None => Box::pin(self.eras.probe(&link)).await.map_err(failed)?,
        };
        link.era = if spoken { era } else { era.other() };
        Ok(link)
    }
}

/// Tries at a pool in which a replica refuses connections. The proxy cannot do this for a new session:
/// it would open on another replica than the one that its affinity leads to.
#[derive(Default)]
struct Attempts {
    count: u32,
    first_failure_ms: Option<u64>,
}

impl Attempts {
    /// Leads all of a caller's requests to one replica, from any gateway, and to the same next one while that is down.
    #[cold]
    fn keep_to_one_replica(&self, visit: Visit<'_>) {
        let affinity = Digest::of(&[b"tasks", &visit.account().unwrap_or_default().0, &self.count.to_le_bytes()]);
        visit.exchange.amend(AFFINITY_HEADER, Some(affinity.hex()));
    }

    fn allow_another(&mut self, now_ms: u64) -> bool {
        self.count += 1;
        // A replica that drops packets takes seconds to fail, and is worth one more try at most.
        self.count < 12 && now_ms < *self.first_failure_ms.get_or_insert(now_ms) + 1_000
    }
}

//! One MCP backend: choosing the way to it, and trying again when that way turns out wrong.

use toolweir_mcp::Era;
use toolweir_policy::Tenant;
use toolweir_runtime::{BackendError, Conversation, Failure, HttpContext, SendError, StartError, Worker};
use toolweir_seal::Digest;
use toolweir_settings::McpBackend;
use toolweir_settings::names::AFFINITY_HEADER;

use super::eras::Eras;
use super::link::{Link, OWN_TIMEOUT_MS, Renewal};
use super::schemas::Schemas;
use super::sessions::Sessions;
use crate::credentials::Credential;
use crate::oauth::Try;
use crate::per_caller::{ForCaller, PerCaller};
use crate::sections::Sections;

/// What a request wants of a server.
#[derive(Clone, Copy)]
pub struct LinkOptions {
    /// Spoken if the server can, else the other.
    pub era: Era,
    /// It is a client's first request, before which a "no" is worth asking about again.
    pub is_handshake: bool,
    /// How long to wait for each of the gateway's own questions, unless the backend has a timeout.
    pub own_timeout_ms: u32,
    /// It may start a task or ask about one, by an id that does not say which replica has it.
    pub has_tasks: bool,
}

impl LinkOptions {
    pub fn of(era: Era) -> Self {
        Self { era, is_handshake: false, own_timeout_ms: OWN_TIMEOUT_MS, has_tasks: false }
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
    /// A tenant that has no server of its own uses this one.
    per_caller: Option<PerCaller<Option<Self>>>,
}

impl McpServer {
    /// `sees_caller` is whether, with no credentials of its own, it gets the caller's.
    pub fn new(worker: &Worker, backend: &toolweir_settings::Backend, sees_caller: bool) -> Result<Self, StartError> {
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
            per_caller: None,
        })
    }

    pub fn apply_policy(&mut self, worker: &Worker, sections: &Sections) -> Result<(), StartError> {
        let start = |Tenant { backend, .. }: &Tenant| {
            backend.mcp.is_some().then(|| Self::new(worker, backend, false)).transpose()
        };
        self.per_caller = sections.policy_of(&self.name).map(|policy| PerCaller::new(policy, start)).transpose()?;
        Ok(())
    }

    /// Whether the server is there for the caller's tenant.
    pub fn serves(&self, context: HttpContext<'_>) -> bool {
        self.per_caller.as_ref().is_none_or(|per_caller| per_caller.serves(context))
    }

    pub fn has_tenants(&self) -> bool {
        self.per_caller.as_ref().is_some_and(PerCaller::has_tenants)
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
        context: HttpContext<'_>,
        options: LinkOptions,
        work: impl AsyncFn(&Link<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let for_caller = ForCaller::of(self.per_caller.as_ref(), context);
        let for_caller = for_caller.map_err(|cause| Failure::backend(&self.name, cause, false))?;
        let server = for_caller.tenant.and_then(Option::as_ref).unwrap_or(self);
        let mut may_ask_again = server.is_asked();
        let mut attempts = Attempts::default();
        // The era in which the server refused the request, and how.
        let mut refused: Option<(Era, Failure)> = None;
        let renewal = Renewal { attempt: Try::First.into(), is_due: false.into() };
        loop {
            let (era, failure) = match (server.link(context, options, &for_caller, &renewal).await, refused.take()) {
                (Ok(link), Some((era, failure))) if era == link.era => return Err(failure),
                (Err(_), Some((_, failure))) => return Err(failure),
                (Err(failure), None) => (None, failure),
                (Ok(link), _) => {
                    if options.has_tasks && !server.eras.lacks_tasks.get() {
                        attempts.keep_to_one_replica(context);
                    }
                    match work(&link).await {
                        Ok(value) => return Ok(value),
                        Err(failure) => (Some(link.era), failure),
                    }
                }
            };
            match (failure.harmless_cause(), era) {
                (Some(BackendError::Send(SendError::Unreachable)), _)
                    if attempts.allow_another(context.worker.now_ms()) => {}
                (Some(BackendError::Denied(401)), _) if renewal.is_due.take() => renewal.attempt.set(Try::Second),
                (Some(cause), Some(era))
                    if std::mem::take(&mut may_ask_again) && server.eras.forget_if_changed(era, cause) =>
                {
                    refused = Some((era, failure));
                }
                _ => return Err(failure),
            }
        }
    }

    /// Closes the session that a conversation has here, if any. The client could do nothing about a failure.
    pub async fn end_session(&self, context: HttpContext<'_>, conversation: Conversation<'_>) {
        let Some(lease) = self.sessions.of_conversation(context, &self.name, conversation).await else { return };
        let end = async |link: &Link<'_>| {
            self.sessions.end(link, conversation, &lease).await.map_err(|cause| link.unsent(cause))
        };
        _ = self.serve(context, LinkOptions::of(Era::Legacy), end).await;
    }

    async fn link<'a>(
        &'a self,
        context: HttpContext<'a>,
        LinkOptions { era, is_handshake, own_timeout_ms, .. }: LinkOptions,
        for_caller: &'a ForCaller<'a, Option<Self>>,
        renewal: &'a Renewal,
    ) -> Result<Link<'a>, Failure> {
        let failed = |cause| Failure::backend(&self.name, cause, false);
        let (pool, spoken) = match (&self.pools, era) {
            (McpBackend::Ask(pool), _) => (pool, None),
            (McpBackend::Eras { modern: Some(pool), .. }, Era::Modern) => (pool, Some(true)),
            (McpBackend::Eras { legacy: Some(pool), .. }, Era::Legacy) => (pool, Some(true)),
            (McpBackend::Eras { modern: Some(pool), .. } | McpBackend::Eras { legacy: Some(pool), .. }, _) => {
                (pool, Some(false))
            }
            (McpBackend::Eras { .. } | McpBackend::Sse(_), _) => return Err(failed(BackendError::NotMcp)),
        };
        let header = self.credential.header(context).await.map_err(failed)?;
        let mut link = Link::new(context, &self.name, pool, era, (&self.credential, header));
        link.own_timeout_ms = own_timeout_ms;
        link.claimed = &for_caller.headers;
        link.has_tenants = for_caller.tenant.is_some();
        link.renewal = Some(renewal);
        let spoken = match spoken.or_else(|| self.eras.known(&link, is_handshake)) {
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
    fn keep_to_one_replica(&self, context: HttpContext<'_>) {
        let affinity = Digest::of(&[b"tasks", &context.account().unwrap_or_default().0, &self.count.to_le_bytes()]);
        context.exchange.amend(AFFINITY_HEADER, Some(affinity.hex()));
    }

    fn allow_another(&mut self, now_ms: u64) -> bool {
        self.count += 1;
        // A replica that drops packets takes seconds to fail, and is worth one more try at most.
        self.count < 12 && now_ms < *self.first_failure_ms.get_or_insert(now_ms) + 1_000
    }
}

//! One HTTP request: who sent it, and what is on offer at its path.

use toolweir_mcp::{Headers, Refusal, Roles};
use toolweir_policy::Caller;
use toolweir_seal::{Digest, Digester};
use toolweir_settings::Endpoint;

use crate::access_record::AccessRecord;
use crate::exchange::Exchange;
use crate::http::SendError;
use crate::reply::Reply;
use crate::toolset::Toolset;
use crate::worker::Worker;

#[derive(Clone, Copy)]
pub struct HttpContext<'a> {
    pub worker: &'a Worker,
    pub exchange: &'a Exchange,
}

impl<'a> HttpContext<'a> {
    pub fn headers(self) -> &'a Headers {
        &self.exchange.headers
    }

    pub fn record(self) -> &'a AccessRecord {
        &self.exchange.record
    }

    /// The authenticated caller. With `identity` in the config, every request that reaches a service has one.
    pub fn identity(self) -> Option<&'a Caller> {
        self.exchange.caller.get().map(|caller| &**caller)
    }

    /// Who is calling. Nothing may be shared or replayed between requests that have no caller.
    pub fn caller(self) -> Option<Digest> {
        if let Some(caller) = self.identity() {
            return Some(caller.digest());
        }
        let mut credentials = self.headers().of(Roles::CREDENTIAL).filter(|(_, value)| !value.is_empty()).peekable();
        credentials.peek()?;
        Some(credentials.fold(&mut Digester::default(), |digest, (name, value)| digest.add(name).add(value)).finish())
    }

    /// Counts and logs a large reply that the proxy had no memory for.
    #[cold]
    pub fn note_dropped_reply(self) {
        self.worker.count("dropped_replies", &[]);
        self.record().note("dropped", "short_of_memory");
    }

    /// A reply's whole body, within the limit on replies.
    pub async fn body_of(self, reply: &mut Reply<'_>) -> Result<Vec<u8>, SendError> {
        let body = reply.body(self.worker.settings.limits.reply).await;
        if matches!(body, Err(SendError::NoRoom)) {
            self.note_dropped_reply();
        }
        body
    }

    /// Who may use a session id. Without an identity, credentials cannot serve, since a token is renewed
    /// within a session; the backend sees them on every request and judges them itself.
    pub fn session_owner(self) -> Digest {
        self.identity().map(Caller::digest).unwrap_or_default()
    }

    /// The toolset of the endpoint that has exactly the request's path.
    pub fn toolset_at_path(self) -> Option<&'a Toolset> {
        let path = self.headers().get(":path")?.split(|&byte| byte == b'?').next()?;
        let is_here = |toolset: &&Toolset| toolset.endpoint.as_ref().is_some_and(|own| own.path.as_bytes() == path);
        self.worker.toolsets.iter().find(is_here)
    }

    /// The settings' `path` is the first endpoint's, whatever a plugin config makes it.
    #[inline]
    pub fn toolset(self) -> Option<&'a Toolset> {
        let first = self.worker.toolsets.first()?;
        Some(self.toolset_at_path().unwrap_or(first))
    }

    /// Which of the settings' endpoints the request is for.
    pub fn endpoint_position(self) -> usize {
        self.toolset().map_or(0, |toolset| toolset.position)
    }

    /// Absent where the settings have no endpoints.
    pub fn endpoint(self) -> Option<&'a Endpoint> {
        self.toolset()?.endpoint.as_ref()
    }

    /// Whether the request may reach the backend at this position.
    #[inline]
    pub fn reaches(self, backend: usize) -> bool {
        self.toolset().is_none_or(|toolset| toolset.has_backend(backend))
    }

    /// A transparent backend is the whole endpoint, so nothing can be answered while it is switched off.
    pub fn require_transparent_backend(self) -> Result<(), Refusal> {
        if self.reaches(0) { Ok(()) } else { Err(Refusal::SwitchedOff("The server".into())) }
    }

    pub fn has_only_tools(self) -> bool {
        self.endpoint().is_some_and(|endpoint| endpoint.only_tools)
    }

    pub fn backend_name(self, position: usize) -> Option<&'a str> {
        self.worker.settings.backends.get(position).map(|backend| backend.name.as_str())
    }
}

//! The way to one pool of MCP servers, for the time of one client request.

use std::borrow::Cow;
use std::cell::Cell;

use toolweir_json::{Object, Value};
use toolweir_mcp::{Era, Field, Roles, Version, header, transit};
use toolweir_runtime::{BackendError, Failure, HttpContext, Outgoing, Request, Target, field};
use toolweir_seal::{Digest, Digester};
use toolweir_settings::Pool;
use toolweir_settings::names::AFFINITY_HEADER;

use crate::credentials::Credential;
use crate::oauth::Try;

/// For what the gateway asks on its own account.
pub(super) const OWN_TIMEOUT_MS: u32 = 10_000;
/// For a client's request that has to go as a callout, where the wait is for the whole reply.
const CALL_TIMEOUT_MS: u32 = 300_000;

/// The client's headers that every server gets.
const FOR_ANY_SERVER: Roles = Roles::MESSAGE.union(Roles::TRACING).union(Roles::IDEMPOTENCY);
/// Those that a server with `credentials: caller` gets. The gateway has judged the origin, and a server behind it knows
/// only its own.
const FOR_CALLERS_SERVER: Roles = Roles::ORIGIN.union(Roles::HOP).union(Roles::ADDRESS).complement();

pub struct Link<'a> {
    pub context: HttpContext<'a>,
    pub name: &'a str,
    /// The era that is spoken on this link.
    pub era: Era,
    pub pool: &'a Pool,
    pub(super) own_timeout_ms: u32,
    /// The roles of the client's headers that go along.
    passed: Roles,
    /// Headers that are filled from the caller's claims, or named under `forward`.
    pub(super) claimed: &'a [(&'a str, String)],
    /// Whether one caller may find the backend otherwise than another, whatever the backend says of its answers.
    pub(super) has_tenants: bool,
    pub(super) credential: &'a Credential,
    pub(super) credential_header: Option<(&'a str, Cow<'a, str>)>,
    pub(super) renewal: Option<&'a Renewal>,
}

/// The one new OAuth token that a request may get when a server refuses the one before.
pub(super) struct Renewal {
    pub attempt: Cell<Try>,
    pub is_due: Cell<bool>,
}

/// A session on a legacy server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    /// A stateless server gives none.
    pub id: Option<String>,
    /// What the pool hashes on to find the session's replica; empty where the proxy sees to that.
    pub affinity: String,
    pub version: Version,
}

impl Session {
    /// Adds the session to the JSON of a token or a slot.
    pub fn write(&self, out: &mut Object<'_>) {
        if let Some(id) = &self.id {
            out.string("session", id);
        }
        out.string("affinity", &self.affinity).string("version", self.version.as_str());
    }

    pub fn read(object: Value<'_>) -> Option<Self> {
        Some(Self {
            id: object.get("session").map(|id| id.text().into_owned()),
            affinity: object.get("affinity")?.text().into_owned(),
            version: Version::parse(object.get("version")?.text().as_bytes())?,
        })
    }

    /// The headers that lead to the session.
    pub fn address(&self) -> impl Iterator<Item = Field<'_>> {
        self.id
            .iter()
            .map(|id| field(header::SESSION, id))
            .chain((!self.affinity.is_empty()).then(|| field(AFFINITY_HEADER, &self.affinity)))
    }

    pub fn headers(&self) -> Vec<Field<'_>> {
        let mut headers = Vec::with_capacity(10);
        headers.extend(self.address().chain([field(header::VERSION, self.version.as_str())]));
        headers
    }
}

impl<'a> Link<'a> {
    pub fn new(
        context: HttpContext<'a>,
        name: &'a str,
        pool: &'a Pool,
        era: Era,
        (credential, credential_header): (&'a Credential, Option<(&'a str, Cow<'a, str>)>),
    ) -> Self {
        let is_callers = matches!(credential, Credential::Caller) && context.identity().is_none();
        let passed = if is_callers { FOR_CALLERS_SERVER } else { FOR_ANY_SERVER };
        Self {
            context,
            name,
            era,
            pool,
            own_timeout_ms: OWN_TIMEOUT_MS,
            passed,
            claimed: &[],
            has_tenants: false,
            credential,
            credential_header,
            renewal: None,
        }
    }

    /// A link on which somebody else has decided what the server gets: the proxy's own config, or a gateway in front.
    pub fn unfiltered(context: HttpContext<'a>, name: &'a str, pool: &'a Pool, era: Era) -> Self {
        Self { passed: !Roles::ORIGIN, ..Self::new(context, name, pool, era, (&Credential::Caller, None)) }
    }

    /// An authenticated caller's credentials are meant for the gateway, and go no further.
    pub fn sees_caller(&self) -> bool {
        self.passed.contains(Roles::CREDENTIAL)
    }

    /// The roles of the server's headers that reach the client. Its cookies and the like are for whoever logged in.
    pub fn returned(&self) -> Roles {
        let for_any_client = Roles::FRAMING | Roles::MESSAGE | Roles::ADVICE | Roles::STAMP | Roles::TIMING;
        if self.sees_caller() { Roles::all() } else { for_any_client }
    }

    /// A request that the gateway wrote. None of the client's MCP headers go with it.
    pub fn written<'r>(&'r self, method: &'r str, mut set: Vec<Field<'r>>, body: &'r [u8]) -> Outgoing<'r> {
        set.push(field("accept", "application/json, text/event-stream"));
        set.extend((method == "POST").then_some(field("content-type", "application/json")));
        let request = self.outgoing(method, set, body);
        Outgoing { keep: request.keep - Roles::MESSAGE, body_is_original: false, ..request }
    }

    /// [`Link::written`], for a question of the gateway's own.
    pub fn aside<'r>(&'r self, method: &'r str, set: Vec<Field<'r>>, body: &'r [u8]) -> Outgoing<'r> {
        let mut request = self.written(method, set, body);
        request.keep -= Roles::IDEMPOTENCY;
        request.target.timeout_ms = self.pool.timeout_ms.unwrap_or(self.own_timeout_ms);
        request
    }

    /// The client's request as it came.
    pub(super) fn outgoing<'r>(&'r self, method: &'r str, mut set: Vec<Field<'r>>, body: &'r [u8]) -> Outgoing<'r> {
        let Pool { route, cluster, authority, path, timeout_ms } = self.pool;
        set.extend(self.credential_header.iter().map(|(name, value)| field(name, &**value)));
        set.extend(self.claimed.iter().map(|(name, value)| field(name, value)));
        Outgoing {
            target: Target {
                route: route.as_deref(),
                cluster,
                authority,
                timeout_ms: timeout_ms.unwrap_or(0).max(CALL_TIMEOUT_MS),
            },
            method,
            path,
            keep: self.passed,
            remove: Vec::new(),
            set,
            body,
            body_is_original: true,
        }
    }

    /// Names all that could make this server treat one request differently from another: the caller, its capabilities,
    /// the headers that go along and its session. An anonymous request with no session has no key.
    pub fn private_key(&self, request: &Request<'_>) -> Option<Digest> {
        let conversation = request.conversation.filter(|_| self.era == Era::Legacy).map(|it| it.session_id);
        let account = self.context.account().or(conversation.map(|_| Digest::default()))?;
        let mut digest = Digester::default();
        digest.add(&account.0).add(request.client.capabilities.as_bytes()).add(conversation.unwrap_or_default());
        digest.add(self.pool.cluster.as_bytes()).add(self.pool.path.as_bytes()).add(self.era.name().as_bytes());
        for (name, value) in self.callers_headers() {
            digest.add(name).add(value);
        }
        Some(digest.finish())
    }

    /// The headers by which this server may tell one caller from another, in order, with a field for each cookie.
    pub(super) fn callers_headers(&self) -> Vec<Field<'_>> {
        let client = self.context.headers();
        let is_lasting =
            |field: &Field<'_>| !Roles::of(field.0).intersects(Roles::ADDRESS | Roles::TRANSIT | Roles::TRACING);
        let mut headers: Vec<_> =
            self.claimed.iter().map(|(name, value)| field(name, value)).filter(is_lasting).collect();
        if self.sees_caller() {
            headers.extend(client.of(Roles::UNREAD));
            headers.extend(transit::own_cookies(client).map(|cookie| field("cookie", cookie)));
        }
        headers.sort_by_key(|field| field.0);
        headers
    }

    /// Whether a wait for another request's question has used up most of the time that our own would get.
    pub fn has_waited_out(&self, since_ms: u64) -> bool {
        self.context.worker.now_ms().saturating_sub(since_ms)
            > u64::from(self.pool.timeout_ms.unwrap_or(self.own_timeout_ms) / 2)
    }

    pub(super) fn limit(&self) -> usize {
        self.context.worker.settings.limits.reply
    }

    /// A failure before the client's request was sent.
    pub fn unsent(&self, cause: impl Into<BackendError>) -> Failure {
        Failure::backend(self.name, cause.into(), false)
    }

    /// A failure after the client's request was sent.
    pub fn sent(&self, cause: impl Into<BackendError>) -> Failure {
        Failure::backend(self.name, cause.into(), true)
    }

    /// A failure in a later round of a call. The call has begun, so nobody may take it for harmless and start again.
    pub fn after_a_round(&self, failure: Failure) -> Failure {
        match failure {
            Failure::Backend(failure) => self.sent(BackendError::AfterRound(Box::new(failure.cause))),
            other => other,
        }
    }
}

//! Passing a request on as it came, to a server that speaks the client's era.

use toolweir_mcp::rpc::code;
use toolweir_mcp::{Refusal, header, method, sse};
use toolweir_runtime::{BackendError, Edit, Failure, Reply, Request, Response, field};

use super::ask::AskedAs;
use super::link::{Link, Session};
use super::read::{each_message, is_batch, rpc_error, scan_event};
use super::schemas::Schemas;
use crate::backend::Mode;

/// What the client sent: one message, a batch, or a GET or DELETE with neither.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub body: &'a [u8],
    pub requests: &'a [Request<'a>],
    pub mode: Mode,
}

impl<'a> Original<'a> {
    pub const BODILESS: Self = Self { body: b"", requests: &[], mode: Mode::Forward };

    pub fn batch(body: &'a [u8], requests: &'a [Request<'a>]) -> Self {
        Self { body, requests, mode: Mode::Forward }
    }

    pub fn of(request: &'a Request<'a>, mode: Mode) -> Self {
        let root = request.message.root;
        let body = if is_batch(root.source().as_bytes()) { root.raw() } else { root.source() };
        Self { body: body.as_bytes(), requests: std::slice::from_ref(request), mode }
    }

    /// The message, unless it is one of a batch.
    pub fn alone(self) -> Option<&'a Request<'a>> {
        self.requests.first().filter(|_| !is_batch(self.body))
    }
}

impl<'a> Link<'a> {
    /// Checks `Mcp-Param-*` and sends the request. A reply that comes back is a success, still unread.
    ///
    /// A legacy request comes with its `session`.
    pub async fn pass(
        &self,
        schemas: &Schemas,
        original: Original<'_>,
        session: Option<&Session>,
    ) -> Result<Reply<'a>, Failure> {
        for request in original.requests.iter().filter(|request| request.may_mirror()) {
            schemas.check(self, asked_as(request, session), request).await?;
        }
        // A batch has no one method or name, so whatever headers claim one must go.
        let mut corrections = Vec::new();
        for request in original.requests.iter().filter(|request| !request.corrections.borrow().is_empty()) {
            let own = request.corrections.borrow().clone().into_iter();
            corrections.extend(own.map(|(name, value)| (name, value.filter(|_| original.alone().is_some()))));
        }
        let http_method =
            if original.requests.is_empty() { self.context.headers().text(":method").unwrap_or("GET") } else { "POST" };
        let listens = original.alone().is_some_and(|request| request.message.method == method::LISTEN);
        if (http_method == "GET" || listens) && !self.context.exchange.can_stream() {
            // A second try is a callout, which would show nothing of a stream that never ends.
            return Err(self.unsent(BackendError::Other("did not open its stream; connect again".into())));
        }
        let mut outgoing =
            self.outgoing(http_method, session.into_iter().flat_map(Session::address).collect(), original.body);
        if let Some(request) = original.alone() {
            outgoing.body_is_original = !request.is_derived;
        }
        if self.has_secrets() || original.mode == Mode::Read {
            outgoing.remove.push("accept-encoding");
        }
        if session.is_none_or(|session| session.id.is_none()) {
            outgoing.remove.extend(self.context.headers().get(header::SESSION).map(|_| header::SESSION));
        }
        if session.is_none() {
            outgoing.remove.extend(self.context.headers().get(header::LAST_EVENT_ID).map(|_| header::LAST_EVENT_ID));
        }
        for (name, value) in &corrections {
            match value {
                Some(value) => outgoing.set.push(field(name, value)),
                None => outgoing.remove.push(name),
            }
        }
        let mut reply = self.context.exchange.send(&outgoing).await.map_err(|error| self.sent(error))?;
        if reply.status < 300 {
            let is_mcp =
                || ["application/json", sse::MEDIA_TYPE].iter().any(|kind| reply.headers().has_media_type(kind));
            let owes_answer =
                reply.status != 202 && original.requests.iter().any(|request| request.message.is_request());
            return if owes_answer && !is_mcp() { Err(self.sent(BackendError::NotMcp)) } else { Ok(reply) };
        }
        let body = self.body_of(&mut reply).await.map_err(|error| self.sent(error))?;
        let cause = self.error_of(reply.status, reply.headers(), &body);
        if let (Some(request), (_, Some(code::HEADER_MISMATCH))) = (original.alone(), cause.status_and_code()) {
            schemas.forget(self, asked_as(request, session), request);
        }
        let ended_session = reply.status == 404 && session.is_some_and(|session| session.id.is_some());
        if ended_session {
            self.context.worker.count("session_affinity_failures", &[]);
        }
        // The client gets the server's own words if they are JSON-RPC, or about logging in or slowing down.
        let is_opaque = reply.headers().is_compressed();
        let is_private = matches!(cause, BackendError::Denied(_)) || (is_opaque && self.has_secrets());
        let speaks_for_itself = !is_private
            && (matches!(reply.status, 401 | 403 | 429)
                || original.requests.is_empty()
                || is_opaque
                || rpc_error(reply.status, &body).is_some());
        Err(match self.sent(cause) {
            Failure::Backend(mut failure) if speaks_for_itself => {
                let edit = Edit { keep: self.returned(), remove: &[header::SESSION], set: &[] };
                let mut response = Response::relayed(reply.status, reply.headers(), edit, body);
                response.headers.retain(|(name, _)| !name.starts_with("access-control-"));
                failure.verbatim = Some(response);
                Failure::Backend(failure)
            }
            _ if ended_session => Refusal::SessionNotFound("the server has ended it".into()).into(),
            failure => failure,
        })
    }
}

impl Link<'_> {
    /// Reads a passed request's reply up to its answer, for a stage that must see that before the client does.
    pub async fn inspect(&self, reply: Reply<'_>) -> Result<Response, Failure> {
        if reply.status == 202 {
            return Ok(Response::empty(202));
        }
        let read = async {
            let mut events = self.read(reply).await?;
            loop {
                let event = events.next().await?;
                for message in each_message(scan_event(&event, 1)?.root()) {
                    match message.get("method") {
                        Some(_) => self.context.exchange.notify(message.raw()),
                        None => return Ok(Response::json(200, message.raw().to_owned())),
                    }
                }
            }
        };
        read.await.map_err(|cause: BackendError| self.sent(cause))
    }
}

fn asked_as<'a>(request: &'a Request<'_>, session: Option<&'a Session>) -> AskedAs<'a> {
    session.map_or(AskedAs::Modern(request.client), AskedAs::Legacy)
}

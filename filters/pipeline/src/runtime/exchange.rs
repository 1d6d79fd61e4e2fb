//! One client request, as its flow sees it.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use toolweir_mcp::{Field, Headers, Roles, sse};
use toolweir_policy::Caller;
use toolweir_settings::names::{ROUTE_HEADER, state};

use super::edit::Edit;
use super::http::status_of;
use super::io::until;
use super::stream::{State, Stream};
use super::{Delivery, Host, Io, Outgoing, Reply, Response, SendError, Side, field};
use crate::trail::{Ending, Trail};

/// A larger response goes as a local reply, which no buffer limit applies to.
const MAX_IN_PLACE: usize = 512 << 10;
/// How long a server may take to close a stream that has carried its last event.
const LINGER_MS: u64 = 100;

pub struct Exchange {
    pub(super) io: Rc<Io>,
    pub(super) stream: Stream,
    pub headers: Headers,
    /// Set once the caller is authenticated.
    pub caller: OnceCell<Box<Caller>>,
    pub trail: Trail,
    logs: bool,
    /// The JSON-RPC id, until the proxy has it.
    unpublished_id: Cell<Option<String>>,
    amendments: RefCell<Vec<Amendment>>,
    /// The client's request can be forwarded once. After that, and in a batch, requests are callouts.
    pub(super) can_forward: Cell<bool>,
    /// Whether the client may be sent events before its answer.
    pub(super) can_notify: Cell<bool>,
    /// What the client hears in place of each of those events, if anything.
    pub censor: OnceCell<Censor>,
    /// There is one while a stage is tracking what is sent.
    pub(super) delivery: RefCell<Option<Box<Delivery>>>,
    /// The forwarded request's reply is being read as it comes.
    pub(super) following: Cell<bool>,
}

type Censor = Box<dyn Fn(&str) -> Option<String>>;

/// What every backend gets in place of one of the client's headers.
pub(super) type Amendment = (Cow<'static, str>, Option<String>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyError {
    TooLarge,
    ClientGone,
}

impl Exchange {
    pub(super) fn new(io: Rc<Io>, stream: Stream, logs: bool) -> Self {
        let headers = io.host.headers(stream.id, Side::Request);
        Self {
            io,
            stream,
            headers,
            caller: OnceCell::new(),
            trail: Trail::default(),
            logs,
            unpublished_id: Cell::default(),
            amendments: RefCell::default(),
            can_forward: true.into(),
            can_notify: true.into(),
            censor: OnceCell::new(),
            delivery: RefCell::default(),
            following: false.into(),
        }
    }

    pub(super) fn host(&self) -> &dyn Host {
        &*self.io.host
    }

    pub fn is_closed(&self) -> bool {
        self.stream.closed.get()
    }

    pub fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        (!self.is_closed()).then(|| self.host().property(self.stream.id, path))?
    }

    pub fn publish(&self, key: &str, value: &str) {
        if !self.is_closed() {
            self.host().publish(self.stream.id, key, value.as_bytes());
        }
    }

    /// [`Exchange::publish`] for what only a log reads, since each takes the proxy half a microsecond.
    pub fn publish_for_log(&self, key: &str, value: &str) {
        if self.logs {
            self.publish(key, value);
        }
    }

    /// Keeps the id for the error that the proxy writes if a reply breaks off while we hold it.
    pub fn note_id(&self, id: &str) {
        self.unpublished_id.set(Some(id.to_owned()));
    }

    pub(super) fn publish_id(&self) {
        if let Some(id) = self.unpublished_id.take() {
            self.publish(state::ID, &id);
        }
    }

    /// The proxy gives each request one, unless the client did.
    pub fn request_id(&self) -> Option<&str> {
        self.headers.text("x-request-id")
    }

    /// Gives the proxy the line to log if the stream ends now.
    pub fn publish_trail(&self, ending: Ending) {
        if self.logs
            && let Some(line) = self.trail.unpublished(self.request_id(), ending)
        {
            self.publish(state::TRAIL, &line);
        }
    }

    /// Replaces or removes one of the client's headers, for every backend from here on.
    pub fn amend(&self, name: impl Into<Cow<'static, str>>, value: Option<String>) {
        let (name, mut amendments) = (name.into(), self.amendments.borrow_mut());
        amendments.retain(|earlier| earlier.0 != name);
        amendments.push((name, value));
    }

    /// Adds a header to whatever response the client gets.
    pub fn add_response_header(&self, name: &'static str, value: impl Into<Vec<u8>>) {
        self.stream.extra_headers.borrow_mut().push((name, value.into()));
    }

    /// From here on, each request is a callout and the client hears nothing before its answer.
    pub fn use_callouts_only(&self) {
        self.can_forward.set(false);
        self.mute();
    }

    /// From here on, the client hears nothing before its answer.
    pub fn mute(&self) {
        self.can_notify.set(false);
    }

    /// Whether the next [`Exchange::send`] can see a reply before it is complete.
    pub fn can_stream(&self) -> bool {
        self.can_forward.get()
    }

    pub async fn body(&self, limit: usize) -> Result<Vec<u8>, BodyError> {
        let request = &self.stream.request;
        request.ignores_up_to.set(Some(limit));
        until(|| match request.buffered.get().unwrap_or(0) {
            _ if self.is_closed() => Some(Err(BodyError::ClientGone)),
            length if length > limit => Some(Err(BodyError::TooLarge)),
            _ if !request.ended.get() => None,
            0 => Some(Ok(Vec::new())),
            length => Some(Ok(self.host().body(self.stream.id, Side::Request, 0..length))),
        })
        .await
    }

    /// Lets a request that is none of our business go on, less the headers that would steer it.
    pub fn step_aside(&self) {
        let edit = Edit { keep: !Roles::STEERS_GATEWAY, remove: &[], set: &[] };
        edit.apply(self.host(), self.stream.id, Side::Request, &self.headers);
        self.stream.release(self.host(), Side::Request);
        self.stream.response.state.set(State::Released);
    }

    /// Sends a request to a backend: as the client's own request if that is still here, else as a callout.
    pub async fn send(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        if self.is_closed() {
            return Err(SendError::ClientGone);
        }
        if self.delivery.borrow().is_some() {
            return Box::pin(self.send_tracked(request)).await;
        }
        self.dispatch(request).await
    }

    pub(super) async fn dispatch(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        if !self.can_forward.replace(false) {
            return Box::pin(self.call(request)).await;
        }
        self.publish_trail(if request.body_is_original { Ending::Passed } else { Ending::Interrupted });
        self.forward(request);
        let headers = until(|| match self.stream.response_headers.get() {
            None if self.is_closed() => Some(Err(SendError::ClientGone)),
            headers => headers.map(Ok),
        });
        let status = status_of(headers.await?).ok_or(SendError::BrokeOff)?;
        match (status >= 400).then(|| self.property(&["response", "code_details"])).flatten() {
            Some(details)
                if details != b"via_upstream" && !details.is_empty() && matches!(status, 404 | 408 | 502..=504) =>
            {
                Err(SendError::from_proxy(status, &details))
            }
            _ => Ok(Reply { exchange: self, status, callout: None }),
        }
    }

    /// Sends a request as a callout, whether or not the client is still there.
    pub async fn call(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        self.publish_trail(Ending::Interrupted);
        // The proxy's idle timeout may end the request meanwhile.
        self.publish_id();
        let amendments = self.amendments.borrow().clone();
        let headers = request.callout_headers(&self.headers, &amendments);
        let (status, headers, body) = self.io.call(request.target, &headers, request.body).await?;
        Ok(Reply { exchange: self, status, callout: Some(Box::new((headers, body))) })
    }

    /// Sends a request as a callout whose reply nobody waits for.
    pub fn call_and_forget(&self, request: &Outgoing<'_>) {
        let Outgoing { target, body, .. } = request;
        let amendments = self.amendments.borrow();
        self.host().call(target.cluster, &request.callout_headers(&self.headers, &amendments), body, target.timeout_ms);
    }

    /// The headers with which [`Exchange::call`] would send a request, for sending it when this exchange is over.
    pub fn callout_headers(&self, request: &Outgoing<'_>) -> Headers {
        request.callout_headers(&self.headers, &self.amendments.borrow()).into_iter().collect()
    }

    fn forward(&self, request: &Outgoing<'_>) {
        let amendments = self.amendments.borrow();
        let mut length = itoa::Buffer::new();
        let mut set = Vec::new();
        // A request that goes on as it came needs no room.
        set.reserve(if request.body_is_original { 0 } else { request.set.len() + 4 });
        if request.method != "POST" {
            set.push(field(":method", request.method));
        }
        match request.target.route {
            Some(route) => {
                // On a shared listener, the route also asks for the id, which no client can set.
                self.publish_id();
                set.extend([field(":path", request.path), field(ROUTE_HEADER, route)]);
            }
            None if !self.headers.get(":path").is_some_and(|path| path.contains(&b'?'))
                || request.path.contains('?') => {}
            None => set.extend(
                self.headers.text(":path").and_then(|path| path.split_once('?')).map(|(path, _)| field(":path", path)),
            ),
        }
        if !request.body_is_original {
            self.host().set_body(self.stream.id, Side::Request, request.body);
            set.push(field("content-length", length.format(request.body.len())));
        }
        set.extend(request.added(&amendments));
        let keep = request.kept() | Roles::PSEUDO | Roles::SCHEME | Roles::LENGTH;
        let edit = Edit { keep, remove: &request.removed(&amendments), set: &set };
        edit.apply(self.host(), self.stream.id, Side::Request, &self.headers);
        self.stream.release(self.host(), Side::Request);
    }

    /// Sends the client a notification ahead of its answer, which makes the response an event stream.
    pub fn notify(&self, message: &str) {
        let censored = || self.censor.get().map_or(Some(Cow::from(message)), |censor| censor(message).map(Cow::from));
        if let Some(message) = self.can_notify.get().then(censored).flatten() {
            sse::write_event(&mut self.stream.outbox.borrow_mut(), message.as_bytes());
        }
    }

    /// Passes a server's keep-alive on. Unless `may_start`, only if the client's stream has begun.
    pub fn keep_alive(&self, may_start: bool) {
        if self.can_notify.get() && (may_start || self.stream.response.state.get() == State::Rewritten) {
            self.stream.outbox.borrow_mut().extend(sse::KEEP_ALIVE.as_bytes());
        }
    }

    /// Gives the client its answer, by whichever way is still open.
    pub async fn finish(&self, mut response: Response) {
        let (stream, half) = (&self.stream, &self.stream.response);
        let settled = || half.ended.get() || self.is_closed();
        if half.state.get() == State::Rewritten {
            return Box::pin(self.finish_stream(&response.body)).await;
        }
        let mut events = stream.outbox.take();
        if !events.is_empty() && response.status == 200 {
            sse::write_event(&mut events, &response.body);
            response = Response { body: events, ..response }.with("content-type", sse::MEDIA_TYPE);
        }
        if self.following.get() {
            // A local reply before the end would cost the connection to the server.
            self.io.wait_at_most(LINGER_MS, settled).await;
        }
        if self.is_closed() {
            return;
        }
        let mut fields: Vec<Field<'_>> = Vec::with_capacity(response.headers.len() + 3);
        fields.extend(response.headers.iter().map(|(name, value)| field(name, value)));
        if !response.body.is_empty() && !fields.iter().any(|field| field.0 == b"content-type") {
            fields.push(field("content-type", "application/json"));
        }
        if half.ended.get() && half.buffered.get().is_some() && (1..=MAX_IN_PLACE).contains(&response.body.len()) {
            let (mut length, mut status) = (itoa::Buffer::new(), itoa::Buffer::new());
            let mut fields = fields;
            fields.push(field("content-length", length.format(response.body.len())));
            fields.push(field(":status", status.format(response.status)));
            stream.rewrite_response_headers(self.host(), &fields);
            self.host().set_body(stream.id, Side::Response, &response.body);
            stream.release(self.host(), Side::Response);
        } else {
            let extra = stream.extra_headers.borrow();
            let mut fields = fields;
            fields.extend(extra.iter().map(|(name, value)| field(name, value)));
            self.host().reply(stream.id, response.status, &fields, &response.body);
            stream.closed.set(true);
        }
    }

    async fn finish_stream(&self, last: &[u8]) {
        let (stream, half) = (&self.stream, &self.stream.response);
        sse::write_event(&mut stream.outbox.borrow_mut(), last);
        stream.finished.set(true);
        if half.ended.get() && !self.is_closed() && stream.calling.get() != Some(Side::Response) {
            stream.after_response_chunk(self.host());
            return stream.release(self.host(), Side::Response);
        }
        let settled = || half.ended.get() || self.is_closed();
        if stream.calling.get() != Some(Side::Response) {
            until(|| (settled() || stream.calling.get() == Some(Side::Response)).then_some(())).await;
        }
        // A reset in the callback that writes the event would lose it.
        self.io.wait_at_most(LINGER_MS, settled).await;
        if !settled() {
            self.host().reset(stream.id);
        }
    }
}

//! One client request, as its flow sees it.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use toolweir_mcp::{Headers, Roles};
use toolweir_policy::Caller;
use toolweir_settings::names::state;

use crate::access_record::AccessRecord;
use crate::delivery::Delivery;
use crate::edit::Edit;
use crate::ending::Ending;
use crate::host::{Host, Side};
use crate::http::Amendment;
use crate::io::{Io, until};
use crate::stream::{State, Stream};

pub struct Exchange {
    pub(crate) io: Rc<Io>,
    pub(crate) stream: Stream,
    pub headers: Headers,
    /// Set once the caller is authenticated.
    pub caller: OnceCell<Box<Caller>>,
    pub record: AccessRecord,
    logs: bool,
    /// The JSON-RPC id, until the proxy has it.
    unpublished_id: Cell<Option<String>>,
    pub(crate) amendments: RefCell<Vec<Amendment>>,
    /// The client's request can be forwarded once. After that, and in a batch, requests are callouts.
    pub(crate) can_forward: Cell<bool>,
    /// Whether the client may be sent events before its answer.
    pub(crate) can_notify: Cell<bool>,
    /// What the client hears in place of each of those events, if anything.
    pub event_filter: OnceCell<EventFilter>,
    /// There is one while a stage is tracking what is sent.
    pub(crate) delivery: RefCell<Option<Box<Delivery>>>,
    /// The forwarded request's reply is being read as it comes.
    pub(crate) following: Cell<bool>,
}

type EventFilter = Box<dyn Fn(&str) -> Option<String>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyError {
    TooLarge,
    ClientGone,
}

impl Exchange {
    pub(crate) fn new(io: Rc<Io>, stream: Stream, logs: bool) -> Self {
        let headers = io.host.headers(stream.id, Side::Request);
        Self {
            io,
            stream,
            headers,
            caller: OnceCell::new(),
            record: AccessRecord::default(),
            logs,
            unpublished_id: Cell::default(),
            amendments: RefCell::default(),
            can_forward: true.into(),
            can_notify: true.into(),
            event_filter: OnceCell::new(),
            delivery: RefCell::default(),
            following: false.into(),
        }
    }

    pub(crate) fn host(&self) -> &dyn Host {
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

    pub(crate) fn publish_id(&self) {
        if let Some(id) = self.unpublished_id.take() {
            self.publish(state::ID, &id);
        }
    }

    /// The proxy gives each request one, unless the client did.
    pub fn request_id(&self) -> Option<&str> {
        self.headers.text("x-request-id")
    }

    /// Gives the proxy the line to log if the stream ends now.
    pub fn publish_record(&self, ending: Ending) {
        if self.logs
            && let Some(line) = self.record.unpublished(self.request_id(), ending)
        {
            self.publish(state::ACCESS_RECORD, &line);
        }
    }

    /// Replaces or removes one of the client's headers, for every backend from here on.
    pub fn amend(&self, name: impl Into<Cow<'static, str>>, value: Option<String>) {
        let name = name.into();
        let mut amendments = self.amendments.borrow_mut();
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
}

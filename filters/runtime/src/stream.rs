//! What the proxy holds of one stream, and the verdict that follows from it.
//!
//! Both sides are held from their headers on, until the flow lets go. A response that the flow
//! rewrites as it streams is never held again before its end, because Envoy loses track of its
//! buffer when a stream is resumed in the middle.

use std::cell::{Cell, OnceCell, RefCell};

use toolweir_mcp::{Field, Headers, Roles, sse};

use crate::edit::Edit;
use crate::host::{Host, Side, StreamId, Verdict};
use crate::http::field;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Held,
    /// The response's headers are out, and each chunk is replaced with the flow's events.
    Rewritten,
    Released,
}

#[derive(Default)]
pub(crate) struct Half {
    pub state: Cell<State>,
    /// The length of the body in the proxy's buffer; `None` while there is no buffer to write to.
    pub buffered: Cell<Option<usize>>,
    pub ended: Cell<bool>,
    /// The flow wants the whole body, and need not hear of a part that is no longer than this.
    pub ignores_up_to: Cell<Option<usize>>,
}

impl Half {
    pub fn has_news(&self) -> bool {
        self.ended.get()
            || self.ignores_up_to.get().zip(self.buffered.get()).is_none_or(|(limit, length)| length > limit)
    }
}

#[derive(Default)]
pub(crate) struct Stream {
    pub id: StreamId,
    pub request: Half,
    pub response: Half,
    /// Whose callback is running. That side is released by its verdict, any other by `resume`.
    pub calling: Cell<Option<Side>>,
    /// The client can get no more from us: it left, or it has its answer.
    pub closed: Cell<bool>,
    pub response_headers: OnceCell<Headers>,
    /// Added to whatever response the client gets.
    pub extra_headers: RefCell<Vec<(&'static str, Vec<u8>)>>,
    /// How much of the proxy's response buffer has been copied to `inbox`.
    taken: Cell<usize>,
    inbox: RefCell<Vec<u8>>,
    /// Events for the client that wait for a chunk to ride on.
    pub outbox: RefCell<Vec<u8>>,
    /// The outbox has had the last event.
    pub finished: Cell<bool>,
    /// The bytes that a reply of unknown length has sent the client in large chunks. `None` for any other reply.
    pub streamed: Cell<Option<usize>>,
}

impl Stream {
    pub fn new(id: StreamId, ended: bool) -> Self {
        Self { id, request: Half { ended: ended.into(), ..Half::default() }, ..Self::default() }
    }

    pub fn half(&self, side: Side) -> &Half {
        match side {
            Side::Request => &self.request,
            Side::Response => &self.response,
        }
    }

    pub fn release(&self, host: &dyn Host, side: Side) {
        self.half(side).state.set(State::Released);
        if self.calling.get() != Some(side) {
            host.resume(self.id, side);
        }
    }

    /// Lets a response of the proxy's own reach the client.
    pub fn yield_to_proxy(&self) {
        self.closed.set(true);
        self.response.state.set(State::Released);
    }

    /// The response bytes that have come since the last call.
    pub fn take_response(&self, host: &dyn Host) -> Vec<u8> {
        self.collect(host);
        self.inbox.take()
    }

    pub fn unread_response(&self) -> usize {
        self.inbox.borrow().len() + self.response.buffered.get().unwrap_or(0).saturating_sub(self.taken.get())
    }

    /// Empties the proxy's buffer of what has been read, so that dropped events cannot fill it.
    pub fn shed_response(&self, host: &dyn Host) {
        if self.taken.get() > 16 << 10 && self.unread_response() == 0 {
            host.set_body(self.id, Side::Response, b"");
            self.response.buffered.set(Some(0));
            self.taken.set(0);
        }
    }

    fn collect(&self, host: &dyn Host) {
        let end = self.response.buffered.get().unwrap_or(0);
        let start = self.taken.replace(end);
        if start < end && !self.finished.get() {
            let chunk = host.body(self.id, Side::Response, start..end);
            let mut inbox = self.inbox.borrow_mut();
            if inbox.is_empty() { *inbox = chunk } else { inbox.extend(chunk) }
        }
    }

    /// The verdict on a chunk of the response, once the flow has seen it.
    pub fn after_response_chunk(&self, host: &dyn Host) -> Verdict {
        let Half { state, buffered, ended, .. } = &self.response;
        if state.get() == State::Held && !ended.get() && !self.outbox.borrow().is_empty() {
            let stream = [
                field(":status", "200"),
                field("content-type", sse::MEDIA_TYPE),
                field("cache-control", "no-cache"),
                field("x-accel-buffering", "no"),
            ];
            self.rewrite_response_headers(host, &stream);
            state.set(State::Rewritten);
        }
        if state.get() != State::Rewritten || (ended.get() && !self.finished.get()) {
            return self.verdict(Side::Response);
        }
        self.collect(host);
        if buffered.take().is_some() {
            host.set_body(self.id, Side::Response, &self.outbox.take());
        }
        self.taken.set(0);
        Verdict::Continue
    }

    pub fn verdict(&self, side: Side) -> Verdict {
        if self.half(side).state.get() == State::Released { Verdict::Continue } else { Verdict::Hold }
    }

    /// Replaces the backend's response headers with ours.
    pub fn rewrite_response_headers(&self, host: &dyn Host, fields: &[Field<'_>]) {
        self.edit_response_headers(host, Edit { keep: Roles::STAMP | Roles::TIMING, remove: &[], set: fields });
    }

    pub fn edit_response_headers(&self, host: &dyn Host, edit: Edit<'_>) {
        let Some(headers) = self.response_headers.get() else { return };
        let extra = self.extra_headers.borrow();
        if extra.is_empty() {
            return edit.apply(host, self.id, Side::Response, headers);
        }
        let extra = extra.iter().map(|(name, value)| field(name, value));
        let set: Vec<_> = edit.set.iter().copied().chain(extra).collect();
        Edit { set: &set, ..edit }.apply(host, self.id, Side::Response, headers);
    }
}

//! Giving the client its events and its answer.

use std::borrow::Cow;

use toolweir_mcp::{Field, sse};

use crate::exchange::Exchange;
use crate::host::Side;
use crate::http::{Response, field};
use crate::io::until;
use crate::stream::State;

/// A larger response goes as a local reply, which no buffer limit applies to.
const MAX_IN_PLACE: usize = 512 << 10;
/// How long a server may take to close a stream that has carried its last event.
const LINGER_MS: u64 = 100;

impl Exchange {
    /// Sends the client a notification ahead of its answer, which makes the response an event stream.
    pub fn notify(&self, message: &str) {
        if !self.can_notify.get() {
            return;
        }
        let message = match self.event_filter.get() {
            Some(filter) => filter(message).map(Cow::from),
            None => Some(Cow::from(message)),
        };
        if let Some(message) = message {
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
        let stream = &self.stream;
        let half = &self.stream.response;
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
            let mut length = itoa::Buffer::new();
            let mut status = itoa::Buffer::new();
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
        let stream = &self.stream;
        let half = &self.stream.response;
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

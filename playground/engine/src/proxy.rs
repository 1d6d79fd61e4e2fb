//! The least of a proxy that a filter can run in: one request, whole bodies, no network and no clock.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use toolweir_mcp::{Field, Headers};
use toolweir_pipeline::{Filter, Host, LogLevel, Service, Side, StreamId, Verdict};
use toolweir_settings::Settings;

use crate::http::Http;

const STREAM: StreamId = 1;

/// One request on its way through a filter.
pub struct Proxy<S> {
    filter: Filter<S>,
    wire: Wire,
}

impl<S: Service> Proxy<S> {
    pub fn start(settings: Settings, catalogue: Option<&'static [u8]>) -> Result<Self, String> {
        let wire = Wire::default();
        let filter = Filter::start(Box::new(wire.clone()), settings, catalogue.map(Into::into))
            .map_err(|error| error.to_string())?;
        Ok(Self { filter, wire })
    }

    /// Gives the filter the client's request, or the backend's response.
    pub fn receive(&mut self, side: Side, message: Http) {
        let length = message.body.len();
        self.wire.half(side, |half| half.message = message);
        let mut verdict = match side {
            Side::Request => self.filter.on_request_headers(STREAM, length == 0),
            Side::Response => self.filter.on_response_headers(STREAM, length == 0),
        };
        if length > 0 && self.wire.0.borrow().local_reply.is_none() {
            verdict = self.filter.on_body(STREAM, side, length, true);
        }
        self.wire.half(side, |half| half.released |= verdict == Verdict::Continue);
    }

    /// Has `server` answer whatever the filter asks on the side.
    pub fn serve_callouts(&mut self, server: impl Fn(Http) -> Result<Http, String>) -> Result<(), String> {
        let wire = self.wire.clone();
        for (token, request) in (0..).map_while(|token| Some((token, wire.0.borrow().callouts.get(token)?.clone()))) {
            let reply = server(request)?;
            self.filter.on_callout(token as u32, || (reply.indexed_headers(), reply.body));
        }
        Ok(())
    }

    /// What the backend gets, if the filter let the request go.
    pub fn forwarded(&self) -> Option<Http> {
        self.wire.released(Side::Request)
    }

    /// What the client gets.
    pub fn answer(&self) -> Result<Http, String> {
        let local_reply = self.wire.0.borrow().local_reply.clone();
        let answer = local_reply.or_else(|| self.wire.released(Side::Response));
        answer.ok_or_else(|| "the filter is waiting for something that the playground cannot give".into())
    }
}

#[derive(Clone, Default)]
struct Wire(Rc<RefCell<Traffic>>);

#[derive(Default)]
struct Traffic {
    halves: [Half; 2],
    local_reply: Option<Http>,
    /// A callout's token is its position.
    callouts: Vec<Http>,
}

#[derive(Default)]
struct Half {
    message: Http,
    released: bool,
}

impl Wire {
    fn half<T>(&self, side: Side, visit: impl FnOnce(&mut Half) -> T) -> T {
        visit(&mut self.0.borrow_mut().halves[side as usize])
    }

    fn released(&self, side: Side) -> Option<Http> {
        self.half(side, |half| half.released.then(|| half.message.clone()))
    }
}

impl Host for Wire {
    fn now_ms(&self) -> u64 {
        0
    }

    /// Nothing here is secret or sent, and the same input should show the same output.
    fn random(&self, bytes: &mut [u8]) -> bool {
        bytes.fill(0x5a);
        true
    }

    fn environment(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn memory_in_use(&self) -> usize {
        0
    }

    fn log(&self, _: LogLevel, _: &str) {}

    fn define_counter(&self, _: &str) -> u32 {
        0
    }

    fn increment(&self, _: u32) {}

    fn shared_get(&self, _: &str) -> Option<(Vec<u8>, u32)> {
        None
    }

    fn shared_swap(&self, _: &str, _: &[u8], _: Option<u32>) -> bool {
        true
    }

    fn set_tick(&self, _: u32) {}

    fn call(&self, _: &str, headers: &[Field<'_>], body: &[u8], _: u32) -> Option<u32> {
        let callouts = &mut self.0.borrow_mut().callouts;
        callouts.push(Http::of(headers, body));
        u32::try_from(callouts.len() - 1).ok()
    }

    fn headers(&self, _: StreamId, side: Side) -> Headers {
        self.half(side, |half| half.message.indexed_headers())
    }

    fn set_header(&self, stream: StreamId, side: Side, field: Field<'_>) {
        self.remove_header(stream, side, field.0);
        self.half(side, |half| half.message.add(field));
    }

    fn remove_header(&self, _: StreamId, side: Side, name: &[u8]) {
        self.half(side, |half| half.message.remove(name));
    }

    fn replace_headers(&self, _: StreamId, side: Side, fields: &[Field<'_>]) {
        self.half(side, |half| half.message.headers = Http::of(fields, b"").headers);
    }

    fn clear_trailers(&self, _: StreamId, _: Side) {}

    fn body(&self, _: StreamId, side: Side, range: Range<usize>) -> Vec<u8> {
        self.half(side, |half| half.message.body.get(range).unwrap_or_default().into())
    }

    fn set_body(&self, _: StreamId, side: Side, body: &[u8]) {
        self.half(side, |half| half.message.body = body.into());
    }

    fn resume(&self, _: StreamId, side: Side) {
        self.half(side, |half| half.released = true);
    }

    fn reply(&self, _: StreamId, status: u16, headers: &[Field<'_>], body: &[u8]) {
        self.0.borrow_mut().local_reply = Some(Http::of(headers, body).with(":status", &status.to_string()));
    }

    fn reset(&self, _: StreamId) {}

    fn property(&self, _: StreamId, path: &[&str]) -> Option<Vec<u8>> {
        (path == ["xds", "cluster_name"]).then(|| b"backend".into())
    }

    fn publish(&self, _: StreamId, _: &str, _: &[u8]) {}
}

//! What a filter can ask of the proxy, whether it asks through the ABI or natively.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Direction, LocalReply, Root, Stream, Timer, World, properties};
use crate::{Abi, Filter, Headers, LogLevel, Metric, Request, Response, StreamId};

/// A context that the host has created in the module.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub root: Root,
    pub stream: Option<StreamId>,
}

/// What Envoy carries out only after the callback that asked for it has returned.
pub(crate) enum Deferred {
    Continue(Direction),
    Reply(LocalReply),
    Reset,
}

/// A set of headers or trailers that a filter can name.
#[derive(Clone, Copy)]
pub enum Map {
    /// The headers of the request or the response.
    Headers(Direction),
    /// The trailers of the request or the response.
    Trailers(Direction),
    /// The headers of the reply to a callout.
    CalloutHeaders,
    /// The trailers of the reply to a callout.
    CalloutTrailers,
    /// gRPC metadata, which is never there.
    Grpc,
}

/// The host's side of one instance of a module. Its methods are the hostcalls, and act on the current context.
pub struct VmState {
    /// The proxy lends its state for the length of a callback.
    pub(crate) world: Box<World>,
    pub(crate) contexts: BTreeMap<u32, Context>,
    pub(crate) effective: Context,
    pub(crate) deferred: Vec<(Context, Deferred)>,
    /// A callback that sends a local reply stops the chain, whatever it returns.
    pub(crate) replied: bool,
    pub(crate) configuring: bool,
    /// During `proxy_on_http_call_response`: the reply in one chunk, with no headers if the callout failed.
    pub(crate) callout_reply: Option<Response>,
}

impl VmState {
    pub(crate) fn new(root: Root) -> Self {
        Self {
            world: Box::default(),
            contexts: BTreeMap::new(),
            effective: Context { root, stream: None },
            deferred: Vec::new(),
            replied: false,
            configuring: false,
            callout_reply: None,
        }
    }

    pub(crate) fn filter(&self) -> &Filter {
        &self.world.config.filters[self.effective.root.filter]
    }

    pub(crate) fn stream(&self) -> Option<&Stream> {
        self.world.streams.get(&self.effective.stream?).map(AsRef::as_ref)
    }

    pub(crate) fn stream_mut(&mut self) -> Option<&mut Stream> {
        self.world.streams.get_mut(&self.effective.stream?).map(AsMut::as_mut)
    }

    fn defer(&mut self, action: Deferred) {
        self.deferred.push((self.effective, action));
    }

    /// Makes another context the current one, if it still exists.
    pub fn set_context(&mut self, context: u32) -> Option<()> {
        self.effective = *self.contexts.get(&context)?;
        Some(())
    }

    /// The plugin configuration, while the filter is being configured.
    pub fn configuration(&self) -> Option<&[u8]> {
        self.configuring.then(|| &*self.filter().configuration)
    }

    /// The filter's environment, as `NAME=value` entries.
    pub fn environment(&self) -> &[String] {
        &self.filter().environment
    }

    /// Logs a line.
    pub fn log(&mut self, level: LogLevel, message: String) {
        self.world.log(self.effective.root.filter, level, message);
    }

    /// The virtual time since 1970.
    pub fn wall_nanoseconds(&self) -> u64 {
        self.world.wall_nanoseconds()
    }

    /// Asks for a tick at this period; 0 stops it.
    pub fn set_tick(&mut self, period_ms: u32) {
        let tick = Timer::Tick(self.effective.root);
        match period_ms {
            0 => self.world.timers.cancel(tick),
            _ => self.world.timers.repeat(tick, Duration::from_millis(period_ms.into())),
        }
    }

    /// A map, if the filter may read it now.
    pub fn map(&self, map: Map) -> Option<&Headers> {
        let filter = self.effective.root.filter;
        match map {
            Map::Headers(direction) => self.stream()?.visible_headers(direction, filter),
            Map::Trailers(direction) => self.stream()?.visible_trailers(direction, filter),
            Map::CalloutHeaders => Some(&self.callout_reply.as_ref()?.headers).filter(|headers| !headers.is_empty()),
            Map::CalloutTrailers => self.callout_reply.as_ref()?.trailers.as_ref(),
            Map::Grpc => None,
        }
    }

    /// A map, if the filter may change it now.
    pub fn edit_map(&mut self, map: Map) -> Option<&mut Headers> {
        let filter = self.effective.root.filter;
        match map {
            Map::Headers(direction) => self.stream_mut()?.edit_headers(direction, filter),
            Map::Trailers(direction) => self.stream_mut()?.edit_trailers(direction, filter),
            Map::CalloutHeaders | Map::CalloutTrailers | Map::Grpc => None,
        }
    }

    /// As much of a body as the filter may read now.
    pub fn body(&self, direction: Direction) -> &[u8] {
        let body = self.stream().and_then(|stream| stream.visible_body(direction, self.effective.root.filter));
        body.map_or(&[], Vec::as_slice)
    }

    /// The same bytes, if the filter may change them now.
    pub fn edit_body(&mut self, direction: Direction) -> Option<&mut Vec<u8>> {
        let filter = self.effective.root.filter;
        self.stream_mut()?.edit_body(direction, filter)
    }

    /// The body of the reply to a callout, unless the callout failed.
    pub fn callout_body(&self) -> Option<&[u8]> {
        let reply = self.callout_reply.as_ref().filter(|reply| !reply.headers.is_empty())?;
        Some(reply.chunks.first().map_or(&[], Vec::as_slice))
    }

    /// Lets what the filter holds go on, once the callback has returned.
    pub fn resume(&mut self, direction: Direction) {
        let filter = self.effective.root.filter;
        if let Some(stream) = self.stream_mut() {
            // Envoy lets go of the request here, whichever direction is resumed.
            stream.hide_request(filter);
            self.defer(Deferred::Continue(direction));
        }
    }

    /// Resets the stream, once the callback has returned.
    pub fn reset(&mut self) {
        self.defer(Deferred::Reset);
    }

    /// Sends a local reply, once the callback has returned.
    pub fn reply(&mut self, status: u16, headers: Headers, body: &[u8], details: &str) {
        let mut reply = LocalReply::new(status, body, &details.replace(|c: char| c.is_ascii_whitespace(), "_"));
        reply.headers = headers;
        self.defer(Deferred::Reply(reply));
        self.replied = true;
    }

    /// Starts a callout and returns its token, unless Envoy would refuse it. A timeout of 0 is none.
    pub fn http_call(&mut self, cluster: String, request: Request, timeout_ms: i32) -> Option<u32> {
        let addressed = [":path", ":method", ":authority"].iter().all(|name| request.headers.get_bytes(name).is_some());
        if timeout_ms < 0 || !addressed || !self.world.config.clusters.contains(&cluster) {
            return None;
        }
        let timeout = (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms.unsigned_abs().into()));
        Some(self.world.dispatch(self.effective.root, cluster, request, timeout).0)
    }

    /// An attribute, by a path whose segments are joined with zero bytes.
    pub fn property(&self, path: &str) -> Option<Vec<u8>> {
        properties::get(&self.world, self.filter(), self.stream(), path)
    }

    /// Sets filter state, if the context is a stream's.
    pub fn set_property(&mut self, key: &str, value: &[u8]) -> Option<()> {
        let higress = self.filter().module.abi() == Abi::Higress;
        let stream = self.stream_mut()?;
        match key {
            "clear_route_cache" if higress => stream.route_pinned = value == b"off",
            // A stream has one limit for both directions, so the later of the two counts.
            "set_decoder_buffer_limit" | "set_encoder_buffer_limit" if higress => {
                if let Ok(limit) = String::from_utf8_lossy(value).parse::<u32>() {
                    stream.buffer_limit = limit as usize;
                }
            }
            _ => {}
        }
        stream.filter_state.insert(["wasm.", key].concat(), value.to_vec());
        Some(())
    }

    /// A value that all workers share, and its version.
    pub fn shared_data(&self, key: &[u8]) -> Option<(Vec<u8>, u32)> {
        self.world.shared.get(&self.filter().vm_id, key).cloned()
    }

    /// Writes a shared value, unless it exists and `version` is neither its own nor 0.
    pub fn set_shared_data(&mut self, key: &[u8], value: &[u8], version: u32) -> bool {
        let vm_id = self.filter().vm_id.clone();
        self.world.shared.set(vm_id, key, value, version)
    }

    /// The number of a metric, which starts as `empty` if it is new.
    pub fn define_metric(&mut self, name: String, empty: Metric) -> u32 {
        self.world.shared.define_metric(name, empty)
    }

    /// A metric, by its number.
    pub fn metric_mut(&mut self, metric: u32) -> Option<&mut Metric> {
        self.world.shared.metric_mut(metric)
    }
}

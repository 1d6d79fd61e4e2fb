//! The proxy's hostcalls as a [`Host`].

use std::ops::Range;

use toolweir_host_test as host;
use toolweir_host_test::native::{Hostcalls, Map, VmState};
use toolweir_host_test::proxy::Direction;
use toolweir_mcp::{Field, Headers};
use toolweir_pipeline::{Host, LogLevel, Side, StreamId};
use toolweir_settings::names::REPLY_DETAILS;

#[derive(Clone)]
pub(super) struct NativeHost(pub Hostcalls);

impl NativeHost {
    pub fn configuration(&self) -> Vec<u8> {
        self.get(|vm| vm.configuration().map(Vec::from)).unwrap_or_default()
    }

    pub fn callout_reply(&self) -> (Headers, Vec<u8>) {
        self.get(|vm| Some((vm.map(Map::CalloutHeaders)?.iter().collect(), vm.callout_body()?.to_vec())))
            .unwrap_or_default()
    }

    fn get<T>(&self, hostcall: impl FnOnce(&mut VmState) -> Option<T>) -> Option<T> {
        self.0.with(hostcall).flatten()
    }

    /// Does nothing if the stream is gone.
    fn on<T>(&self, stream: StreamId, hostcall: impl FnOnce(&mut VmState) -> T) -> Option<T> {
        self.get(|vm| vm.set_context(stream).map(|()| hostcall(vm)))
    }

    /// As in a module, a change that the proxy refuses ends the stream.
    fn change(&self, stream: StreamId, change: impl FnOnce(&mut VmState) -> Option<()>) {
        self.on(stream, |vm| change(vm).unwrap_or_else(|| vm.reset()));
    }

    fn change_map(&self, stream: StreamId, map: Map, change: impl FnOnce(&mut host::Headers)) {
        self.change(stream, |vm| vm.edit_map(map).map(change));
    }
}

fn direction(side: Side) -> Direction {
    match side {
        Side::Request => Direction::Request,
        Side::Response => Direction::Response,
    }
}

fn map_of(fields: &[Field<'_>]) -> host::Headers {
    fields.iter().copied().collect()
}

impl Host for NativeHost {
    fn now_ms(&self) -> u64 {
        self.0.with(|vm| vm.wall_nanoseconds() / 1_000_000).unwrap_or_default()
    }

    fn random(&self, bytes: &mut [u8]) -> bool {
        getrandom::fill(bytes).is_ok()
    }

    fn environment(&self) -> Vec<(String, String)> {
        let entries = self.0.with(|vm| vm.environment().to_vec()).unwrap_or_default();
        let pairs = entries.iter().filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Only a module has a memory of its own to measure.
    fn memory_in_use(&self) -> usize {
        0
    }

    fn log(&self, level: LogLevel, message: &str) {
        let level = match level {
            LogLevel::Warning => host::LogLevel::Warn,
            LogLevel::Error => host::LogLevel::Error,
        };
        self.0.with(|vm| vm.log(level, message.into()));
    }

    fn define_counter(&self, name: &str) -> u32 {
        self.0.with(|vm| vm.define_metric(name.into(), host::Metric::Counter(0))).unwrap_or_default()
    }

    fn increment(&self, counter: u32) {
        self.0.with(|vm| {
            if let Some(host::Metric::Counter(count)) = vm.metric_mut(counter) {
                *count += 1;
            }
        });
    }

    fn shared_get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        self.get(|vm| vm.shared_data(key.as_bytes()))
    }

    fn shared_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        // This version creates a key that is missing, and matches none that exists.
        let version = version.unwrap_or(u32::MAX);
        self.0.with(|vm| vm.set_shared_data(key.as_bytes(), value, version)).unwrap_or_default()
    }

    fn set_tick(&self, period_ms: u32) {
        self.0.with(|vm| vm.set_tick(period_ms));
    }

    fn call(&self, cluster: &str, headers: &[Field<'_>], body: &[u8], timeout_ms: u32) -> Option<u32> {
        let mut request = host::Request::default();
        request.headers = map_of(headers);
        if !body.is_empty() {
            request = request.with_body(body);
        }
        self.get(|vm| vm.http_call(cluster.into(), request, timeout_ms.cast_signed()))
    }

    fn headers(&self, stream: StreamId, side: Side) -> Headers {
        let read = |vm: &mut VmState| Some(vm.map(Map::Headers(direction(side)))?.iter().collect());
        self.on(stream, read).flatten().unwrap_or_default()
    }

    fn set_header(&self, stream: StreamId, side: Side, (name, value): Field<'_>) {
        self.change_map(stream, Map::Headers(direction(side)), |headers| headers.set(name, value));
    }

    fn remove_header(&self, stream: StreamId, side: Side, name: &[u8]) {
        self.change_map(stream, Map::Headers(direction(side)), |headers| headers.remove(name));
    }

    fn replace_headers(&self, stream: StreamId, side: Side, fields: &[Field<'_>]) {
        self.change_map(stream, Map::Headers(direction(side)), |headers| *headers = map_of(fields));
    }

    fn clear_trailers(&self, stream: StreamId, side: Side) {
        self.change_map(stream, Map::Trailers(direction(side)), |trailers| *trailers = host::Headers::default());
    }

    fn body(&self, stream: StreamId, side: Side, range: Range<usize>) -> Vec<u8> {
        let read = |vm: &mut VmState| {
            let rest = vm.body(direction(side)).get(range.start..).unwrap_or_default();
            rest[..rest.len().min(range.len())].to_vec()
        };
        self.on(stream, read).unwrap_or_default()
    }

    fn set_body(&self, stream: StreamId, side: Side, body: &[u8]) {
        self.change(stream, |vm| vm.edit_body(direction(side)).map(|held| body.clone_into(held)));
    }

    fn resume(&self, stream: StreamId, side: Side) {
        self.on(stream, |vm| vm.resume(direction(side)));
    }

    fn reply(&self, stream: StreamId, status: u16, headers: &[Field<'_>], body: &[u8]) {
        self.on(stream, |vm| vm.reply(status, map_of(headers), body, REPLY_DETAILS));
    }

    fn reset(&self, stream: StreamId) {
        self.on(stream, VmState::reset);
    }

    fn property(&self, stream: StreamId, path: &[&str]) -> Option<Vec<u8>> {
        self.on(stream, |vm| vm.property(&path.join("\0")))?
    }

    fn publish(&self, stream: StreamId, key: &str, value: &[u8]) {
        self.on(stream, |vm| vm.set_property(key, value));
    }
}

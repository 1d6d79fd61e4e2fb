//! All that the flows ask of a proxy.

use std::ops::Range;

use toolweir_mcp::{Field, Headers};

/// How often to try [`Host::shared_swap`]. It fails only when another worker's succeeds, so a sound host never gets here.
pub const MAX_SWAPS: usize = 1000;

/// One client request and its response.
pub type StreamId = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Request,
    Response,
}

/// What the proxy does with the headers or bytes that a callback was about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Continue,
    /// Keep them, and whatever follows, until a later verdict or [`Host::resume`].
    Hold,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogLevel {
    Warning,
    Error,
}

/// No method calls back into the [`Filter`](crate::Filter).
pub trait Host {
    /// Milliseconds since 1970.
    fn now_ms(&self) -> u64;
    /// Fills `bytes` from a secure source, and says whether it could.
    fn random(&self, bytes: &mut [u8]) -> bool;
    fn environment(&self) -> Vec<(String, String)>;
    /// The bytes that the module has allocated and not freed.
    fn memory_in_use(&self) -> usize;
    fn log(&self, level: LogLevel, message: &str);
    fn define_counter(&self, name: &str) -> u32;
    fn increment(&self, counter: u32);
    /// A value that all workers share, with the version to give to [`Host::shared_swap`].
    fn shared_get(&self, key: &str) -> Option<(Vec<u8>, u32)>;
    /// Writes a shared value if it still has `version`, or with `None` if there is none yet.
    fn shared_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool;
    /// Asks for `on_tick` at this period; 0 stops it.
    fn set_tick(&self, period_ms: u32);
    /// Starts a callout, whose whole reply comes to `on_callout` with the token returned here.
    fn call(&self, cluster: &str, headers: &[Field<'_>], body: &[u8], timeout_ms: u32) -> Option<u32>;

    fn headers(&self, stream: StreamId, side: Side) -> Headers;
    fn set_header(&self, stream: StreamId, side: Side, field: Field<'_>);
    fn remove_header(&self, stream: StreamId, side: Side, name: &[u8]);
    fn replace_headers(&self, stream: StreamId, side: Side, fields: &[Field<'_>]);
    fn clear_trailers(&self, stream: StreamId, side: Side);
    /// Part of the body that the proxy holds.
    fn body(&self, stream: StreamId, side: Side, range: Range<usize>) -> Vec<u8>;
    /// Replaces all the body that the proxy holds.
    fn set_body(&self, stream: StreamId, side: Side, body: &[u8]);
    fn resume(&self, stream: StreamId, side: Side);
    /// Answers the client in place of any backend.
    fn reply(&self, stream: StreamId, status: u16, headers: &[Field<'_>], body: &[u8]);
    fn reset(&self, stream: StreamId);
    /// One of Envoy's attributes, such as `["xds", "cluster_name"]`.
    fn property(&self, stream: StreamId, path: &[&str]) -> Option<Vec<u8>>;
    /// Sets filter state for later filters and access logs.
    fn publish(&self, stream: StreamId, key: &str, value: &[u8]);
}

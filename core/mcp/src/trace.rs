//! W3C trace context, which MCP carries in `_meta`.
//!
//! Rule: MCP 2026-07-28, Overview, "OpenTelemetry trace context". A value that breaks its format is not passed on.

use crate::header_value::is_plain;

pub const PARENT: &str = "traceparent";
pub const STATE: &str = "tracestate";
pub const BAGGAGE: &str = "baggage";

/// The size that W3C Baggage has every platform pass on.
const MAX_LIST_BYTES: usize = 8192;

/// The trace's id, if `parent` is a valid `traceparent`.
pub fn trace_id(parent: &str) -> Option<&str> {
    let mut fields = parent.split('-');
    let is_hex = |field: &str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let mut next = |length| fields.next().filter(|field| field.len() == length && is_hex(field));
    let version = next(2)?;
    let trace = next(32)?;
    let span = next(16)?;
    let _flags = next(2)?;
    let is_zero = |id: &str| id.bytes().all(|byte| byte == b'0');
    // A later version may have more fields.
    let ends_well = fields.next().is_none() || (version != "00" && is_list(parent));
    (version != "ff" && ends_well && !is_zero(trace) && !is_zero(span)).then_some(trace)
}

/// Whether a `tracestate` or `baggage` can travel in a header.
pub fn is_list(text: &str) -> bool {
    (1..=MAX_LIST_BYTES).contains(&text.len()) && is_plain(text)
}

//! The proxy as the flows see it.
//!
//! Every `unsafe` block is one hostcall, given pointers and lengths of slices that outlive it.

use std::cell::Cell;
use std::ops::Range;

use toolweir_mcp::{Field, Headers};
use toolweir_pipeline::{Host, LogLevel, Side, StreamId};

use crate::abi::{self, OK, buffer, map, returned};
use crate::pairs;

thread_local! {
    /// The context that hostcalls act on: that of the running callback, until it is changed.
    pub static CONTEXT: Cell<u32> = const { Cell::new(0) };
}

pub struct Proxy;

/// Aims hostcalls at a stream. If that fails they must not be made, or they would hit another.
#[inline]
fn aim(stream: StreamId) -> bool {
    let aimed = CONTEXT.get() == stream || abi::proxy_set_effective_context(stream) == OK;
    if aimed {
        CONTEXT.set(stream);
    }
    aimed
}

fn by_side(side: Side, request: u32, response: u32) -> u32 {
    if side == Side::Request { request } else { response }
}

fn header_map(side: Side) -> u32 {
    by_side(side, map::REQUEST_HEADERS, map::RESPONSE_HEADERS)
}

fn body_buffer(side: Side) -> u32 {
    by_side(side, buffer::REQUEST_BODY, buffer::RESPONSE_BODY)
}

pub fn read_map(map: u32) -> Headers {
    pairs::decode(
        unsafe { returned(|data, size| abi::proxy_get_header_map_pairs(map, data, size)) }.unwrap_or_default(),
    )
}

pub fn read_buffer(buffer: u32, range: Range<usize>) -> Vec<u8> {
    let read =
        || unsafe { returned(|data, size| abi::proxy_get_buffer_bytes(buffer, range.start, range.len(), data, size)) };
    (!range.is_empty()).then(read).flatten().unwrap_or_default()
}

/// A change that the proxy did not make would send on what we meant to replace, so the stream ends.
fn must(stream: StreamId, change: impl FnOnce() -> u32) {
    if aim(stream) && change() != OK {
        abi::proxy_close_stream(0);
    }
}

impl Host for Proxy {
    fn now_ms(&self) -> u64 {
        let mut nanoseconds = 0;
        abi::proxy_get_current_time_nanoseconds(&mut nanoseconds);
        nanoseconds / 1_000_000
    }

    fn random(&self, bytes: &mut [u8]) -> bool {
        unsafe { abi::random_get(bytes.as_mut_ptr(), bytes.len()) == OK }
    }

    fn environment(&self) -> Vec<(String, String)> {
        let mut count = 0;
        let mut size = 0;
        abi::environ_sizes_get(&mut count, &mut size);
        let (mut pointers, mut text) = (vec![std::ptr::null_mut(); count], vec![0; size]);
        if count > 0 {
            unsafe { abi::environ_get(pointers.as_mut_ptr(), text.as_mut_ptr()) };
        }
        let text = String::from_utf8_lossy(&text);
        text.split('\0')
            .filter_map(|entry| entry.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn memory_in_use(&self) -> usize {
        crate::heap::in_use()
    }

    fn log(&self, level: LogLevel, message: &str) {
        let level = if level == LogLevel::Warning { 3 } else { 4 };
        unsafe { abi::proxy_log(level, message.as_ptr(), message.len()) };
    }

    fn define_counter(&self, name: &str) -> u32 {
        let mut counter = 0;
        unsafe { abi::proxy_define_metric(0, name.as_ptr(), name.len(), &mut counter) };
        counter
    }

    fn increment(&self, counter: u32) {
        abi::proxy_increment_metric(counter, 1);
    }

    fn shared_get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        let mut version = 0;
        let value = unsafe {
            returned(|data, size| abi::proxy_get_shared_data(key.as_ptr(), key.len(), data, size, &mut version))
        };
        Some((value?, version))
    }

    fn shared_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        // Version 0 always writes. Any other creates a key that is missing, and this one matches none that exists.
        let version = version.unwrap_or(u32::MAX);
        unsafe { abi::proxy_set_shared_data(key.as_ptr(), key.len(), value.as_ptr(), value.len(), version) == OK }
    }

    fn set_tick(&self, period_ms: u32) {
        abi::proxy_set_tick_period_milliseconds(period_ms);
    }

    fn call(&self, cluster: &str, headers: &[Field<'_>], body: &[u8], timeout_ms: u32) -> Option<u32> {
        let headers = pairs::encode(headers);
        let trailers = pairs::encode(&[]);
        let mut token = 0;
        let status = unsafe {
            abi::proxy_http_call(
                cluster.as_ptr(),
                cluster.len(),
                headers.as_ptr(),
                headers.len(),
                body.as_ptr(),
                body.len(),
                trailers.as_ptr(),
                trailers.len(),
                timeout_ms,
                &mut token,
            )
        };
        (status == OK).then_some(token)
    }

    fn headers(&self, stream: StreamId, side: Side) -> Headers {
        if aim(stream) { read_map(header_map(side)) } else { Headers::default() }
    }

    fn set_header(&self, stream: StreamId, side: Side, (name, value): Field<'_>) {
        must(stream, || unsafe {
            abi::proxy_replace_header_map_value(
                header_map(side),
                name.as_ptr(),
                name.len(),
                value.as_ptr(),
                value.len(),
            )
        });
    }

    fn remove_header(&self, stream: StreamId, side: Side, name: &[u8]) {
        must(stream, || unsafe { abi::proxy_remove_header_map_value(header_map(side), name.as_ptr(), name.len()) });
    }

    fn replace_headers(&self, stream: StreamId, side: Side, fields: &[Field<'_>]) {
        let pairs = pairs::encode(fields);
        must(stream, || unsafe { abi::proxy_set_header_map_pairs(header_map(side), pairs.as_ptr(), pairs.len()) });
    }

    fn clear_trailers(&self, stream: StreamId, side: Side) {
        let map = by_side(side, map::REQUEST_TRAILERS, map::RESPONSE_TRAILERS);
        let none = pairs::encode(&[]);
        must(stream, || unsafe { abi::proxy_set_header_map_pairs(map, none.as_ptr(), none.len()) });
    }

    fn body(&self, stream: StreamId, side: Side, range: Range<usize>) -> Vec<u8> {
        if aim(stream) { read_buffer(body_buffer(side), range) } else { Vec::new() }
    }

    fn set_body(&self, stream: StreamId, side: Side, body: &[u8]) {
        must(stream, || unsafe {
            abi::proxy_set_buffer_bytes(body_buffer(side), 0, i32::MAX as usize, body.as_ptr(), body.len())
        });
    }

    fn resume(&self, stream: StreamId, side: Side) {
        must(stream, || abi::proxy_continue_stream(by_side(side, 0, 1)));
    }

    fn reply(&self, stream: StreamId, status: u16, headers: &[Field<'_>], body: &[u8]) {
        let details = toolweir_settings::names::REPLY_DETAILS;
        let headers = pairs::encode(headers);
        must(stream, || unsafe {
            abi::proxy_send_local_response(
                status.into(),
                details.as_ptr(),
                details.len(),
                body.as_ptr(),
                body.len(),
                headers.as_ptr(),
                headers.len(),
                -1,
            )
        });
    }

    fn reset(&self, stream: StreamId) {
        must(stream, || abi::proxy_close_stream(1));
    }

    fn property(&self, stream: StreamId, path: &[&str]) -> Option<Vec<u8>> {
        let path = path.join("\0");
        aim(stream)
            .then(|| unsafe { returned(|data, size| abi::proxy_get_property(path.as_ptr(), path.len(), data, size)) })?
    }

    fn publish(&self, stream: StreamId, key: &str, value: &[u8]) {
        if aim(stream) {
            unsafe { abi::proxy_set_property(key.as_ptr(), key.len(), value.as_ptr(), value.len()) };
        }
    }
}

//! The imports of proxy-wasm 0.2.1 and of WASI that the filters use.

pub const OK: u32 = 0;

pub mod map {
    pub const REQUEST_HEADERS: u32 = 0;
    pub const REQUEST_TRAILERS: u32 = 1;
    pub const RESPONSE_HEADERS: u32 = 2;
    pub const RESPONSE_TRAILERS: u32 = 3;
    pub const CALLOUT_HEADERS: u32 = 6;
}

pub mod buffer {
    pub const REQUEST_BODY: u32 = 0;
    pub const RESPONSE_BODY: u32 = 1;
    pub const CALLOUT_BODY: u32 = 4;
    pub const PLUGIN_CONFIG: u32 = 7;
}

type In = *const u8;
type Out = *mut *mut u8;

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    pub safe fn proxy_set_effective_context(context: u32) -> u32;
    pub safe fn proxy_set_tick_period_milliseconds(period: u32) -> u32;
    pub safe fn proxy_continue_stream(side: u32) -> u32;
    pub safe fn proxy_close_stream(side: u32) -> u32;
    pub safe fn proxy_increment_metric(metric: u32, by: i64) -> u32;
    pub safe fn proxy_get_current_time_nanoseconds(time: &mut u64) -> u32;
    pub fn proxy_log(level: u32, message: In, size: usize) -> u32;
    pub fn proxy_define_metric(kind: u32, name: In, size: usize, metric: &mut u32) -> u32;
    pub fn proxy_get_header_map_pairs(map: u32, data: Out, size: *mut usize) -> u32;
    pub fn proxy_set_header_map_pairs(map: u32, data: In, size: usize) -> u32;
    pub fn proxy_replace_header_map_value(map: u32, name: In, name_size: usize, value: In, size: usize) -> u32;
    pub fn proxy_remove_header_map_value(map: u32, name: In, size: usize) -> u32;
    pub fn proxy_get_buffer_bytes(buffer: u32, start: usize, length: usize, data: Out, size: *mut usize) -> u32;
    pub fn proxy_set_buffer_bytes(buffer: u32, start: usize, length: usize, data: In, size: usize) -> u32;
    pub fn proxy_get_property(path: In, path_size: usize, data: Out, size: *mut usize) -> u32;
    pub fn proxy_set_property(path: In, path_size: usize, value: In, size: usize) -> u32;
    pub fn proxy_get_shared_data(key: In, key_size: usize, data: Out, size: *mut usize, version: &mut u32) -> u32;
    pub fn proxy_set_shared_data(key: In, key_size: usize, value: In, size: usize, version: u32) -> u32;
    pub fn proxy_send_local_response(
        status: u32,
        details: In,
        details_size: usize,
        body: In,
        body_size: usize,
        headers: In,
        headers_size: usize,
        grpc_status: i32,
    ) -> u32;
    pub fn proxy_http_call(
        cluster: In,
        cluster_size: usize,
        headers: In,
        headers_size: usize,
        body: In,
        body_size: usize,
        trailers: In,
        trailers_size: usize,
        timeout_ms: u32,
        token: &mut u32,
    ) -> u32;
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    pub safe fn environ_sizes_get(count: &mut usize, size: &mut usize) -> u32;
    pub fn environ_get(pointers: *mut *mut u8, text: *mut u8) -> u32;
    pub fn random_get(bytes: *mut u8, size: usize) -> u32;
}

/// Memory for the host to fill, which [`returned`] takes back.
pub fn allocate(size: usize) -> *mut u8 {
    Box::into_raw(Box::<[u8]>::new_uninit_slice(size)).cast()
}

/// The bytes that a hostcall returns.
///
/// # Safety
/// If `call` returns [`OK`], it must have stored null, or a filled block from [`allocate`] and its size.
#[inline]
pub unsafe fn returned(call: impl FnOnce(Out, *mut usize) -> u32) -> Option<Vec<u8>> {
    let mut data = std::ptr::null_mut();
    let mut size = 0;
    if call(&mut data, &mut size) != OK {
        return None;
    }
    Some(if data.is_null() || size == 0 { Vec::new() } else { unsafe { Vec::from_raw_parts(data, size, size) } })
}

//! Writing JSON-RPC messages. An id is always raw JSON, so it goes back exactly as it came.

use toolweir_json::{Object, object};

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// Legacy only.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// Legacy only.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
}

/// A request, or with no id a notification.
pub fn request(id: Option<&str>, method: &str, params: impl FnOnce(&mut Object<'_>)) -> String {
    envelope(id, |message| _ = message.string("method", method).object("params", params))
}

pub fn result(id: &str, result: impl FnOnce(&mut Object<'_>)) -> String {
    let mut out = String::with_capacity(4096);
    out.extend([r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#]);
    Object::write(&mut out, result);
    out.push('}');
    out
}

/// [`result`], for one that is JSON already.
pub fn with_result(id: &str, result: &str) -> String {
    envelope(Some(id), |message| _ = message.raw("result", result))
}

/// An error. An unreadable id is left out, since `null` fails MCP's schema.
pub fn error(id: Option<&str>, code: i64, message: &str, data: Option<&str>) -> String {
    envelope(id, |envelope| {
        envelope.object("error", |error| {
            error.raw("code", &code.to_string()).string("message", message);
            if let Some(data) = data {
                error.raw("data", data);
            }
        });
    })
}

fn envelope(id: Option<&str>, rest: impl FnOnce(&mut Object<'_>)) -> String {
    object(|message| {
        message.members().push_str(r#""jsonrpc":"2.0""#);
        if let Some(id) = id {
            message.raw("id", id);
        }
        rest(message);
    })
}

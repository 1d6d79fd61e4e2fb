//! Values of `Mcp-Name` and `Mcp-Param-*`, which carry any text as `=?base64?...?=`.
//!
//! Rule: MCP 2026-07-28, Streamable HTTP, "Value Encoding". Our choice: only canonical base64 in the
//! standard alphabet is read, so that no two readers can decode one header differently.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const OPEN: &str = "=?base64?";
const CLOSE: &str = "?=";

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("has characters outside visible ASCII")]
    NotAscii,
    #[error("is not canonical base64 of UTF-8 text")]
    BadBase64,
}

/// A header that is never encoded.
pub fn literal(value: &[u8]) -> Result<&str, Flaw> {
    let visible = value.iter().all(|byte| matches!(byte, b'\t' | b' '..=b'~'));
    str::from_utf8(value).ok().filter(|_| visible).ok_or(Flaw::NotAscii)
}

pub fn decode(value: &[u8]) -> Result<Cow<'_, str>, Flaw> {
    let text = literal(value)?;
    if !is_marked(text) {
        return Ok(text.into());
    }
    let encoded = text.get(OPEN.len()..text.len() - CLOSE.len());
    let decoded = encoded.and_then(|encoded| String::from_utf8(STANDARD.decode(encoded).ok()?).ok());
    decoded.map(Cow::Owned).ok_or(Flaw::BadBase64)
}

/// Whether a header is this very text, and needs no decoding to be seen so.
#[inline(never)]
pub fn is_verbatim(value: &[u8], text: &str) -> bool {
    value == text.as_bytes() && value.first() != Some(&b'=') && value.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn encode(text: &str) -> Cow<'_, str> {
    if is_plain(text) && !is_marked(text) { text.into() } else { [OPEN, &STANDARD.encode(text), CLOSE].concat().into() }
}

/// Whether the text survives in a header as it is.
pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim_ascii().len() == text.len()
}

fn is_marked(text: &str) -> bool {
    text.starts_with(OPEN) && text.ends_with(CLOSE)
}

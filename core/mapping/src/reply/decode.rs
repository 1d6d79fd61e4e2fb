//! Undoes a reply's content coding and charset, and tells text from binary.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use super::Reply;
use crate::check::excerpt;
use crate::media::MediaType;

#[derive(Debug, thiserror::Error)]
pub(super) enum Undecodable {
    #[error("its reply is larger than the gateway's limit of {0} bytes (limits.reply); ask for less at a time")]
    TooLarge(usize),
    #[error("its reply has the content-encoding '{0}', and the gateway reads only gzip and deflate")]
    UnknownCoding(String),
    #[error("its compressed reply is damaged or cut short")]
    Damaged,
}

pub(super) enum Content<'a> {
    Empty,
    Text(Cow<'a, str>),
    Binary(&'a [u8]),
}

pub(super) fn decompress<'a>(reply: &Reply<'a>, limit: usize) -> Result<Cow<'a, [u8]>, Undecodable> {
    let mut body = Cow::Borrowed(reply.body);
    // The reply to a HEAD names the coding of a body that it does not have.
    let codings = reply.content_encoding.filter(|_| !body.is_empty());
    for coding in codings.into_iter().flat_map(|codings| codings.rsplit(',')) {
        if body.len() > limit {
            break;
        }
        body = match coding.trim_ascii().to_ascii_lowercase().as_str() {
            "" | "identity" => continue,
            "gzip" | "x-gzip" => read(&mut MultiGzDecoder::new(&*body), limit)?.into(),
            "deflate" => read(&mut ZlibDecoder::new(&*body), limit)?.into(),
            unknown => return Err(Undecodable::UnknownCoding(excerpt(unknown).into_owned())),
        };
    }
    if reply.is_too_large || body.len() > limit { Err(Undecodable::TooLarge(limit)) } else { Ok(body) }
}

/// Stops one byte past the limit.
fn read(decoder: &mut dyn Read, limit: usize) -> Result<Vec<u8>, Undecodable> {
    let mut bytes = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes).map_err(|_| Undecodable::Damaged)?;
    Ok(bytes)
}

pub(super) fn classify<'a>(media: MediaType<'_>, body: &'a [u8]) -> Content<'a> {
    const BINARY: [&str; 6] = ["image/", "audio/", "video/", "font/", "application/octet-stream", "application/pdf"];
    if body.is_empty() {
        return Content::Empty;
    }
    // SVG is XML: models read it as text, and their APIs refuse it as an image.
    if media.is_json() || media.starts_with("text/") || media.has_syntax("xml") {
        return Content::Text(text(media, body));
    }
    if BINARY.iter().any(|prefix| media.starts_with(prefix)) {
        return Content::Binary(body);
    }
    // NDJSON, YAML, SQL and the many other textual `application/` types, or a reply with no type.
    let text = text(media, body);
    let is_binary = |character| matches!(character, '\0'..='\u{8}' | char::REPLACEMENT_CHARACTER);
    if text.contains(is_binary) { Content::Binary(body) } else { Content::Text(text) }
}

/// A byte order mark overrides the declared charset, and UTF-8 is assumed without either (WHATWG Encoding).
fn text<'a>(media: MediaType<'_>, body: &'a [u8]) -> Cow<'a, str> {
    let encoding =
        media.charset().and_then(|label| Encoding::for_label_no_replacement(label.as_bytes())).unwrap_or(UTF_8);
    // The common case, with SIMD.
    if encoding == UTF_8
        && let Ok(text) = simdutf8::basic::from_utf8(body)
    {
        return text.strip_prefix('\u{feff}').unwrap_or(text).into();
    }
    encoding.decode(body).0
}

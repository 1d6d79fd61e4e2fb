//! The scanner: RFC 8259 and nothing more, so no byte order mark, comment or `NaN`.

use crate::duplicates::Duplicates;
use crate::skip::{DENSE, past_escapes};
use crate::text::{BLOCK, escaped_char, escaped_unit, next_special_far, special_bytes};
use crate::value::{Document, Kind};

/// How many arrays and objects of a request may be open at once.
pub const MAX_DEPTH: usize = 128;
/// A reply wraps what a request held, and is not walked to its bottom, so it may go deeper.
const MAX_REPLY_DEPTH: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{fault} at byte {at}")]
pub struct ScanError {
    pub fault: Fault,
    pub at: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("invalid UTF-8")]
    NotUtf8,
    #[error("a byte order mark")]
    ByteOrderMark,
    #[error("the text ends too early")]
    Truncated,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("an invalid escape in a string")]
    BadEscape,
    #[error("an unescaped control character in a string")]
    ControlCharacter,
    #[error("more text after the value")]
    TrailingBytes,
    #[error("nesting deeper than {0} levels")]
    TooDeep(usize),
    #[error("a repeated key")]
    DuplicateKey(String),
    #[error("more than 4 GiB")]
    TooLong,
}

/// Scans a request. Repeated keys and lone surrogates are refused: parsers disagree on them.
pub fn scan(bytes: &[u8]) -> Result<Document<'_>, ScanError> {
    read::<true>(text_of(bytes)?, MAX_DEPTH)
}

/// Scans what a server said, taking whatever the grammar allows.
///
/// The whole text is validated, but containers `depth` levels down show only their raw text and
/// look empty. With a `depth` of 0 only the root is recorded; `usize::MAX` records everything.
pub fn scan_reply(bytes: &[u8], depth: usize) -> Result<Document<'_>, ScanError> {
    scan_reply_text(text_of(bytes)?, depth)
}

/// [`scan_reply`], for what is known to be UTF-8.
#[inline(never)]
pub fn scan_reply_text(text: &str, depth: usize) -> Result<Document<'_>, ScanError> {
    read::<false>(text, depth)
}

fn text_of(bytes: &[u8]) -> Step<&str> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| fail(Fault::NotUtf8, error.valid_up_to()))
}

/// The position after a token, or the error.
type Step<T = usize> = Result<T, ScanError>;

/// An array or object that has not been closed yet.
#[derive(Clone, Copy, Default)]
struct Open {
    closer: u8,
    node: u32,
    keys: u32,
}

fn read<const STRICT: bool>(text: &str, recorded_depth: usize) -> Step<Document<'_>> {
    if text.as_bytes().first_chunk() == Some(b"\xef\xbb\xbf") {
        return Err(fail(Fault::ByteOrderMark, 0));
    }
    u32::try_from(text.len()).map_err(|_| fail(Fault::TooLong, 0))?;
    let expected_nodes = if STRICT { 16 + text.len().min(1 << 17) / 8 } else { 1 << recorded_depth.min(5) };
    let mut document = Document { text, nodes: Vec::with_capacity(expected_nodes), has_lone_surrogate: false };
    values::<STRICT>(&mut document, recorded_depth)?;
    Ok(document)
}

#[inline(always)]
fn values<const STRICT: bool>(document: &mut Document<'_>, recorded_depth: usize) -> Step<()> {
    let bytes = document.text.as_bytes();
    let limit = if STRICT { MAX_DEPTH } else { MAX_REPLY_DEPTH };
    let records = |depth| STRICT || depth <= recorded_depth;
    let mut duplicates = Duplicates::default();
    let mut open = Open::default();
    let mut outer = Vec::with_capacity(8);
    let mut at = 0;
    loop {
        let mut depth = outer.len();
        if open.closer == b'}' {
            let (start, b'"') = token(bytes, at) else { return Err(expected("a key", bytes, at)) };
            let (end, escaped) = string::<STRICT>(bytes, start, &mut document.has_lone_surrogate)?;
            if records(depth) {
                document.push(Kind::String, start..end, escaped);
            }
            open.keys += 1;
            at = match token(bytes, end) {
                (colon, b':') => colon + 1,
                (other, _) => return Err(expected("':'", bytes, other)),
            };
        }
        let (start, first) = token(bytes, at);
        let (kind, escaped);
        (kind, (at, escaped)) = if first == b'"' {
            (Kind::String, string::<STRICT>(bytes, start, &mut document.has_lone_surrogate)?)
        } else if first <= b'9' {
            (Kind::Number, (number(bytes, start)?, false))
        } else if first | 0x20 != b'{' {
            let (kind, end) = word(bytes, start)?;
            (kind, (end, false))
        } else {
            if depth == limit {
                return Err(fail(Fault::TooDeep(limit), start));
            }
            // In ASCII, each closing bracket comes two after its opening one.
            let kind = if first == b'{' { Kind::Object } else { Kind::Array };
            let closer = first + 2;
            let (inside, next) = token(bytes, start + 1);
            if next != closer {
                outer.push(std::mem::replace(&mut open, Open { closer, node: document.nodes.len() as u32, keys: 0 }));
                if records(depth) {
                    document.push(kind, start..start, false);
                }
                at = inside;
                continue;
            }
            (kind, (inside + 1, false))
        };
        if records(depth) {
            document.push(kind, start..at, escaped);
        }
        loop {
            let (here, byte) = token(bytes, at);
            if depth == 0 {
                return if here == bytes.len() { Ok(()) } else { Err(fail(Fault::TrailingBytes, here)) };
            }
            at = here + 1;
            if byte == b',' {
                break;
            }
            if byte != open.closer {
                return Err(expected(if open.closer == b'}' { "',' or '}'" } else { "',' or ']'" }, bytes, here));
            }
            depth -= 1;
            if records(depth) {
                document.close(open.node as usize, at);
            }
            if STRICT && open.keys > 1 {
                duplicates.refuse(document, open.node as usize, open.keys as usize)?;
            }
            open = outer.pop().unwrap_or_default();
        }
    }
}

/// The next byte that is not white space, with its position; 0 at the end of the text.
#[inline(always)]
fn token(bytes: &[u8], mut at: usize) -> (usize, u8) {
    loop {
        let byte = byte_at(bytes, at);
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            return (at, byte);
        }
        at += 1;
    }
}

#[inline(always)]
fn byte_at(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or_default()
}

/// The end of the string that opens at `start`, and whether it holds an escape.
#[inline(always)]
fn string<const STRICT: bool>(bytes: &[u8], start: usize, lone_surrogate: &mut bool) -> Step<(usize, bool)> {
    let mut at = start + 1;
    // Most strings end within two blocks.
    if let Some([first, second]) =
        bytes.get(at..).and_then(|rest| rest.first_chunk::<{ 2 * BLOCK }>()?.as_chunks().0.first_chunk())
    {
        at += match special_bytes(first) {
            0 => BLOCK + (special_bytes(second) | 1 << BLOCK).trailing_zeros() as usize,
            mask => mask.trailing_zeros() as usize,
        };
        if byte_at(bytes, at) == b'"' {
            return Ok((at + 1, false));
        }
    }
    rest_of_string(bytes, at, (!STRICT).then_some(lone_surrogate))
}

/// A lone surrogate is noted in `lone_surrogate`, or refused if there is none.
#[inline(never)]
fn rest_of_string(bytes: &[u8], mut at: usize, mut lone_surrogate: Option<&mut bool>) -> Step<(usize, bool)> {
    let mut escaped = false;
    loop {
        escaped |= byte_at(bytes, at) == b'\\';
        let length = match (bytes.get(at), byte_at(bytes, at + 1)) {
            (Some(b'"'), _) => return Ok((at + 1, escaped)),
            (Some(b'\\'), b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => 2,
            (Some(b'\\'), _) => match (escaped_char(bytes, at), &mut lone_surrogate) {
                (Some((_, length)), _) => length,
                (None, Some(seen)) if escaped_unit(bytes, at).is_some() => {
                    **seen = true;
                    6
                }
                (None, _) => return Err(fail(Fault::BadEscape, at)),
            },
            (Some(..0x20), _) => return Err(fail(Fault::ControlCharacter, at)),
            (Some(_), _) => {
                at = next_special_far(bytes, at);
                continue;
            }
            (None, _) => return Err(fail(Fault::Truncated, at)),
        };
        // Escapes that are few or far apart are quicker one by one.
        let next = next_special_far(bytes, at + length);
        let is_dense = next - at < DENSE && byte_at(bytes, next) == b'\\';
        at = if is_dense { past_escapes(bytes, next) } else { next };
    }
}

#[inline(always)]
pub(crate) fn number(bytes: &[u8], start: usize) -> Step {
    let mut at = start + usize::from(byte_at(bytes, start) == b'-');
    at = match byte_at(bytes, at) {
        b'0' => at + 1,
        b'1'..=b'9' => digits(bytes, at)?,
        _ => return Err(expected("a value", bytes, start)),
    };
    if byte_at(bytes, at) == b'.' {
        at = digits(bytes, at + 1)?;
    }
    if byte_at(bytes, at) | 0x20 == b'e' {
        at = digits(bytes, at + 1 + usize::from(matches!(byte_at(bytes, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}

#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Step {
    let mut at = start;
    while byte_at(bytes, at).is_ascii_digit() {
        at += 1;
    }
    if at == start { Err(expected("a digit", bytes, at)) } else { Ok(at) }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Step<(Kind, usize)> {
    let four = bytes.get(at..).and_then(<[u8]>::first_chunk).map(|four| u32::from_le_bytes(*four));
    let is = |word: &[u8; 4]| four == Some(u32::from_le_bytes(*word));
    match () {
        () if is(b"true") => Ok((Kind::Bool, at + 4)),
        () if is(b"fals") && byte_at(bytes, at + 4) == b'e' => Ok((Kind::Bool, at + 5)),
        () if is(b"null") => Ok((Kind::Null, at + 4)),
        () => Err(expected("a value", bytes, at)),
    }
}

#[cold]
fn expected(what: &'static str, bytes: &[u8], at: usize) -> ScanError {
    fail(if at < bytes.len() { Fault::Expected(what) } else { Fault::Truncated }, at)
}

#[cold]
fn fail(fault: Fault, at: usize) -> ScanError {
    ScanError { fault, at }
}

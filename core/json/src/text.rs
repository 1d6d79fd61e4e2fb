//! The inside of JSON strings: finding the bytes that need attention, and undoing escapes.

pub(crate) const BLOCK: usize = 16;

/// One bit for each quote, backslash or control character in the block.
#[cfg(target_feature = "simd128")]
#[inline(always)]
pub(crate) fn special_bytes(block: &[u8; BLOCK]) -> u32 {
    use core::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_lt, u8x16_splat, v128_load, v128_or};
    #[allow(unsafe_code, reason = "the block is 16 bytes, and the load needs no alignment")]
    let bytes = unsafe { v128_load(block.as_ptr().cast()) };
    let marks = v128_or(u8x16_eq(bytes, u8x16_splat(b'"')), u8x16_eq(bytes, u8x16_splat(b'\\')));
    u32::from(u8x16_bitmask(v128_or(marks, u8x16_lt(bytes, u8x16_splat(0x20)))))
}

/// One bit for each quote, backslash or control character in the block.
#[cfg(not(target_feature = "simd128"))]
#[inline(always)]
pub(crate) fn special_bytes(block: &[u8; BLOCK]) -> u32 {
    block.iter().enumerate().fold(0, |mask, (at, &byte)| mask | u32::from(is_special(byte)) << at)
}

#[inline(always)]
pub(crate) fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// The position of the first special byte at or after `at`, or the length if there is none.
#[inline(always)]
pub(crate) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match special_bytes(block) {
            0 => at += BLOCK,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    while bytes.get(at).is_some_and(|&byte| !is_special(byte)) {
        at += 1;
    }
    at
}

/// [`next_special`] for text that is likely to be long.
#[inline(always)]
pub(crate) fn next_special_far(bytes: &[u8], mut at: usize) -> usize {
    for [first, second] in bytes.get(at..).unwrap_or_default().as_chunks::<BLOCK>().0.as_chunks().0 {
        match special_bytes(first) | special_bytes(second) << BLOCK {
            0 => at += 2 * BLOCK,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    next_special(bytes, at)
}

/// The UTF-16 unit of a `\uXXXX` escape that starts at `at`.
#[inline]
pub(crate) fn escaped_unit(bytes: &[u8], at: usize) -> Option<u16> {
    let [b'\\', b'u', digits @ ..] = bytes.get(at..)?.first_chunk::<6>()? else { return None };
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// The character that the `\u` escape or surrogate pair at `at` stands for, and its length.
#[inline]
pub(crate) fn escaped_char(bytes: &[u8], at: usize) -> Option<(char, usize)> {
    let first = escaped_unit(bytes, at)?;
    match char::from_u32(first.into()) {
        Some(single) => Some((single, 6)),
        None => Some((char::decode_utf16([first, escaped_unit(bytes, at + 6)?]).next()?.ok()?, 12)),
    }
}

/// Decodes the inside of a scanned string. A lone surrogate, which only a reply may hold, becomes U+FFFD.
pub(crate) fn unescape(inside: &str) -> String {
    let bytes = inside.as_bytes();
    let mut text = String::with_capacity(inside.len());
    let mut at = 0;
    while at < bytes.len() {
        if bytes.get(at) != Some(&b'\\') {
            let end = next_special(bytes, at + 1);
            text.push_str(inside.get(at..end).unwrap_or_default());
            at = end;
            continue;
        }
        let (character, length) = match bytes.get(at + 1).copied().unwrap_or_default() {
            b'u' => escaped_char(bytes, at).unwrap_or((char::REPLACEMENT_CHARACTER, 6)),
            b'n' => ('\n', 2),
            b't' => ('\t', 2),
            b'r' => ('\r', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            itself => (char::from(itself), 2),
        };
        text.push(character);
        at += length;
    }
    text
}

/// Scanned JSON with `\ufffd` in place of each lone surrogate.
#[cold]
pub(crate) fn replace_lone_surrogates(mut json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    while let Some((before, rest)) = json.find('\\').and_then(|at| json.split_at_checked(at)) {
        let (length, is_lone) = match escaped_char(rest.as_bytes(), 0) {
            Some((_, length)) => (length, false),
            None if rest.starts_with("\\u") => (6, true),
            None => (2, false),
        };
        let (escape, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        mended.extend([before, if is_lone { "\\ufffd" } else { escape }]);
        json = after;
    }
    mended + json
}

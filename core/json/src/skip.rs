//! Skips the inside of a string that is dense with escapes, such as source code, JSON, or text in `\u` form.
//!
//! It works on bit masks of 64 bytes, with no branch for each escape, as simdjson does (Langdale and Lemire, 2019).

use crate::text::next_special_far;

/// Two escapes that are closer than this promise more.
pub(crate) const DENSE: usize = 32;
const WINDOW: usize = 64;
/// An escape that starts among this many bytes ends inside the window.
const JUDGED: usize = WINDOW - 6;
const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;

/// Passes plain text and common escapes from `at`, which is not inside an escape. It stops at the closing quote, at
/// anything wrong, and at whatever it leaves to the caller: surrogates, rare escapes and the last bytes of the text.
#[inline(never)]
pub(crate) fn past_escapes(bytes: &[u8], mut at: usize) -> usize {
    while let Some(window) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let backslashes = among(window, &[(b'\\', b'\\')]);
        let quotes = among(window, &[(b'"', b'"')]);
        if backslashes == 0 {
            break;
        }
        // The borrow of a subtraction runs through each row of backslashes, and leaves whether its length is odd.
        let escaped = (backslashes << 1 | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS ^ backslashes;
        let letters = among(window, &[(b'n', b'n'), (b'r', b'r'), (b't', b't'), (b'/', b'/')]);
        let mut unknown = escaped & !(backslashes | quotes | letters);
        if unknown != 0 {
            let digits = among(window, &[(b'0', b'9'), (b'a', b'f'), (b'A', b'F')]);
            let first = digits & !among(window, &[(b'd', b'd'), (b'D', b'D')]);
            unknown &= !(among(window, &[(b'u', b'u')]) & first >> 1 & digits >> 2 & digits >> 3 & digits >> 4);
        }
        let stop = (unknown >> 1 | quotes & !escaped | among(window, &[(0, 0x1f)])).trailing_zeros() as usize;
        if stop < JUDGED {
            return at + stop;
        }
        at += JUDGED + (escaped >> JUDGED & 1) as usize;
    }
    next_special_far(bytes, at)
}

/// One bit for each byte that is in one of the inclusive ranges.
#[cfg(target_feature = "simd128")]
#[inline(always)]
fn among(window: &[u8; WINDOW], ranges: &[(u8, u8)]) -> u64 {
    use core::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_le, u8x16_splat, u8x16_sub, v128_load, v128_or};
    window.as_chunks::<16>().0.iter().rev().fold(0, |mask, block| {
        #[allow(unsafe_code, reason = "the block is 16 bytes, and the load needs no alignment")]
        let bytes = unsafe { v128_load(block.as_ptr().cast()) };
        let within = |&(low, high): &(u8, u8)| match high - low {
            0 => u8x16_eq(bytes, u8x16_splat(low)),
            span => u8x16_le(u8x16_sub(bytes, u8x16_splat(low)), u8x16_splat(span)),
        };
        mask << 16 | u64::from(u8x16_bitmask(ranges.iter().map(within).fold(u8x16_splat(0), |a, b| v128_or(a, b))))
    })
}

/// One bit for each byte that is in one of the inclusive ranges.
#[cfg(not(target_feature = "simd128"))]
fn among(window: &[u8; WINDOW], ranges: &[(u8, u8)]) -> u64 {
    let within = |byte: &u8| ranges.iter().any(|&(low, high)| (low..=high).contains(byte));
    window.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(within(byte)))
}

//! Escaping text for a JSON string. JSON that is wrapped in a string has a quote every few bytes, so
//! quotes and backslashes are handled eight bytes at a time, with no branch on where they are.

use crate::text::{BLOCK, next_special};

const HALF: usize = BLOCK / 2;
/// How much input is escaped between two copies to the output.
const PIECE: usize = 512;

/// Appends `text` as the inside of a JSON string.
#[inline]
pub fn write_escaped(out: &mut String, text: &str) {
    let (plain, rest) = text.split_at_checked(next_special(text.as_bytes(), 0)).unwrap_or(("", text));
    out.push_str(plain);
    if !rest.is_empty() {
        // SAFETY: all of `rest` is appended in order, and only ASCII bytes are replaced, with other ASCII.
        #[allow(unsafe_code, reason = "checking the result as UTF-8 again would cost a third more")]
        escape(unsafe { out.as_mut_vec() }, rest.as_bytes());
    }
}

fn escape(out: &mut Vec<u8>, text: &[u8]) {
    out.reserve(text.len() + text.len() / 4);
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    // Writes are of one fixed size: in wasm, a copy of any other size is a call into the runtime.
    let mut staged = [0; 2 * PIECE + BLOCK];
    for piece in blocks.chunks(PIECE / BLOCK) {
        let mut length = 0;
        for block in piece {
            let Some(halves) = with_backslashes(block) else {
                out.extend_from_slice(staged.get(..std::mem::take(&mut length)).unwrap_or_default());
                block.iter().for_each(|&byte| escape_byte(out, byte));
                continue;
            };
            for (bytes, count) in halves {
                if let Some(room) = staged.get_mut(length..).and_then(<[u8]>::first_chunk_mut) {
                    *room = bytes;
                }
                length += count;
            }
        }
        out.extend_from_slice(staged.get(..length).unwrap_or_default());
    }
    tail.iter().for_each(|&byte| escape_byte(out, byte));
}

#[inline]
fn escape_byte(out: &mut Vec<u8>, byte: u8) {
    let hex = |nibble: u8| if nibble < 10 { b'0' + nibble } else { b'a' + nibble - 10 };
    match byte {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        0x20.. => out.push(byte),
        _ => match LETTERS.get(usize::from(byte)) {
            Some(&letter @ 1..) => out.extend_from_slice(&[b'\\', letter]),
            _ => out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
        },
    }
}

/// For each set of positions among eight bytes, how to spread those bytes so that a backslash
/// comes before each in the set. Index 8 is the backslash.
static SPREADS: [[u8; BLOCK]; 256] = {
    let mut table = [[HALF as u8; BLOCK]; 256];
    let mut entry = 0;
    #[allow(clippy::indexing_slicing, reason = "a constant is checked when it is compiled")]
    while entry < 256 * HALF {
        let set = entry / HALF;
        let at = entry % HALF;
        table[set][at + (set & ((2 << at) - 1)).count_ones() as usize] = at as u8;
        entry += 1;
    }
    table
};

/// Each half of the block escaped, with its new length, unless a control character needs more than two bytes.
#[cfg(target_feature = "simd128")]
#[inline(always)]
#[allow(unsafe_code, reason = "sixteen bytes and a v128 are the same bits")]
fn with_backslashes(block: &[u8; BLOCK]) -> Option<[([u8; BLOCK], usize); 2]> {
    use core::arch::wasm32::{
        i64x2_shuffle, u8x16_bitmask, u8x16_eq, u8x16_lt, u8x16_splat, u8x16_swizzle, v128, v128_andnot, v128_any_true,
        v128_bitselect, v128_or,
    };
    let vector = |bytes: &[u8; BLOCK]| unsafe { std::mem::transmute::<[u8; BLOCK], v128>(*bytes) };
    let bytes = vector(block);
    let backslashes = u8x16_splat(b'\\');
    let controls = u8x16_lt(bytes, u8x16_splat(0x20));
    let letters = u8x16_swizzle(vector(LETTERS), bytes);
    if v128_any_true(v128_andnot(controls, u8x16_lt(u8x16_splat(0), letters))) {
        return None;
    }
    let marks = v128_or(controls, v128_or(u8x16_eq(bytes, u8x16_splat(b'"')), u8x16_eq(bytes, backslashes)));
    let bytes = v128_bitselect(letters, bytes, controls);
    let [low, high] = u8x16_bitmask(marks).to_le_bytes();
    let spread = |half: v128, set: u8| {
        let spread = u8x16_swizzle(half, vector(SPREADS.get(usize::from(set)).unwrap_or(block)));
        (unsafe { std::mem::transmute::<v128, [u8; BLOCK]>(spread) }, HALF + set.count_ones() as usize)
    };
    Some([
        spread(i64x2_shuffle::<0, 2>(bytes, backslashes), low),
        spread(i64x2_shuffle::<1, 2>(bytes, backslashes), high),
    ])
}

/// Each half of the block escaped, with its new length, unless a control character needs more than two bytes.
#[cfg(not(target_feature = "simd128"))]
fn with_backslashes(block: &[u8; BLOCK]) -> Option<[([u8; BLOCK], usize); 2]> {
    let letter = |byte: u8| {
        if byte < 0x20 { LETTERS.get(usize::from(byte)).copied().filter(|&letter| letter > 0) } else { Some(byte) }
    };
    if block.iter().any(|&byte| letter(byte).is_none()) {
        return None;
    }
    let sets = (crate::text::special_bytes(block) as u16).to_le_bytes();
    let spread = |half: &[u8], set: u8| {
        let pick = |at: u8| half.get(usize::from(at)).map_or(Some(b'\\'), |&byte| letter(byte)).unwrap_or_default();
        (SPREADS.get(usize::from(set)).unwrap_or(block).map(pick), HALF + set.count_ones() as usize)
    };
    let (low, high) = block.split_at(HALF);
    Some([spread(low, sets[0]), spread(high, sets[1])])
}

/// The letter that stands for each of the first control characters after a backslash, if there is one.
const LETTERS: &[u8; BLOCK] = b"\0\0\0\0\0\0\0\0btn\0fr\0\0";

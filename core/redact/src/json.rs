//! Where the strings of a JSON text are, and where their escapes end.

use memchr::{memchr, memchr2};

/// The inside of each string, and where that starts.
pub fn strings(json: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr(b'"', json.get(at..)?)? + 1;
        let mut end = start;
        loop {
            let rest = json.get(end..).unwrap_or_default();
            end += memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
            if json.get(end) != Some(&b'\\') {
                break;
            }
            end += 2;
        }
        at = end + 1;
        Some((start, json.get(start..end.min(json.len()))?))
    })
}

/// The next place after `at` that is not within an escape or a surrogate pair.
pub fn next_character(inside: &[u8], at: usize) -> usize {
    at + match inside.get(at..).unwrap_or_default() {
        [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', b'd' | b'D', ..] => 12,
        [b'\\', b'u', ..] => 6,
        [b'\\', ..] => 2,
        _ => 1,
    }
}

//! Finds one secret in a text.

use std::ops::Range;

use crate::escape::{Unit, readings, starts_escape};

/// How much of a secret the quick look uses. It is the end, since keys of one kind start alike.
const TAIL_BYTES: usize = 32;
/// Keeps a search linear. Only a long secret that repeats itself, in a text of near misses, can need more.
const STEPS_PER_BYTE: usize = 64;

/// Whether the text has a run of the secret's letters and digits. It must, unless it escapes one of them.
pub fn has_plain_part(secret: &str, text: &[u8]) -> bool {
    let tail = secret.as_bytes().rchunks(TAIL_BYTES).next().unwrap_or_default();
    let run = tail.split(|byte| !byte.is_ascii_alphanumeric()).max_by_key(|run| run.len());
    memchr::memmem::find(text, run.unwrap_or_default()).is_some()
}

/// Reports each place that spells the secret. Both ends are places that `next` leads to from 0.
///
/// A search that runs out of steps reports all the rest of the text, so that it fails closed.
pub fn find_all(secret: &str, text: &[u8], next: impl Fn(usize) -> usize, mut report: impl FnMut(Range<usize>)) {
    let Some(&first) = secret.as_bytes().first() else { return };
    let steps = text.len().saturating_mul(STEPS_PER_BYTE);
    let mut search = Search { secret, text, steps, open: Vec::new(), following: Vec::new() };
    let mut at = 0;
    while text.len().saturating_sub(at) >= secret.len() {
        let start = at;
        at = next(at);
        if text.get(start).is_some_and(|&byte| starts_escape(byte) || is_same(byte, first))
            && let Some(end) = search.end_of_match(start)
        {
            while at < end {
                at = next(at);
            }
            report(start..at.min(text.len()));
        }
    }
}

/// A form has `+` for a space.
fn is_same(read: u8, wanted: u8) -> bool {
    read == wanted || (read, wanted) == (b'+', b' ')
}

struct Search<'a> {
    secret: &'a str,
    text: &'a [u8],
    /// How many are left.
    steps: usize,
    /// Places in the text and in the secret that match so far. `%25` may be one character or three, so there are several.
    open: Vec<(usize, usize)>,
    following: Vec<(usize, usize)>,
}

impl Search<'_> {
    /// Of the longest match that starts here.
    fn end_of_match(&mut self, start: usize) -> Option<usize> {
        let mut longest = None;
        self.open.push((start, 0));
        while !self.open.is_empty() {
            let Some(steps) = self.steps.checked_sub(self.open.len()) else { return Some(self.text.len()) };
            self.steps = steps;
            while let Some((at, matched)) = self.open.pop() {
                for (unit, end) in readings(self.text, at) {
                    match self.advance(matched, unit) {
                        Some(matched) if matched == self.secret.len() => longest = longest.max(Some(end)),
                        Some(matched) => self.following.push((end, matched)),
                        None => {}
                    }
                }
            }
            self.following.sort_unstable();
            self.following.dedup();
            std::mem::swap(&mut self.open, &mut self.following);
        }
        longest
    }

    /// How many bytes of the secret are matched once `unit` is read, if it is what comes next.
    fn advance(&self, matched: usize, unit: Unit) -> Option<usize> {
        let wanted = || self.secret.get(matched..)?.chars().next();
        let length = match unit {
            Unit::Byte(byte) => is_same(byte, *self.secret.as_bytes().get(matched)?).then_some(1)?,
            Unit::Char(character) => wanted().filter(|wanted| *wanted == character)?.len_utf8(),
            Unit::Named => wanted().filter(|wanted| !wanted.is_ascii_alphanumeric())?.len_utf8(),
        };
        Some(matched + length)
    }
}

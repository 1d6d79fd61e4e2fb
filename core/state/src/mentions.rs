//! Finding known ids in a text.

use std::ops::Range;

use percent_encoding::percent_decode;
use rustc_hash::FxHashMap;

use crate::edits::Edits;

/// Inside data, a shorter id is more likely a count or a code.
pub const DISTINCTIVE_LENGTH: usize = 4;

#[derive(Clone, Default)]
pub struct Ids {
    /// By the id's text: the handle of each kind that stands for it.
    handles: FxHashMap<String, Vec<(usize, String)>>,
    /// Of the ids, longest first, so that finding them in a text costs no more for many than for few.
    lengths: Vec<usize>,
    /// A bit for the first byte of each id, which rules out most words at once.
    initials: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Prose,
    /// A short id is taken for one only as part of a URL.
    Data,
}

impl Ids {
    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
    }

    pub fn note(&mut self, kind: usize, id: &str, handle: impl FnOnce() -> String) {
        if self.handle(kind, id).is_none() {
            if let Err(at) = self.lengths.binary_search_by(|length| id.len().cmp(length)) {
                self.lengths.insert(at, id.len());
            }
            self.initials |= id.bytes().next().map_or(0, initial);
            self.handles.entry(id.to_owned()).or_default().push((kind, handle()));
        }
    }

    pub fn handle(&self, kind: usize, id: &str) -> Option<&str> {
        self.handles.get(id)?.iter().find(|(found, _)| *found == kind).map(|(_, handle)| handle.as_str())
    }

    /// For a mention, which does not say what kind of thing it means.
    pub fn any_handle(&self, id: &str) -> Option<&str> {
        self.handles.get(id)?.first().map(|(_, handle)| handle.as_str())
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.handles.keys().map(String::as_str)
    }

    /// Replaces each id that stands in `text` as a word of its own, as it is or percent-encoded.
    pub fn mentions(&self, text: &str, setting: Setting) -> Edits {
        let mut edits = Edits::default();
        self.find(text, setting, &mut |span, handle| edits.replace(span, handle.to_owned()));
        if !self.is_empty()
            && let Some((decoded, escapes)) = percent_decoded(text)
        {
            let encoded = |at: usize| at + 2 * escapes.partition_point(|&escape| escape < at);
            self.find(&decoded, setting, &mut |span, handle| {
                edits.replace(encoded(span.start)..encoded(span.end), handle.to_owned());
            });
        }
        edits
    }

    fn find(&self, text: &str, setting: Setting, report: &mut dyn FnMut(Range<usize>, &str)) {
        let room = (text.len() + 1).saturating_sub(self.lengths.last().copied().unwrap_or(usize::MAX));
        for (start, _) in text.bytes().take(room).enumerate().filter(|&(_, byte)| self.initials & initial(byte) != 0) {
            let Some((before, rest)) = text.split_at_checked(start) else { continue };
            if continues_word(before.chars().rev()) {
                continue;
            }
            let in_url = before.ends_with(['/', '=']);
            let shortest = if setting == Setting::Data && !in_url { DISTINCTIVE_LENGTH } else { 1 };
            let found = self.lengths.iter().take_while(|&&length| length >= shortest).find_map(|&length| {
                let (word, after) =
                    rest.split_at_checked(length).filter(|(_, after)| !continues_word(after.chars()))?;
                Some((text.len() - after.len(), self.any_handle(word)?))
            });
            if let Some((end, handle)) = found {
                report(start..end, handle);
            }
        }
    }
}

/// The text without its escapes, if it has any, and the places in that where one stood.
fn percent_decoded(text: &str) -> Option<(String, Vec<usize>)> {
    let is_escape =
        |at: &usize| text.as_bytes().get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let escapes = text.match_indices('%').map(|(at, _)| at).filter(is_escape);
    let escapes: Vec<_> = escapes.enumerate().map(|(earlier, at)| at - 2 * earlier).collect();
    escapes.first()?;
    Some((percent_decode(text.as_bytes()).decode_utf8().ok()?.into_owned(), escapes))
}

fn initial(byte: u8) -> u64 {
    1 << (byte % 64)
}

/// Whether the characters that lead away from a word make it part of a longer one, or of a number or a time.
fn continues_word(mut away: impl Iterator<Item = char>) -> bool {
    match away.next() {
        Some('.' | ':' | ',') => away.next().is_some_and(|next| next.is_ascii_digit()),
        Some(next) => next.is_ascii_alphanumeric() || matches!(next, '_' | '-'),
        None => false,
    }
}

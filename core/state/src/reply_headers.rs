//! Keeping ids out of the headers that a REST tool's result shows as `Name: value` lines.
//!
//! Headers have two kinds of value that other text lacks: counts, which may equal an id by chance and must stay, and
//! ids that the data does not have, such as the one that the next page starts at.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::edits::Edits;
use crate::handles::names_an_id;
use crate::mentions::{Ids, Setting};

const WITHHELD: &str = "[withheld]";
/// A list may have thousands of ids, and they look alike.
const MOST_COMPARED: usize = 64;

pub struct HeaderRules<'a> {
    pub ids: &'a Ids,
    /// Whether the config has ids under a key.
    pub is_id_key: &'a dyn Fn(&str) -> bool,
    /// Whether the tool gives handles, and so may speak of ids that have none yet.
    pub issues_handles: bool,
    /// Whether this result's data had such an id.
    pub has_issued: bool,
}

impl HeaderRules<'_> {
    pub fn conceal(&self, lines: &str) -> String {
        let line = |line: &str| match line.split_once(": ") {
            Some((name, value)) => format!("{name}: {}", self.value(name, value)),
            None => line.to_owned(),
        };
        lines.split('\n').map(line).collect::<Vec<_>>().join("\n")
    }

    /// Whether a `Location` may hold a new id that nothing else in the result gives away.
    pub fn withholds_location(&self) -> bool {
        self.issues_handles && !self.has_issued
    }

    fn value(&self, name: &str, value: &str) -> String {
        if name.ends_with("Location") && self.withholds_location() {
            return WITHHELD.into();
        }
        let is_url = value.starts_with('/') || value.contains('?') || value.contains("://");
        if !is_url && self.is_count(name) {
            return value.into();
        }
        let words = words(name, value);
        let mut edits = Edits::default();
        // Of two edits at one place the first holds, so these keep counts as they are.
        for word in words.iter().filter(|word| is_number(word.text) && self.is_count(word.key)) {
            edits.replace(word.span.clone(), word.text.into());
        }
        edits.extend(self.ids.mentions(value, Setting::Prose));
        for word in words.iter().filter(|word| self.issues_handles && self.may_be_id(word)) {
            edits.replace(word.span.clone(), WITHHELD.into());
        }
        edits.apply(value, 0..value.len())
    }

    fn may_be_id(&self, word: &Word<'_>) -> bool {
        let has_shape = |id: &str| {
            if is_number(id) { is_number(word.text) } else { id.bytes().map(shape).eq(word.text.bytes().map(shape)) }
        };
        let is_distinctive = word.text.bytes().any(|byte| byte.is_ascii_digit());
        (self.is_id_key)(word.key)
            || (names_an_id(word.key) && !word.key.ends_with("Request-Id"))
            || (is_distinctive && self.ids.texts().take(MOST_COMPARED).any(has_shape))
    }

    /// Whether a header or a parameter of this name holds a number of things, pages or seconds.
    fn is_count(&self, name: &str) -> bool {
        const ENDS: [&str; 19] = [
            "itemcount",
            "items",
            "limit",
            "offset",
            "page",
            "pagecount",
            "pagelen",
            "pagenumber",
            "pages",
            "range",
            "records",
            "remaining",
            "reset",
            "resultcount",
            "results",
            "retryafter",
            "size",
            "total",
            "totalcount",
        ];
        let mut letters = percent_decode_str(name).decode_utf8_lossy().to_ascii_lowercase();
        letters.retain(|character| character.is_ascii_alphabetic());
        !(self.is_id_key)(name)
            && (ENDS.iter().any(|end| letters.ends_with(end))
                || matches!(&*letters, "count" | "xcount" | "skip" | "top"))
    }
}

/// The result of an empty reply or a redirect has `Location` as a line of its first block.
pub fn without_location(text: &str) -> String {
    const START: &str = "\nLocation: ";
    let Some((before, rest)) = text.split_once(START) else { return text.into() };
    let after = rest.find('\n').and_then(|end| rest.get(end..));
    [before, START, WITHHELD, after.unwrap_or_default()].concat()
}

/// A part of a header's value, such as a path's segment or a parameter's value.
struct Word<'a> {
    /// The parameter or the header whose value it is, or else empty.
    key: &'a str,
    text: &'a str,
    span: Range<usize>,
}

fn words<'a>(header: &'a str, value: &'a str) -> Vec<Word<'a>> {
    let mut words: Vec<Word<'_>> = Vec::new();
    let mut next = 0;
    for piece in value.split(['/', '?', '&', '=', ';', ',', '#', '<', '>', '"', '{', '}', ' ']) {
        let end = next + piece.len();
        next = end + 1;
        // A colon starts a value only in JSON. Elsewhere it is part of a host or a time.
        let text = piece.trim_start_matches(':');
        let start = end - text.len();
        let is_joined = |last: &Word<'_>| value.get(last.span.end..start).is_some_and(|gap| gap.contains(['=', ':']));
        let key = match words.last() {
            Some(last) if is_joined(last) => last.text,
            None if text == value => header,
            _ => "",
        };
        if !text.is_empty() {
            words.push(Word { key, text, span: start..end });
        }
    }
    words
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Ids of one kind differ in their letters and digits alone.
fn shape(byte: u8) -> u8 {
    if byte.is_ascii_alphanumeric() { b'0' } else { byte }
}

//! Keeps secrets out of what a backend answers: services often repeat a bad key, or the whole URL.
//!
//! Each character of a secret is recognised on its own, as itself or in a JSON, percent or HTML escape, and in such
//! escapes of one another.
//!
//! ```
//! use toolweir_redact::{Floor, Secrets};
//!
//! let secrets = Secrets::new(["k3y+with/signs"]);
//! assert_eq!(secrets.hide("bad key k3y%2bwith/signs", Floor::Error), "bad key [redacted]");
//! assert_eq!(secrets.hide_in_json(r#"["k3y\u002Bwith\/signs"]"#, Floor::Data), r#"["[redacted]"]"#);
//! ```
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod escape;
mod json;
mod message;
mod search;

use std::borrow::Cow;
use std::ops::Range;

/// What stands where a secret stood.
pub const REDACTED: &str = "[redacted]";

/// How long a secret must be to be hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floor {
    /// 4 bytes. Hiding shorter text would garble a message and protect nothing.
    Error,
    /// 12 bytes. In data, shorter text is as likely to be a word or a number that the caller needs.
    Data,
}

impl Floor {
    pub const fn bytes(self) -> usize {
        match self {
            Self::Error => 4,
            Self::Data => 12,
        }
    }
}

/// The secrets to hide. It is only a list, so it may be made for each call.
#[derive(Clone, Default)]
pub struct Secrets<'a>(Vec<Cow<'a, str>>);

impl<'a> Secrets<'a> {
    pub fn new(secrets: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> Self {
        let mut all = Self::default();
        for secret in secrets {
            all.add(secret);
        }
        all
    }

    pub fn add(&mut self, secret: impl Into<Cow<'a, str>>) {
        let secret = secret.into();
        if secret.len() >= Floor::Error.bytes() && !self.0.contains(&secret) {
            self.0.push(secret);
        }
    }

    /// Adds what HTTP Basic sends. A user's name is data, unless it is a key beside a password such as `X`.
    pub fn add_basic(&mut self, username: &'a str, password: &'a str, token: impl Into<Cow<'a, str>>) {
        self.add(token);
        self.add(if password.len() < Floor::Error.bytes() { username } else { password });
    }

    pub fn into_owned(self) -> Secrets<'static> {
        Secrets(self.0.into_iter().map(|secret| secret.into_owned().into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text with each secret replaced. It is borrowed if it has none.
    pub fn hide<'t>(&self, text: &'t str, floor: Floor) -> Cow<'t, str> {
        let mut found = Vec::new();
        for secret in self.suspects(text, floor) {
            search::find_all(secret, text.as_bytes(), |at| at + 1, |range| found.push(range));
        }
        replace(text, found)
    }

    /// Like [`Self::hide`], but changes only the insides of strings, so that JSON stays JSON.
    pub fn hide_in_json<'t>(&self, json: &'t str, floor: Floor) -> Cow<'t, str> {
        let mut found = Vec::new();
        for secret in self.suspects(json, floor) {
            for (start, inside) in json::strings(json.as_bytes()) {
                let next = |at| json::next_character(inside, at);
                search::find_all(secret, inside, next, |range| found.push(start + range.start..start + range.end));
            }
        }
        replace(json, found)
    }

    /// The secrets that a quick look cannot rule out.
    fn suspects<'s>(&'s self, text: &'s str, floor: Floor) -> impl Iterator<Item = &'s str> {
        let mut escapes_letters = None;
        self.0.iter().map(|secret| &**secret).filter(move |secret| {
            (floor.bytes()..=text.len()).contains(&secret.len())
                && (search::has_plain_part(secret, text.as_bytes())
                    || *escapes_letters.get_or_insert_with(|| escape::has_escaped_letter(text.as_bytes())))
        })
    }
}

/// Ranges that overlap are replaced as one.
fn replace(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return text.into();
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for range in ranges {
        if let Some(before) = text.get(done..range.start) {
            out.push_str(before);
            out.push_str(REDACTED);
        }
        done = done.max(range.end);
    }
    out.push_str(text.get(done..).unwrap_or_default());
    out.into()
}

//! HTTP headers as a proxy hands them over: one buffer, names in lower case, repeats kept apart.

use std::ops::Range;
use std::slice::Iter;

use crate::roles::{Roles, Slot};

/// The names that the transport gives a meaning to.
pub mod header {
    pub const VERSION: &str = "mcp-protocol-version";
    pub const METHOD: &str = "mcp-method";
    pub const NAME: &str = "mcp-name";
    pub const PARAM_PREFIX: &str = "mcp-param-";
    pub const SESSION: &str = "mcp-session-id";
    pub const LAST_EVENT_ID: &str = "last-event-id";
    pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
}

/// A name and a value.
pub type Field<'a> = (&'a [u8], &'a [u8]);

/// Whether a server may read two names as one header. CGI and WSGI do not tell `_` from `-`.
pub fn is_same_header(one: &str, other: &str) -> bool {
    is_same_name(one.as_bytes(), other.as_bytes())
}

#[inline]
fn is_same_name(one: &[u8], other: &[u8]) -> bool {
    let folded = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    one.len() == other.len() && one.iter().zip(other).all(|(&one, &other)| folded(one) == folded(other))
}

#[derive(Debug, Clone)]
pub struct Headers {
    bytes: Vec<u8>,
    fields: Vec<HeaderSpan>,
    /// Of all the fields.
    roles: Roles,
    /// For each slot, the number of its first field, from 1. The last number stands for all that a byte cannot count.
    firsts: [u8; Slot::COUNT],
    /// Whether any known name comes twice.
    has_repeats: bool,
}

/// Where a header's name and value lie in a buffer.
#[derive(Debug, Clone)]
pub struct HeaderSpan {
    name: Range<usize>,
    value: Range<usize>,
    slot: Slot,
    role: Roles,
}

impl HeaderSpan {
    #[inline]
    pub fn new(bytes: &[u8], name: Range<usize>, value: Range<usize>) -> Self {
        let text = bytes.get(name.clone()).unwrap_or_default();
        let slot = Slot::of(text);
        Self { name, value, slot, role: slot.role(text) }
    }
}

impl Default for Headers {
    fn default() -> Self {
        Self::from_spans(Vec::new(), Vec::new())
    }
}

impl Headers {
    #[inline]
    pub fn from_spans(bytes: Vec<u8>, fields: Vec<HeaderSpan>) -> Self {
        let (mut roles, mut firsts, mut has_repeats) = (Roles::empty(), [0; _], false);
        let mut number = 0u8;
        for field in &fields {
            number = number.saturating_add(1);
            roles |= field.role;
            match firsts.get_mut(usize::from(field.slot.0)) {
                Some(first @ 0) => *first = number,
                _ => has_repeats |= field.slot != Slot::UNKNOWN,
            }
        }
        Self { bytes, fields, roles, firsts, has_repeats }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        self.classed().map(|(_, field)| field)
    }

    #[inline]
    pub fn classed(&self) -> impl Iterator<Item = (Roles, Field<'_>)> + Clone {
        self.fields.iter().map(|field| (field.role, (self.slice(&field.name), self.slice(&field.value))))
    }

    /// The headers that have one of these roles.
    #[inline]
    pub fn of(&self, roles: Roles) -> impl Iterator<Item = Field<'_>> + Clone {
        self.classed().filter(move |(role, _)| roles.intersects(*role)).map(|(_, field)| field)
    }

    #[inline]
    pub fn has(&self, roles: Roles) -> bool {
        self.roles.intersects(roles)
    }

    /// Each value of a header, without the blanks round it.
    #[inline(always)]
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let slot = Slot::of(name.as_bytes());
        let may_repeat = self.has_repeats || slot == Slot::UNKNOWN;
        let (mut lone, mut rest) =
            if may_repeat { (None, self.starting_at(slot)) } else { (self.get(name), [].iter()) };
        std::iter::from_fn(move || if may_repeat { self.next_named(name, &mut rest) } else { lone.take() })
    }

    #[inline(always)]
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        match Slot::of(name.as_bytes()) {
            slot if self.first(slot) == 0 => None,
            Slot::UNKNOWN => self.next_named(name, &mut self.starting_at(Slot::UNKNOWN)),
            slot => Some(self.value_in(slot)),
        }
    }

    /// [`Headers::all`] for `Mcp-Param-NAME`. Its [twin](is_same_header) counts as a repeat.
    #[inline]
    pub fn param<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let suffix = |field: &HeaderSpan| self.slice(&(field.name.start + header::PARAM_PREFIX.len()..field.name.end));
        self.starting_at(Slot::UNKNOWN)
            .filter(move |field| field.role == Roles::MCP_PARAM && is_same_name(suffix(field), name.as_bytes()))
            .map(|field| self.slice(&field.value).trim_ascii())
    }

    #[inline(always)]
    fn first(&self, slot: Slot) -> usize {
        self.firsts.get(usize::from(slot.0)).copied().unwrap_or_default().into()
    }

    #[inline(always)]
    fn starting_at(&self, slot: Slot) -> Iter<'_, HeaderSpan> {
        self.fields.get(self.first(slot).wrapping_sub(1)..).unwrap_or_default().iter()
    }

    #[inline(never)]
    fn value_in(&self, slot: Slot) -> &[u8] {
        self.starting_at(slot)
            .find(|field| field.slot == slot)
            .map_or(&[], |field| self.slice(&field.value).trim_ascii())
    }

    #[inline(never)]
    fn next_named(&self, name: &str, fields: &mut Iter<'_, HeaderSpan>) -> Option<&[u8]> {
        Some(self.slice(&fields.find(|field| self.slice(&field.name) == name.as_bytes())?.value).trim_ascii())
    }

    /// The first value of a header, if it is UTF-8.
    #[inline(always)]
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.get(name)?).ok()
    }

    /// Whether `Content-Type`, less its parameters, is `media_type`.
    pub fn has_media_type(&self, media_type: &str) -> bool {
        let Some((found, rest)) = self.get("content-type").and_then(|value| value.split_at_checked(media_type.len()))
        else {
            return false;
        };
        let is_same = found == media_type.as_bytes() || found.eq_ignore_ascii_case(media_type.as_bytes());
        is_same && rest.trim_ascii_start().first().is_none_or(|&next| next == b';')
    }

    pub fn is_compressed(&self) -> bool {
        self.all("content-encoding").any(|coding| !coding.eq_ignore_ascii_case(b"identity"))
    }

    #[inline]
    fn slice(&self, span: &Range<usize>) -> &[u8] {
        self.bytes.get(span.clone()).unwrap_or_default()
    }
}

impl<N: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        let mut bytes = Vec::new();
        let mut add = |name: &[u8], value: &[u8]| {
            let start = bytes.len();
            let middle = bytes.len() + name.len();
            bytes.extend(name.iter().map(u8::to_ascii_lowercase));
            bytes.extend(value);
            HeaderSpan::new(&bytes, start..middle, middle..bytes.len())
        };
        let spans = fields.into_iter().map(|(name, value)| add(name.as_ref(), value.as_ref())).collect();
        Self::from_spans(bytes, spans)
    }
}

//! HTTP headers as a proxy hands them over: one buffer, names in lower case, repeats kept apart.

use std::ops::Range;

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

#[derive(Debug, Clone)]
pub struct Headers {
    bytes: Vec<u8>,
    fields: Vec<HeaderSpan>,
    /// Of all the fields.
    roles: Roles,
    /// For each slot, the fields among which those of that slot lie.
    by_slot: [Stretch; Slot::COUNT],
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

/// The first field and the one after the last. The last value stands for all that a byte cannot count.
#[derive(Debug, Clone, Copy, Default)]
struct Stretch(u8, u8);

impl Default for Headers {
    fn default() -> Self {
        Self::from_spans(Vec::new(), Vec::new())
    }
}

impl Headers {
    #[inline]
    pub fn from_spans(bytes: Vec<u8>, fields: Vec<HeaderSpan>) -> Self {
        let mut headers = Self { bytes, fields, roles: Roles::empty(), by_slot: [Stretch::default(); _] };
        for (index, field) in headers.fields.iter().enumerate() {
            let index = index.min(usize::from(u8::MAX - 1)) as u8;
            headers.roles |= field.role;
            if let Some(stretch) = headers.by_slot.get_mut(usize::from(field.slot.0)) {
                *stretch = Stretch(if stretch.1 == 0 { index } else { stretch.0 }, index + 1);
            }
        }
        headers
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
        let mut rest = self.stretch(slot);
        std::iter::from_fn(move || if rest.is_empty() { None } else { self.find(slot, name, &mut rest) })
    }

    #[inline(always)]
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.all(name).next()
    }

    /// [`Headers::all`] for `Mcp-Param-NAME`.
    #[inline]
    pub fn param<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let unknown = self.fields.get(self.stretch(Slot::UNKNOWN)).unwrap_or_default().iter();
        let suffix = |field: &HeaderSpan| self.slice(&(field.name.start + header::PARAM_PREFIX.len()..field.name.end));
        unknown
            .filter(move |field| field.role == Roles::MCP_PARAM && suffix(field).eq_ignore_ascii_case(name.as_bytes()))
            .map(|field| self.slice(&field.value).trim_ascii())
    }

    #[inline(always)]
    fn stretch(&self, slot: Slot) -> Range<usize> {
        let Stretch(start, end) = self.by_slot.get(usize::from(slot.0)).copied().unwrap_or_default();
        usize::from(start)..if end == u8::MAX { self.fields.len() } else { end.into() }
    }

    /// The first value among these fields, which are used up as far as that.
    #[inline(never)]
    fn find(&self, slot: Slot, name: &str, fields: &mut Range<usize>) -> Option<&[u8]> {
        let is_it = |field: &&HeaderSpan| {
            field.slot == slot && (slot != Slot::UNKNOWN || self.slice(&field.name) == name.as_bytes())
        };
        Some(self.slice(&fields.filter_map(|index| self.fields.get(index)).find(is_it)?.value).trim_ascii())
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
            let (start, middle) = (bytes.len(), bytes.len() + name.len());
            bytes.extend(name.iter().map(u8::to_ascii_lowercase));
            bytes.extend(value);
            HeaderSpan::new(&bytes, start..middle, middle..bytes.len())
        };
        let spans = fields.into_iter().map(|(name, value)| add(name.as_ref(), value.as_ref())).collect();
        Self::from_spans(bytes, spans)
    }
}

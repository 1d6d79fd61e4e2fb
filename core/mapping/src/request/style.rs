//! Writes a value in one of OpenAPI's styles.
//!
//! Rule: OpenAPI 3.1.1, "Style Examples" and appendices C to E, which follow RFC 6570. Null and empty containers are
//! "undefined" there and write nothing.
//!
//! Our choices, where it says nothing: `deepObject` nests as `a[b][0]`; an array in an exploded object of a query
//! repeats its key; any other container inside a container is JSON text;
//! and a number loses its exponent, which few services parse outside JSON.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use toolweir_catalogue::{ArchivedStyle as Style, Encoding, Types};
use toolweir_json::{Kind, Value, quoted};

use crate::check::{excerpt, is_digits, is_empty};

/// Escapes all but RFC 3986's unreserved characters.
pub(crate) const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// For `allowReserved`. `&`, `;` and `#` could end the value and `+` reads as a space, so those stay escaped.
const RESERVED: &AsciiSet = &without(UNRESERVED, b":/?[]@!$'()*,=");
const SEGMENTS: &AsciiSet = &UNRESERVED.remove(b'/');
/// Escapes all but RFC 6265's `cookie-octet`. Many services never decode cookies, so no more is touched.
const COOKIE_OCTETS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

/// A number that would need more keeps its exponent.
const MOST_ADDED_ZEROS: usize = 64;
/// A name is repeated for each value under it, so the output can be many times the input.
pub(super) const MOST_BYTES: usize = 32 << 20;

const fn without(set: &AsciiSet, bytes: &[u8]) -> AsciiSet {
    match bytes {
        [] => set.union(AsciiSet::EMPTY),
        [byte, rest @ ..] => without(&set.remove(*byte), rest),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Location {
    Path,
    /// Also a form body.
    Query,
    Header,
    Cookie,
}

/// Why a value cannot be written.
pub(super) enum Unwritable {
    /// An exploded object has this key, which is the name of another parameter.
    Taken(String),
    TooLong,
}

impl Unwritable {
    pub fn explain(&self) -> String {
        match self {
            Self::Taken(key) => format!("its key '{}' is the name of another parameter", excerpt(key)),
            Self::TooLong => "it is too long to send".to_owned(),
        }
    }
}

/// Appends one parameter, after the separator that it needs from what is already there.
pub(super) struct Writer<'a> {
    pub out: &'a mut String,
    pub location: Location,
    pub name: &'a str,
    pub style: &'a Style,
    pub explode: bool,
    pub allow_reserved: bool,
    /// JSON Schema calls `5.0` an integer, but a service that parses text does not, so it is written as `5`.
    pub integers: bool,
}

impl<'a> Writer<'a> {
    /// With [`Encoding::FORM`].
    pub fn form(out: &'a mut String, location: Location, name: &'a str) -> Self {
        let Encoding { explode, allow_reserved, .. } = Encoding::FORM;
        Self { out, location, name, style: &Style::Form, explode, allow_reserved, integers: false }
    }

    pub fn text(&mut self, text: &str) {
        match self.style {
            Style::Json => self.pair(self.name, &quoted(text), true),
            _ => self.pair(self.name, text, true),
        }
    }

    /// `is_taken` knows the names that the keys of an exploded object may not have.
    pub fn value(&mut self, value: Value<'_>, is_taken: &dyn Fn(&str) -> bool) -> Result<(), Unwritable> {
        match (value.kind(), self.style) {
            (Kind::Null, _) => {}
            (_, Style::Json) => self.pair(self.name, &compact(value), true),
            (Kind::Array | Kind::Object, Style::DeepObject) => self.deep(&mut self.name.to_owned(), value, is_taken)?,
            (Kind::Array, _) if self.explode => self.repeated(self.name, value)?,
            (Kind::Object, _) if self.explode => {
                for (at, (key, member)) in members(value).enumerate() {
                    let key = key.text();
                    if key != self.name && is_taken(&key) {
                        return Err(Unwritable::Taken(key.into_owned()));
                    }
                    if self.location == Location::Query && member.kind() == Kind::Array {
                        self.repeated(&key, member)?;
                        continue;
                    }
                    self.start(at == 0);
                    self.key(&key);
                    self.out.push('=');
                    self.escaped(&self.scalar(member));
                }
            }
            (Kind::Array, _) => self.joined(&mut items(value)),
            (Kind::Object, _) => self.joined(&mut members(value).flat_map(|(key, member)| [key, member])),
            (Kind::Bool | Kind::Number | Kind::String, _) => self.pair(self.name, &self.scalar(value), true),
        }
        Ok(())
    }

    fn repeated(&mut self, name: &str, array: Value<'_>) -> Result<(), Unwritable> {
        for (at, item) in items(array).enumerate() {
            self.has_room()?;
            self.pair(name, &self.scalar(item), at == 0);
        }
        Ok(())
    }

    fn joined(&mut self, values: &mut dyn Iterator<Item = Value<'_>>) {
        let Some(first) = values.next() else { return };
        self.start(true);
        if self.is_named() {
            self.key(self.name);
            self.out.push('=');
        }
        self.escaped(&self.scalar(first));
        for value in values {
            match self.style {
                Style::SpaceDelimited => self.escaped(" "),
                Style::PipeDelimited => self.escaped("|"),
                Style::TabDelimited => self.escaped("\t"),
                _ => self.out.push(','),
            }
            self.escaped(&self.scalar(value));
        }
    }

    fn deep(&mut self, name: &mut String, value: Value<'_>, is_taken: &dyn Fn(&str) -> bool) -> Result<(), Unwritable> {
        self.has_room()?;
        if !matches!(value.kind(), Kind::Array | Kind::Object) {
            self.pair(name, &self.scalar(value), true);
        }
        let items = items(value).enumerate().map(|(at, item)| (at.to_string().into(), item));
        for (key, inner) in items.chain(members(value).map(|(key, member)| (key.text(), member))) {
            let outer = name.len();
            name.extend(["[", &key, "]"]);
            // A document may also declare `filter[owner]` by itself, and a config fix it.
            if is_taken(name) {
                return Err(Unwritable::Taken(name.clone()));
            }
            self.deep(name, inner, is_taken)?;
            name.truncate(outer);
        }
        Ok(())
    }

    fn scalar<'v>(&self, value: Value<'v>) -> Cow<'v, str> {
        let has_point = self.integers && value.kind() == Kind::Number && !is_digits(value.raw());
        if has_point { plain_number(value) } else { scalar(value) }
    }

    fn has_room(&self) -> Result<(), Unwritable> {
        if self.out.len() > MOST_BYTES { Err(Unwritable::TooLong) } else { Ok(()) }
    }

    /// One value, with its name if the style has names.
    fn pair(&mut self, name: &str, text: &str, is_first: bool) {
        self.start(is_first);
        if self.is_named() {
            self.key(name);
            if !(text.is_empty() && matches!(self.style, Style::Matrix)) {
                self.out.push('=');
            }
        }
        self.escaped(text);
    }

    fn start(&mut self, is_first: bool) {
        match (self.location, self.style) {
            (Location::Query | Location::Cookie, _) if self.out.is_empty() => {}
            (Location::Query, _) => self.out.push('&'),
            (Location::Cookie, _) => self.out.push_str("; "),
            (_, Style::Label) => self.out.push('.'),
            (_, Style::Matrix) => self.out.push(';'),
            _ if is_first => {}
            _ => self.out.push(','),
        }
    }

    fn is_named(&self) -> bool {
        match (self.location, self.style) {
            // OpenAPI 3.2's `in: querystring`.
            (Location::Query, Style::Simple | Style::Json) => !self.name.is_empty(),
            (Location::Query | Location::Cookie, _) | (_, Style::Matrix) => true,
            (Location::Path | Location::Header, _) => false,
        }
    }

    fn key(&mut self, key: &str) {
        match self.location {
            Location::Header => self.out.push_str(key),
            Location::Cookie if !key.contains('=') => self.encode(key, COOKIE_OCTETS),
            Location::Path | Location::Query | Location::Cookie => self.encode(key, UNRESERVED),
        }
    }

    fn escaped(&mut self, text: &str) {
        match self.location {
            Location::Header => self.out.push_str(text),
            Location::Cookie => self.encode(text, COOKIE_OCTETS),
            Location::Path if self.allow_reserved => self.encode(text, SEGMENTS),
            Location::Query if self.allow_reserved => self.reserved(text),
            Location::Path | Location::Query => self.encode(text, UNRESERVED),
        }
    }

    /// RFC 6570, section 3.2.3: an escape passes as it is, and any other `%` is escaped.
    fn reserved(&mut self, text: &str) {
        for (at, piece) in text.split('%').enumerate() {
            if at > 0 {
                let is_escape =
                    matches!(piece.as_bytes(), [a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
                self.out.push_str(if is_escape { "%" } else { "%25" });
            }
            self.encode(piece, RESERVED);
        }
    }

    fn encode(&mut self, text: &str, set: &'static AsciiSet) {
        for piece in utf8_percent_encode(text, set) {
            // In wasm, a copy of a length that is not constant is a call into the runtime.
            match piece.get(..3) {
                Some(escape) if piece.len() == 3 => self.out.push_str(escape),
                _ => self.out.push_str(piece),
            }
        }
    }
}

/// Whether a value in this style would leave its parameter out, or as good as out.
pub(super) fn sends_nothing(value: Value<'_>, style: &Style) -> bool {
    is_empty(value, if matches!(style, Style::Json) { Types::NULL } else { Types::ARRAY | Types::OBJECT })
}

fn items(array: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    array.items().filter(|item| !item.is_null())
}

fn members(object: Value<'_>) -> impl Iterator<Item = (Value<'_>, Value<'_>)> {
    object.members().filter(|(_, member)| !member.is_null())
}

/// A value as text outside JSON.
pub(super) fn scalar(value: Value<'_>) -> Cow<'_, str> {
    match value.kind() {
        Kind::Number if value.raw().bytes().any(|byte| matches!(byte, b'e' | b'E')) => plain_number(value),
        Kind::Array | Kind::Object => compact(value).into(),
        _ => value.text(),
    }
}

/// With no exponent, and no zeros at the end of a fraction.
fn plain_number(number: Value<'_>) -> Cow<'_, str> {
    let mut text = String::new();
    let written = number.as_decimal().is_some_and(|number| number.write_plain(&mut text, MOST_ADDED_ZEROS));
    if written { text.into() } else { number.raw().into() }
}

/// A value's JSON text without the white space between its tokens.
pub(super) fn compact(value: Value<'_>) -> String {
    let mut in_string = false;
    let mut escaped = false;
    let keep = |&character: &char| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    value.raw().chars().filter(keep).collect()
}

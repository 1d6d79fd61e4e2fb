//! Reads the character at one place of a text, through layers of JSON, percent and HTML escapes.

use memchr::{memchr2_iter, memchr3, memmem};

/// Enough for `\\u0026#43;`: HTML in JSON in a JSON string.
const MOST_LAYERS: u8 = 3;
const LONGEST_ENTITY: usize = 32;
const LONGEST_NUMBER: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// ASCII, or one byte of a longer character.
    Byte(u8),
    /// Beyond ASCII.
    Char(char),
    /// Such as `&plus;`. HTML has over 2,000 names, so each is taken for any character but an ASCII letter or digit.
    Named,
}

impl From<char> for Unit {
    fn from(character: char) -> Self {
        if character.is_ascii() { Self::Byte(character as u8) } else { Self::Char(character) }
    }
}

pub fn starts_escape(byte: u8) -> bool {
    matches!(byte, b'\\' | b'%' | b'&')
}

/// Each way to read the text at `at`, and where it ends. `%2541` starts with `%`, with an escaped `%`, and with `A`.
pub fn readings(text: &[u8], at: usize) -> impl Iterator<Item = (Unit, usize)> {
    let mut layers = 0;
    let mut last = text.get(at).map(|&byte| (Unit::Byte(byte), at + 1));
    last.into_iter().chain(std::iter::from_fn(move || {
        while let Some((Unit::Byte(first), end)) = last
            && starts_escape(first)
            && layers < MOST_LAYERS
        {
            let mut reader = Reader { text, at: end, layers };
            layers += 1;
            if let Some(unit) = reader.escape(first) {
                last = Some((unit, reader.at));
                return last;
            }
        }
        None
    }))
}

/// Whether an ASCII letter or digit is escaped anywhere, which few texts do.
pub fn has_escaped_letter(text: &[u8]) -> bool {
    let Some(text) = memchr3(b'\\', b'%', b'&', text).and_then(|first| text.get(first..)) else { return false };
    let is_letter = |at| readings(text, at).any(|(unit, _)| matches!(unit, Unit::Byte(b) if b.is_ascii_alphanumeric()));
    // JSON in a string has a backslash every few bytes, but only these can lead to a letter.
    memchr2_iter(b'%', b'&', text).any(is_letter) || memmem::find_iter(text, br"\u00").any(is_letter)
}

/// Reads a text with so many layers of escapes undone.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    layers: u8,
}

impl Reader<'_> {
    fn unit(&mut self) -> Option<Unit> {
        let mut unit = Unit::Byte(*self.text.get(self.at)?);
        self.at += 1;
        for layers in 0..self.layers {
            let Unit::Byte(first) = unit else { break };
            let mut inner = Self { layers, ..*self };
            if let Some(escaped) = inner.escape(first) {
                unit = escaped;
                self.at = inner.at;
            }
        }
        Some(unit)
    }

    fn byte(&mut self) -> Option<u8> {
        if let Unit::Byte(byte) = self.unit()? { Some(byte) } else { None }
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        (0..digits).try_fold(0, |value, _| Some(value * 16 + char::from(self.byte()?).to_digit(16)?))
    }

    /// The rest of an escape that starts with `first`.
    fn escape(&mut self, first: u8) -> Option<Unit> {
        match first {
            b'\\' => self.backslash(),
            b'%' => u8::try_from(self.hex(2)?).ok().map(Unit::Byte),
            b'&' => self.entity(),
            _ => None,
        }
    }

    fn backslash(&mut self) -> Option<Unit> {
        Some(match self.unit()? {
            Unit::Byte(b'u') => self.utf16()?.into(),
            Unit::Byte(b'b') => Unit::Byte(8),
            Unit::Byte(b'f') => Unit::Byte(12),
            Unit::Byte(b'n') => Unit::Byte(b'\n'),
            Unit::Byte(b'r') => Unit::Byte(b'\r'),
            Unit::Byte(b't') => Unit::Byte(b'\t'),
            // JSON has three of these. Markdown, shells and regular expressions have the others.
            Unit::Byte(sign) if sign.is_ascii_punctuation() => Unit::Byte(sign),
            Unit::Named => Unit::Named,
            _ => return None,
        })
    }

    fn utf16(&mut self) -> Option<char> {
        let first = self.hex(4)?;
        if let Some(character) = char::from_u32(first) {
            return Some(character);
        }
        if (self.byte()?, self.byte()?) != (b'\\', b'u') {
            return None;
        }
        let pair = [u16::try_from(first).ok()?, u16::try_from(self.hex(4)?).ok()?];
        char::decode_utf16(pair).next()?.ok()
    }

    fn entity(&mut self) -> Option<Unit> {
        let mut byte = self.byte()?;
        if byte == b'#' {
            return self.numbered().map(Unit::from);
        }
        let mut is_amp = true;
        for length in 0..LONGEST_ENTITY {
            match byte {
                b';' if is_amp && length == 3 => return Some(Unit::Byte(b'&')),
                b';' if length >= 2 => return Some(Unit::Named),
                _ if byte.is_ascii_alphanumeric() => is_amp &= b"amp".get(length) == Some(&byte),
                _ => break,
            }
            byte = self.byte()?;
        }
        None
    }

    /// What follows `&#`.
    fn numbered(&mut self) -> Option<char> {
        let (radix, first) = match self.byte()? {
            b'x' | b'X' => (16, self.byte()?),
            first => (10, first),
        };
        let mut value = char::from(first).to_digit(radix)?;
        for _ in 0..LONGEST_NUMBER {
            match self.byte()? {
                b';' => return char::from_u32(value),
                digit => value = value * radix + char::from(digit).to_digit(radix)?,
            }
            if value > u32::from(char::MAX) {
                break;
            }
        }
        None
    }
}

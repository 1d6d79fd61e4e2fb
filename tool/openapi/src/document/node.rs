//! A JSON or YAML value that knows where it was written. Numbers stay text, so they keep every digit.

use std::borrow::Cow;
use std::rc::Rc;

use compact_str::CompactString;
use toolweir_json::{Decimal, Object, write_string};

pub type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub type Set<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
pub type Members = Map<CompactString, Node>;

/// A byte offset in one of the files that were read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub file: u32,
    pub offset: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Node {
    pub at: Spot,
    pub value: Value,
}

/// Containers are shared, so a YAML alias copies nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// A valid JSON number.
    Number(CompactString),
    String(CompactString),
    Array(Rc<Vec<Node>>),
    Object(Rc<Members>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { at: Spot::default(), value }
    }
}

impl Node {
    /// Tells this node from every other for as long as it is borrowed.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// A member, even if it is null.
    pub fn member(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Object(members) => members.get(key),
            _ => None,
        }
    }

    /// A member that has a value: YAML's `key:` with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).filter(|member| !member.is_null())
    }

    /// An object's members; nothing for any other value.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = match &self.value {
            Value::Object(members) => members.as_slice(),
            _ => indexmap::map::Slice::new(),
        };
        members.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// An array's items. A value that stands where a list should is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Array(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The members of the object under `key`.
    pub fn entries(&self, key: &str) -> impl Iterator<Item = (&str, &Self)> + use<'_> {
        self.get(key).into_iter().flat_map(Self::members)
    }

    /// The items of the array under `key`.
    pub fn list(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_object(&self) -> bool {
        matches!(self.value, Value::Object(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.value, Value::Array(_))
    }

    /// A scalar as text, so that an unquoted `3.0` or `404` reads as its author meant.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) | Value::Number(text) => Some(text),
            Value::Bool(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    /// The trimmed text under `key`, unless it is empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text().map(str::trim).filter(|text| !text.is_empty())
    }

    /// A boolean, quoted or not, in the spellings of YAML 1.1 too.
    pub fn as_flag(&self) -> Option<bool> {
        let text = self.as_text()?;
        let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        among(["true", "yes", "on"]).then_some(true).or_else(|| among(["false", "no", "off"]).then_some(false))
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key).and_then(Self::as_flag).unwrap_or(false)
    }

    /// A number as JSON text, whether it is quoted or in one of YAML's spellings: `+1`, `.5`, `1.`, `007`, `0xff`.
    pub fn as_number(&self) -> Option<Cow<'_, str>> {
        let text = self.as_text()?;
        if Decimal::parse(text).is_some() {
            return Some(text.into());
        }
        if let Some((digits, radix)) = text.strip_prefix("0x").zip(Some(16)).or(text.strip_prefix("0o").zip(Some(8))) {
            return u128::from_str_radix(digits, radix).ok().map(|number| number.to_string().into());
        }
        let sign = if text.starts_with('-') { "-" } else { "" };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let digits = mantissa.trim_start_matches('0');
        let zero = if digits.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
        let number = format!("{sign}{zero}{}{exponent}", digits.strip_suffix('.').unwrap_or(digits));
        (mantissa.contains(|c: char| c.is_ascii_digit()) && Decimal::parse(&number).is_some()).then_some(number.into())
    }

    /// The value as compact JSON.
    pub fn to_json(&self) -> String {
        let mut json = String::new();
        self.write(&mut json);
        json
    }

    fn write(&self, out: &mut String) {
        match &self.value {
            Value::String(text) => write_string(out, text),
            Value::Null | Value::Bool(_) | Value::Number(_) => out.push_str(self.as_text().unwrap_or("null")),
            Value::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write(out);
                }
                out.push(']');
            }
            Value::Object(members) => Object::write(out, |object| {
                members.iter().for_each(|(key, value)| value.write(object.key(key)));
            }),
        }
    }
}

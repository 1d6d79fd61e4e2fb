//! The values of a `select`. Containers of the reply stay spans.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use toolweir_json::{Kind, Value};

pub(super) type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Clone)]
pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    /// As JSON writes it.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    Array(Value<'a>),
    Object(Value<'a>),
    /// An array that the expression made.
    List(Rc<Vec<Self>>),
    /// An object that the expression made, in the order of its keys.
    Map(Rc<Vec<Member<'a>>>),
}

impl<'a> From<Value<'a>> for Json<'a> {
    fn from(value: Value<'a>) -> Self {
        match value.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(value.as_bool() == Some(true)),
            Kind::Number => Self::Number(value.raw().into()),
            Kind::String => Self::Text(value.text()),
            Kind::Array => Self::Array(value),
            Kind::Object => Self::Object(value),
        }
    }
}

impl<'a> Json<'a> {
    pub fn copy_of(value: Value<'_>) -> Self {
        match value.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(value.as_bool() == Some(true)),
            Kind::Number => Self::Number(value.raw().to_owned().into()),
            Kind::String => Self::Text(value.text().into_owned().into()),
            Kind::Array => Self::List(Rc::new(value.items().map(Self::copy_of).collect())),
            Kind::Object => {
                let members =
                    value.members().map(|(key, member)| (key.text().into_owned().into(), Self::copy_of(member)));
                Self::Map(Rc::new(in_order(members)))
            }
        }
    }

    /// A clone that copies no text.
    pub fn borrowed(&'a self) -> Self {
        match self {
            Self::Number(text) => Self::Number(Cow::Borrowed(text)),
            Self::Text(text) => Self::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
            Self::Array(_) | Self::List(_) => "array",
            Self::Object(_) | Self::Map(_) => "object",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::Array(_) | Self::List(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_) | Self::Map(_))
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Number(_) => true,
            Self::Text(text) => !text.is_empty(),
            Self::Array(array) => array.items().next().is_some(),
            Self::Object(object) => object.members().next().is_some(),
            Self::List(items) => !items.is_empty(),
            Self::Map(members) => !members.is_empty(),
        }
    }

    /// An array's items; nothing for any other value.
    pub fn items(&self) -> Items<'_, 'a> {
        match self {
            Self::Array(array) => Items::Spans(array.items()),
            Self::List(items) => Items::Made(items.iter()),
            _ => Items::Made([].iter()),
        }
    }

    /// The bytes that making or cloning the value allocates.
    pub fn owned_bytes(&self) -> usize {
        match self {
            Self::Number(Cow::Owned(text)) | Self::Text(Cow::Owned(text)) => 16 + text.len(),
            _ => 0,
        }
    }

    /// The length of a string or of a number's text.
    pub fn text_len(&self) -> usize {
        match self {
            Self::Number(text) | Self::Text(text) => text.len(),
            _ => 0,
        }
    }
}

pub(super) enum Items<'j, 'a> {
    Spans(toolweir_json::Items<'a>),
    Made(std::slice::Iter<'j, Json<'a>>),
}

impl<'a> Iterator for Items<'_, 'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        match self {
            Self::Spans(items) => items.next().map(Json::from),
            Self::Made(items) => items.next().cloned(),
        }
    }
}

/// Sorts members by key. Of a repeated key, the last value counts.
pub(super) fn in_order<'a>(members: impl Iterator<Item = Member<'a>>) -> Vec<Member<'a>> {
    let mut sorted = BTreeMap::new();
    sorted.extend(members);
    sorted.into_iter().collect()
}

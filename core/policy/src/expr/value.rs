//! The values of a condition. Containers from a request stay spans.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

use toolweir_json::{Kind, Value};

use super::EvalError;
use super::number::Number;

#[derive(Debug, Clone)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    Text(Cow<'a, str>),
    List(Rc<[Val<'a>]>),
    Array(Value<'a>),
    /// `None` is empty: a call with no arguments, or a caller with no claims.
    Object(Option<Value<'a>>),
}

impl<'a> From<Value<'a>> for Val<'a> {
    fn from(value: Value<'a>) -> Self {
        match value.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(value.as_bool() == Some(true)),
            Kind::Number => Self::Number(Number::of_request(value.raw())),
            Kind::String => Self::Text(value.text()),
            Kind::Array => Self::Array(value),
            Kind::Object => Self::Object(Some(value)),
        }
    }
}

impl<'a> Val<'a> {
    pub fn int(number: i64) -> Self {
        Self::Number(Number::Int(number))
    }

    pub fn bool(&self) -> Result<bool, EvalError> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(EvalError::Type) }
    }

    pub fn text(&self) -> Result<&str, EvalError> {
        if let Self::Text(text) = self { Ok(text) } else { Err(EvalError::Type) }
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Array(_))
    }

    /// A list's items or an object's keys.
    pub fn elements(&self) -> Result<Rc<[Self]>, EvalError> {
        match self {
            Self::List(items) => Ok(Rc::clone(items)),
            Self::Array(array) => Ok(array.items().map(Self::from).collect()),
            Self::Object(object) => Ok(object.iter().flat_map(|o| o.members()).map(|(key, _)| key.into()).collect()),
            _ => Err(EvalError::Type),
        }
    }

    /// About how many steps it takes to read the value once.
    pub fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len() / 16,
            Self::Number(number) => number.weight(),
            Self::List(items) => items.len(),
            Self::Array(value) => value.raw().len() / 16,
            Self::Null | Self::Bool(_) | Self::Object(_) => 0,
        }
    }

    pub fn compare(&self, other: &Self) -> Result<Ordering, EvalError> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.compare(b),
            (Self::Text(a), Self::Text(b)) => Ok(a.cmp(b)),
            (Self::Bool(a), Self::Bool(b)) => Ok(a.cmp(b)),
            _ => Err(EvalError::Type),
        }
    }
}

//! The conditions of access rules: CEL that the compiler has parsed, run over the spans of a request.
//!
//! Running over spans means that a condition and the mapping read the very same bytes, that nothing is copied, and that
//! numbers compare and calculate with all their digits.

mod number;
mod run;
mod value;

use std::cell::OnceCell;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

/// An operation and its operands. The receiver of a method is the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expr(pub Op, pub Vec<Expr>);

impl Expr {
    pub(crate) fn reads_arguments(&self) -> bool {
        matches!(self.0, Op::Args) || self.1.iter().any(Self::reads_arguments)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Null,
    Bool(bool),
    /// As JSON writes it.
    Number(String),
    Text(String),
    List,
    Args,
    Claims,
    /// The variable of an enclosing macro; 0 is the outermost.
    Local(usize),
    Field(String),
    Has(String),
    Index,
    Not,
    And,
    Or,
    Conditional,
    Equals,
    Less,
    LessOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Size,
    StartsWith,
    EndsWith,
    Contains,
    Matches(Pattern),
    LowerAscii,
    Split,
    ToInt,
    ToDouble,
    ToText,
    All,
    Exists,
    ExistsOne,
    Map,
    Filter,
}

/// A regular expression, compiled when it is first used.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceCell<Option<Regex>>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, regex_lite::Error> {
        Ok(Self { source: source.to_owned(), compiled: Some(Regex::new(source)?).into() })
    }

    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }
}

/// The text never quotes a request, so it may be logged.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("there is no key `{0}`; test for it with has()")]
    NoField(String),
    #[error("an index or key is not there")]
    NoItem,
    #[error("two keys differ only in case, or one differs so from the key that is read")]
    CaseTwin,
    #[error("a value has the wrong type")]
    Type,
    #[error("values of different types are compared")]
    MixedKinds,
    #[error("a number is too long to calculate with exactly, or is divided by zero")]
    Arithmetic,
    #[error("it takes too many steps")]
    TooLong,
}

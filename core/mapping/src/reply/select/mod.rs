//! `select`: trims a JSON reply with a JMESPath expression.
//!
//! Rule: the JMESPath specification. As in its community edition, strings can also be ordered and sliced.
//!
//! The `jmespath` crate only parses. Its interpreter rounds numbers and needs a copy of the reply as a tree, so
//! expressions run here over the reply's spans, and what they pass through is written as the service wrote it.

mod expression;
mod functions;
mod number;
mod run;
mod value;
mod write;

use std::cell::RefCell;
use std::collections::BTreeMap;

use toolweir_json::Value;

use self::expression::Expression;
use self::run::Run;

thread_local! {
    /// Parsed on first use. Expressions come from the catalogue alone, so callers cannot make this grow.
    static PARSED: RefCell<BTreeMap<String, Expression>> = const { RefCell::new(BTreeMap::new()) };
}

/// The text never quotes the reply.
#[derive(Debug, thiserror::Error)]
enum SelectError {
    #[error("it is not a JMESPath expression")]
    Syntax,
    #[error("`{function}` cannot take ({given})")]
    Arguments { function: String, given: String },
    #[error("`{0}` needs values that are all numbers or all strings")]
    Unordered(String),
    #[error("a number is too large to calculate with")]
    Overflow,
    #[error("it would take too long on a reply of this size; ask for less at a time")]
    TooLong,
    #[error("it would take too much memory on a reply of this size; ask for less at a time")]
    TooLarge,
}

type Selected<T> = Result<T, SelectError>;

pub(super) fn select(source: &str, reply: Value<'_>) -> Result<String, String> {
    let selected = PARSED.with_borrow_mut(|parsed| {
        let expression = match parsed.get(source) {
            Some(expression) => expression,
            None => parsed.entry(source.to_owned()).or_insert(Expression::parse(source)?),
        };
        let mut run = Run::over(reply);
        let selected = run.evaluate(expression, &reply.into())?;
        run.json_text(&selected, write::Form::AsWritten)
    });
    selected.map_err(|error| error.to_string())
}

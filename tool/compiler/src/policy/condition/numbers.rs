//! Keeps the numbers that a condition itself holds from being rounded without a word.

use toolweir_json::Decimal;
use toolweir_policy::expr::{Expr, Op};

use super::error::ConditionError;

/// The text in `source` of a literal, which the parser has rounded to a double.
pub fn as_written(source: &str, rounded: f64) -> Result<String, ConditionError> {
    let mut spellings = double_literals(source).filter(|text| text.parse() == Ok(rounded.abs())).map(as_json);
    let first = spellings.next().unwrap_or_else(|| format!("{:?}", rounded.abs()));
    match spellings.find(|other| Decimal::parse(other) != Decimal::parse(&first)) {
        Some(other) => Err(ConditionError::SameDouble { first, other }),
        None if rounded.is_sign_negative() => Ok(format!("-{first}")),
        None => Ok(first),
    }
}

/// Each run of characters that may be a number with a point or an exponent, without its sign.
fn double_literals(source: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends_word = move |character: char| {
        let is_exponent_sign = matches!((previous, character), ('e' | 'E', '+' | '-'));
        previous = character;
        !(character.is_ascii_alphanumeric() || matches!(character, '.' | '_') || is_exponent_sign)
    };
    // A name may end in `e`, as in `args.price-0.5`.
    let words = source.split(ends_word).flat_map(|word| {
        let is_number = word.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        if is_number { Some(word) } else { word.split_once(['+', '-']).map(|(_, after_name)| after_name) }
    });
    words.filter(|word| word.contains(['.', 'e', 'E']))
}

/// CEL also allows `.5` and `01.5`.
fn as_json(literal: &str) -> String {
    let literal = literal.trim_start_matches('0');
    if literal.starts_with(['.', 'e', 'E']) { format!("0{literal}") } else { literal.to_owned() }
}

/// Two `int`s divide without a fraction, as in CEL. Refuses that where its author must have meant a ratio.
pub fn check_division(Expr(op, operands): &Expr) -> Result<(), ConditionError> {
    match (op, operands.as_slice()) {
        (Op::Divide, [left, right]) => match (int_literal(left), int_literal(right)) {
            (Some(a), Some(b)) if a.checked_rem(b).is_some_and(|rest| rest != 0) => {
                return Err(ConditionError::InexactDivision { a, b, quotient: a / b });
            }
            _ => {}
        },
        (Op::Equals | Op::Less | Op::LessOrEqual, [a, b])
            if (drops_fraction(a) && is_fraction(b)) || (drops_fraction(b) && is_fraction(a)) =>
        {
            return Err(ConditionError::FractionBesideIntDivision);
        }
        _ => {}
    }
    operands.iter().try_for_each(check_division)
}

fn int_literal(Expr(op, _): &Expr) -> Option<i64> {
    if let Op::Number(text) = op { text.parse().ok() } else { None }
}

fn is_fraction(Expr(op, _): &Expr) -> bool {
    matches!(op, Op::Number(text) if Decimal::parse(text).is_some_and(|number| !number.is_integer()))
}

fn is_int(expression: &Expr) -> bool {
    match expression.0 {
        Op::Size | Op::ToInt => true,
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Remainder => expression.1.iter().all(is_int),
        _ => int_literal(expression).is_some(),
    }
}

fn drops_fraction(expression: &Expr) -> bool {
    match expression.0 {
        Op::Divide => is_int(expression),
        Op::Add | Op::Subtract | Op::Multiply => is_int(expression) && expression.1.iter().any(drops_fraction),
        _ => false,
    }
}

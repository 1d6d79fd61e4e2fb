//! Evaluates a condition within a budget of steps.

use std::mem::discriminant;
use std::rc::Rc;

use toolweir_json::Value;
use toolweir_mcp::same_but_for_case;

use super::number::Number;
use super::value::Val;
use super::{EvalError, Expr, Op};

/// Enough to read the largest request several times over, and no more than some milliseconds.
const MAX_STEPS: usize = 2_000_000;

impl Expr {
    pub fn holds(&self, arguments: Option<Value<'_>>, claims: Option<Value<'_>>) -> Result<bool, EvalError> {
        // Anything but an object would hide its content from `has()`.
        if arguments.is_some_and(|arguments| !arguments.is_object() && !arguments.is_null()) {
            return Err(EvalError::Type);
        }
        Run { arguments, claims, locals: Vec::new(), steps: 0 }.value(self)?.bool()
    }
}

struct Run<'a> {
    arguments: Option<Value<'a>>,
    claims: Option<Value<'a>>,
    locals: Vec<Val<'a>>,
    steps: usize,
}

type Evaluated<'a> = Result<Val<'a>, EvalError>;

impl<'a> Run<'a> {
    fn spend(&mut self, steps: usize) -> Result<(), EvalError> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS { Err(EvalError::TooLong) } else { Ok(()) }
    }

    fn value(&mut self, Expr(op, operands): &'a Expr) -> Evaluated<'a> {
        let value = match (op, operands.as_slice()) {
            (Op::Null, _) => Val::Null,
            (Op::Bool(truth), _) => Val::Bool(*truth),
            (Op::Number(text), _) => Val::Number(Number::of_literal(text)),
            (Op::Text(text), _) => Val::Text(text.into()),
            (Op::List, items) => Val::List(items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?),
            (Op::Args, _) => Val::Object(self.arguments),
            (Op::Claims, _) => Val::Object(self.claims),
            (Op::Local(depth), _) => self.locals.get(*depth).cloned().ok_or(EvalError::Type)?,
            (Op::And | Op::Or, terms) => self.settle(matches!(op, Op::Or), terms, Self::value)?,
            (Op::Conditional, [test, then, otherwise]) => {
                let chosen = if self.value(test)?.bool()? { then } else { otherwise };
                self.value(chosen)?
            }
            (Op::All | Op::Exists | Op::ExistsOne | Op::Map | Op::Filter, [range, body]) => {
                self.comprehend(op, range, body)?
            }
            (_, [only]) => {
                let only = self.value(only)?;
                self.unary(op, &only)?
            }
            (_, [left, right]) => {
                let left = self.value(left)?;
                let right = self.value(right)?;
                self.binary(op, &left, &right)?
            }
            _ => return Err(EvalError::Type),
        };
        self.spend(1 + value.weight())?;
        Ok(value)
    }

    /// CEL's `&&`, `||`, `all` and `exists`: one term that is `decisive` outweighs errors in the others.
    fn settle<T>(
        &mut self,
        decisive: bool,
        terms: impl IntoIterator<Item = T>,
        mut evaluate: impl FnMut(&mut Self, T) -> Evaluated<'a>,
    ) -> Evaluated<'a> {
        let mut outcome = Ok(Val::Bool(!decisive));
        for term in terms {
            match evaluate(self, term).and_then(|value| value.bool()) {
                Ok(truth) if truth == decisive => return Ok(Val::Bool(decisive)),
                Ok(_) => {}
                Err(EvalError::TooLong) => return Err(EvalError::TooLong),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }

    fn comprehend(&mut self, op: &Op, range: &'a Expr, body: &'a Expr) -> Evaluated<'a> {
        let range = self.value(range)?;
        let elements = self.elements(&range)?;
        let with = |run: &mut Self, element: &Val<'a>| {
            run.locals.push(element.clone());
            let value = run.value(body);
            run.locals.pop();
            value
        };
        if matches!(op, Op::All | Op::Exists) {
            return self.settle(matches!(op, Op::Exists), elements.iter(), with);
        }
        let mut kept = Vec::new();
        for element in elements.iter() {
            match with(self, element)? {
                mapped if matches!(op, Op::Map) => kept.push(mapped),
                chosen if chosen.bool()? => kept.push(element.clone()),
                _ => {}
            }
        }
        Ok(if matches!(op, Op::ExistsOne) { Val::Bool(kept.len() == 1) } else { Val::List(kept.into()) })
    }

    fn elements(&mut self, container: &Val<'a>) -> Result<Rc<[Val<'a>]>, EvalError> {
        let elements = container.elements()?;
        self.spend(elements.len())?;
        Ok(elements)
    }

    fn unary(&mut self, op: &Op, operand: &Val<'a>) -> Evaluated<'a> {
        Ok(match (op, operand) {
            (Op::Field(name), _) => self.member(operand, name)?.ok_or_else(|| EvalError::NoField(name.clone()))?,
            (Op::Has(name), _) => Val::Bool(self.member(operand, name)?.is_some()),
            (Op::Not, _) => Val::Bool(!operand.bool()?),
            (Op::Size, Val::Text(text)) => Val::int(text.chars().count() as i64),
            (Op::Size, _) => Val::int(self.elements(operand)?.len() as i64),
            (Op::Matches(pattern), Val::Text(text)) => {
                self.spend(text.len())?;
                Val::Bool(pattern.regex().ok_or(EvalError::Type)?.is_match(text))
            }
            (Op::LowerAscii, Val::Text(text)) => Val::Text(text.to_ascii_lowercase().into()),
            (Op::ToInt, Val::Number(number)) => Val::Number(number.to_int()?),
            (Op::ToInt, Val::Text(text)) => Val::int(text.parse().map_err(|_| EvalError::Type)?),
            (Op::ToDouble, Val::Number(number)) => Val::Number(number.to_double()),
            (Op::ToDouble, Val::Text(text)) => Val::Number(Number::of_text(text)?),
            (Op::ToText, Val::Text(_)) => operand.clone(),
            (Op::ToText, Val::Number(number)) => Val::Text(number.text().ok_or(EvalError::Type)?),
            (Op::ToText, Val::Bool(truth)) => Val::Text(truth.to_string().into()),
            _ => return Err(EvalError::Type),
        })
    }

    fn binary(&mut self, op: &Op, left: &Val<'a>, right: &Val<'a>) -> Evaluated<'a> {
        Ok(match (op, left, right) {
            (Op::Equals, ..) => Val::Bool(self.equal(left, right)?),
            (Op::Less, ..) => Val::Bool(left.compare(right)?.is_lt()),
            (Op::LessOrEqual, ..) => Val::Bool(left.compare(right)?.is_le()),
            (Op::In, _, Val::Object(_)) => Val::Bool(self.member(right, left.text()?)?.is_some()),
            (Op::In, ..) => {
                let items = self.elements(right)?;
                self.settle(true, items.iter(), |run, item| run.equal(left, item).map(Val::Bool))?
            }
            (Op::Index, Val::Object(_), _) => self.member(left, right.text()?)?.ok_or(EvalError::NoItem)?,
            (Op::Index, _, Val::Number(index)) => {
                let index = index.as_i64().ok_or(EvalError::Type)?;
                let items = self.elements(left)?;
                usize::try_from(index).ok().and_then(|index| items.get(index).cloned()).ok_or(EvalError::NoItem)?
            }
            (Op::StartsWith, ..) => Val::Bool(left.text()?.starts_with(right.text()?)),
            (Op::EndsWith, ..) => Val::Bool(left.text()?.ends_with(right.text()?)),
            (Op::Contains, ..) => Val::Bool(left.text()?.contains(right.text()?)),
            (Op::Split, Val::Text(text), Val::Text(separator)) if !separator.is_empty() => {
                self.spend(text.len())?;
                Val::List(text.split(&**separator).map(|part| Val::Text(part.to_owned().into())).collect())
            }
            (Op::Add, Val::Text(a), Val::Text(b)) => Val::Text([&**a, &**b].concat().into()),
            (Op::Add, ..) if left.is_list() && right.is_list() => {
                Val::List([&*self.elements(left)?, &*self.elements(right)?].concat().into())
            }
            (Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Remainder, Val::Number(a), Val::Number(b)) => {
                Val::Number(a.calculate(op, b)?)
            }
            _ => return Err(EvalError::Type),
        })
    }

    /// Some servers read keys in any case, so they could act on another value than the one that was judged.
    fn member(&mut self, object: &Val<'a>, name: &str) -> Result<Option<Val<'a>>, EvalError> {
        let Val::Object(object) = object else { return Err(EvalError::Type) };
        let mut found = None;
        for (key, value) in object.iter().flat_map(|object| object.members()) {
            self.spend(1)?;
            match key.text() {
                key if key == name => found = Some(value.into()),
                key if same_but_for_case(&key, name) => return Err(EvalError::CaseTwin),
                _ => {}
            }
        }
        Ok(found)
    }

    fn equal(&mut self, left: &Val<'a>, right: &Val<'a>) -> Result<bool, EvalError> {
        // A number is read whole however short the other one is.
        let are_numbers = matches!((left, right), (Val::Number(_), Val::Number(_)));
        self.spend(if are_numbers { left.weight() + right.weight() } else { left.weight().min(right.weight()) })?;
        match (left, right) {
            (Val::Null, Val::Null) => Ok(true),
            (Val::Null, _) | (_, Val::Null) => Ok(false),
            (Val::Object(_), Val::Object(_)) => {
                let keys = self.elements(left)?;
                let same_size = keys.len() == self.elements(right)?.len();
                let same = |run: &mut Self, key: &Val<'a>| {
                    let pair = run.member(left, key.text()?)?.zip(run.member(right, key.text()?)?);
                    pair.map_or(Ok(false), |(a, b)| run.equal(&a, &b)).map(Val::Bool)
                };
                Ok(same_size && self.settle(false, keys.iter(), same)?.bool()?)
            }
            _ if left.is_list() && right.is_list() => {
                let left = self.elements(left)?;
                let right = self.elements(right)?;
                let same = |run: &mut Self, (a, b): (&Val<'a>, &Val<'a>)| run.equal(a, b).map(Val::Bool);
                Ok(left.len() == right.len() && self.settle(false, left.iter().zip(right.iter()), same)?.bool()?)
            }
            // CEL says false, but a server may well take "true" or 1 for true.
            _ if discriminant(left) != discriminant(right) => Err(EvalError::MixedKinds),
            _ => Ok(left.compare(right)?.is_eq()),
        }
    }
}

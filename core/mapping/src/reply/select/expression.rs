//! An expression in the form that is run.

use std::collections::BTreeMap;

use jmespath::ast::{Ast, Comparator};
use toolweir_json::scan_reply_text;

use super::value::Json;
use super::{SelectError, Selected};

pub(super) enum Expression {
    Current,
    Literal(Json<'static>),
    Field(String),
    Index(i32),
    Slice(Slice),
    /// Each takes the result of the one before.
    Chain(Vec<Self>),
    /// Applies the second to each item that the first gives, and drops the nulls.
    Projection(Box<[Self; 2]>),
    /// The second if the first is true, else null.
    Condition(Box<[Self; 2]>),
    Comparison(Comparator, Box<[Self; 2]>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
    Not(Box<Self>),
    Flatten(Box<Self>),
    Values(Box<Self>),
    List(Vec<Self>),
    /// In the order of the keys.
    Object(Vec<(String, Self)>),
    Function(String, Vec<Self>),
    /// `&expression`, for a function to apply.
    Reference(Box<Self>),
}

#[derive(Clone, Copy)]
pub(super) struct Slice {
    start: Option<i32>,
    stop: Option<i32>,
    step: i32,
}

impl Slice {
    /// The positions that it takes of so many, as in Python.
    pub fn positions(self, length: usize) -> impl Iterator<Item = usize> {
        let length = length as i64;
        let step = i64::from(self.step);
        let (least, most) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let place = |at: i32| (i64::from(at) + if at < 0 { length } else { 0 }).clamp(least, most);
        let start = self.start.map_or(if step > 0 { least } else { most }, place);
        let stop = self.stop.map_or(if step > 0 { most } else { least }, place);
        let positions = std::iter::successors(Some(start), move |at| Some(at + step));
        positions.take_while(move |at| (stop - at).signum() == step.signum()).map(|at| at as usize)
    }

    /// How many items from the start are enough to know what it takes.
    pub fn reach(self) -> usize {
        let counts_from_start = self.step > 0 && self.start.is_none_or(|start| start >= 0);
        self.stop.and_then(|stop| usize::try_from(stop).ok()).filter(|_| counts_from_start).unwrap_or(usize::MAX)
    }
}

impl Expression {
    pub fn parse(source: &str) -> Selected<Self> {
        Self::of(&jmespath::parse(source).map_err(|_| SelectError::Syntax)?, source)
    }

    fn of(ast: &Ast, source: &str) -> Selected<Self> {
        let one = |ast: &Ast| Self::of(ast, source);
        let two = |first: &Ast, second: &Ast| Ok(Box::new([one(first)?, one(second)?]));
        let all = |asts: &[Ast]| asts.iter().map(one).collect::<Selected<Vec<_>>>();
        Ok(match ast {
            Ast::Identity { .. } => Self::Current,
            Ast::Literal { value, offset } => Self::Literal(match value.as_string() {
                Some(text) => Json::Text(text.clone().into()),
                None => literal(source, *offset).ok_or(SelectError::Syntax)?,
            }),
            Ast::Field { name, .. } => Self::Field(name.clone()),
            Ast::Index { idx, .. } => Self::Index(*idx),
            Ast::Slice { step: 0, .. } => return Err(SelectError::Syntax),
            &Ast::Slice { start, stop, step, .. } => Self::Slice(Slice { start, stop, step }),
            Ast::Subexpr { .. } => {
                let mut links = Vec::new();
                let mut first = ast;
                while let Ast::Subexpr { lhs, rhs, .. } = first {
                    links.push(one(rhs)?);
                    first = lhs;
                }
                links.push(one(first)?);
                links.reverse();
                Self::Chain(links)
            }
            Ast::Projection { lhs, rhs, .. } => Self::Projection(two(lhs, rhs)?),
            Ast::Condition { predicate, then, .. } => Self::Condition(two(predicate, then)?),
            Ast::Comparison { comparator, lhs, rhs, .. } => Self::Comparison(comparator.clone(), two(lhs, rhs)?),
            Ast::And { lhs, rhs, .. } => Self::And(two(lhs, rhs)?),
            Ast::Or { lhs, rhs, .. } => Self::Or(two(lhs, rhs)?),
            Ast::Not { node, .. } => Self::Not(one(node)?.into()),
            Ast::Flatten { node, .. } => Self::Flatten(one(node)?.into()),
            Ast::ObjectValues { node, .. } => Self::Values(one(node)?.into()),
            Ast::MultiList { elements, .. } => Self::List(all(elements)?),
            Ast::MultiHash { elements, .. } => {
                let mut members = BTreeMap::new();
                for pair in elements {
                    members.insert(pair.key.clone(), one(&pair.value)?);
                }
                Self::Object(members.into_iter().collect())
            }
            Ast::Function { name, args, .. } => Self::Function(name.clone(), all(args)?),
            Ast::Expref { ast, .. } => Self::Reference(one(ast)?.into()),
        })
    }
}

/// Reads the literal at `offset` again, since the parser has rounded its numbers.
fn literal(source: &str, offset: usize) -> Option<Json<'static>> {
    let rest = source.get(offset..)?.strip_prefix('`')?;
    let mut escaped = false;
    let end = rest.find(|character| {
        let ends = character == '`' && !escaped;
        escaped = character == '\\' && !escaped;
        ends
    })?;
    let text = rest.get(..end)?.replace("\\`", "`");
    Some(Json::copy_of(scan_reply_text(&text, usize::MAX).ok()?.root()))
}

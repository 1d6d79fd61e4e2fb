//! Evaluates an expression, within bounds on time and memory.

use std::cmp::Ordering;
use std::rc::Rc;

use jmespath::ast::Comparator;
use toolweir_json::Value;

use super::expression::{Expression, Slice};
use super::value::{Json, Member, in_order};
use super::{SelectError, Selected, number};
use crate::steps::Steps;

/// For all that one run allocates, whether or not it is freed again. A large reply gets four times its size.
const MOST_BYTES: usize = 64 << 20;
/// What an item takes in a filter. It is a constant so that every host refuses the same replies.
const ITEM_BYTES: usize = 16;

pub(super) struct Run<'a> {
    reply: &'a str,
    steps: Steps,
    bytes_left: usize,
}

impl<'a> Run<'a> {
    pub fn over(reply: Value<'a>) -> Self {
        let reply = reply.source();
        Self { reply, steps: Steps::default(), bytes_left: MOST_BYTES.max(reply.len().saturating_mul(4)) }
    }

    pub fn spend(&mut self, steps: usize) -> Selected<()> {
        self.steps.add(steps);
        if self.steps.are_spent(self.reply) { Err(SelectError::TooLong) } else { Ok(()) }
    }

    pub fn allocate(&mut self, bytes: usize) -> Selected<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(SelectError::TooLarge)?;
        Ok(())
    }

    /// Pays for having looked at a value.
    pub fn visit(&mut self, value: &Json<'_>) -> Selected<()> {
        self.spend(1 + value.owned_bytes() / 4)
    }

    pub fn push(&mut self, list: &mut Vec<Json<'a>>, item: Json<'a>) -> Selected<()> {
        self.visit(&item)?;
        self.allocate(ITEM_BYTES + item.owned_bytes())?;
        list.push(item);
        Ok(())
    }

    pub fn collect(&mut self, items: &mut dyn Iterator<Item = Json<'a>>) -> Selected<Vec<Json<'a>>> {
        let mut list = Vec::new();
        for item in items {
            self.push(&mut list, item)?;
        }
        Ok(list)
    }

    pub fn list(&mut self, items: Vec<Json<'a>>) -> Selected<Json<'a>> {
        self.spend(4)?;
        self.allocate(2 * ITEM_BYTES)?;
        Ok(Json::List(Rc::new(items)))
    }

    pub fn map(&mut self, members: Vec<Member<'a>>) -> Selected<Json<'a>> {
        self.spend(4)?;
        self.allocate(members.iter().map(|(_, value)| 2 * ITEM_BYTES + value.owned_bytes()).sum())?;
        Ok(Json::Map(Rc::new(members)))
    }

    pub fn evaluate(&mut self, expression: &'a Expression, current: &Json<'a>) -> Selected<Json<'a>> {
        let value = match expression {
            Expression::Current => current.clone(),
            Expression::Literal(value) => value.borrowed(),
            Expression::Field(name) => self.field(current, name),
            Expression::Index(index) => self.index(current, *index)?,
            Expression::Slice(slice) => self.slice(current, *slice)?,
            Expression::Chain(links) => {
                links.iter().try_fold(current.clone(), |value, link| self.evaluate(link, &value))?
            }
            Expression::Projection(pair) => self.project(pair, current)?,
            Expression::Condition(pair) => {
                let [test, then] = &**pair;
                if self.evaluate(test, current)?.is_true() { self.evaluate(then, current)? } else { Json::Null }
            }
            Expression::Comparison(comparator, pair) => self.compare(comparator, pair, current)?,
            Expression::And(pair) | Expression::Or(pair) => {
                let [left, right] = &**pair;
                let left = self.evaluate(left, current)?;
                let settles = left.is_true() == matches!(expression, Expression::Or(_));
                if settles { left } else { self.evaluate(right, current)? }
            }
            Expression::Not(operand) => Json::Bool(!self.evaluate(operand, current)?.is_true()),
            Expression::Flatten(operand) => self.flatten(operand, current)?,
            Expression::Values(operand) => {
                let object = self.evaluate(operand, current)?;
                if object.is_object() { self.values(&object)? } else { Json::Null }
            }
            Expression::List(_) | Expression::Object(_) if current.is_null() => Json::Null,
            Expression::List(items) => self.make_list(items, current)?,
            Expression::Object(members) => self.make_object(members, current)?,
            Expression::Function(name, arguments) => self.call(name, arguments, current)?,
            Expression::Reference(_) => Json::Null,
        };
        self.spend(2 + value.owned_bytes() / 4)?;
        Ok(value)
    }

    fn field(&mut self, object: &Json<'a>, name: &str) -> Json<'a> {
        let mut looked_at = 0;
        let found = match object {
            // Of a repeated key, the last value counts.
            Json::Object(object) => {
                let mut found = None;
                for (key, value) in object.members() {
                    looked_at += if key.as_plain_str().is_some() { 1 } else { 16 + key.span().len() };
                    if key.is_text(name) {
                        found = Some(value);
                    }
                }
                found.map(Json::from)
            }
            Json::Map(members) => {
                looked_at = members.len();
                members.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
            }
            _ => None,
        };
        self.steps.add(looked_at / 2);
        found.unwrap_or(Json::Null)
    }

    pub fn length(&mut self, array: &Json<'a>) -> Selected<usize> {
        if let Json::List(items) = array {
            return Ok(items.len());
        }
        let length = if let Json::Array(array) = array { array.items().count() } else { 0 };
        self.spend(length / 2)?;
        Ok(length)
    }

    fn index(&mut self, array: &Json<'a>, index: i32) -> Selected<Json<'a>> {
        let distance = index.unsigned_abs() as usize;
        let position = if index < 0 { self.length(array)?.checked_sub(distance) } else { Some(distance) };
        let item = match (array, position) {
            (Json::Array(array), Some(position)) => {
                array.items().inspect(|_| self.steps.add(1)).nth(position).map(Json::from)
            }
            (Json::List(items), Some(position)) => items.get(position).cloned(),
            _ => None,
        };
        Ok(item.unwrap_or(Json::Null))
    }

    fn slice(&mut self, whole: &Json<'a>, slice: Slice) -> Selected<Json<'a>> {
        let items = match whole {
            Json::Text(text) => {
                let characters: Vec<_> = text.chars().take(slice.reach()).collect();
                self.spend(8 + characters.len() / 2)?;
                let taken = slice.positions(characters.len()).filter_map(|at| characters.get(at));
                return Ok(Json::Text(taken.collect::<String>().into()));
            }
            Json::Array(array) => {
                let items: Vec<_> = array.items().take(slice.reach()).collect();
                self.spend(items.len())?;
                self.collect(&mut slice.positions(items.len()).filter_map(|at| items.get(at).copied()).map(Json::from))?
            }
            Json::List(items) => {
                self.collect(&mut slice.positions(items.len()).filter_map(|at| items.get(at).cloned()))?
            }
            _ => return Ok(Json::Null),
        };
        self.list(items)
    }

    fn project(&mut self, [source, each]: &'a [Expression; 2], current: &Json<'a>) -> Selected<Json<'a>> {
        let array = self.evaluate(source, current)?;
        if matches!((source, &array), (Expression::Slice(_), Json::Text(_))) {
            return self.evaluate(each, &array);
        }
        if !array.is_array() {
            return Ok(Json::Null);
        }
        let mut kept = Vec::new();
        for item in array.items() {
            self.visit(&item)?;
            match self.evaluate(each, &item)? {
                Json::Null => {}
                value => self.push(&mut kept, value)?,
            }
        }
        self.list(kept)
    }

    fn flatten(&mut self, operand: &'a Expression, current: &Json<'a>) -> Selected<Json<'a>> {
        let array = self.evaluate(operand, current)?;
        if !array.is_array() {
            return Ok(Json::Null);
        }
        let mut flat = Vec::new();
        for item in array.items() {
            if item.is_array() {
                self.visit(&item)?;
                item.items().try_for_each(|inner| self.push(&mut flat, inner))?;
            } else {
                self.push(&mut flat, item)?;
            }
        }
        self.list(flat)
    }

    fn make_list(&mut self, items: &'a [Expression], current: &Json<'a>) -> Selected<Json<'a>> {
        let mut list = Vec::with_capacity(items.len());
        for item in items {
            let item = self.evaluate(item, current)?;
            self.push(&mut list, item)?;
        }
        self.list(list)
    }

    fn make_object(&mut self, members: &'a [(String, Expression)], current: &Json<'a>) -> Selected<Json<'a>> {
        let mut made = Vec::with_capacity(members.len());
        for (key, value) in members {
            made.push((key.into(), self.evaluate(value, current)?));
        }
        self.map(made)
    }

    /// An object's members in the order of their keys; nothing for any other value.
    pub fn members(&mut self, object: &Json<'a>) -> Selected<Rc<Vec<Member<'a>>>> {
        match object {
            Json::Object(object) => {
                let mut members = Vec::new();
                for (key, value) in object.members() {
                    let value = Json::from(value);
                    self.visit(&value)?;
                    self.spend(8 + (2 + key.span().len() / 32) * (members.len() + 1).ilog2() as usize)?;
                    members.push((key.text(), value));
                }
                Ok(Rc::new(in_order(members.into_iter())))
            }
            Json::Map(members) => Ok(Rc::clone(members)),
            _ => Ok(Rc::default()),
        }
    }

    pub fn values(&mut self, object: &Json<'a>) -> Selected<Json<'a>> {
        let members = self.members(object)?;
        let values = self.collect(&mut members.iter().map(|(_, value)| value.clone()))?;
        self.list(values)
    }

    fn compare(
        &mut self,
        comparator: &Comparator,
        [left, right]: &'a [Expression; 2],
        current: &Json<'a>,
    ) -> Selected<Json<'a>> {
        let left = self.evaluate(left, current)?;
        let right = self.evaluate(right, current)?;
        let holds = match comparator {
            Comparator::Equal => Some(self.equal(&left, &right)?),
            Comparator::NotEqual => Some(!self.equal(&left, &right)?),
            Comparator::LessThan => self.order(&left, &right)?.map(Ordering::is_lt),
            Comparator::LessThanEqual => self.order(&left, &right)?.map(Ordering::is_le),
            Comparator::GreaterThan => self.order(&left, &right)?.map(Ordering::is_gt),
            Comparator::GreaterThanEqual => self.order(&left, &right)?.map(Ordering::is_ge),
        };
        Ok(holds.map_or(Json::Null, Json::Bool))
    }

    /// Only two numbers or two strings have an order.
    pub fn order(&mut self, left: &Json<'a>, right: &Json<'a>) -> Selected<Option<Ordering>> {
        match (left, right) {
            (Json::Number(a), Json::Number(b)) => {
                self.spend(2 + (a.len() + b.len()) / 4)?;
                Ok(Some(number::compare(a, b)))
            }
            (Json::Text(a), Json::Text(b)) => {
                self.spend(a.len().min(b.len()) / 16)?;
                Ok(Some(a.cmp(b)))
            }
            _ => Ok(None),
        }
    }

    pub fn equal(&mut self, left: &Json<'a>, right: &Json<'a>) -> Selected<bool> {
        self.visit(left)?;
        self.visit(right)?;
        match (left, right) {
            (Json::Null, Json::Null) => Ok(true),
            (Json::Bool(a), Json::Bool(b)) => Ok(a == b),
            _ if left.is_array() && right.is_array() => {
                let mut others = right.items();
                for item in left.items() {
                    if !others.next().map_or(Ok(false), |other| self.equal(&item, &other))? {
                        return Ok(false);
                    }
                }
                Ok(others.next().is_none())
            }
            _ if left.is_object() && right.is_object() => {
                let left = self.members(left)?;
                let right = self.members(right)?;
                for ((key, value), (other_key, other)) in left.iter().zip(right.iter()) {
                    self.spend(key.len() / 16)?;
                    if key != other_key || !self.equal(value, other)? {
                        return Ok(false);
                    }
                }
                Ok(left.len() == right.len())
            }
            _ => Ok(self.order(left, right)? == Some(Ordering::Equal)),
        }
    }
}

//! JMESPath's built-in functions.

use std::borrow::Cow;
use std::cmp::Ordering;

use toolweir_json::Decimal;

use super::expression::Expression;
use super::number::{self, Sum};
use super::run::Run;
use super::value::{Json, in_order};
use super::write::Form;
use super::{SelectError, Selected};

impl<'a> Run<'a> {
    pub fn call(&mut self, name: &str, arguments: &'a [Expression], current: &Json<'a>) -> Selected<Json<'a>> {
        let (key, operands) = match (name, arguments) {
            ("map", [Expression::Reference(key), rest @ ..])
            | ("sort_by" | "min_by" | "max_by", [rest @ .., Expression::Reference(key)]) => (Some(&**key), rest),
            _ => (None, arguments),
        };
        let mut values = Vec::with_capacity(operands.len());
        for operand in operands {
            let value = self.evaluate(operand, current)?;
            self.spend(4 + value.text_len() / 16)?;
            values.push(value);
        }
        let result = match (key, values.as_slice()) {
            _ if operands.iter().any(|operand| matches!(operand, Expression::Reference(_))) => None,
            (Some(key), [array]) if array.is_array() => Some(self.apply_with_key(name, array, key)?),
            (Some(_), _) => None,
            (None, values) => self.apply(name, values)?,
        };
        result.ok_or_else(|| {
            let given = values.iter().map(Json::type_name).collect::<Vec<_>>().join(", ");
            SelectError::Arguments { function: name.to_owned(), given }
        })
    }

    /// None if the function does not take such arguments.
    #[inline(never)]
    fn apply(&mut self, name: &str, arguments: &[Json<'a>]) -> Selected<Option<Json<'a>>> {
        let number = |text: String| Json::Number(text.into());
        Ok(Some(match (name, arguments) {
            ("type", [value]) => Json::Text(value.type_name().into()),
            ("not_null", [_, ..]) => arguments.iter().find(|value| !value.is_null()).cloned().unwrap_or(Json::Null),
            ("to_array", [value]) if !value.is_array() => self.list(vec![value.clone()])?,
            ("to_array", [same]) | ("to_string", [same @ Json::Text(_)]) | ("to_number", [same @ Json::Number(_)]) => {
                same.clone()
            }
            ("to_string", [value]) => Json::Text(self.json_text(value, Form::Compact)?.into()),
            ("to_number", [Json::Text(text)]) if Decimal::parse(text.trim_ascii()).is_some() => {
                number(text.trim_ascii().to_owned())
            }
            ("to_number", [_]) => Json::Null,

            ("abs", [Json::Number(text)]) => number(text.trim_start_matches('-').to_owned()),
            ("floor", [Json::Number(text)]) => number(number::whole(text, Ordering::Less)?),
            ("ceil", [Json::Number(text)]) => number(number::whole(text, Ordering::Greater)?),

            ("length", [Json::Text(text)]) => number(text.chars().count().to_string()),
            ("starts_with", [Json::Text(text), Json::Text(part)]) => Json::Bool(text.starts_with(&**part)),
            ("ends_with", [Json::Text(text), Json::Text(part)]) => Json::Bool(text.ends_with(&**part)),
            ("contains", [Json::Text(text), part]) => {
                self.spend(text.len() / 8)?;
                Json::Bool(matches!(part, Json::Text(part) if text.contains(&**part)))
            }
            ("reverse", [Json::Text(text)]) => Json::Text(text.chars().rev().collect::<String>().into()),
            ("join", [Json::Text(glue), array]) if array.is_array() => return self.join(glue, array),

            ("length", [object]) if object.is_object() => number(self.members(object)?.len().to_string()),
            ("keys", [object]) if object.is_object() => {
                let members = self.members(object)?;
                let keys = self.collect(&mut members.iter().map(|(key, _)| Json::Text(key.clone())))?;
                self.list(keys)?
            }
            ("values", [object]) if object.is_object() => self.values(object)?,
            ("merge", [_, ..]) if arguments.iter().all(Json::is_object) => self.merge(arguments)?,

            ("length", [array]) if array.is_array() => number(self.length(array)?.to_string()),
            ("contains", [array, wanted]) if array.is_array() => Json::Bool(self.contains(array, wanted)?),
            ("reverse", [array]) if array.is_array() => {
                let mut items = self.collect(&mut array.items())?;
                items.reverse();
                self.list(items)?
            }
            ("sum" | "avg", [array]) if array.is_array() => return self.sum(array, name == "avg"),
            ("sort" | "min" | "max", [array]) if array.is_array() => {
                self.apply_with_key(name, array, &Expression::Current)?
            }
            _ => return Ok(None),
        }))
    }

    fn apply_with_key(&mut self, name: &str, array: &Json<'a>, key: &'a Expression) -> Selected<Json<'a>> {
        match name {
            "map" => {
                let mapped = self.each(array, key)?;
                self.list(mapped)
            }
            "sort" | "sort_by" => self.sort(name, array, key),
            "min" | "min_by" => self.extreme(name, array, key, Ordering::Less),
            _ => self.extreme(name, array, key, Ordering::Greater),
        }
    }

    fn each(&mut self, array: &Json<'a>, expression: &'a Expression) -> Selected<Vec<Json<'a>>> {
        let mut results = Vec::new();
        for item in array.items() {
            self.visit(&item)?;
            let result = self.evaluate(expression, &item)?;
            self.push(&mut results, result)?;
        }
        Ok(results)
    }

    fn sort(&mut self, name: &str, array: &Json<'a>, key: &'a Expression) -> Selected<Json<'a>> {
        let keys = self.each(array, key)?;
        let are_numbers = matches!(keys.first(), Some(Json::Number(_)));
        let rounds = keys.len().max(1).ilog2() as usize + 1;
        let mut order = Vec::with_capacity(keys.len());
        for (position, key) in keys.iter().enumerate() {
            self.spend(rounds * (2 + key.text_len() / 16))?;
            order.push(match key {
                Json::Number(text) if are_numbers => (number::rounded(text), &**text, position),
                Json::Text(text) if !are_numbers => (0.0, &**text, position),
                _ => return Err(SelectError::Unordered(name.to_owned())),
            });
        }
        order.sort_by(|(rounded, text, _), (other_rounded, other, _)| match rounded.partial_cmp(other_rounded) {
            Some(Ordering::Equal) | None if are_numbers => number::compare(text, other),
            Some(Ordering::Equal) | None => text.cmp(other),
            Some(order) => order,
        });
        let items = self.collect(&mut array.items())?;
        let sorted = self.collect(&mut order.iter().filter_map(|(.., position)| items.get(*position).cloned()))?;
        self.list(sorted)
    }

    /// The first item whose key lies furthest `towards` one end.
    fn extreme(&mut self, name: &str, array: &Json<'a>, key: &'a Expression, towards: Ordering) -> Selected<Json<'a>> {
        let mut best: Option<(Json<'a>, Json<'a>)> = None;
        for item in array.items() {
            self.visit(&item)?;
            let key = self.evaluate(key, &item)?;
            let order = self.order(&key, best.as_ref().map_or(&key, |(best, _)| best))?;
            if order.ok_or_else(|| SelectError::Unordered(name.to_owned()))? == towards || best.is_none() {
                best = Some((key, item));
            }
        }
        Ok(best.map_or(Json::Null, |(_, item)| item))
    }

    fn contains(&mut self, array: &Json<'a>, wanted: &Json<'a>) -> Selected<bool> {
        for item in array.items() {
            if self.equal(&item, wanted)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn sum(&mut self, array: &Json<'a>, average: bool) -> Selected<Option<Json<'a>>> {
        let mut sum = Sum::new();
        let mut count = 0;
        for item in array.items() {
            let Json::Number(text) = item else { return Ok(None) };
            self.spend(6 + 2 * text.len())?;
            sum.add(&text);
            count += 1;
        }
        if average && count == 0 {
            return Ok(Some(Json::Null));
        }
        self.spend(if average { 256 } else { 32 })?;
        Ok(Some(Json::Number(sum.divided_by(if average { count } else { 1 })?.into())))
    }

    fn join(&mut self, glue: &str, array: &Json<'a>) -> Selected<Option<Json<'a>>> {
        let mut joined = String::new();
        for (at, item) in array.items().enumerate() {
            self.visit(&item)?;
            let Json::Text(text) = item else { return Ok(None) };
            self.allocate(glue.len() + text.len())?;
            joined.extend([if at == 0 { "" } else { glue }, &text]);
        }
        Ok(Some(Json::Text(Cow::Owned(joined))))
    }

    fn merge(&mut self, objects: &[Json<'a>]) -> Selected<Json<'a>> {
        let mut all = Vec::new();
        for object in objects {
            for (key, value) in self.members(object)?.iter() {
                self.visit(value)?;
                self.spend(16 + key.len() / 4)?;
                all.push((key.clone(), value.clone()));
            }
        }
        self.map(in_order(all.into_iter()))
    }
}

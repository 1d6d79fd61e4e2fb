//! JSON pointers (RFC 6901), in which `*` stands for every item of an array.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use toolweir_json::{Kind, Value};
use toolweir_mcp::same_but_for_case;

pub(crate) const EVERY: &str = "*";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer(pub Vec<String>);

impl FromStr for Pointer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad_escape = text.split('~').skip(1).any(|after| !after.starts_with(['0', '1']));
        if bad_escape || !(text.is_empty() || text.starts_with('/')) {
            return Err(format!("`{text}` is not a JSON pointer such as /id or /items/*/id"));
        }
        Ok(Self(text.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| write!(out, "/{}", step.replace('~', "~0").replace('/', "~1")))
    }
}

impl Pointer {
    /// The values that it leads to in a backend's reply. An array at its end stands for its items, and null for none.
    pub fn find<'a>(&self, root: Value<'a>) -> Vec<Value<'a>> {
        leaves(self.0.iter().fold(vec![root], |found, step| {
            found.into_iter().flat_map(|value| children(value, step, |key, step| key == step)).collect()
        }))
    }

    /// Everything in a client's arguments that a server might take for the value here.
    ///
    /// That includes keys in another case, and a value of the wrong shape on the way: some servers
    /// parse a string that stands where they expect an object, or take one value for a list of one.
    pub fn find_suspiciously<'a>(&self, root: Value<'a>) -> Vec<Value<'a>> {
        leaves(self.0.iter().fold(vec![root], |found, step| {
            let onwards = |value: Value<'a>| match value.kind() {
                Kind::Object if step != EVERY => children(value, step, same_but_for_case),
                Kind::Array if step == EVERY || step.parse::<usize>().is_ok() => children(value, step, |_, _| false),
                _ => vec![value],
            };
            found.into_iter().flat_map(onwards).collect()
        }))
    }
}

fn children<'a>(value: Value<'a>, step: &str, same: fn(&str, &str) -> bool) -> Vec<Value<'a>> {
    let position = step.parse().ok();
    let items = value.items().enumerate().filter(|(at, _)| step == EVERY || position == Some(*at));
    let members = value.members().filter(|(key, _)| same(&key.text(), step));
    items.map(|(_, item)| item).chain(members.map(|(_, member)| member)).collect()
}

fn leaves(found: Vec<Value<'_>>) -> Vec<Value<'_>> {
    let spread =
        found.into_iter().flat_map(|value| value.items().chain((value.kind() != Kind::Array).then_some(value)));
    spread.filter(|value| !value.is_null()).collect()
}

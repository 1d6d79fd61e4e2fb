//! Arguments that a tool's schema marks with `x-mcp-header`, which clients repeat as `Mcp-Param-*`.

use std::collections::BTreeSet;

use toolweir_json::Value;

use crate::guard::Body;
use crate::message::{pick, same_but_for_case};
use crate::{Refusal, header};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mirror {
    /// `Region` for the header `Mcp-Param-Region`.
    pub name: String,
    path: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Step {
    property: String,
    /// The schema has another property that differs only in case, so the server must tell them apart.
    has_twin: bool,
}

/// The mirrored arguments of an input schema. Only `properties` can lead to one.
pub fn of_schema(schema: Value<'_>) -> Vec<Mirror> {
    let Some(properties) = schema.get("properties") else { return Vec::new() };
    let mut mirrors = Vec::new();
    for (key, property) in properties.members() {
        let own = property.get("x-mcp-header").and_then(Value::as_str).filter(|name| is_token(name));
        let own = own.map(|name| Mirror { name: name.into_owned(), path: Vec::new() });
        for mut mirror in own.into_iter().chain(of_schema(property)) {
            let property = key.text().into_owned();
            let has_twin =
                properties.members().filter(|(other, _)| same_but_for_case(&other.text(), &property)).count() > 1;
            mirror.path.insert(0, Step { property, has_twin });
            mirrors.push(mirror);
        }
    }
    mirrors
}

/// Whether a tool's `x-mcp-header` annotations are all valid. A client must leave any other tool out of its list.
pub fn is_valid(tool: Value<'_>) -> bool {
    tool.get("inputSchema").is_none_or(|schema| is_valid_at(schema, Place::Root, &mut BTreeSet::new()))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// Reached through `properties` alone.
    Property,
    Elsewhere,
}

fn is_valid_at(schema: Value<'_>, place: Place, names: &mut BTreeSet<String>) -> bool {
    let is_unfit = |kind: Value<'_>| ["number", "array", "object"].iter().any(|unfit| kind.is_text(unfit));
    let inner = if place == Place::Elsewhere { place } else { Place::Property };
    let is_valid_member = |(key, value): (Value<'_>, Value<'_>)| match (&*key.text(), value.as_str()) {
        ("x-mcp-header", Some(name)) => {
            let mut kinds = schema.get("type").into_iter().flat_map(|kinds| kinds.items().chain([kinds]));
            place == Place::Property
                && is_token(&name)
                && !kinds.any(is_unfit)
                && names.insert(name.to_ascii_lowercase())
        }
        ("properties", _) => value.members().all(|(_, property)| is_valid_at(property, inner, names)),
        ("default" | "examples" | "enum" | "const", _) => true,
        _ => is_valid_at(value, Place::Elsewhere, names),
    };
    schema.members().all(is_valid_member) && schema.items().all(|item| is_valid_at(item, Place::Elsewhere, names))
}

impl Mirror {
    pub fn argument<'a>(&self, arguments: Option<Value<'a>>) -> Result<Option<Value<'a>>, Refusal> {
        self.path.iter().try_fold(arguments, |object, step| match step.has_twin {
            true => Ok(object.and_then(|object| object.get(&step.property))),
            false => pick(object, [&step.property]).map(|[value]| value),
        })
    }

    /// The header that a modern client would send for these arguments.
    pub fn header(&self, arguments: Option<Value<'_>>) -> Result<Option<(String, String)>, Refusal> {
        let value =
            self.argument(arguments)?.and_then(|argument| Body::of(argument.kind(), &argument.text())?.as_header());
        Ok(value.map(|value| ([header::PARAM_PREFIX, &self.name.to_ascii_lowercase()].concat(), value)))
    }
}

/// Whether this is an HTTP token, as methods and the names of headers and cookies must be.
pub fn is_token(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

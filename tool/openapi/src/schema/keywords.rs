//! The keywords that hold no other schema, read as their authors meant them in any version of OpenAPI.

use std::borrow::Cow;

use toolweir_catalogue::Types;
use toolweir_json::{Decimal, quoted};

use super::{Limit, Schema, TYPE_NAMES};
use crate::document::{Document, Node, Set, Value};

pub fn read<'a>(document: &Document, parts: impl Iterator<Item = &'a Node> + Clone) -> Schema<'a> {
    let mut schema = Schema::of(Types::ALL);
    for part in parts.clone() {
        for (keyword, value) in part.members().filter(|(_, value)| !value.is_null()) {
            match keyword {
                "type" => narrow(&mut schema, types(document, value)),
                "description" => schema.description = schema.description.or(part.text(keyword)),
                "default" => schema.default = schema.default.or(Some(value)),
                "example" => schema.example = schema.example.or(Some(value)),
                "examples" => schema.example = schema.example.or(value.items().first()),
                "format" => schema.format = schema.format.or(part.text(keyword)),
                "uniqueItems" => schema.unique_items |= part.flag(keyword),
                _ => {
                    if let Some(&(limit, _)) = Limit::ALL.iter().find(|(_, name)| *name == keyword) {
                        add_limit(document, &mut schema, part, limit, value);
                    }
                }
            }
        }
        schema.binary |= is_binary(part);
    }
    // A title is mostly the property's name again, but some generators put whole comments there.
    let titles = parts.clone().filter_map(|part| part.text("title"));
    schema.description = schema.description.or(titles.into_iter().find(|title| title.split(' ').count() > 4));

    let nullable = parts.clone().any(is_nullable);
    if nullable {
        schema.types = schema.types | Types::NULL;
    }
    for part in parts {
        let listed = part.member("const").map_or(part.list("enum"), std::slice::from_ref);
        // Swagger 2 documents often put the items' `enum` on the array.
        let misplaced = schema.is(Types::ARRAY) && !listed.iter().any(Node::is_array);
        if !listed.is_empty() && !misplaced {
            add_values(document, &mut schema, listed);
        }
    }
    if let Some(values) = schema.values.as_mut().filter(|_| nullable) {
        values.insert("null".into());
    }
    schema
}

/// Names each constraint that neither a tool's definition nor its checks will have.
pub fn warn_of_unchecked(document: &Document, part: &Node) {
    for (keyword, value) in part.members() {
        let constrains = match keyword {
            "not" | "if" | "contains" | "dependentRequired" | "dependentSchemas" | "dependencies" => value.is_object(),
            "unevaluatedItems" => value.is_object() || value.as_flag() == Some(false),
            "patternProperties" => value.members().next().is_some(),
            // Generators write `type: string` here for every map.
            "propertyNames" => value.members().any(|(key, _)| !matches!(key, "type" | "title" | "description")),
            _ => false,
        };
        if constrains {
            document.warn(value, format!("`{keyword}` is left to the service to check"));
        }
    }
}

pub fn is_nullable(node: &Node) -> bool {
    node.flag("nullable") || node.flag("x-nullable")
}

/// Whether this is one of the ways to write the null branch of a choice.
pub fn is_null_schema(node: &Node) -> bool {
    match node.member("type") {
        Some(name) => name.is_null() || name.as_text() == Some("null"),
        None => node.flag("nullable") && node.members().count() == 1,
    }
}

fn is_binary(node: &Node) -> bool {
    let is_text = |media: &str| media.starts_with("text/") || media.contains("json") || media.contains("xml");
    node.text("format") == Some("binary")
        || node.text("type") == Some("file")
        || node.get("contentEncoding").is_none() && node.text("contentMediaType").is_some_and(|media| !is_text(media))
}

/// Types that have nothing in common are an attempt to override: the later one counts.
fn narrow(schema: &mut Schema<'_>, types: Types) {
    let common = Types(schema.types.0 & types.0);
    schema.types = if Types::NULL.contains(common) { types } else { common };
}

fn types(document: &Document, names: &Node) -> Types {
    let named = |node: &Node| {
        let written = node.as_text().unwrap_or(if node.is_null() { "null" } else { "" }).to_ascii_lowercase();
        let name = match written.as_str() {
            "file" | "str" | "date" | "datetime" | "date-time" | "uuid" => "string",
            "int" | "long" | "int32" | "int64" => "integer",
            "float" | "double" | "decimal" => "number",
            "bool" => "boolean",
            other => other,
        };
        TYPE_NAMES.iter().find(|(_, known)| *known == name).map(|(types, _)| *types).unwrap_or_else(|| {
            document.warn(node, format!("{} is not a type, so any value is allowed", node.to_json()));
            Types::ALL
        })
    };
    names.items().iter().map(named).reduce(|all, one| all | one).unwrap_or(Types::ALL)
}

/// Of two limits of one kind, the tighter stays.
fn add_limit<'a>(document: &Document, schema: &mut Schema<'a>, part: &Node, limit: Limit, value: &'a Node) {
    use Limit::*;
    // Before OpenAPI 3.1, `exclusiveMinimum` is a flag on `minimum`.
    let limit = match limit {
        ExclusiveMinimum | ExclusiveMaximum if value.as_flag().is_some() => return,
        Minimum if part.flag("exclusiveMinimum") => ExclusiveMinimum,
        Maximum if part.flag("exclusiveMaximum") => ExclusiveMaximum,
        other => other,
    };
    let number = value.as_number().and_then(|number| match limit {
        Minimum | ExclusiveMinimum | Maximum | ExclusiveMaximum => Some(number),
        MultipleOf => (Decimal::parse(&number) > Decimal::parse("0")).then_some(number),
        _ => count(&number),
    });
    let Some(number) = number else {
        return document.warn(value, format!("`{}: {}` is not valid and is ignored", limit.keyword(), value.to_json()));
    };
    let is_upper = matches!(limit, Maximum | ExclusiveMaximum | MaxLength | MaxItems | MaxProperties);
    match schema.limits.iter_mut().find(|(kind, _)| *kind == limit) {
        Some((_, known)) if (Decimal::parse(&number) < Decimal::parse(known)) == is_upper => *known = number,
        Some(_) => {}
        None => schema.limits.push((limit, number)),
    }
}

fn count(number: &str) -> Option<Cow<'static, str>> {
    let count = number.parse::<f64>().ok().filter(|count| *count >= 0.0 && count.fract() == 0.0)?;
    Some((count as u64).to_string().into())
}

fn add_values(document: &Document, schema: &mut Schema<'_>, listed: &[Node]) {
    let mut values: Set<_> = listed.iter().filter_map(|value| fit(value, schema.types)).collect();
    if values.is_empty() {
        return document.warn(&listed[0], "no listed value has the schema's type, so the list is ignored");
    }
    if let Some(known) = schema.values.as_ref().filter(|known| !known.is_disjoint(&values)) {
        values.retain(|value| known.contains(value));
    }
    schema.values = Some(values);
}

/// `value` as JSON of one of `types`. Documents are loose about quotes: `enum: [1, 2]` on a string means `"1"`, `"2"`.
pub fn fit(value: &Node, types: Types) -> Option<String> {
    let number_type = |text: &str| match Decimal::parse(text).is_some_and(Decimal::is_integer) {
        true => Types::INTEGER,
        false => Types::NUMBER,
    };
    let own = match &value.value {
        Value::Null => Types::NULL,
        Value::Bool(_) => Types::BOOLEAN,
        Value::Number(text) => number_type(text),
        Value::String(_) => Types::STRING,
        Value::Array(_) => Types::ARRAY,
        Value::Object(_) => Types::OBJECT,
    };
    if types.contains(own) {
        Some(value.to_json())
    } else if types.contains(Types::STRING) {
        value.as_text().map(quoted)
    } else if let Some(flag) = value.as_flag().filter(|_| types.contains(Types::BOOLEAN)) {
        Some(flag.to_string())
    } else {
        value.as_number().filter(|number| types.contains(number_type(number))).map(Cow::into_owned)
    }
}

/// Whether the engines of clients all compile this pattern and agree on what it matches.
/// A strict client drops a tool whose pattern it cannot compile.
pub fn is_portable(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    let mut in_class = false;
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let portable = match character {
            '\\' => characters.next().is_some_and(|escaped| {
                r"dDwWsSnrtfvx^$\.*+?()[]{}|/".contains(escaped) || escaped == if in_class { '-' } else { 'b' }
            }),
            '[' => !std::mem::replace(&mut in_class, true) && !rest.starts_with(']') && !rest.starts_with("^]"),
            ']' => std::mem::replace(&mut in_class, false),
            '(' => in_class || !rest.starts_with('?') || rest.starts_with("?:"),
            '*' | '+' | '?' | '}' => in_class || !rest.starts_with(['+', '*', '{']),
            _ => true,
        };
        if !portable {
            return false;
        }
    }
    // `/^a$/i` is a JavaScript literal pasted in whole, which as a pattern matches nothing.
    !pattern.starts_with("/^") && regex_lite::Regex::new(pattern).is_ok()
}

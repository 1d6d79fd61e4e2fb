//! Reading and changing a JSON Schema at the places where ids stand.

use std::borrow::Cow;
use std::collections::BTreeMap;

use toolweir_json::{Kind, Object, Value, object};

use crate::pointer::EVERY;
use crate::{Pointer, Scalar};

const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// A server's schemas may refer to each other without end, and branch at every turn. Each that is copied
/// nests the definition deeper, and clients parse only so deep.
const MAX_REFERENCES: usize = 24;

/// What a schema says of the value at a place, or `None` if it does not mention that place.
pub fn scalar_at<'a>(schema: Value<'a>, at: &Pointer) -> Option<Scalar> {
    let mut references = 0;
    let mut expand = |mut found: Vec<Value<'a>>| {
        let mut next = 0;
        while let Some(&one) = found.get(next) {
            found.extend(referent(schema, one, &mut references));
            found.extend(BRANCHES.iter().filter_map(|key| one.get(key)).flat_map(Value::items));
            next += 1;
        }
        found
    };
    let mut found = expand(vec![schema]);
    for step in &at.0 {
        let inner = found
            .iter()
            .filter_map(|one| one.path(&["properties", step]).or(one.get("items").filter(|_| is_item(step))));
        found = expand(inner.collect());
    }
    found.first()?;
    found.extend(expand(found.iter().filter_map(|one| one.get("items")).collect()));
    let admits = |name| found.iter().filter_map(|one| one.get("type")).any(|kinds| names_type(kinds, name));
    Some(match (admits("string"), admits("integer") || admits("number")) {
        (true, false) => Scalar::String,
        (false, true) => Scalar::Number,
        _ => Scalar::Any,
    })
}

/// A schema with a handle at one place, whose description ends with `note`.
pub fn with_handle_at(root: Value<'_>, at: &Pointer, note: &str) -> String {
    Retyper { root, note, references: 0 }.schema(root, &at.0)
}

/// A schema in which a handle may stand under each key that `is_id`, as one does where a result repeats an id.
pub fn widened(schema: Value<'_>, is_id: &dyn Fn(&str) -> bool) -> String {
    let property = |out: &mut Object<'_>, (name, schema): (Value<'_>, Value<'_>)| {
        let name = name.text();
        let own = widened(schema, is_id);
        let names = |kind| schema.get("type").is_some_and(|kinds| names_type(kinds, kind));
        let is_narrow = ["format", "pattern", "maxLength", "enum"].iter().any(|key| schema.get(key).is_some());
        if !is_id(&name) || names("object") || names("array") || (names("string") && !is_narrow) {
            out.raw(&name, &own);
        } else {
            out.object(&name, |out| _ = out.array("anyOf", [&*own, r#"{"type":"string"}"#], String::push_str));
        }
    };
    match schema.kind() {
        Kind::Array => format!("[{}]", schema.items().map(|item| widened(item, is_id)).collect::<Vec<_>>().join(",")),
        Kind::Object => object(|out| {
            for (key, value) in schema.members() {
                match &*key.text() {
                    key @ "properties" => out.object(key, |out| value.members().for_each(|one| property(out, one))),
                    key @ ("default" | "examples" | "enum" | "const") => out.raw(key, value.raw()),
                    key => out.raw(key, &widened(value, is_id)),
                };
            }
        }),
        Kind::Null | Kind::Bool | Kind::Number | Kind::String => schema.raw().to_owned(),
    }
}

type Keywords<'a> = BTreeMap<Cow<'a, str>, Value<'a>>;

/// Turns the schema at one place into that of a handle.
struct Retyper<'a> {
    root: Value<'a>,
    note: &'a str,
    references: usize,
}

impl<'a> Retyper<'a> {
    fn schema(&mut self, schema: Value<'a>, path: &[String]) -> String {
        let keywords = self.keywords(schema);
        let leads_on = |key: &str| key == "items" || BRANCHES.contains(&key);
        if path.is_empty() && !keywords.keys().any(|key| leads_on(key)) {
            return self.handle(&keywords);
        }
        object(|out| keywords.iter().for_each(|(key, value)| self.keyword(out, key, *value, path)))
    }

    /// A schema's keywords with those that it refers to. Other places may share these, so they are copied to be
    /// changed.
    fn keywords(&mut self, schema: Value<'a>) -> Keywords<'a> {
        let shared = referent(self.root, schema, &mut self.references);
        let mut keywords = shared.map(|shared| self.keywords(shared)).unwrap_or_default();
        let own = schema.members().filter(|(key, _)| shared.is_none() || !key.is_text("$ref"));
        keywords.extend(own.map(|(key, value)| (key.text(), value)));
        keywords
    }

    fn keyword(&mut self, out: &mut Object<'_>, key: &str, value: Value<'a>, path: &[String]) {
        match (key, path) {
            ("properties", [step, rest @ ..]) => {
                out.object(key, |out| {
                    for (name, schema) in value.members() {
                        let schema = if name.is_text(step) { self.schema(schema, rest) } else { schema.raw().into() };
                        out.raw(&name.text(), &schema);
                    }
                });
            }
            ("items", [step, rest @ ..]) if step == EVERY => _ = out.raw(key, &self.schema(value, rest)),
            ("items", [step, rest @ ..]) if is_item(step) => {
                let changed = self.schema(value, rest);
                out.object(key, |out| _ = out.array("anyOf", [&*changed, value.raw()], String::push_str));
            }
            ("items", []) => _ = out.raw(key, &self.schema(value, path)),
            _ if BRANCHES.contains(&key) => {
                // Branches that differed only in the id's type no longer exclude each other.
                let key = if key == "oneOf" && path.is_empty() { "anyOf" } else { key };
                out.array(key, value.items(), |out, branch| out.push_str(&self.schema(branch, path)));
            }
            ("type", []) if !names_type(value, "array") => {}
            ("default" | "examples" | "enum" | "const", []) => {}
            _ => _ = out.raw(key, value.raw()),
        }
    }

    fn handle(&self, keywords: &Keywords<'_>) -> String {
        let kinds = match keywords.get("type") {
            Some(kinds) if kinds.is_text("null") => return r#"{"type":"null"}"#.into(),
            Some(kinds) if names_type(*kinds, "null") => r#"["string","null"]"#,
            _ => r#""string""#,
        };
        let description = keywords.get("description").map(|own| format!("{} {}", own.text(), self.note));
        object(|out| {
            out.raw("type", kinds).string("description", description.as_deref().unwrap_or(self.note));
            out.value("x-mcp-header", keywords.get("x-mcp-header").copied());
        })
    }
}

fn referent<'a>(root: Value<'a>, schema: Value<'a>, references: &mut usize) -> Option<Value<'a>> {
    let pointer: Pointer = schema.get("$ref")?.text().strip_prefix('#')?.parse().ok()?;
    *references += 1;
    pointer.find(root).pop().filter(|found| *references <= MAX_REFERENCES && found.kind() == Kind::Object)
}

fn is_item(step: &str) -> bool {
    step == EVERY || step.parse::<usize>().is_ok()
}

fn names_type(kinds: Value<'_>, name: &str) -> bool {
    kinds.items().chain([kinds]).any(|kind| kind.is_text(name))
}

//! All the schemas that one value must fit, read as one.

use serde_json::Value;

#[derive(Clone, Default)]
pub(crate) struct Facets<'a> {
    schemas: Vec<&'a Value>,
    /// Each `anyOf` and `oneOf` for which no branch has been picked.
    pub choices: Vec<&'a [Value]>,
}

impl<'a> Facets<'a> {
    /// Follows `$ref` and `allOf`. Fails on the schema `false`.
    pub fn add(&mut self, root: &'a Value, mut pending: Vec<&'a Value>) -> Option<()> {
        while let Some(schema) = pending.pop() {
            if schema == false {
                return None;
            }
            if self.schemas.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            self.schemas.push(schema);
            pending.extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
            pending.extend(schema["allOf"].as_array().into_iter().flatten());
            self.choices.extend(["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).map(Vec::as_slice));
        }
        Some(())
    }

    /// Every value that the schemas give a keyword.
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.schemas.iter().filter_map(move |schema| schema.get(keyword))
    }

    /// The documented values, which make better samples if they fit.
    pub fn examples(&self) -> impl Iterator<Item = &'a Value> {
        self.all("examples").filter_map(Value::as_array).flatten().chain(self.all("default"))
    }

    /// The values that every `enum` and `const` allows, null last, if there is any such keyword.
    pub fn listed(&self) -> Option<Vec<&'a Value>> {
        let enums = self.all("enum").filter_map(Value::as_array).map(Vec::as_slice);
        let lists: Vec<_> = enums.chain(self.all("const").map(std::slice::from_ref)).collect();
        let in_all = |value: &&Value| lists.iter().all(|list| list.contains(value)) && self.allows(type_of(value));
        let mut listed: Vec<_> = lists.first()?.iter().filter(in_all).collect();
        listed.sort_by_key(|value| value.is_null());
        Some(listed)
    }

    /// The types allowed, the most telling first.
    pub fn types(&self) -> Vec<&'static str> {
        let has = |keywords: [&'static str; 2]| keywords.iter().any(|keyword| self.all(keyword).next().is_some());
        let likely = match () {
            () if has(["properties", "required"]) => "object",
            () if has(["items", "prefixItems"]) => "array",
            () => "string",
        };
        let mut types = vec!["string", "integer", "number", "boolean", "object", "array", "null"];
        types.retain(|kind| self.allows(kind));
        types.sort_by_key(|kind| *kind != likely);
        types
    }

    fn allows(&self, kind: &str) -> bool {
        let covers = |named: &Value| named == kind || (named == "number" && kind == "integer");
        self.all("type").all(|named| named.as_array().map_or_else(|| covers(named), |list| list.iter().any(covers)))
    }

    /// The tightest pair of limits on a length or count.
    pub fn sizes(&self, least: &'static str, most: &'static str) -> (usize, usize) {
        let limits = |keyword| self.all(keyword).filter_map(Value::as_f64).map(|limit| limit as usize);
        (limits(least).max().unwrap_or(0), limits(most).min().unwrap_or(usize::MAX))
    }

    pub fn property(&self, name: &str) -> Vec<&'a Value> {
        self.schemas
            .iter()
            .filter_map(|schema| schema["properties"].get(name).or(schema.get("additionalProperties")))
            .collect()
    }

    pub fn item(&self, at: usize) -> Vec<&'a Value> {
        self.schemas.iter().filter_map(|schema| schema["prefixItems"].get(at).or(schema.get("items"))).collect()
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

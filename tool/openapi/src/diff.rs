//! What changed between two lists of tool definitions, and whether it breaks callers.
//!
//! A change breaks callers if a call that was valid no longer is, or if a result may now be what it could not be.

use std::fmt;

use serde_json::Value;
use toolweir_json::Decimal;

use crate::document::{MAX_HOPS, Map, Set};

/// Keywords that narrow a schema as they grow, and those that narrow it as they shrink.
const LOWER_LIMITS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_LIMITS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Keywords of which any new value is taken to narrow a schema.
const OPAQUE: [&str; 6] = ["pattern", "multipleOf", "uniqueItems", "contentEncoding", "not", "x-mcp-header"];
const MAX_DEPTH: usize = 128;
const ANYTHING: &Value = &Value::Bool(true);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub tool: String,
    /// What happened to it, such as `removed` or ``argument `limit` is now required``.
    pub what: String,
    pub breaking: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.tool, self.what)
    }
}

/// Compares tools as `tools/list` gives them. Every tool that differs has at least one change.
pub fn diff(old: &[Value], new: &[Value]) -> Vec<Change> {
    let [old, new] = [old, new]
        .map(|tools| tools.iter().map(|tool| (tool["name"].as_str().unwrap_or_default(), tool)).collect::<Map<_, _>>());
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
        let found = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) => tool_changes(old, new),
            (Some(_), None) => vec![("removed".into(), true)],
            (None, _) => vec![("added".into(), false)],
        };
        changes.extend(found.into_iter().map(|(what, breaking)| Change { tool: (*name).into(), what, breaking }));
    }
    changes
}

fn tool_changes(old: &Value, new: &Value) -> Vec<(String, bool)> {
    let mut changes = Vec::new();
    let keys: Set<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|tool| tool.keys()).collect();
    for key in keys.into_iter().filter(|key| old[key] != new[key]) {
        let (old, new) = (&old[key], &new[key]);
        let found = match key.as_str() {
            "inputSchema" => Comparison::run(old, new, Side::Arguments),
            "outputSchema" if new.is_null() => vec![("outputSchema removed".into(), true)],
            "outputSchema" if !old.is_null() => Comparison::run(old, new, Side::Result),
            "annotations" => ["readOnlyHint", "idempotentHint"]
                .iter()
                .filter(|hint| old[hint] == true && new[hint] != true)
                .map(|hint| (format!("{hint} is no longer true"), true))
                .collect(),
            _ => Vec::new(),
        };
        changes.extend(found.is_empty().then(|| (format!("{key} changed"), false)));
        changes.extend(found);
    }
    changes
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Arguments,
    Result,
}

/// Two schemas, old then new, that are being compared.
type Pair<'v> = [&'v Value; 2];

struct Comparison<'v> {
    roots: Pair<'v>,
    side: Side,
    /// Whether each pair that was met breaks callers. A pair that is still being compared counts as harmless.
    met: Map<[usize; 2], bool>,
    changes: Vec<(String, bool)>,
    depth: usize,
}

impl<'v> Comparison<'v> {
    fn run(old: &'v Value, new: &'v Value, side: Side) -> Vec<(String, bool)> {
        let mut comparison = Self { roots: [old, new], side, met: Map::default(), changes: Vec::new(), depth: 0 };
        comparison.compare([old, new], "");
        comparison.changes
    }

    /// Notes the changes, and says whether any of them breaks callers.
    fn compare(&mut self, pair: Pair<'v>, path: &str) -> bool {
        let pair = [0, 1].map(|side| resolve(self.roots[side], pair[side]));
        let key = pair.map(|schema| std::ptr::from_ref(schema).addr());
        let first = self.changes.len();
        if let Some(&breaking) = self.met.get(&key) {
            if breaking {
                self.note(path, "changed", true);
            }
            return breaking;
        }
        self.met.insert(key, false);
        self.depth += 1;
        match pair.map(branches) {
            _ if self.depth > MAX_DEPTH => {}
            [None, None] => self.keywords(pair, path),
            [old, new] => {
                self.choices(
                    [(old, pair[0]), (new, pair[1])].map(|(list, whole)| list.unwrap_or(std::slice::from_ref(whole))),
                    path,
                );
                if old.is_some() && new.is_some() {
                    self.keywords(pair, path);
                }
            }
        }
        self.depth -= 1;
        let breaking = self.changes[first..].iter().any(|(_, breaking)| *breaking);
        self.met.insert(key, breaking);
        breaking
    }

    /// Each form that a value could take on the giving side must still fit some form on the taking side.
    fn choices(&mut self, [old, new]: [&'v [Value]; 2], path: &str) {
        let first = self.changes.len();
        let all_fit = match self.side {
            Side::Arguments => old.iter().all(|old| new.iter().any(|new| !self.compare([old, new], path))),
            Side::Result => new.iter().all(|new| old.iter().any(|old| !self.compare([old, new], path))),
        };
        self.changes.truncate(first);
        if !all_fit {
            self.note(path, "has other alternatives", true);
        }
    }

    fn keywords(&mut self, pair @ [old, new]: Pair<'v>, path: &str) {
        if (old == false) != (new == false) {
            let what = if new == false { "is no longer allowed" } else { "is now allowed" };
            return self.narrowed(path, what, new == false);
        }
        if old == false {
            return;
        }
        let [old_types, new_types] = pair.map(types);
        self.sets(path, "type", old_types, new_types);
        let [old_values, new_values] = pair.map(values);
        self.sets(path, "value", old_values, new_values);
        for keyword in LOWER_LIMITS.iter().chain(&UPPER_LIMITS).chain(&OPAQUE).filter(|key| old[key] != new[key]) {
            let [before, after] = pair.map(|schema| schema.get(keyword).map_or("none".into(), Value::to_string));
            let what = format!("has {keyword} {after}, was {before}");
            match (Decimal::parse(&before), Decimal::parse(&after)) {
                _ if old[keyword].is_null() || new[keyword].is_null() => {
                    self.narrowed(path, &what, old[keyword].is_null())
                }
                (Some(before), Some(after)) if before == after => {}
                (Some(before), Some(after)) if !OPAQUE.contains(keyword) => {
                    self.narrowed(path, &what, (after > before) == LOWER_LIMITS.contains(keyword));
                }
                _ => self.note(path, &what, true),
            }
        }
        self.properties(pair, path);
        for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            self.compare(pair.map(|schema| schema.get(keyword).unwrap_or(ANYTHING)), &format!("{path}{step}"));
        }
        for keyword in ["prefixItems", "allOf"] {
            let [old, new] = pair.map(|schema| list(&schema[keyword]));
            for index in 0..old.len().max(new.len()) {
                let path = if keyword == "allOf" { path.into() } else { format!("{path}[{index}]") };
                self.compare([old, new].map(|schemas| schemas.get(index).unwrap_or(ANYTHING)), &path);
            }
        }
    }

    fn properties(&mut self, pair: Pair<'v>, path: &str) {
        let declared =
            pair.into_iter().filter_map(|schema| schema["properties"].as_object()).flat_map(|map| map.keys());
        let [was_required, is_required] =
            pair.map(|schema| list(&schema["required"]).iter().filter_map(Value::as_str).collect::<Set<_>>());
        let names: Set<_> = declared.map(String::as_str).chain(was_required.union(&is_required).copied()).collect();
        for name in names {
            let path = format!("{path}.{name}");
            let required = is_required.contains(name);
            match pair.map(|schema| schema["properties"].get(name)) {
                [Some(_), None] => self.note(&path, "was removed", true),
                [None, Some(_)] if required => {
                    self.note(&path, "was added, and is required", self.side == Side::Arguments)
                }
                [None, Some(_)] => self.note(&path, "was added", false),
                schemas => {
                    if required != was_required.contains(name) {
                        self.narrowed(&path, if required { "is now required" } else { "is now optional" }, required);
                    }
                    self.compare(schemas.map(|schema| schema.unwrap_or(ANYTHING)), &path);
                }
            }
        }
    }

    /// None stands for the set of everything.
    fn sets(&mut self, path: &str, noun: &str, old: Option<Set<String>>, new: Option<Set<String>>) {
        let join = |texts: &mut dyn Iterator<Item = &String>| texts.cloned().collect::<Vec<_>>().join(", ");
        match (old, new) {
            (None, None) => {}
            (Some(_), None) => self.narrowed(path, &format!("can now have any {noun}"), false),
            (None, Some(new)) => {
                self.narrowed(path, &format!("must now have the {noun} {}", join(&mut new.iter())), true)
            }
            (Some(old), Some(new)) => {
                for (from, to, verb, narrower) in [(&old, &new, "lost", true), (&new, &old, "gained", false)] {
                    if !from.is_subset(to) {
                        self.narrowed(path, &format!("{verb} the {noun} {}", join(&mut from.difference(to))), narrower);
                    }
                }
            }
        }
    }

    /// Narrower arguments break callers, and so do wider results.
    fn narrowed(&mut self, path: &str, what: &str, narrower: bool) {
        self.note(path, what, narrower == (self.side == Side::Arguments));
    }

    fn note(&mut self, path: &str, what: &str, breaking: bool) {
        let subject = match (self.side, path.trim_start_matches('.')) {
            (Side::Arguments, "") => "the input".into(),
            (Side::Arguments, "*") => "an undeclared argument".into(),
            (Side::Arguments, path) => format!("argument `{path}`"),
            (Side::Result, "") => "the result".into(),
            (Side::Result, path) => format!("result `{path}`"),
        };
        self.changes.push((format!("{subject} {what}"), breaking));
    }
}

fn resolve<'v>(root: &'v Value, schema: &'v Value) -> &'v Value {
    let target = |schema: &&'v Value| root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
    std::iter::successors(Some(schema), target).take(MAX_HOPS).last().unwrap_or(schema)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn branches(schema: &Value) -> Option<&[Value]> {
    schema.get("anyOf").or(schema.get("oneOf")).map(list)
}

fn types(schema: &Value) -> Option<Set<String>> {
    let written = schema.get("type")?;
    let mut names: Set<_> = list(written).iter().chain([written]).filter_map(Value::as_str).map(String::from).collect();
    if names.contains("number") {
        names.insert("integer".into());
    }
    Some(names)
}

fn values(schema: &Value) -> Option<Set<String>> {
    let listed = schema.get("const").map(std::slice::from_ref).or(schema.get("enum").map(list))?;
    Some(listed.iter().map(Value::to_string).collect())
}

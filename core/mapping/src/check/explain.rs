//! Puts a mismatch into words that a model can act on: where it is, what was expected and what came.

use std::borrow::Cow;

use toolweir_catalogue::{ArchivedRule as Rule, Types};
use toolweir_json::{Kind, Value};
use toolweir_redact::{Floor, Secrets};

use super::{Fault, Mismatch, size};

const EXCERPT_BYTES: usize = 80;
const MOST_LISTED: usize = 30;

impl Mismatch<'_> {
    /// A sentence on a value inside `root`. `member` is what the members of `root` are called, `whole` its own name.
    pub fn explain(&self, root: Value<'_>, member: &str, whole: &str, secrets: &Secrets) -> String {
        let path = path_to(root, self.value);
        let subject = if path.is_empty() { whole.to_owned() } else { format!("{member} '{path}'") };
        let expected = match self.fault {
            Fault::Missing(name) if path.is_empty() => return format!("Missing required {member} '{name}'."),
            Fault::Missing(name) => return format!("Missing required {member} '{path}.{name}'."),
            Fault::Undeclared(declared) => {
                let names = declared.entries().iter().map(|property| property.name.as_str());
                return format!("Unknown {subject}.{}", suggestion(&self.value.text(), &names.collect::<Vec<_>>()));
            }
            Fault::TooComplex => {
                return format!(
                    "Could not check {subject}: the value is too large or too deeply nested for its schema, so the \
                     check would take too long."
                );
            }
            Fault::Type(types) => type_names(types),
            Fault::Rule(rule) => requirement(rule),
            Fault::Alternatives(rule) => format!("{} or what another of its alternatives allows", requirement(rule)),
        };
        format!("Invalid {subject}: expected {expected}, got {}.", self.arrival(secrets))
    }

    fn arrival(&self, secrets: &Secrets) -> String {
        let value = secrets.hide(self.value.raw(), Floor::Error);
        let shown = excerpt(&value);
        match (self.fault, self.value.kind()) {
            (Fault::Rule(Rule::MinLength(_) | Rule::MaxLength(_) | Rule::MinItems(_) | Rule::MaxItems(_)), _)
            | (Fault::Rule(Rule::MinProperties(_) | Rule::MaxProperties(_)), _) => {
                format!("{} in {shown}", size(self.value))
            }
            (Fault::Type(_), Kind::String) => format!("the string {shown}"),
            (Fault::Type(_), Kind::Number) => format!("the number {shown}"),
            (Fault::Type(_), Kind::Bool) => format!("the boolean {shown}"),
            (Fault::Type(_), Kind::Array) => format!("the array {shown}"),
            (Fault::Type(_), Kind::Object) => format!("the object {shown}"),
            _ => shown.into_owned(),
        }
    }
}

/// The start of a caller's text.
pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    match text.split_at_checked(text.floor_char_boundary(EXCERPT_BYTES)) {
        Some((start, rest)) if !rest.is_empty() => format!("{start}…").into(),
        _ => text.into(),
    }
}

/// Sentences, each after a space, that lead from an unknown name to the `known` ones.
pub(crate) fn suggestion(unknown: &str, known: &[&str]) -> String {
    let unknown = excerpt(unknown).to_ascii_lowercase();
    let distance = |name: &&&str| {
        let name = name.to_ascii_lowercase();
        // Relative to the length, so that `id` leads to `petId` and not to `q`.
        let edits = strsim::osa_distance(&unknown, &name);
        edits * 1000 / unknown.len().max(name.len()).max(1)
    };
    match known.iter().min_by_key(distance) {
        Some(nearest) => format!(" Did you mean '{nearest}'? Allowed: {}.", list(known.iter().copied())),
        None => " None is allowed.".to_owned(),
    }
}

fn list<'a>(entries: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = entries.len().saturating_sub(MOST_LISTED);
    let listed = entries.take(MOST_LISTED).map(excerpt).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}

/// Such as `items[2].name`. `target` may be a key, which has the path of its value.
fn path_to(mut within: Value<'_>, target: Value<'_>) -> String {
    let holds = |value: &Value<'_>| value.span().end > target.span().start;
    let mut path = String::new();
    while within.span().start < target.span().start {
        if let Some((key, value)) = within.members().find(|(_, value)| holds(value)) {
            path.extend((!path.is_empty()).then_some('.'));
            path.push_str(&excerpt(&key.text()));
            within = value;
        } else if let Some((at, item)) = within.items().enumerate().find(|(_, item)| holds(item)) {
            path.push_str(&format!("[{at}]"));
            within = item;
        } else {
            break;
        }
    }
    path
}

fn type_names(types: Types) -> String {
    let numeric = if types.contains(Types::NUMBER) { "a number" } else { "an integer" };
    let names = [
        (Types::STRING, "a string"),
        (Types::INTEGER, numeric),
        (Types::BOOLEAN, "a boolean"),
        (Types::ARRAY, "an array"),
        (Types::OBJECT, "an object"),
        (Types::NULL, "null"),
    ];
    let names: Vec<_> = names.into_iter().filter(|(one, _)| types.contains(*one)).map(|(_, name)| name).collect();
    if names.is_empty() { "no value here".to_owned() } else { names.join(" or ") }
}

fn requirement(rule: &Rule) -> String {
    let count = |limit: &str, count: u32, one: &str, many: &str| {
        format!("at {limit} {count} {}", if count == 1 { one } else { many })
    };
    match rule {
        Rule::Enum(allowed) => match allowed.entries() {
            [only] => excerpt(only).into_owned(),
            allowed => format!("one of {}", list(allowed.iter().map(|json| json.as_str()))),
        },
        Rule::Minimum(bound) => format!("at least {bound}"),
        Rule::ExclusiveMinimum(bound) => format!("more than {bound}"),
        Rule::Maximum(bound) => format!("at most {bound}"),
        Rule::ExclusiveMaximum(bound) => format!("less than {bound}"),
        Rule::MinLength(least) => count("least", least.to_native(), "character", "characters"),
        Rule::MaxLength(most) => count("most", most.to_native(), "character", "characters"),
        Rule::MinItems(least) => count("least", least.to_native(), "item", "items"),
        Rule::MaxItems(most) => count("most", most.to_native(), "item", "items"),
        Rule::MinProperties(least) => count("least", least.to_native(), "property", "properties"),
        Rule::MaxProperties(most) => count("most", most.to_native(), "property", "properties"),
        Rule::Pattern(pattern) => format!("a string that matches {}", pattern.source),
        Rule::NotEmpty(_) => "a value that is not empty, as this parameter is required".to_owned(),
        Rule::UniqueItems => "items that all differ".to_owned(),
        // These pass on the mismatch of a part or a branch.
        Rule::Items { .. } | Rule::Properties { .. } | Rule::AnyOf { .. } => "a valid value".to_owned(),
    }
}

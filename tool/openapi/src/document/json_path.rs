//! Runs JSONPath (RFC 9535) queries over a document, within a bound on the values that each visits.

use std::cell::Cell;
use std::rc::Rc;

use jsonpath_rust::parser::model::{Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path;
use jsonpath_rust::query::queryable::Queryable;

use super::{Flaw, Node, Value};

/// Each `..` or list of selectors can multiply what a query visits.
const MAX_VISITS_PER_VALUE: usize = 16;
const BASE_VISITS: usize = 100_000;

thread_local! {
    /// The library takes no limit. Once this runs out, every value looks empty to it.
    static VISITS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

fn visit(values: usize) -> bool {
    VISITS_LEFT.set(VISITS_LEFT.get().and_then(|left| left.checked_sub(values)));
    VISITS_LEFT.get().is_some()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// The paths of what `query` selects, sorted. `size` is the number of values in the document.
pub fn select(query: &Node, document: &Node, size: usize) -> Result<Vec<Vec<Step>>, Flaw> {
    let text = query.as_text().unwrap_or_default().trim();
    let invalid = |_| Flaw::new(query.at, format!("`{text}` is not a JSONPath (RFC 9535) query"));
    let step = |segment| match segment {
        Segment::Selector(Selector::Name(key)) => Some(Step::Key(key)),
        Segment::Selector(Selector::Index(index)) => Some(Step::Index(index as usize)),
        _ => None,
    };
    VISITS_LEFT.set(Some(BASE_VISITS + size * MAX_VISITS_PER_VALUE));
    let selected = js_path(text, document).map_err(invalid)?;
    if VISITS_LEFT.get().is_none() {
        let cause = format!("this query visits the document more than the limit of {MAX_VISITS_PER_VALUE} times over");
        return Err(Flaw::new(query.at, cause));
    }
    let mut paths = Vec::new();
    for found in selected {
        paths.push(parse_json_path(&found.path).map_err(invalid)?.segments.into_iter().filter_map(step).collect());
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Where a singular query (RFC 9535, section 2.3.5.1) leaves the document. `None` for any other query.
pub fn why_absent(query: &str, document: &Node) -> Option<String> {
    let segments = parse_json_path(query).ok()?.segments;
    if !segments.iter().all(|one| matches!(one, Segment::Selector(Selector::Name(_) | Selector::Index(_)))) {
        return None;
    }
    let mut node = document;
    for segment in &segments {
        node = match (segment, &node.value) {
            (Segment::Selector(Selector::Name(key)), _) => match node.member(key) {
                Some(member) => member,
                None => return Some(format!("there is no key `{key}`{}", nearest_key(node, key))),
            },
            (Segment::Selector(Selector::Index(index)), Value::Array(items)) => {
                let position = if *index < 0 { index + items.len() as i64 } else { *index };
                match usize::try_from(position).ok().and_then(|position| items.get(position)) {
                    Some(item) => item,
                    None => return Some(format!("there is no item {index} in a list of {}", items.len())),
                }
            }
            _ => {
                return Some(format!("there is no list for item {segment}{}", nearest_key(node, &segment.to_string())));
            }
        };
    }
    None
}

/// The last clause of an error, or nothing if the node has no keys.
fn nearest_key(node: &Node, key: &str) -> String {
    let key = key.to_lowercase();
    let scored = node.members().map(|(known, _)| (strsim::jaro(&key, &known.to_lowercase()), known));
    let nearest = scored.max_by(|one, other| one.0.total_cmp(&other.0));
    nearest.map(|(_, known)| format!("; the nearest key is `{known}`")).unwrap_or_default()
}

impl Queryable for Node {
    fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).filter(|_| visit(1))
    }

    fn as_array(&self) -> Option<&Vec<Self>> {
        if let Value::Array(items) = &self.value { visit(items.len()).then_some(items) } else { None }
    }

    fn as_object(&self) -> Option<Vec<(&str, &Self)>> {
        let Value::Object(members) = &self.value else { return None };
        visit(members.len()).then(|| self.members().collect())
    }

    fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = &self.value { Some(text) } else { None }
    }

    fn as_i64(&self) -> Option<i64> {
        if let Value::Number(text) = &self.value { text.parse().ok() } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        if let Value::Number(text) = &self.value { text.parse().ok() } else { None }
    }

    fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self.value { Some(flag) } else { None }
    }

    fn null() -> Self {
        Self::default()
    }
}

/// The literals of a query, which [`Queryable`] must be able to hold.
macro_rules! literals {
    ($($name:ident: $type:ty => $value:expr;)*) => {$(
        impl From<$type> for Node {
            fn from($name: $type) -> Self {
                $value.into()
            }
        }
    )*};
}

literals! {
    text: &str => Value::String(text.into());
    text: String => Value::String(text.into());
    flag: bool => Value::Bool(flag);
    number: i64 => Value::Number(number.to_string().into());
    number: f64 => Value::Number(number.to_string().into());
    items: Vec<Node> => Value::Array(Rc::new(items));
}

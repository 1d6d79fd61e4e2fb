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

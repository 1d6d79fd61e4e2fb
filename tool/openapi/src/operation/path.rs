//! Path templates.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::document::Map;

/// What cannot stand in a request target. A `%` can: documents give escapes ready made.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Debug, PartialEq, Eq)]
pub enum Segment {
    /// Percent-encoded.
    Literal(String),
    Variable(String),
}

pub struct Template {
    pub segments: Vec<Segment>,
    /// The pairs such as `q={text}` in a query that was written into the path: the key, by the variable.
    pub query_keys: Map<String, String>,
}

impl Template {
    /// `declared` says whether the operation has a path parameter of a name.
    pub fn parse(base_path: &str, path: &str, declared: impl Fn(&str) -> bool) -> Self {
        // A fragment only serves to give one path several operations of one method.
        let path = path.split('#').next().unwrap_or_default().trim();
        let (path, query) = split_query(path);
        let express_style = |segment: &str| match segment.strip_prefix(':').filter(|name| declared(name)) {
            Some(name) => format!("/{{{name}}}"),
            None => format!("/{segment}"),
        };
        let path: String = path.strip_prefix('/').unwrap_or(path).split('/').map(express_style).collect();
        let path = format!("{base_path}{path}");

        let mut segments = Vec::new();
        let mut rest = path.as_str();
        while let Some((literal, variable, after)) = next_variable(rest) {
            segments.extend([literal_segment(literal), Segment::Variable(variable_name(variable, &declared).into())]);
            rest = after;
        }
        let (mut fixed_pairs, mut query_keys) = (Vec::new(), Map::default());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once("={").and_then(|(key, variable)| Some((key, variable.strip_suffix('}')?))) {
                Some((key, variable)) => drop(query_keys.insert(variable.into(), key.into())),
                None => fixed_pairs.push(pair),
            }
        }
        let mark = if fixed_pairs.is_empty() { "" } else { "?" };
        segments.push(literal_segment(&format!("{rest}{mark}{}", fixed_pairs.join("&"))));
        segments.retain(|segment| *segment != Segment::Literal(String::new()));
        Self { segments, query_keys }
    }
}

/// RFC 6570's `{?a,b}` lists parameters that are declared anyway, so it is dropped.
fn split_query(path: &str) -> (&str, &str) {
    match path.split_once("{?") {
        Some((path, _)) => (path, ""),
        None => path.split_once('?').unwrap_or((path, "")),
    }
}

fn literal_segment(text: &str) -> Segment {
    Segment::Literal(utf8_percent_encode(text, UNSAFE).to_string())
}

/// The text before the first pair of braces, inside it and after it. A regular expression inside may have braces too.
fn next_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let mut open = 1;
    let end = rest.find(|character| {
        open += i32::from(character == '{') - i32::from(character == '}');
        open == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}

/// Frameworks leak their own syntax into documents: `{+path}`, `{path*}`, `{id:[0-9]+}`, `{name=shelves/*}`.
fn variable_name(written: &str, declared: impl Fn(&str) -> bool) -> &str {
    if declared(written) {
        return written;
    }
    written.split([':', '=']).next().unwrap_or_default().trim_matches(['+', '*', ' '])
}

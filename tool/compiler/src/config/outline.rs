//! Walks a config's text key by key, for what serde cannot tell: that a value would be misread, and where a key is.

use std::collections::HashSet;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};
use toolweir_openapi::Position;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// Nothing follows the key.
    Blank,
    /// `null` or `~`.
    Null,
    /// A number that would not be written back as it is, such as `007`, `+49` or `1.10`.
    OddNumber,
    Some,
}

enum Open {
    /// With the key whose value comes next.
    Map(Option<(String, Position)>),
    List,
}

/// The first key or item with no value, which would otherwise read as if it were absent: `effect:` would ask for no
/// confirmation, and `access:` leave the gateway open. Or the first number that may have been meant as text.
pub fn first_misread_value(bytes: &[u8]) -> Option<(Position, String)> {
    walk(bytes, |keys, position, content| {
        let takes_null = matches!(
            keys,
            ["tools", _, "arguments", _, "value", ..]
                | ["tools", _, "arguments", _, "default", _, ..]
                | ["identity", "api_keys", _, "claims", _, ..]
        );
        // Under any other key the type is known, and text is read as it is written.
        let is_untyped =
            keys.iter().any(|key| matches!(*key, "value" | "default" | "claims" | "env" | "audience" | "scopes"));
        let cause = match keys {
            _ if content == Content::OddNumber && !is_untyped => return None,
            _ if content == Content::OddNumber => "YAML would change this number; put it in quotes".to_owned(),
            _ if content == Content::Some || content == Content::Null && takes_null => return None,
            [] => return None,
            [.., list, ITEM] => format!("an item of `{list}` has no value; give it one, or remove it"),
            [.., key] => format!("`{key}` has no value; give it one, or remove the key"),
        };
        Some((position, cause))
    })
}

/// Where the last of `wanted` is written, or else the nearest key above it.
pub fn position_of(bytes: &[u8], wanted: &[&str]) -> Option<Position> {
    let mut nearest = None;
    walk(bytes, |keys, position, _| {
        if !keys.is_empty() && wanted.starts_with(keys) {
            nearest = Some(position);
        }
        (keys == wanted).then_some(())
    });
    nearest
}

/// Stands among keys for any item of a list.
const ITEM: &str = "-";
/// As deep as the config's parser goes.
const MAX_DEPTH: usize = 64;

/// Shows each value until `visit` finds something. Bad YAML ends the walk: the config's parser says what is wrong.
fn walk<T>(bytes: &[u8], mut visit: impl FnMut(&[&str], Position, Content) -> Option<T>) -> Option<T> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let (mut open, mut null_anchors) = (Vec::new(), HashSet::new());
    for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
        let (content, opened) = match &event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_null = match tag {
                    Some(tag) => tag.is_yaml_core_schema_tag("null"),
                    None => {
                        matches!(style, ScalarStyle::Plain { .. })
                            && (value == "~" || value.eq_ignore_ascii_case("null"))
                    }
                };
                null_anchors.extend(is_null.then_some(*anchor_id));
                match is_null {
                    true if span.slice(&text) == Some(value) => (Content::Null, None),
                    true => (Content::Blank, None),
                    false if tag.is_none() && matches!(style, ScalarStyle::Plain { .. }) && is_odd_number(value) => {
                        (Content::OddNumber, None)
                    }
                    false => (Content::Some, None),
                }
            }
            Event::Alias { anchor_id, .. } if null_anchors.contains(anchor_id) => (Content::Null, None),
            Event::Alias { .. } => (Content::Some, None),
            Event::MappingStart { .. } => (Content::Some, Some(Open::Map(None))),
            Event::SequenceStart { .. } => (Content::Some, Some(Open::List)),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                end_value(&mut open);
                continue;
            }
            _ => continue,
        };
        let position = match open.last_mut() {
            Some(Open::Map(key @ None)) if opened.is_none() => {
                let name = if let Event::Scalar { value, .. } = event { value.into_owned() } else { String::new() };
                *key = Some((name, start(span)));
                continue;
            }
            Some(Open::Map(key)) => key.as_ref()?.1,
            _ => start(span),
        };
        let keys = open.iter().filter_map(|one| match one {
            Open::Map(key) => key.as_ref().map(|(name, _)| name.as_str()).filter(|name| *name != "<<"),
            Open::List => Some(ITEM),
        });
        if let found @ Some(_) = visit(&keys.collect::<Vec<_>>(), position, content) {
            return found;
        }
        match opened {
            Some(_) if open.len() > MAX_DEPTH => return None,
            Some(container) => open.push(container),
            None => end_value(&mut open),
        }
    }
    None
}

fn is_odd_number(text: &str) -> bool {
    let digits = text.trim_start_matches(['+', '-']).replace('_', "").to_ascii_lowercase();
    let in_base =
        |(prefix, base)| digits.strip_prefix(prefix).is_some_and(|rest| u64::from_str_radix(rest, base).is_ok());
    let is_decimal = digits.contains(|one: char| one.is_ascii_digit()) && digits.parse::<f64>().is_ok();
    let is_number = is_decimal || [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(in_base);
    is_number && !text.parse::<serde_json::Number>().is_ok_and(|number| number.to_string() == text)
}

fn end_value(open: &mut [Open]) {
    if let Some(Open::Map(key)) = open.last_mut() {
        *key = None;
    }
}

fn start(span: Span) -> Position {
    Position { line: span.start.line(), column: span.start.col() + 1 }
}

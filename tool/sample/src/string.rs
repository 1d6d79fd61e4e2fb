//! A string of a schema's length, format and pattern.

use regex_lite::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

use crate::facets::Facets;

/// A schema that asks for more gets no sample.
const MOST_CHARACTERS: usize = 10_000;

pub(crate) fn sample(facets: &Facets<'_>, variant: usize) -> Option<String> {
    let (least, most) = facets.sizes("minLength", "maxLength");
    if least > MOST_CHARACTERS {
        return None;
    }
    let patterns: Vec<_> = facets.all("pattern").filter_map(Value::as_str).collect();
    let regexes: Vec<_> = patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect();
    let fits = |text: &String| {
        (least..=most).contains(&text.chars().count()) && regexes.iter().all(|regex| regex.is_match(text))
    };

    let is_file = facets.all("contentEncoding").any(|encoding| encoding == "base64");
    let examples = facets.examples().filter_map(Value::as_str).filter(|text| is_sendable(text));
    let formatted = facets.all("format").filter_map(Value::as_str).filter_map(of_format).map(str::to_owned);
    let given = examples.filter(|_| !is_file).map(str::to_owned).chain(formatted).filter(|_| variant == 0);
    let word = if variant == 0 { "sample".to_owned() } else { format!("{variant}sample") };
    let word = match is_file {
        true => "c2Ft".repeat(least.div_ceil(4).max(1)),
        false => format!("{word:x<least$}").chars().take(most).collect(),
    };
    let parsed = patterns.iter().filter_map(|pattern| regex_syntax::parse(pattern).ok());
    let matching = parsed.flat_map(|pattern| {
        (least.max(1)..least + 8).chain([0]).map(move |spare| {
            let mut text = String::new();
            let shortest = pattern.properties().minimum_len().unwrap_or(0);
            write_match(&pattern, variant, &mut spare.saturating_sub(shortest), &mut text);
            format!("{text:x<least$}")
        })
    });
    given.chain([word]).chain(matching).find(fits)
}

/// Whether text can stand in a path or a header.
fn is_sendable(text: &str) -> bool {
    !text.contains(char::is_control) && !text.trim_matches('.').is_empty()
}

fn of_format(format: &str) -> Option<&'static str> {
    Some(match format {
        "date" => "2026-01-31",
        "date-time" => "2026-01-31T12:00:00Z",
        "time" => "12:00:00Z",
        "duration" => "PT1H",
        "email" => "someone@example.com",
        "hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uri" | "url" | "uri-reference" => "https://example.com/",
        "uuid" => "3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b",
        "byte" => "c2Ft",
        "int32" | "int64" | "uint64" => "1",
        _ => return None,
    })
}

/// Appends the shortest match of the first alternatives, made up to `spare` bytes longer by repeating.
fn write_match(pattern: &Hir, variant: usize, spare: &mut usize, out: &mut String) {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => out.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let readable: Vec<_> = ('a'..='z').chain('1'..='9').chain('A'..='Z').filter(has).collect();
            let any = ('!'..='~').find(has).or(class.ranges().first().map(|range| range.start()));
            out.extend(readable.get(variant % readable.len().max(1)).copied().or(any));
        }
        HirKind::Class(Class::Bytes(class)) => {
            out.extend(class.ranges().first().map(|range| char::from(range.start())))
        }
        HirKind::Capture(group) => write_match(&group.sub, variant, spare, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_match(part, variant, spare, out)),
        HirKind::Alternation(options) => write_match(&options[0], variant, spare, out),
        HirKind::Repetition(repeat) => {
            let each = repeat.sub.properties().minimum_len().unwrap_or(1).max(1);
            let extra = spare.div_ceil(each).min(repeat.max.map_or(usize::MAX, |max| (max - repeat.min) as usize));
            *spare = spare.saturating_sub(extra * each);
            for _ in 0..repeat.min as usize + extra {
                if out.len() > MOST_CHARACTERS {
                    break;
                }
                write_match(&repeat.sub, variant, spare, out);
            }
        }
    }
}

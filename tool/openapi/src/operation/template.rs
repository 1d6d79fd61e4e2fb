//! The templates of request shaping: text with `{{args.NAME}}`, `{{env.NAME}}` and `{{uuid}}`.

use toolweir_catalogue::{ArgumentIndex, JsonPiece, Piece, Source};

use crate::document::Map;

/// The position of each argument, by name.
pub type Positions<'n> = Map<&'n str, ArgumentIndex>;

/// The text before the next placeholder, what is inside it, and the text after it.
fn next_placeholder(template: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = template.split_once("{{")?;
    let (inside, after) = rest.split_once("}}")?;
    Some((before, inside.trim(), after))
}

/// The names of the arguments that a template uses.
pub fn arguments(template: &str) -> impl Iterator<Item = &str> {
    let placeholders = std::iter::successors(next_placeholder(template), |(.., after)| next_placeholder(after));
    placeholders.filter_map(|(_, inside, _)| inside.strip_prefix("args."))
}

/// A template that is one argument alone keeps that argument's type, and is left out with it.
pub fn text(template: &str, positions: &Positions<'_>) -> Result<Source, String> {
    let pieces = pieces(template, positions)?;
    Ok(match pieces.as_slice() {
        [Piece::Argument(position)] => Source::Argument(*position),
        _ => Source::Text(pieces),
    })
}

/// Placeholders fill strings and whole values, so no argument can change the structure around it.
pub fn json(template: &str, positions: &Positions<'_>) -> Result<Source, String> {
    let mut parts = Vec::new();
    let mut rest = template;
    while !rest.is_empty() {
        let (part, after) = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let string = strings.next().and_then(Result::ok).ok_or("`request.body` has a string that is not JSON")?;
            let (written, after) = rest.split_at(strings.byte_offset());
            match next_placeholder(&string) {
                Some(_) => (JsonPiece::Text(pieces(&string, positions)?), after),
                None => (JsonPiece::Literal(written.into()), after),
            }
        } else if let Some(("", inside, after)) = rest.starts_with("{{").then(|| next_placeholder(rest)).flatten() {
            match placeholder(inside, positions)? {
                Piece::Argument(position) => (JsonPiece::Argument(position), after),
                piece => (JsonPiece::Text(vec![piece]), after),
            }
        } else {
            let (character, after) = rest.split_at(rest.ceil_char_boundary(1));
            (JsonPiece::Literal(character.into()), after)
        };
        match (parts.last_mut(), part) {
            (Some(JsonPiece::Literal(before)), JsonPiece::Literal(text)) => before.push_str(&text),
            (_, part) => parts.push(part),
        }
        rest = after;
    }
    let sample = parts.iter().map(|part| match part {
        JsonPiece::Literal(text) => text,
        JsonPiece::Argument(_) => "null",
        JsonPiece::Text(_) => "\"\"",
    });
    match toolweir_json::scan(sample.collect::<String>().as_bytes()) {
        Ok(_) => Ok(Source::Json(parts)),
        Err(error) => Err(format!("`request.body` is not JSON: {}", error.fault)),
    }
}

fn pieces(mut template: &str, positions: &Positions<'_>) -> Result<Vec<Piece>, String> {
    let literal = |text: &str| (!text.is_empty()).then(|| Piece::Literal(text.into()));
    let mut pieces = Vec::new();
    while let Some((before, inside, after)) = next_placeholder(template) {
        pieces.extend(literal(before));
        pieces.push(placeholder(inside, positions)?);
        template = after;
    }
    pieces.extend(literal(template));
    Ok(pieces)
}

fn placeholder(inside: &str, positions: &Positions<'_>) -> Result<Piece, String> {
    let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match inside.split_once('.') {
        Some(("args", name)) => match positions.get(name) {
            Some(position) => Ok(Piece::Argument(*position)),
            None => Err(format!("a template uses `{name}`, which is not one of its arguments")),
        },
        Some(("env", name)) if is_variable(name) => Ok(Piece::Secret(name.into())),
        None if inside == "uuid" => Ok(Piece::Uuid),
        _ => Err(format!("`{{{{{inside}}}}}` is none of `{{{{args.NAME}}}}`, `{{{{env.NAME}}}}` and `{{{{uuid}}}}`")),
    }
}

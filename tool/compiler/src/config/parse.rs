//! Reads a config, and says where it is wrong.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Error, MessageFormatter, Spanned, UserMessageFormatter};
use toolweir_openapi::{Diagnostic, Location, Position};

use super::Config;
use super::outline::first_misread_value;

const NEITHER: &str = "the file is neither a config with `backends` nor an OpenAPI document";

impl Config {
    /// The error for a file that is no config at all, whose first unknown key would say little.
    pub(crate) fn wrong_kind_of_file(file: &Location, bytes: &[u8]) -> Option<Diagnostic> {
        let root: serde_json::Value = deserialize(file, bytes).ok()?;
        let mut keys = root.as_object().into_iter().flat_map(|members| members.keys());
        let is_meant = keys.any(|key| suggestion(key, ["backends", "include"]).is_some());
        (!is_meant).then(|| Diagnostic::in_file(file, NEITHER))
    }

    /// Reads YAML or JSON. `file` is what errors call the text.
    pub fn parse(file: &Location, bytes: &[u8]) -> Result<Self, Diagnostic> {
        parse(file, bytes)
    }
}

pub(crate) fn parse<T: DeserializeOwned>(file: &Location, bytes: &[u8]) -> Result<T, Diagnostic> {
    match first_misread_value(bytes) {
        Some((position, cause)) => Err(Diagnostic { position: Some(position), ..Diagnostic::in_file(file, cause) }),
        None => deserialize(file, bytes),
    }
}

fn deserialize<T: DeserializeOwned>(file: &Location, bytes: &[u8]) -> Result<T, Diagnostic> {
    let options = serde_saphyr::options! { strict_booleans: true, coerce_quoted_scalars: true, with_snippet: false };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(|error| {
        let unplaced = Diagnostic::in_file(file, cause(error.original_error()));
        Diagnostic { position: error.location().map(position), ..unplaced }
            .noting_odd_space(&String::from_utf8_lossy(bytes))
    })
}

fn cause(error: &Error) -> Cow<'_, str> {
    let unknown = |kind, word: &str, known: &[&str]| {
        let hint = suggestion(word, known.iter().copied());
        let hint = hint.unwrap_or_else(|| format!("expected one of {}", known.join(", ")));
        format!("unknown {kind} `{}`; {hint}", word.escape_debug()).into()
    };
    match error {
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing").into(),
        Error::Eof { .. } => NEITHER.into(),
        Error::Unexpected { expected: "mapping start", .. } => {
            "expected keys with values here, as in {key: value}".into()
        }
        Error::Unexpected { expected: "sequence start", .. } => "expected a list here, as in [first, second]".into(),
        Error::InvalidScalar { ty, .. } if ty.starts_with('u') => "expected a whole number".into(),
        Error::SerdeInvalidValue { unexpected, expected, .. } => {
            let expected = match expected.as_str() {
                "a duration" => "a duration such as 30s or 2m",
                "a nonzero usize" => "a number above 0",
                other => other,
            };
            format!("expected {expected}, not {unexpected}").into()
        }
        other => UserMessageFormatter.format_message(other),
    }
}

/// Names the known word that is nearest to a mistyped one, if any is near.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| format!("did you mean `{nearest}`?"))
}

/// The [`suggestion`] as the last clause of an error, or nothing.
pub(crate) fn hint<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    suggestion(word, known).map(|nearest| format!("; {nearest}")).unwrap_or_default()
}

fn position(location: serde_saphyr::Location) -> Position {
    Position { line: location.line() as usize, column: location.column() as usize }
}

/// A value and where the file has it, for errors that are found after parsing.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "T", inline)]
pub struct Located<T> {
    pub value: T,
    /// Absent for a value from the command line.
    pub position: Option<Position>,
    /// The file that has it, unless that is the config's own.
    pub included: Option<Arc<Location>>,
}

impl<T> Located<T> {
    /// Here and below, `file` is the config's own.
    pub fn error(&self, file: &Location, cause: impl ToString) -> Diagnostic {
        Diagnostic { position: self.position, ..Diagnostic::in_file(self.file(file), cause) }
    }

    /// Where the paths that are written beside it start.
    pub fn folder<'a>(&'a self, file: &'a Location) -> &'a Path {
        match self.file(file) {
            Location::File(path) => path.parent().unwrap_or(Path::new("")),
            Location::Url(_) => Path::new(""),
        }
    }

    /// Its file and line.
    pub(crate) fn place(&self, file: &Location) -> String {
        let file = self.file(file);
        self.position.map_or_else(|| file.to_string(), |position| format!("{file}:{}", position.line))
    }

    fn file<'a>(&'a self, file: &'a Location) -> &'a Location {
        self.included.as_deref().unwrap_or(file)
    }
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, position: None, included: None }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { value, position: Some(position(referenced)), included: None })
    }
}

/// A word of an enum in any letter case, and where it is.
pub(super) fn located_word<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<Located<T>>, D::Error> {
    let Located { value, position, included } = Located::<String>::deserialize(from)?;
    Ok(Some(Located { value: toolweir_openapi::word(&value)?, position, included }))
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Located<T> {}

impl<T: Hash> Hash for Located<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

//! Finds the value that a plan's source stands for in one call.

use std::borrow::Cow;

use toolweir_catalogue::{
    ArchivedArgument, ArchivedCheck, ArchivedCheckId, ArchivedJsonPiece, ArchivedPiece, ArchivedPlan, ArchivedRule,
    ArchivedSource, Catalogue, Types,
};
use toolweir_json::{Document, Value, quoted, scan_reply, write_string};

use super::RequestError;
use crate::Inputs;
use crate::secrets::secret;

/// A call whose arguments have passed their checks.
pub(super) struct Call<'a> {
    pub catalogue: Catalogue<'a>,
    pub plan: &'a ArchivedPlan,
    pub checks: &'a [ArchivedCheck],
    pub referenced: &'a [(usize, Value<'a>)],
    pub inputs: &'a dyn Inputs,
}

pub(super) enum Resolved<'a> {
    Scanned(Value<'a>),
    Text(Cow<'a, str>),
    Json(Cow<'a, str>),
}

impl<'a> Resolved<'a> {
    fn fixed(json: &'a str) -> Self {
        plain_text(json).map_or(Self::Json(json.into()), |text| Self::Text(text.into()))
    }

    pub fn into_json(self) -> Cow<'a, str> {
        match self {
            Self::Scanned(value) => value.raw().into(),
            Self::Text(text) => quoted(&text).into(),
            Self::Json(json) => json,
        }
    }

    fn into_text(self) -> Result<Cow<'a, str>, RequestError> {
        Ok(match self {
            Self::Scanned(value) if value.is_null() => "".into(),
            Self::Scanned(value) => value.text(),
            Self::Text(text) => text,
            Self::Json(json) => Resolved::Scanned(rescan(&json)?.root()).into_text()?.into_owned().into(),
        })
    }
}

impl<'a> Call<'a> {
    /// Nothing, for an absent argument with no default.
    pub fn resolve(&self, source: &'a ArchivedSource) -> Result<Option<Resolved<'a>>, RequestError> {
        Ok(Some(match source {
            ArchivedSource::Argument(position) => return Ok(self.argument(position.to_native())),
            ArchivedSource::Withheld => return Ok(None),
            ArchivedSource::Claim(name) => {
                let missing = || RequestError::Setup(format!("it needs the caller's claim '{name}'"));
                Resolved::Json(self.inputs.claim(name).ok_or_else(missing)?.into())
            }
            ArchivedSource::Fixed(json) => Resolved::fixed(json),
            ArchivedSource::Text(pieces) => Resolved::Text(self.text(pieces)?.into()),
            ArchivedSource::Json(pieces) => Resolved::Json(self.json(pieces)?.into()),
        }))
    }

    pub fn piece(&self, piece: &'a ArchivedPiece) -> Result<Cow<'a, str>, RequestError> {
        Ok(match piece {
            ArchivedPiece::Literal(text) => text.as_str().into(),
            ArchivedPiece::Argument(position) => {
                self.argument(position.to_native()).map(Resolved::into_text).transpose()?.unwrap_or_default()
            }
            ArchivedPiece::Secret(name) => secret(self.inputs, name).ok_or_else(|| unset(name))?.into(),
            ArchivedPiece::OAuthToken => {
                self.inputs.oauth_token().ok_or_else(|| RequestError::Setup("it has no OAuth token".into()))?.into()
            }
            ArchivedPiece::Uuid => uuid::Builder::from_random_bytes(self.inputs.random()).as_uuid().to_string().into(),
        })
    }

    /// The first argument that goes into a source, which is the one to name when its value cannot be sent.
    pub fn argument_in(&self, source: &ArchivedSource) -> Option<&'a ArchivedArgument> {
        let position = match source {
            ArchivedSource::Argument(position) => position,
            ArchivedSource::Text(pieces) => pieces.iter().find_map(|piece| match piece {
                ArchivedPiece::Argument(position) => Some(position),
                _ => None,
            })?,
            ArchivedSource::Fixed(_) | ArchivedSource::Json(_) => return None,
            ArchivedSource::Claim(_) | ArchivedSource::Withheld => return None,
        };
        self.plan.arguments.entries().get(position.to_native() as usize)
    }

    /// Whether the numbers of an argument, or of its items, must be whole.
    pub fn takes_integers(&self, argument: &ArchivedArgument) -> bool {
        let find = |id: &ArchivedCheckId| self.checks.get(id.get().0 as usize);
        let Some(check) = find(&argument.check) else { return false };
        let items = check.rules.iter().find_map(|rule| match rule {
            ArchivedRule::Items { rest, .. } => find(rest),
            _ => None,
        });
        let types = items.unwrap_or(check).types.get();
        types.contains(Types::INTEGER) && !types.contains(Types::NUMBER)
    }

    fn argument(&self, position: u32) -> Option<Resolved<'a>> {
        let position = position as usize;
        match self.referenced.iter().find(|(given, _)| *given == position) {
            Some((_, value)) => Some(Resolved::Scanned(*value)),
            None => Some(Resolved::fixed(self.plan.arguments.entries().get(position)?.default.as_ref()?)),
        }
    }

    fn text(&self, pieces: &'a [ArchivedPiece]) -> Result<String, RequestError> {
        pieces.iter().map(|piece| self.piece(piece)).collect()
    }

    fn json(&self, pieces: &'a [ArchivedJsonPiece]) -> Result<String, RequestError> {
        let mut json = String::new();
        for piece in pieces {
            match piece {
                ArchivedJsonPiece::Literal(literal) => json.push_str(literal),
                ArchivedJsonPiece::Argument(position) => {
                    json.push_str(&self.argument(position.to_native()).map_or("null".into(), Resolved::into_json));
                }
                ArchivedJsonPiece::Text(pieces) => write_string(&mut json, &self.text(pieces)?),
            }
        }
        Ok(json)
    }
}

/// The content of a JSON string that needs no decoding.
pub(super) fn plain_text(json: &str) -> Option<&str> {
    json.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.bytes().any(|byte| byte == b'\\'))
}

/// Scans JSON that the plan holds or has put together.
pub(super) fn rescan(json: &str) -> Result<Document<'_>, RequestError> {
    scan_reply(json.as_bytes(), usize::MAX)
        .map_err(|error| RequestError::Setup(format!("a value in its catalogue is not JSON ({error})")))
}

#[cold]
fn unset(name: &str) -> RequestError {
    RequestError::Setup(format!("its environment variable {name} is not set"))
}

//! A REST service's "202 Accepted, ask again over there" as a task of MCP's Tasks extension.
//!
//! Our choice: a `Location` is never followed. It only supplies arguments for the operation that the config names, so
//! a service's reply cannot send the gateway, or its credentials, anywhere else.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use toolweir_json::{Value, object};

use crate::{Pointer, Scalar};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The tool that reports on it.
    pub status: String,
    pub cancel: Option<String>,
    /// The status operation's path, with `{N}` for the Nth of `arguments` and `{}` for any other value.
    pub path: String,
    pub arguments: Vec<Argument>,
    pub state: Option<States>,
    pub poll_ms: u64,
    pub ttl_ms: u64,
}

/// An argument of the status tool. It is taken from the 202's body, else its `Location`, else the call that started it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub name: String,
    pub scalar: Scalar,
    pub required: bool,
    pub in_body: Option<Pointer>,
    /// Its name in a query.
    pub in_query: Option<String>,
    /// What the cancel tool takes under this name, if anything.
    pub to_cancel: Option<Scalar>,
}

/// Where a status reply says how far the work is, and the words that mean that it is over.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct States {
    pub at: Pointer,
    pub completed: Vec<String>,
    pub failed: Vec<String>,
    pub cancelled: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Working,
    Completed,
    Failed,
    Cancelled,
}

/// A call that was answered with 202.
#[derive(Clone, Copy, Default)]
pub struct Accepted<'a> {
    pub arguments: Option<Value<'a>>,
    pub location: Option<&'a str>,
    pub body: Option<Value<'a>>,
}

impl Task {
    /// The status tool's arguments as JSON, or the name of one that is nowhere to be found.
    pub fn status_arguments(&self, accepted: Accepted<'_>) -> Result<String, &str> {
        let location = accepted.location.unwrap_or_default().split('#').next().unwrap_or_default();
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let in_path = self.variables_in(path).unwrap_or_default();
        let mut found = Vec::new();
        for (position, argument) in self.arguments.iter().enumerate() {
            let from_body = || Some(argument.scalar.fit(argument.in_body.as_ref()?.find(accepted.body?).pop()?));
            let from_path = || in_path.iter().find(|(at, _)| *at == position).map(|(_, text)| text.clone());
            let from_query = || {
                let mut pairs = form_urlencoded::parse(query.as_bytes());
                pairs.find(|(name, _)| argument.in_query.as_deref() == Some(name)).map(|(_, text)| text.into_owned())
            };
            let from_call =
                || Some(accepted.arguments?.get(&argument.name).filter(|_| argument.required)?.raw().into());
            let from_location = || from_path().or_else(from_query).map(|text| argument.scalar.fit_text(&text));
            match from_body().or_else(from_location).or_else(from_call) {
                Some(value) => found.push((&argument.name, value)),
                None if argument.required || argument.in_body.is_some() => return Err(&argument.name),
                None => {}
            }
        }
        Ok(object(|out| found.iter().for_each(|(name, value)| _ = out.raw(name, value))))
    }

    pub fn cancel_arguments(&self, status_arguments: Value<'_>) -> String {
        object(|out| {
            for Argument { name, to_cancel, .. } in &self.arguments {
                to_cancel
                    .zip(status_arguments.get(name))
                    .into_iter()
                    .for_each(|(scalar, id)| _ = out.raw(name, &scalar.fit(id)));
            }
        })
    }

    /// What a successful status reply says, and in which word.
    pub fn progress<'a>(&self, status: u16, body: Option<Value<'a>>) -> (Progress, Option<Value<'a>>) {
        let Some(states) = &self.state else {
            return (if status == 202 { Progress::Working } else { Progress::Completed }, None);
        };
        let word = body.and_then(|body| states.at.find(body).pop());
        let is_among =
            |words: &[String]| word.is_some_and(|word| words.iter().any(|one| one.eq_ignore_ascii_case(&word.text())));
        let ends = [
            (&states.failed, Progress::Failed),
            (&states.cancelled, Progress::Cancelled),
            (&states.completed, Progress::Completed),
        ];
        (ends.into_iter().find(|(words, _)| is_among(words)).map_or(Progress::Working, |(_, end)| end), word)
    }

    /// Matches from the end, since a `Location` may be relative, or have a proxy's base path.
    fn variables_in(&self, path: &str) -> Option<Vec<(usize, String)>> {
        let mut found = Vec::new();
        for (pattern, segment) in last_first(&self.path).zip(last_first(path)) {
            let Some((before, rest)) = pattern.split_once('{') else {
                (pattern == segment).then_some(())?;
                continue;
            };
            let (position, after) = rest.split_once('}')?;
            let text = segment.strip_prefix(before)?.strip_suffix(after)?;
            found.extend(position.parse().ok().zip(percent_decode_str(text).decode_utf8().ok().map(String::from)));
        }
        Some(found)
    }
}

fn last_first(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').filter(|segment| !segment.is_empty())
}

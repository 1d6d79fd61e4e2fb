//! The path, query, headers and cookies of a request. No value can change the path or add a parameter or a header.

use std::borrow::Cow;

use toolweir_catalogue::{
    ArchivedCredential as Credential, ArchivedParameter, ArchivedPathPiece, ArchivedPlan, ArchivedSource, ArchivedStyle,
};
use toolweir_json::Kind;

use super::source::{Call, Resolved, plain_text, rescan};
use super::style::{Location, Unwritable, Writer, sends_nothing};
use super::{RequestError, empty_claim, invalid};
use crate::secrets::basic_token;

/// Envoy refuses more than 60 KiB of headers by default, and most services far less.
const MOST_HEAD_BYTES: usize = 60 * 1024;

pub(super) fn target(call: &Call<'_>) -> Result<String, RequestError> {
    let mut target = path(call)?;
    let query_start = target.len();
    let has_query = target.bytes().any(|byte| byte == b'?');
    for parameter in call.plan.query.iter() {
        write(call, parameter, Location::Query, &mut target)?;
    }
    for credential in call.plan.credentials.iter() {
        if let Credential::Query { name, value } = credential {
            Writer::form(&mut target, Location::Query, name).text(&call.piece(value)?);
        }
    }
    // Every pair was written after an `&`.
    if !has_query && target.len() > query_start {
        target.replace_range(query_start..=query_start, "?");
    }
    Ok(target)
}

fn path(call: &Call<'_>) -> Result<String, RequestError> {
    let mut path = String::with_capacity(128);
    let mut only_dots = Vec::new();
    for piece in call.plan.path.iter() {
        match piece {
            ArchivedPathPiece::Literal(literal) => path.push_str(literal),
            ArchivedPathPiece::Parameter(parameter) => {
                let mut start = path.len();
                write(call, parameter, Location::Path, &mut path)?;
                // There is more than one only where the plan lets a value keep its slashes.
                for segment in path.as_bytes().get(start..).unwrap_or_default().split(|&byte| byte == b'/') {
                    if segment.iter().all(|&byte| byte == b'.') {
                        only_dots.push((start, parameter));
                    }
                    start += segment.len() + 1;
                }
            }
        }
    }
    // Escaping cannot save these: servers decode `%2E` before they resolve dot segments, and merge slashes.
    for (start, parameter) in only_dots {
        let (before, after) = path.split_at_checked(start).unwrap_or_default();
        let segment = [before.rsplit('/').next(), after.split(['/', '?', ';']).next()].map(Option::unwrap_or_default);
        if matches!(segment.concat().as_str(), "" | "." | "..") {
            return Err(refuse(call, parameter, "it is part of the path, where no segment can be empty, '.' or '..'"));
        }
    }
    Ok(path)
}

/// `plan` is the call's own, given apart since what is borrowed from it outlives the call.
pub(super) fn headers<'p>(
    plan: &'p ArchivedPlan,
    call: &Call<'_>,
) -> Result<Vec<(&'p str, Cow<'p, str>)>, RequestError> {
    let mut headers = Vec::<(&str, Cow<str>)>::with_capacity(plan.headers.len() + plan.credentials.len() + 2);
    let mut cookies = String::new();
    for parameter in plan.headers.iter() {
        if let (ArchivedSource::Fixed(json), ArchivedStyle::Simple) = (&parameter.source, &parameter.encoding.style)
            && let Some(text) = plain_text(json)
        {
            headers.push((parameter.name.as_str(), text.into()));
            continue;
        }
        let mut text = String::new();
        if write(call, parameter, Location::Header, &mut text)? {
            let problem = "it is sent in a header, so it cannot hold a line break or another control character";
            let text = field_value(text).ok_or_else(|| refuse(call, parameter, problem))?;
            headers.push((parameter.name.as_str(), text.into()));
        }
    }
    for parameter in call.plan.cookies.iter() {
        write(call, parameter, Location::Cookie, &mut cookies)?;
    }
    for credential in plan.credentials.iter() {
        let (name, text) = match credential {
            Credential::Bearer(token) => ("authorization", ["Bearer ", &call.piece(token)?].concat()),
            Credential::Basic { username, password } => {
                ("authorization", ["Basic ", &basic_token(&call.piece(username)?, &call.piece(password)?)].concat())
            }
            Credential::Header { name, value } => (name.as_str(), call.piece(value)?.into_owned()),
            Credential::Cookie { name, value } => {
                Writer::form(&mut cookies, Location::Cookie, name).text(&call.piece(value)?);
                continue;
            }
            Credential::Query { .. } => continue,
        };
        let unsendable =
            || RequestError::Setup(format!("its credential for the {name} header has a control character"));
        headers.retain(|(other, _)| *other != name);
        headers.push((name, field_value(text).ok_or_else(unsendable)?.into()));
    }
    if !cookies.is_empty() {
        // RFC 6265, section 5.4: a request has one `Cookie` header.
        match headers.iter_mut().find(|(name, _)| *name == "cookie") {
            Some((_, given)) if given.is_empty() => *given = cookies.into(),
            Some((_, given)) => *given = [given.trim_end_matches(';'), "; ", &cookies].concat().into(),
            None => headers.push(("cookie", cookies.into())),
        }
    }
    Ok(headers)
}

/// RFC 9110, section 5.5: no control character but a tab, and no white space at either end.
fn field_value(text: String) -> Option<String> {
    if text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
        return None;
    }
    Some(if text.trim_ascii().len() == text.len() { text } else { text.trim_ascii().to_owned() })
}

/// Returns whether the parameter has a value in this call.
fn write<'a>(
    call: &Call<'a>,
    parameter: &'a ArchivedParameter,
    location: Location,
    out: &mut String,
) -> Result<bool, RequestError> {
    let Some(resolved) = call.resolve(&parameter.source)? else { return Ok(false) };
    let ArchivedParameter { name, encoding, source } = parameter;
    let start = out.len();
    let explode = encoding.explode;
    let allow_reserved = encoding.allow_reserved;
    let integers = call.argument_in(source).is_some_and(|argument| call.takes_integers(argument));
    let mut writer = Writer { out, location, name, style: &encoding.style, explode, allow_reserved, integers };
    let document;
    let value = match &resolved {
        Resolved::Scanned(value) => Some(*value),
        Resolved::Json(json) => {
            document = rescan(json)?;
            Some(document.root())
        }
        Resolved::Text(text) => {
            writer.text(text);
            None
        }
    };
    let written = value.map_or(Ok(()), |value| writer.value(value, &|key| is_taken(call.plan, location, key)));
    match written.and(if out.len() > MOST_HEAD_BYTES { Err(Unwritable::TooLong) } else { Ok(()) }) {
        Ok(())
            if matches!(source, ArchivedSource::Claim(_))
                && value.is_some_and(|claim| sends_nothing(claim, &encoding.style)) =>
        {
            Err(empty_claim(name))
        }
        Ok(()) => Ok(out.len() > start || value.is_none_or(|value| value.kind() == Kind::String)),
        Err(unwritable) => Err(refuse(call, parameter, &unwritable.explain())),
    }
}

/// Whether the plan itself sends something of this name there.
fn is_taken(plan: &ArchivedPlan, location: Location, key: &str) -> bool {
    let parameters: &[_] = match location {
        Location::Query => &plan.query,
        Location::Cookie => &plan.cookies,
        Location::Path | Location::Header => return false,
    };
    let credentials = plan.credentials.iter().filter_map(|credential| match (credential, location) {
        (Credential::Query { name, .. }, Location::Query) | (Credential::Cookie { name, .. }, Location::Cookie) => {
            Some(name.as_str())
        }
        _ => None,
    });
    let fixed_query = match plan.path.last() {
        Some(ArchivedPathPiece::Literal(literal)) if location == Location::Query => literal.split_once('?'),
        _ => None,
    };
    let fixed =
        fixed_query.into_iter().flat_map(|(_, query)| query.split('&')).filter_map(|pair| pair.split('=').next());
    let mut names = parameters.iter().map(|parameter| parameter.name.as_str()).chain(credentials).chain(fixed);
    names.any(|name| name.eq_ignore_ascii_case(key))
}

/// Never shows the value, since a template may have put a secret in it.
#[cold]
fn refuse(call: &Call<'_>, parameter: &ArchivedParameter, problem: &str) -> RequestError {
    match call.argument_in(&parameter.source) {
        Some(argument) => invalid(&argument.name, problem),
        None => RequestError::Setup(format!("its value for '{}' is invalid: {problem}", parameter.name)),
    }
}

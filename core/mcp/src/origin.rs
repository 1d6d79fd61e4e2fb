//! `Origin`, which is all that stands between a web page and a server on the user's network.

use crate::{Headers, Refusal};

/// The request's origin, if it has one and that is allowed.
///
/// A pattern is an origin, one with `*` for its port, or `*`.
pub fn check<'a>(headers: &'a Headers, allowed: &[String]) -> Result<Option<&'a str>, Refusal> {
    let mut origins = headers.all("origin");
    let Some(origin) = origins.next() else { return Ok(None) };
    let origin = crate::header_value::literal(origin).ok().filter(|_| origins.next().is_none());
    origin
        .filter(|origin| allowed.iter().any(|pattern| matches(pattern, origin)))
        .map(Some)
        .ok_or(Refusal::ForbiddenOrigin)
}

fn matches(pattern: &str, origin: &str) -> bool {
    let Some(host) = pattern.strip_suffix(":*") else {
        return pattern == "*" || pattern.trim_end_matches('/').eq_ignore_ascii_case(origin);
    };
    let portless = origin.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(origin);
    host.eq_ignore_ascii_case(portless)
}

//! Reading a resource's URI as a server would, so that no other spelling of it gets past a rule.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// The schemes whose URLs a parser also rewrites in their host and their slashes,
/// each with the end of a host that it drops.
const SPECIAL: [(&str, &str); 6] =
    [("http", ":80"), ("https", ":443"), ("ws", ":80"), ("wss", ":443"), ("ftp", ":21"), ("file", "localhost")];

const QUALIFIER: &str = "toolweir:";

/// The URI or template that names a resource at one backend: `toolweir:BACKEND:URI`. With no `//` of its own, it is
/// opaque to a URL parser, and a template expands inside it as it would outside.
pub fn qualified(backend: &str, uri: &str) -> String {
    [QUALIFIER, backend, ":", uri].concat()
}

/// The backend and the URI that [`qualified`] was given.
pub fn split_qualified(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix(QUALIFIER)?.split_once(':')
}

/// What a qualified URI comes to if the backend is another gateway. A `deny` must hold for that too.
pub(crate) fn innermost(uri: &str) -> Option<&str> {
    std::iter::successors(split_qualified(uri), |(_, inner)| split_qualified(inner)).last().map(|(_, inner)| inner)
}

/// One spelling for a URI or a glob. Servers decode a URI, so `secre%74` must meet the rules for `secret`, and Java
/// writes `file:///a` as `file:/a`.
pub(crate) fn decoded(uri: &str) -> Cow<'_, str> {
    let decoded = percent_decode_str(uri).decode_utf8_lossy();
    let path = decoded.strip_prefix("file:/").filter(|path| !path.starts_with(['/', '*']));
    path.map(|path| ["file:///", path].concat().into()).unwrap_or(decoded)
}

/// Whether a URL parser would leave it as it is. Parsers resolve dot segments, drop tabs and line breaks, trim spaces
/// and control characters, and put the scheme in lower case.
pub(crate) fn is_tidy(uri: &str) -> bool {
    let (scheme, rest) = uri.split_once(':').filter(|(scheme, _)| !scheme.contains(['/', '{'])).unwrap_or_default();
    let special = SPECIAL.iter().find(|(special, _)| *special == scheme);
    !uri.split(['/', '\\', '?', '#']).any(|segment| matches!(segment, "." | ".."))
        && !uri.bytes().any(|byte| byte.is_ascii_control())
        && uri.trim() == uri
        && !has_capitals(scheme)
        && special.is_none_or(|&(scheme, implied)| has_tidy_host(scheme, rest, implied))
}

fn has_tidy_host(scheme: &str, rest: &str, implied: &str) -> bool {
    let Some(host) = rest.strip_prefix("//").and_then(|rest| rest.split(['/', '?', '#']).next()) else { return false };
    let is_variable = host.contains('{');
    (is_variable || !has_capitals(host))
        && (scheme == "file" || !host.is_empty())
        && !host.ends_with(implied)
        && !host.contains('@')
        && !path_of(rest).contains('\\')
}

/// The URI less its query and fragment, which many servers ignore.
pub(crate) fn path_of(uri: &str) -> &str {
    uri.split(['?', '#']).next().unwrap_or_default()
}

fn has_capitals(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}

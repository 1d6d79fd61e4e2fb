//! Reading and changing a result, for a client of any version.

use toolweir_json::{Object, Value, object};

use crate::lists::CACHE_SCOPE;
use crate::rpc::{self, code};
use crate::translate::for_legacy_client;
use crate::{ListKind, Version, method};

pub(crate) const TYPE: &str = "resultType";

pub fn is_error(result: Value<'_>) -> bool {
    result.get("isError").and_then(Value::as_bool) == Some(true)
}

/// The result's type, unless it is the last word on its request.
pub fn unfinished_type(result: Value<'_>) -> Option<Value<'_>> {
    result.get(TYPE).filter(|kind| !kind.is_text("complete"))
}

pub(crate) fn has_type(result: Value<'_>, kind: &str) -> bool {
    result.get(TYPE).is_some_and(|found| found.is_text(kind))
}

/// Says that a result is the last word on its request, if the version has a way to.
pub fn mark_complete(result: &mut Object<'_>, version: Version) {
    if version.has_result_details() {
        result.string(TYPE, "complete");
    }
}

/// A result that no shared cache may give to others, if it takes a change to say so.
pub fn private(result: Value<'_>, version: Version) -> Option<String> {
    (version.has_result_details() && unfinished_type(result).is_none())
        .then(|| object(|out| _ = out.copy_except(Some(result), &[CACHE_SCOPE]).string(CACHE_SCOPE, "private")))
}

/// A page of a list with other items, for one caller alone.
pub fn private_page<'a>(
    page: Value<'a>,
    kind: ListKind,
    version: Version,
    items: impl Iterator<Item = Value<'a>>,
    write: impl FnMut(&mut String, Value<'a>),
    out: &mut Object<'_>,
) {
    out.copy_except(Some(page), &[kind.list_key(), CACHE_SCOPE]).array(kind.list_key(), items, write);
    if version.has_result_details() {
        out.string(CACHE_SCOPE, "private");
    }
}

/// Whether an error says that there is no such resource. Some SDKs give that no code of its own.
pub fn says_no_resource(code: i64, message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    matches!(code, code::RESOURCE_NOT_FOUND | code::INVALID_PARAMS | code::METHOD_NOT_FOUND)
        || message.contains("unknown resource")
        || (message.contains("resource") && message.contains("not found"))
}

/// The kept result of a `tools/call`, for a client that may be of another version. `None` if it cannot take it.
pub fn replayed(result: Value<'_>, id: &str, version: Version, takes_tasks: bool) -> Option<String> {
    let kind = unfinished_type(result).map(Value::text);
    match kind.as_deref() {
        None if !version.has_result_details() => {
            Some(for_legacy_client::result(id, method::TOOLS_CALL, version, result))
        }
        Some(kind) if !version.has_result_details() || (kind == "task" && !takes_tasks) => None,
        kind => Some(rpc::result(id, |out| {
            out.copy_except(Some(result), &[TYPE]).string(TYPE, kind.unwrap_or("complete"));
        })),
    }
}

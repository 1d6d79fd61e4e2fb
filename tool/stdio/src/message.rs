//! The few changes that are made to a message, and the handshake. Everything else is copied as it was written.

use toolweir_json::{Value, object};
use toolweir_mcp::{Era, Version, method, rpc};

/// `message` on one line, with each of the values in `changes` replaced by the JSON beside it.
pub fn rewritten(message: Value<'_>, changes: &[(Value<'_>, &str)]) -> String {
    let mut changes = changes.to_vec();
    changes.sort_by_key(|(value, _)| value.span().start);
    let source = message.source();
    let mut line = String::with_capacity(message.raw().len() + 32);
    let mut at = message.span().start;
    for (value, json) in changes {
        // A line break in JSON is only ever white space.
        line.extend(source[at..value.span().start].split(['\n', '\r']));
        line.push_str(json);
        at = value.span().end;
    }
    line.extend(source[at..message.span().end].split(['\n', '\r']));
    line
}

/// The progress token of a client's request.
pub fn progress_token(request: Value<'_>) -> Option<Value<'_>> {
    request.path(&["params", "_meta", "progressToken"]).filter(|token| !token.is_null())
}

/// A client's request as the server gets it, with `number` for its id and for any progress token.
pub fn numbered(request: Value<'_>, number: u64) -> String {
    let number = number.to_string();
    let places = request.get("id").into_iter().chain(progress_token(request));
    rewritten(request, &places.map(|place| (place, &*number)).collect::<Vec<_>>())
}

/// The number in an id or a progress token that came back. Some servers return it as a string.
pub(crate) fn number(value: Value<'_>) -> Option<u64> {
    value.text().parse().ok()
}

/// The message itself, or each one of a batch.
pub(crate) fn each(root: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    root.items().chain(root.is_object().then_some(root))
}

/// It declares no capability, since no client is there to be asked.
pub(crate) fn initialize() -> String {
    rpc::request(Some("0"), method::INITIALIZE, |params| {
        params.string("protocolVersion", Version::NEWEST_LEGACY.as_str()).raw("capabilities", "{}");
        params.object("clientInfo", |info| {
            info.string("name", "toolweir").string("version", env!("CARGO_PKG_VERSION"));
        });
    })
}

/// The server's result of `initialize` without its version, and without the promises that need a process for each
/// client: changes, subscriptions, logs and tasks.
pub(crate) fn shared_hello(hello: Value<'_>) -> String {
    const LISTS: [&str; 3] = ["tools", "prompts", "resources"];
    let declared = hello.get("capabilities");
    object(|shared| {
        shared.object("capabilities", |offered| {
            offered.copy_if(declared, &|name| !LISTS.contains(&name) && !matches!(name, "logging" | "tasks"));
            for name in LISTS {
                if let Some(list) = declared.and_then(|all| all.get(name)).filter(|list| !list.is_null()) {
                    offered.object(name, |kept| _ = kept.copy_except(Some(list), &["listChanged", "subscribe"]));
                }
            }
        });
        shared.copy_except(Some(hello), &["capabilities", "protocolVersion"]);
    })
}

/// The answer to a client's `initialize`, from a [`shared_hello`].
pub(crate) fn hello_for(request: Value<'_>, id: &str, shared: &str) -> String {
    let wanted = request.path(&["params", "protocolVersion"]).and_then(|text| Version::parse(text.text().as_bytes()));
    let version = wanted.filter(|version| version.era() == Era::Legacy).unwrap_or(Version::NEWEST_LEGACY);
    rpc::result(id, |result| {
        result.string("protocolVersion", version.as_str()).members().push_str(&shared[1..shared.len() - 1]);
    })
}

/// The answer to a request that is not passed on, from either side.
pub(crate) fn own_answer(id: &str, method: &str) -> String {
    match method {
        method::PING => rpc::with_result(id, "{}"),
        _ => rpc::error(Some(id), rpc::code::METHOD_NOT_FOUND, "Method not found", None),
    }
}

pub(crate) fn cancellation(number: u64, reason: &str) -> String {
    rpc::request(None, method::CANCELLED, |params| {
        params.raw("requestId", &number.to_string()).string("reason", reason);
    })
}

//! A client's request rewritten for a server of the other era.

use toolweir_json::{Document, Object, Value, object, scan_reply};

use crate::{Message, Version, meta_key, method, rpc};

const BOUND_TO_ERA: &[&str] = &["_meta", "task", "requestState", "inputResponses"];

/// A client as a modern server must be told of it on every request. Both fields are JSON.
#[derive(Debug, Clone, Copy)]
pub struct Client<'a> {
    pub capabilities: &'a str,
    pub info: Option<&'a str>,
}

impl<'a> Client<'a> {
    pub const UNKNOWN: Self = Self { capabilities: "{}", info: None };

    pub fn of(message: &Message<'a>) -> Self {
        Self {
            capabilities: message.meta.capabilities.map_or("{}", Value::raw),
            info: message.meta.client_info.map(Value::raw),
        }
    }

    /// Adds what every modern request must have in `_meta`.
    pub fn write_meta(self, meta: &mut Object<'_>) {
        meta.string(meta_key::VERSION, Version::MODERN.as_str()).raw(meta_key::CAPABILITIES, self.capabilities);
        if let Some(info) = self.info {
            meta.raw(meta_key::CLIENT_INFO, info);
        }
    }
}

/// What a legacy client can still do behind a bridge: it can be asked nothing, and has no tasks.
pub fn capabilities_of_legacy_client(declared: Option<Value<'_>>) -> String {
    object(|kept| {
        kept.copy_except(declared, &["elicitation", "sampling", "roots", "tasks", "extensions"]);
        if let Some(extensions) = declared.and_then(|declared| declared.get("extensions")) {
            kept.object("extensions", |kept| {
                _ = kept.copy_except(Some(extensions), &["io.modelcontextprotocol/tasks"])
            });
        }
    })
}

/// A legacy request for a modern server. `request_state` is the server's own, to be sent back.
pub fn modern(message: &Message<'_>, id: &str, client: Client<'_>, request_state: Option<&str>) -> String {
    rpc::request(Some(id), &message.method, |params| {
        copy_params(params, message, BOUND_TO_ERA);
        if let Some(state) = request_state {
            params.raw("requestState", state);
        }
        params.object("_meta", |meta| client.write_meta(meta.copy_if(message.meta.object, &|key| !is_reserved(key))));
    })
}

/// A request for a legacy session that others share: `id` also stands in for the progress token.
pub fn legacy(message: &Message<'_>, id: &str) -> String {
    rpc::request(Some(id), &message.method, |params| {
        copy_params(params, message, BOUND_TO_ERA);
        let own_keys =
            || message.meta.object.into_iter().flat_map(Value::members).any(|(key, _)| !is_reserved(&key.text()));
        if own_keys() {
            params.object("_meta", |meta| {
                meta.copy_if(message.meta.object, &|key| !is_reserved(key) && key != meta_key::PROGRESS_TOKEN);
                if message.meta.progress_token.is_some() {
                    meta.raw(meta_key::PROGRESS_TOKEN, id);
                }
            });
        }
    })
}

/// The `initialize` that opens a legacy session for a client with these capabilities.
pub fn initialize(id: &str, Client { capabilities, info }: Client<'_>) -> String {
    let declared = scan_reply(capabilities.as_bytes(), 1).ok();
    let capabilities = declared.as_ref().map(Document::root);
    rpc::request(Some(id), method::INITIALIZE, |params| {
        params.string("protocolVersion", Version::NEWEST_LEGACY.as_str());
        params.object("capabilities", |kept| _ = kept.copy_except(capabilities, &["tasks", "extensions"]));
        params.raw(
            "clientInfo",
            info.unwrap_or(concat!(r#"{"name":"toolweir","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#)),
        );
    })
}

/// A request as it came, but for its name.
pub fn renamed(message: &Message<'_>) -> String {
    rpc::request(Some(message.raw_id()), &message.method, |params| copy_params(params, message, &[]))
}

/// The name is taken from [`Message::name`], where a federation has removed its prefix.
fn copy_params(params: &mut Object<'_>, message: &Message<'_>, without: &[&str]) {
    let name = method::name_parameter(&message.method).zip(message.name.as_deref());
    if let Some((key, name)) = name {
        params.string(key, name);
    }
    params.copy_if(message.params, &|key| !without.contains(&key) && name.is_none_or(|(named, _)| named != key));
}

fn is_reserved(key: &str) -> bool {
    key.starts_with(meta_key::PREFIX)
}

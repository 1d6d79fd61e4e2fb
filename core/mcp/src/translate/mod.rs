//! Messages of one era rewritten for the other. What is not named is copied as it was written.

pub mod for_legacy_client;
pub mod for_modern_client;
pub mod for_server;

use toolweir_json::{Object, Value};

use crate::rpc::code;

/// How deep a server's message must be scanned to translate the answer to `method`.
pub fn depth(method: &str) -> usize {
    match method {
        crate::method::TOOLS_LIST => 32,
        _ => 5,
    }
}

/// A JSON-RPC error from a server.
#[derive(Debug, Clone, Copy)]
pub struct Error<'a>(pub Value<'a>);

impl<'a> Error<'a> {
    pub fn code(self) -> i64 {
        self.0.get("code").and_then(Value::as_i64).unwrap_or(code::INTERNAL_ERROR)
    }

    pub fn message(self) -> std::borrow::Cow<'a, str> {
        self.0.get("message").map(Value::text).unwrap_or_default()
    }

    pub fn data(self) -> Option<Value<'a>> {
        self.0.get("data")
    }

    /// The same error with another id and code.
    pub fn rewritten(self, id: &str, code: i64) -> String {
        crate::rpc::error(Some(id), code, &self.message(), self.data().map(Value::raw))
    }
}

/// Writes a server's capabilities, less the promises that need a lasting stream or session.
fn bridged_capabilities(out: &mut Object<'_>, capabilities: Option<Value<'_>>, also_lost: &[&str]) {
    const LISTS: [&str; 3] = ["tools", "prompts", "resources"];
    out.object("capabilities", |out| {
        out.copy_if(capabilities, &|key| {
            !(LISTS.contains(&key) || also_lost.contains(&key) || matches!(key, "tasks" | "extensions"))
        });
        for list in LISTS {
            if let Some(features) = capabilities.and_then(|all| all.get(list)).filter(|features| features.is_object()) {
                out.object(list, |out| _ = out.copy_except(Some(features), &["listChanged", "subscribe"]));
            }
        }
    });
}

/// A peer's name and version, without the icons and texts that could make a token or a slot large.
pub fn brief_info(info: Option<Value<'_>>) -> String {
    toolweir_json::object(|brief| {
        for (key, fallback) in [("name", Some("unknown")), ("title", None), ("version", Some("unknown"))] {
            let text = info.and_then(|info| info.get(key)?.as_str());
            if let Some(text) = text.as_deref().or(fallback) {
                brief.string(key, text.get(..text.floor_char_boundary(200)).unwrap_or_default());
            }
        }
    })
}

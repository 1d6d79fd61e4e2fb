//! Hiding secrets in a JSON-RPC message. Its envelope stays as it is, whatever a secret happens to spell.

use std::borrow::Cow;
use std::ops::Range;

use toolweir_json::{Kind, Value, scan_reply_text};

use crate::{Floor, Secrets};

/// Down to the members of a content block, in a batch.
const DEPTH: usize = 5;

type Parts = Vec<(Range<usize>, Floor)>;

impl Secrets<'_> {
    /// Hides secrets in whatever an MCP server sent as one body or event: a message, a batch, or other text.
    pub fn hide_in_message<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.suspects(text, Floor::Error).next().is_none() {
            return text.into();
        }
        let Ok(document) = scan_reply_text(text, DEPTH) else { return self.hide(text, Floor::Error) };
        let root = document.root();
        let mut parts = Parts::new();
        for message in root.items().chain((root.kind() != Kind::Array).then_some(root)) {
            add_message(&mut parts, message);
        }
        let mut out = String::new();
        let mut done = 0;
        for (span, floor) in parts {
            if let Cow::Owned(hidden) = self.hide_in_json(text.get(span.clone()).unwrap_or_default(), floor) {
                out.extend([text.get(done..span.start).unwrap_or_default(), &hidden]);
                done = span.end;
            }
        }
        if done == 0 { text.into() } else { (out + text.get(done..).unwrap_or_default()).into() }
    }
}

fn add_message(parts: &mut Parts, message: Value<'_>) {
    if message.get("jsonrpc").is_none() {
        return parts.push((message.span(), Floor::Error));
    }
    for (key, value) in message.members() {
        match &*key.text() {
            "jsonrpc" | "id" | "method" => {}
            "error" if value.is_object() => add_members(parts, value, &["message", "data"]),
            "error" => parts.push((value.span(), Floor::Error)),
            "result" if value.get("isError").and_then(Value::as_bool) == Some(true) => add_tool_error(parts, value),
            "params" if message.get("id").is_none() && value.is_object() => {
                add_members(parts, value, &["message", "data"])
            }
            _ => parts.push((value.span(), Floor::Data)),
        }
    }
}

fn add_tool_error(parts: &mut Parts, result: Value<'_>) {
    for (key, value) in result.members() {
        if key.is_text("content") && value.kind() == Kind::Array && value.items().all(Value::is_object) {
            value.items().for_each(|block| add_members(parts, block, &["text"]));
        } else {
            parts.push((value.span(), if key.is_text("structuredContent") { Floor::Error } else { Floor::Data }));
        }
    }
}

/// The members named in `complaints` hold a server's own words. The others may hold the protocol's, such as `text`.
fn add_members(parts: &mut Parts, object: Value<'_>, complaints: &[&str]) {
    for (key, value) in object.members() {
        let is_complaint = complaints.iter().any(|name| key.is_text(name));
        parts.push((value.span(), if is_complaint { Floor::Error } else { Floor::Data }));
    }
}

//! A mock server with some of its answers replaced.

use serde_json::{Value, json};

use crate::{Answer, Gate, McpServer, Part, Request, Rest, Service};

/// Answers as `script` says or, where that gives `None`, as `server` does.
pub fn over(server: &McpServer, script: impl Fn(&Request, &Value) -> Option<Answer> + Send + Sync + 'static) -> Rest {
    let server = server.clone();
    Rest::new(move |request| script(request, &request.json()).unwrap_or_else(|| server.answer(request)))
}

/// [`over`], for the requests of one method.
pub fn on(method: &'static str, server: &McpServer, script: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Rest {
    over(server, move |_, message| (message["method"] == method).then(|| script(message)))
}

pub fn result(message: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
}

pub fn error(message: &Value, code: i64, data: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": code, "message": "no", "data": data } })
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn event(message: &Value) -> Part {
    Part::Data(format!("data: {message}\n\n").into())
}

pub fn stream(parts: impl IntoIterator<Item = Part>) -> Answer {
    Answer::stream(200, "text/event-stream", parts.into_iter().collect())
}

/// The point at which a stream stays open for good.
pub fn silence() -> Part {
    Part::Wait(Gate::default())
}

pub fn sent(seen: &[Request], method: &str) -> Vec<Value> {
    seen.iter().map(Request::json).filter(|message| message["method"] == method).collect()
}

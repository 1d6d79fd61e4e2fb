//! A server that speaks only the 2025 versions, and insists on a session and its whole handshake.

use serde_json::{Value, json};

use super::{State, error, event, response};
use crate::{Answer, LEGACY, LEGACY_VERSIONS, Part, Request};

pub(super) fn answer(state: &mut State, request: &Request) -> Answer {
    let session = request.header("mcp-session-id");
    match request.method.as_str() {
        "POST" => {}
        "DELETE" => return Answer::empty(session.and_then(|id| state.sessions.remove(id)).map_or(404, |_| 200)),
        _ => return Answer::empty(405).with_header("allow", "POST, DELETE"),
    }
    let message = request.json();
    let method = message["method"].as_str().unwrap_or_default();
    if method == "initialize" {
        return initialize(state, &message);
    }

    // The official SDKs give these errors a null id.
    let known_version = request.header("mcp-protocol-version").is_none_or(|version| LEGACY_VERSIONS.contains(&version));
    let Some(session) = session.filter(|_| known_version) else {
        return error(400, &Value::Null, -32000, "Bad Request: no valid session");
    };
    let Some(initialized) = state.sessions.get_mut(session) else {
        return error(404, &Value::Null, -32001, "Session not found");
    };
    *initialized |= method == "notifications/initialized";
    if message.get("id").is_none() || method.is_empty() {
        return Answer::empty(202);
    }
    match method {
        _ if !*initialized => error(400, &message, -32600, "Request before notifications/initialized"),
        "ping" => deliver(&response(&message, json!({}))),
        "tools/list" => deliver(&response(&message, state.page(&message))),
        "tools/call" => state.call(request, json!({}), deliver),
        _ => error(200, &message, -32601, "Method not found"),
    }
}

fn initialize(state: &mut State, message: &Value) -> Answer {
    state.sessions_opened += 1;
    let session = format!("{}-{}", state.label, state.sessions_opened);
    state.sessions.insert(session.clone(), false);
    let asked = &message["params"]["protocolVersion"];
    let result = json!({
        "protocolVersion": LEGACY_VERSIONS.into_iter().find(|version| asked == version).unwrap_or(LEGACY),
        "capabilities": { "tools": {} },
        "serverInfo": { "name": state.label, "version": "1" },
    });
    deliver(&response(message, result)).with_header("mcp-session-id", session)
}

fn deliver(response: &Value) -> Answer {
    Answer::stream(200, "text/event-stream", vec![Part::Data(event(response))])
}

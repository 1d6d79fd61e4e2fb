//! A server that speaks only 2026-07-28, and checks every mirrored header.

use serde_json::{Value, json};

use super::{State, error, response};
use crate::message::{mirrored, mirrored_name};
use crate::{Answer, MODERN, Request, meta_key};

pub(super) fn answer(state: &mut State, request: &Request) -> Answer {
    if request.method != "POST" {
        return Answer::empty(405).with_header("allow", "POST");
    }
    let message = request.json();
    let meta = &message["params"]["_meta"];
    if message["method"] == "initialize" {
        let data = json!({ "supported": [MODERN], "requested": message["params"]["protocolVersion"] });
        let error = json!({ "code": -32022, "message": "Unsupported protocol version", "data": data });
        return Answer::json(400, &json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }));
    }
    if message.get("id").is_none() {
        return Answer::empty(202);
    }
    if meta[meta_key("protocolVersion")] != MODERN || !meta[meta_key("clientCapabilities")].is_object() {
        return error(400, &message, -32602, "Missing _meta");
    }
    let expected = expected_headers(state, &message);
    if let Some((name, _)) = expected.iter().find(|(name, value)| request.header(name) != value.as_deref()) {
        return error(400, &message, -32020, &format!("The server saw a wrong {name} header"));
    }

    let mut result = match message["method"].as_str().unwrap_or_default() {
        "server/discover" => json!({ "supportedVersions": [MODERN], "capabilities": { "tools": {} } }),
        "tools/list" => state.page(&message),
        "tools/call" => return state.call(request, complete(state, json!({})), deliver),
        _ => return error(404, &message, -32601, "Method not found"),
    };
    result["ttlMs"] = 60_000.into();
    result["cacheScope"] = "public".into();
    deliver(&response(&message, complete(state, result)))
}

fn expected_headers(state: &State, message: &Value) -> Vec<(String, Option<String>)> {
    let mut expected = vec![
        ("Mcp-Protocol-Version".into(), Some(MODERN.into())),
        ("Mcp-Method".into(), mirrored(&message["method"])),
        ("Mcp-Name".into(), mirrored_name(message)),
    ];
    let params = &message["params"];
    let properties = state.tool(&params["name"]).and_then(|tool| tool["inputSchema"]["properties"].as_object());
    for (property, schema) in properties.into_iter().flatten() {
        if let Some(header) = schema["x-mcp-header"].as_str() {
            expected.push((format!("Mcp-Param-{header}"), mirrored(&params["arguments"][property])));
        }
    }
    expected
}

fn complete(state: &State, mut result: Value) -> Value {
    result["resultType"] = "complete".into();
    result["_meta"][meta_key("serverInfo")] = json!({ "name": state.label, "version": "1" });
    result
}

fn deliver(response: &Value) -> Answer {
    Answer::json(200, response)
}

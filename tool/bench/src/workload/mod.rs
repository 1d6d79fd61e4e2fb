//! The tool that is called, its calls and its replies.

mod backend;

use bytes::Bytes;
use serde_json::{Map, Value, json};

pub use self::backend::{Backend, Reply, Server};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";
pub const TOOL: &str = "put_item";
/// Its callers say that they can ask a person.
pub const CONFIRMED_TOOL: &str = "erase";

/// How much a call carries.
#[derive(Clone, Copy)]
pub enum Size {
    /// Arguments in all, the path's and the query's included.
    Fields(usize),
    LargeOfFields,
    LargeString,
    LargeReply,
}

impl Size {
    pub fn label(self) -> String {
        match self {
            Self::Fields(count) => format!("{count} fields"),
            Self::LargeOfFields => "64 KiB of fields".into(),
            Self::LargeString => "64 KiB string".into(),
            Self::LargeReply => "64 KiB reply".into(),
        }
    }

    /// The arguments that become the REST request's body.
    pub fn payload(self) -> Value {
        match self {
            Self::Fields(count) => fields(count - 2).into(),
            Self::LargeOfFields => fields(2950).into(),
            Self::LargeString => json!({ "text": format!("{}end.\n", "word ".repeat(15)).repeat(809) }),
            Self::LargeReply => Self::Fields(5).payload(),
        }
    }

    pub fn rest_reply(self) -> Bytes {
        let rows = if matches!(self, Self::LargeReply) { 809 } else { 12 };
        let row = |id| json!({ "id": id, "name": format!("item number {id}"), "note": "a short line of plain text", "ok": true });
        (1000..1000 + rows).map(row).collect::<Value>().to_string().into()
    }
}

fn fields(count: usize) -> Map<String, Value> {
    let value = |n: usize| match n % 4 {
        0 => json!(format!("some value number {n}")),
        1 => json!(n * 37),
        2 => json!(n.is_multiple_of(3)),
        _ => json!(format!("v{n}")),
    };
    (0..count).map(|n| (format!("field_{n}"), value(n))).collect()
}

/// A POST to the endpoint.
#[derive(Clone)]
pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    byte_by_byte: bool,
}

impl Message {
    pub fn modern(method: &str, mut params: Value) -> Self {
        let capabilities = if params["name"] == CONFIRMED_TOOL { json!({ "elicitation": {} }) } else { json!({}) };
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        Self::request(method, params).with("mcp-protocol-version", MODERN).with("mcp-method", method)
    }

    pub fn modern_call(arguments: Value) -> Self {
        Self::modern("tools/call", call_params(arguments)).with("mcp-name", TOOL).with("mcp-param-view", "full")
    }

    pub fn list() -> Self {
        Self::modern("tools/list", json!({}))
    }

    pub fn call_of(tool: &str, arguments: Value) -> Self {
        Self::modern("tools/call", json!({ "name": tool, "arguments": arguments })).with("mcp-name", tool)
    }

    /// A call with this JSON text, as it is written, in the argument that the native bridge takes for a body.
    pub fn carrying(json: &str) -> Self {
        Self::modern_call(json!({ "payload": "?" })).edited(r#""?""#, &format!(r#"{{"data":{json}}}"#))
    }

    pub fn with_progress(self) -> Self {
        let mut message: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        message["params"]["_meta"]["progressToken"] = "job".into();
        Self { body: message.to_string().into(), ..self }
    }

    fn edited(self, from: &str, to: &str) -> Self {
        Self { body: String::from_utf8_lossy(&self.body).replace(from, to).into(), ..self }
    }

    pub fn byte_by_byte(self) -> Self {
        Self { byte_by_byte: true, ..self }
    }

    /// The body, as it travels.
    pub fn chunks(&self) -> Vec<Bytes> {
        if self.byte_by_byte { backend::single_bytes(&self.body).collect() } else { vec![self.body.clone()] }
    }

    pub fn initialize() -> Self {
        let client = json!({ "name": "bench", "version": "1" });
        Self::request("initialize", json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client }))
    }

    pub fn legacy_call(arguments: Value, session: &str) -> Self {
        let call = Self::request("tools/call", call_params(arguments));
        call.with("mcp-protocol-version", LEGACY).with("mcp-session-id", session)
    }

    /// Only a caller with credentials can be recognised when it returns.
    pub fn signed_in(self) -> Self {
        self.with("authorization", "Bearer returning-caller")
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    fn request(method: &str, params: Value) -> Self {
        let body = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params }).to_string().into();
        Self { headers: Vec::new(), body, byte_by_byte: false }
            .with("host", "localhost")
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream")
    }
}

/// What a client gets.
#[derive(Default)]
pub struct Answer {
    pub session: String,
    pub body: Bytes,
}

impl Answer {
    pub fn result(&self) -> Value {
        serde_json::from_slice::<Value>(&self.body).unwrap_or_default()["result"].clone()
    }
}

fn call_params(mut arguments: Value) -> Value {
    arguments["id"] = "item-42".into();
    arguments["view"] = "full".into();
    json!({ "name": TOOL, "arguments": arguments })
}

/// Knows the key that a signed-in workload sends, as the owner of the item that it stores.
pub fn identity() -> Value {
    let sha256 = "26666fe1714979c5db7a41bfa4313d77478d3a636ddb7391fa703b37880d0ef5";
    json!({ "api_keys": [{ "sha256": sha256, "subject": "item-42", "claims": { "team": "team-0" } }] })
}

/// Every rule is about the called tool, so none can be passed over by its name. Only the last is for the caller.
pub fn access(rules: usize, tools: &str) -> Value {
    let rule =
        |team| json!({ "allow": ["discover", "call"], "tools": tools, "claims": { "team": format!("team-{team}") } });
    (0..rules).rev().map(rule).collect()
}

pub fn view_schema() -> Value {
    json!({ "type": "string", "x-mcp-header": "View" })
}

/// A document with [`TOOL`], whose first 120 fields are typed, and other tools to make up the number.
pub fn openapi(tools: usize) -> Value {
    let mut paths = Map::new();
    paths.insert("/v1/items/{id}".into(), path_item(TOOL, 120));
    for n in 1..tools {
        paths.insert(format!("/v1/kind{n}/{{id}}"), path_item(&format!("put_kind_{n}"), 16));
    }
    document(paths.into())
}

pub fn document(paths: Value) -> Value {
    json!({ "openapi": "3.1.0", "info": { "title": "Items", "version": "1" }, "paths": paths })
}

fn path_item(name: &str, typed_fields: usize) -> Value {
    let schema_of = |value: Value| match value {
        Value::Bool(_) => json!({ "type": "boolean" }),
        Value::Number(_) => json!({ "type": "integer" }),
        _ => json!({ "type": "string" }),
    };
    let properties: Map<_, _> = fields(typed_fields).into_iter().map(|(key, value)| (key, schema_of(value))).collect();
    let schema = json!({ "type": "object", "properties": properties, "additionalProperties": true });
    json!({ "put": {
        "operationId": name,
        "description": "Stores an item under its id, replacing any that is there, and returns the stored items.",
        "parameters": [
            { "name": "id", "in": "path", "required": true, "schema": { "type": "string" } },
            { "name": "view", "in": "query", "schema": view_schema() },
        ],
        "requestBody": { "content": { "application/json": { "schema": schema } } },
        "responses": { "200": { "description": "The stored items." } },
    } })
}

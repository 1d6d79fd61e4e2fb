//! What stands behind the gateway: a REST service, or an MCP server of both eras.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LEGACY, MODERN, TOOL, view_schema};

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub chunks: Vec<Bytes>,
}

impl Reply {
    pub fn of(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { status: 200, headers: vec![("content-type", content_type.into())], chunks: vec![body.into()] }
    }

    pub fn json(body: impl Into<Bytes>) -> Self {
        Self::of("application/json", body)
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn byte_by_byte(self) -> Self {
        Self { chunks: self.chunks.iter().flat_map(single_bytes).collect(), ..self }
    }
}

pub(super) fn single_bytes(bytes: &Bytes) -> impl Iterator<Item = Bytes> {
    (0..bytes.len()).map(|at| bytes.slice(at..=at))
}

#[derive(Clone)]
pub enum Backend {
    /// Gives every request this reply.
    Rest(Reply),
    Mcp(Server),
}

#[derive(Clone)]
pub struct Server {
    /// With a number, it answers in a stream, after that many progress events.
    pub events: Option<usize>,
    pub byte_by_byte: bool,
    /// The members of a call's result.
    pub result: String,
    /// The definitions of its tools, joined by commas.
    pub tools: String,
    /// Whether every list has another tool, and may not be kept.
    pub changes: bool,
}

impl Default for Server {
    fn default() -> Self {
        let text = format!("item number 1000{}", " word".repeat(197));
        let schema = json!({ "type": "object", "properties": { "view": view_schema() } });
        Self {
            events: None,
            byte_by_byte: false,
            result: format!(r#""content":[{{"type":"text","text":"{text}"}}]"#),
            tools: json!({ "name": TOOL, "inputSchema": schema }).to_string(),
            changes: false,
        }
    }
}

impl Backend {
    /// `version` is the request's `mcp-protocol-version`, and `serial` a number that no other request has.
    pub fn answer(&self, version: Option<&[u8]>, body: &[u8], serial: usize) -> Reply {
        match self {
            Self::Rest(reply) => reply.clone(),
            Self::Mcp(server) => match serde_json::from_slice(body) {
                Ok(request) => server.answer(&request, version == Some(MODERN.as_bytes()), serial),
                Err(_not_a_request) => Reply { status: 202, ..Reply::default() },
            },
        }
    }
}

#[derive(Deserialize)]
struct Request {
    id: Value,
    method: String,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
struct Params {
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl Server {
    fn answer(&self, Request { id, method, params }: &Request, modern: bool, serial: usize) -> Reply {
        let message = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{}}}}}"#, self.members(method, modern, serial));
        let token = &params.meta["progressToken"];
        let progress = |step| {
            let params = format!(r#"{{"progressToken":{token},"progress":{step},"message":"at step {step}"}}"#);
            format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#)
        };
        let reply = match self.events {
            None => Reply::json(message),
            Some(events) => {
                let messages = (1..=events).filter(|_| !token.is_null()).map(progress).chain([message]);
                let chunks = messages.map(|data| format!("event: message\ndata: {data}\n\n").into()).collect();
                Reply { chunks, ..Reply::of("text/event-stream", "") }
            }
        };
        match method.as_str() {
            "initialize" => reply.with("mcp-session-id", &format!("{serial:032x}")),
            "tools/call" if self.byte_by_byte => reply.byte_by_byte(),
            _ => reply,
        }
    }

    fn members(&self, method: &str, modern: bool, serial: usize) -> String {
        let (offer, tools) = (r#""capabilities":{"tools":{}}"#, &self.tools);
        let mut members = match method {
            "initialize" => {
                format!(r#""protocolVersion":"{LEGACY}",{offer},"serverInfo":{{"name":"items","version":"1"}}"#)
            }
            "server/discover" => format!(r#""supportedVersions":["{MODERN}"],{offer}"#),
            "tools/list" if self.changes => format!(r#""tools":[{tools},{{"name":"v{serial}","inputSchema":{{}}}}]"#),
            "tools/list" => format!(r#""tools":[{tools}]"#),
            _ => self.result.clone(),
        };
        if modern {
            members += r#","resultType":"complete""#;
        }
        if modern && method != "tools/call" {
            members += &format!(r#","ttlMs":{},"cacheScope":"public""#, if self.changes { 0 } else { 3_600_000 });
        }
        members
    }
}

//! MCP servers that speak one era strictly, so that a gateway cannot pass a test by forwarding untranslated.
//!
//! Both list their tools three to a page:
//! - `echo` returns its `text`.
//! - `get_region` returns its `region`, and mirrors `region`, `count` and `dry` into headers.
//! - `whoami` returns the server's label and the session id.
//! - `slow` reports progress, waits at the server's gate if it has one, and returns "done" split over two chunks.

mod legacy;
mod modern;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::{Answer, Gate, Part, Request, Service};

const PAGE: usize = 3;

/// Clones share everything, so a test keeps one to look at.
#[derive(Clone)]
pub struct McpServer(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    label: String,
    modern: bool,
    tools: Vec<Value>,
    gate: Option<Gate>,
    seen: Vec<Request>,
    calls: Vec<Request>,
    sessions_opened: usize,
    /// Whether each session has finished its handshake.
    sessions: BTreeMap<String, bool>,
}

impl McpServer {
    /// Not the gateway's own path, so that a missing rewrite shows.
    pub const PATH: &str = "/rpc";

    /// Stateless, and answers in JSON.
    pub fn modern(label: &str) -> Self {
        let server = Self::legacy(label);
        server.upgrade();
        server
    }

    /// Stateful, and answers in SSE, as the official SDKs do by default.
    pub fn legacy(label: &str) -> Self {
        Self(Arc::new(Mutex::new(State { label: label.into(), tools: default_tools(), ..State::default() })))
    }

    /// Speaks only the modern era from now on.
    pub fn upgrade(&self) {
        self.state().modern = true;
    }

    /// A listed tool that is not one of the four returns its arguments as JSON text.
    pub fn set_tools(&self, tools: Vec<Value>) {
        self.state().tools = tools;
    }

    /// Makes `slow` wait, after its progress event, until the returned gate is opened.
    pub fn hold_slow_calls(&self) -> Gate {
        self.state().gate.insert(Gate::default()).clone()
    }

    /// Every request, in order.
    pub fn seen(&self) -> Vec<Request> {
        self.state().seen.clone()
    }

    /// The `tools/call` requests that were carried out.
    pub fn calls(&self) -> Vec<Request> {
        self.state().calls.clone()
    }

    /// Keeps a long run from filling memory.
    pub fn forget_requests(&self) {
        let state = &mut *self.state();
        state.seen.clear();
        state.calls.clear();
    }

    pub fn open_sessions(&self) -> usize {
        self.state().sessions.len()
    }

    /// As a restart would.
    pub fn forget_sessions(&self) {
        self.state().sessions.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Service for McpServer {
    fn answer(&self, request: &Request) -> Answer {
        let mut state = self.state();
        state.seen.push(request.clone());
        match (request.target == Self::PATH, state.modern) {
            (false, _) => Answer::empty(404),
            (true, true) => modern::answer(&mut state, request),
            (true, false) => legacy::answer(&mut state, request),
        }
    }
}

impl State {
    fn tool(&self, name: &Value) -> Option<&Value> {
        self.tools.iter().find(|tool| tool["name"] == *name)
    }

    fn page(&self, message: &Value) -> Value {
        let start = message["params"]["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let mut page = json!({ "tools": self.tools.iter().skip(start).take(PAGE).collect::<Vec<_>>() });
        if start + PAGE < self.tools.len() {
            page["nextCursor"] = (start + PAGE).to_string().into();
        }
        page
    }

    /// Runs a tool, and adds its content to `result`. `deliver` frames a response that needs no stream.
    fn call(&mut self, request: &Request, mut result: Value, deliver: fn(&Value) -> Answer) -> Answer {
        let message = request.json();
        let (name, arguments) = (&message["params"]["name"], &message["params"]["arguments"]);
        if self.tool(name).is_none() {
            return error(200, &message, -32602, "Unknown tool");
        }
        self.calls.push(request.clone());
        let text = match name.as_str().unwrap_or_default() {
            "echo" => arguments["text"].as_str().unwrap_or_default().to_owned(),
            "get_region" => arguments["region"].as_str().unwrap_or_default().to_owned(),
            "whoami" => format!("{} {}", self.label, request.header("mcp-session-id").unwrap_or("-")),
            "slow" => "done".to_owned(),
            _ => arguments.to_string(),
        };
        result["content"] = json!([{ "type": "text", "text": text }]);
        let response = response(&message, result);
        if name == "slow" { self.stream_slowly(&message, &response) } else { deliver(&response) }
    }

    fn stream_slowly(&self, message: &Value, response: &Value) -> Answer {
        let progress = message["params"]["_meta"].get("progressToken").map(|token| {
            let params = json!({ "progressToken": token, "progress": 1 });
            Part::Data(event(&json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })))
        });
        let mut start = event(response);
        let end = start.split_off(start.len() / 2);
        let parts = [progress, self.gate.clone().map(Part::Wait), Some(Part::Data(start)), Some(Part::Data(end))];
        Answer::stream(200, "text/event-stream", parts.into_iter().flatten().collect())
    }
}

/// A tool's definition, as `tools/list` gives it.
pub fn tool(name: &str, description: &str, properties: Value) -> Value {
    json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties } })
}

fn default_tools() -> Vec<Value> {
    let mirrored = json!({
        "region": { "type": "string", "x-mcp-header": "Region" },
        "count": { "type": "integer", "x-mcp-header": "Count" },
        "dry": { "type": "boolean", "x-mcp-header": "Dry" },
    });
    vec![
        tool("echo", "Returns its text.", json!({ "text": { "type": "string" } })),
        tool("whoami", "Returns the server's label and the session.", json!({})),
        tool("slow", "Reports progress before it answers.", json!({})),
        // On the second page, so that a gateway has to follow the cursor to learn its headers.
        tool("get_region", "Returns its region.", mirrored),
    ]
}

fn response(message: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
}

fn error(status: u16, message: &Value, code: i64, text: &str) -> Answer {
    Answer::json(status, &json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": code, "message": text } }))
}

fn event(message: &Value) -> Vec<u8> {
    format!("event: message\r\ndata: {message}\r\n\r\n").into()
}

//! An MCP client of either era.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::message::mirrored_name;
use crate::{Headers, MODERN, Reply, Request, meta_key};

pub trait Transport {
    fn send(&self, request: Request) -> Reply;
}

impl<T: Transport> Transport for &T {
    fn send(&self, request: Request) -> Reply {
        (*self).send(request)
    }
}

/// A modern client is ready at once; a legacy one after [`Client::connect`].
#[derive(Clone)]
pub struct Client<T> {
    /// Replace it to carry a session to another gateway.
    pub transport: T,
    version: String,
    headers: Headers,
    capabilities: Value,
    hello: Value,
    next_id: Arc<AtomicU64>,
}

impl<T: Transport> Client<T> {
    pub fn new(transport: T, version: &str) -> Self {
        let (headers, capabilities) = (Headers::default(), json!({}));
        Self {
            transport,
            version: version.into(),
            headers,
            capabilities,
            hello: Value::Null,
            next_id: Arc::new(1.into()),
        }
    }

    pub fn modern(transport: T) -> Self {
        Self::new(transport, MODERN)
    }

    /// Sends this header with every request.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.set(name, value);
        self
    }

    pub fn with_capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Shakes hands if the version has a handshake, and insists on that version.
    #[track_caller]
    pub fn connect(mut self) -> Self {
        if self.is_modern() {
            return self;
        }
        let reply = self.send(self.initialize_request());
        self.hello = reply.result();
        assert_eq!(self.hello["protocolVersion"], self.version);
        if let Some(session) = reply.header("mcp-session-id") {
            self.headers.set("mcp-session-id", session);
        }
        if self.version != "2025-03-26" {
            self.headers.set("mcp-protocol-version", &self.version);
        }
        let done = self.send(self.carrying(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })));
        assert!(done.status == 202 && done.body.is_empty(), "expected an empty 202: {done:?}");
        self
    }

    pub fn is_modern(&self) -> bool {
        self.version == MODERN
    }

    /// The result of `initialize`.
    pub fn hello(&self) -> &Value {
        &self.hello
    }

    pub fn session(&self) -> Option<&str> {
        self.headers.get("mcp-session-id")
    }

    pub fn initialize_request(&self) -> Request {
        let hello = json!({ "protocolVersion": self.version, "capabilities": self.capabilities, "clientInfo": info() });
        self.request("initialize", hello)
    }

    /// A well-formed request, to alter or [`send`](Self::send). `Mcp-Param-*` headers are left to the test.
    pub fn request(&self, method: &str, mut params: Value) -> Request {
        if self.is_modern() {
            let meta = &mut params["_meta"];
            meta[meta_key("protocolVersion")] = MODERN.into();
            meta[meta_key("clientInfo")] = info();
            meta[meta_key("clientCapabilities")] = self.capabilities.clone();
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.carrying(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    }

    pub fn call_request(&self, tool: &str, arguments: Value) -> Request {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// A POST of any message, with the headers that this client would give it.
    pub fn carrying(&self, message: &Value) -> Request {
        let mut request = Request::post(message.to_string());
        if self.is_modern() {
            request.headers.set("mcp-protocol-version", MODERN);
            request.headers.set("mcp-method", message["method"].as_str().unwrap_or_default());
            if let Some(name) = mirrored_name(message) {
                request.headers.set("mcp-name", name);
            }
        }
        self.headers.iter().fold(request, |request, (name, value)| request.with_header(name, value))
    }

    /// Also checks that a 200 carries the request's id.
    #[track_caller]
    pub fn send(&self, request: Request) -> Reply {
        let id = request.json().get("id").cloned();
        let reply = self.transport.send(request);
        if let Some(id) = id.filter(|_| reply.status == 200 && !reply.broke_off) {
            assert_eq!(reply.json()["id"], id, "the reply is to another request: {reply:?}");
        }
        reply
    }

    #[track_caller]
    pub fn ask(&self, method: &str, params: Value) -> Reply {
        self.send(self.request(method, params))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.send(self.call_request(tool, arguments))
    }

    /// Every page of `tools/list`.
    #[track_caller]
    pub fn tools(&self) -> Vec<Value> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..10_000 {
            let page = self.ask("tools/list", params).result();
            tools.extend_from_slice(page["tools"].as_array().expect("a list of tools"));
            let Some(cursor) = page.get("nextCursor") else { return tools };
            params = json!({ "cursor": cursor });
        }
        panic!("tools/list never ends")
    }

    #[track_caller]
    pub fn tool_names(&self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().expect("a name").to_owned()).collect()
    }
}

fn info() -> Value {
    json!({ "name": "testkit", "version": "1" })
}

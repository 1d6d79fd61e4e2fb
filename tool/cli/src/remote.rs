//! A client for any running MCP endpoint. It calls no tool.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use toolweir_compiler::config::HttpUrl;
use toolweir_host_test::{Request, Response};
use toolweir_mcp::sse::{self, Item};
use toolweir_mcp::{Version, header, method};
use toolweir_openapi::MAX_FILE_BYTES;
use ureq::Agent;

use crate::wording::printable;
use crate::{client, listing};

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// Send this header to the endpoint, such as its credentials
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = client::header)]
    headers: Vec<(String, String)>,
    /// How long to wait for each answer from the endpoint
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = clap::value_parser!(u16).range(1..))]
    pub timeout: u16,
}

pub struct Remote<'a> {
    pub url: &'a HttpUrl,
    pub options: &'a Options,
    agent: Agent,
}

/// Makes requests in one era. Dropping it ends its session.
pub struct Conversation<'a> {
    remote: &'a Remote<'a>,
    /// The result of `server/discover` or `initialize`.
    pub hello: Value,
    /// The headers that a legacy server is owed. A modern one has none.
    legacy: Option<Vec<(&'static str, String)>>,
}

/// A conversation, or the reply that declined it.
pub type Greeting<'a> = Result<Conversation<'a>, Box<Response>>;

impl<'a> Remote<'a> {
    pub fn new(url: &'a HttpUrl, options: &'a Options) -> Self {
        Self { url, options, agent: toolweir_search_model::agent() }
    }

    pub fn send(&self, request: Request) -> Result<Response> {
        let headers = self.options.headers.iter();
        self.exchange(self.url, &headers.fold(request, |request, (name, value)| request.with_header(name, value)))
    }

    /// Sends a request to the host of `url`, without the user's headers.
    pub fn exchange(&self, url: &HttpUrl, request: &Request) -> Result<Response> {
        let outgoing = ureq::http::Request::builder().method(request.method()).uri(url.origin() + request.path());
        let headers = request.headers.iter().filter(|(name, _)| !name.starts_with(b":") && *name != b"content-length");
        let outgoing = headers.fold(outgoing, |outgoing, (name, value)| outgoing.header(name, value));
        let configured = self.agent.configure_request(outgoing.body(request.body())?);
        let time_limit = Duration::from_secs(self.options.timeout.into());
        let outgoing = configured.http_status_as_error(false).max_redirects(0).timeout_global(Some(time_limit)).build();
        let (head, body) = self.agent.run(outgoing)?.into_parts();

        let mut reply = Response::new(head.status.as_u16());
        head.headers.iter().for_each(|(name, value)| reply.headers.add(name, value));
        let mut body = body.into_reader().take(MAX_FILE_BYTES as u64);
        if !reply.header("content-type").is_some_and(|kind| kind.starts_with(sse::MEDIA_TYPE)) {
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)?;
            return Ok(reply.with_body(bytes));
        }
        reply.headers.set("content-type", "application/json");
        Ok(if request.method() == "POST" { reply.with_body(response_event(body)?) } else { reply })
    }

    pub fn modern(&self) -> Result<Greeting<'_>> {
        let reply = self.send(client::request(&self.url.target, method::DISCOVER, &[]))?;
        let modern = Value::from(Version::MODERN.as_str());
        let is_modern = |hello: &Value| hello["supportedVersions"].as_array().is_some_and(|all| all.contains(&modern));
        let hello = member(&reply, "result").filter(is_modern);
        Ok(hello.map(|hello| Conversation { remote: self, hello, legacy: None }).ok_or(reply.into()))
    }

    pub fn legacy(&self) -> Result<Greeting<'_>> {
        let info = json!({ "name": "toolweir", "version": env!("CARGO_PKG_VERSION") });
        let params =
            json!({ "protocolVersion": Version::NEWEST_LEGACY.as_str(), "capabilities": {}, "clientInfo": info });
        let initialize = json!({ "jsonrpc": "2.0", "id": 0, "method": method::INITIALIZE, "params": params });
        let reply = self.send(client::post(&self.url.target, initialize.to_string()))?;
        let hello = member(&reply, "result").unwrap_or_default();
        let Some(version) = hello["protocolVersion"].as_str() else { return Ok(Err(reply.into())) };
        let mut owed = vec![(header::VERSION, version.to_owned())];
        owed.extend(reply.header(header::SESSION).map(|id| (header::SESSION, id.to_owned())));
        let conversation = Conversation { remote: self, hello, legacy: Some(owed) };
        let done = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        self.send(conversation.within_session(client::post(&self.url.target, done.to_string())))?;
        Ok(Ok(conversation))
    }

    /// In the modern era, if the endpoint speaks it.
    pub fn greet(&self) -> Result<Greeting<'_>> {
        self.modern()?.map_or_else(|_| self.legacy(), |conversation| Ok(Ok(conversation)))
    }
}

impl Conversation<'_> {
    /// `members` are those of `params`, as JSON text.
    pub fn request(&self, method: &str, members: &[(&str, &str)]) -> Request {
        let path = &self.remote.url.target;
        if self.legacy.is_none() {
            return client::request(path, method, members);
        }
        let body = toolweir_mcp::rpc::request(Some("1"), method, |params| {
            members.iter().for_each(|(key, json)| _ = params.raw(key, json));
        });
        self.within_session(client::post(path, body))
    }

    /// A request that costs the server next to nothing.
    pub fn light_request(&self) -> Request {
        self.request(if self.legacy.is_some() { method::PING } else { method::DISCOVER }, &[])
    }

    pub fn tools(&self) -> Result<Vec<String>> {
        if self.hello["capabilities"]["tools"].is_null() {
            return Ok(Vec::new());
        }
        listing::pages(|members| self.remote.send(self.request(method::TOOLS_LIST, members)))
    }

    fn within_session(&self, request: Request) -> Request {
        self.legacy.iter().flatten().fold(request, |request, (name, value)| request.with_header(name, value))
    }
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        let end = self.within_session(Request::new("DELETE", &self.remote.url.target));
        if end.header(header::SESSION).is_some() {
            self.remote.send(end).ok();
        }
    }
}

/// A member of the JSON-RPC response that a reply holds.
pub fn member(reply: &Response, key: &str) -> Option<Value> {
    let mut message = serde_json::from_slice::<Value>(&reply.body()).ok()?;
    message.get("jsonrpc")?;
    Some(message.get_mut(key)?.take())
}

/// A reply in a few words. What the server wrote cannot steer a terminal.
pub fn summary(reply: &Response) -> String {
    let said = member(reply, "error").and_then(|error| error["message"].as_str().map(String::from));
    let said = said.or_else(|| reply.header("location").map(|url| format!("moved to {url}")));
    let said = printable(said.unwrap_or_else(|| reply.text()).trim());
    format!("HTTP {}{}{said:.160}", reply.status(), if said.is_empty() { "" } else { ": " })
}

/// Stops at the response, since a server may leave the stream open after it.
fn response_event(mut stream: impl Read) -> Result<Vec<u8>> {
    let (mut events, mut buffer) = (sse::Parser::default(), vec![0; 64 << 10]);
    loop {
        let length = stream.read(&mut buffer).context("the event stream broke off")?;
        ensure!(length > 0, "the event stream ended with no result");
        events.push(buffer[..length].to_vec());
        for item in events.by_ref() {
            let Item::Event(event) = item else { continue };
            match toolweir_json::scan_reply(&event.data, 1).map(|message| message.root().get("method").is_none()) {
                Ok(true) => return Ok(event.data),
                Err(cause) if !event.data.is_empty() => bail!("an event is not JSON: {cause}"),
                _ => {}
            }
        }
    }
}

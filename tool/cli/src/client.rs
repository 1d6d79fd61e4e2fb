//! The requests of a modern MCP client, and the reading of their replies.

use anyhow::{Context, Result, ensure};
use hyper::header::{HeaderName, HeaderValue};
use toolweir_host_test::{Request, Response};
use toolweir_json::Value;
use toolweir_mcp::sse::{self, Item};
use toolweir_mcp::{Version, client};

/// `members` are those of `params`, as JSON text, less `_meta`.
pub fn request(path: &str, method: &str, members: &[(&str, &str)]) -> Request {
    at(path, client::request(Version::MODERN, method, members))
}

/// A message with the headers that both eras ask for.
pub fn post(path: &str, body: String) -> Request {
    at(path, client::post(body))
}

/// A header as a command line gives it.
pub fn header(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once(':').context("write it as `name: value`")?;
    let (name, value) = (name.trim(), value.trim());
    ensure!(HeaderName::try_from(name).is_ok(), "`{}` is not a header's name", name.escape_debug());
    ensure!(HeaderValue::try_from(value).is_ok(), "a header's value cannot hold a control character");
    Ok((name.to_owned(), value.to_owned()))
}

/// A call with the headers that the tool's definition asks for. The arguments go as they were written.
pub fn call(path: &str, name: &str, definition: Option<&str>, arguments: Value) -> Result<Request> {
    let definition = toolweir_json::scan(definition.unwrap_or("{}").as_bytes())?;
    Ok(at(path, client::call(Version::MODERN, name, definition.root(), arguments)))
}

fn at(path: &str, message: client::Request) -> Request {
    let mut request = Request::post(path);
    request.headers.extend(message.headers);
    request.with_body(message.body)
}

/// The text of the JSON-RPC response: the body, or the last event of a stream.
pub fn message(reply: &Response) -> Result<Vec<u8>> {
    if !reply.header("content-type").is_some_and(|kind| kind.starts_with(sse::MEDIA_TYPE)) {
        return Ok(reply.body());
    }
    let mut events = sse::Parser::default();
    events.push(reply.body());
    let data = events.filter_map(|item| if let Item::Event(event) = item { Some(event.data) } else { None });
    data.last().context("the stream ended with no result")
}

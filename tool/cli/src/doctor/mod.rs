//! Examines a running MCP endpoint, with requests that change nothing.

mod login;

use std::fmt;

use anyhow::{Context, Result};
use serde_json::Value;
use toolweir_host_test::{Request, Response};
use toolweir_mcp::{Version, header, method};
use toolweir_openapi::tokens;
use toolweir_settings::Limits;

use crate::remote::{Conversation, Greeting, Remote, member, summary};
use crate::wording::{counted, printable};

/// Editors warn of more, or refuse them.
const MANY_TOOLS: usize = 80;
const HEADER_MISMATCH: i64 = -32020;
/// RFC 6761 keeps this name from ever being anyone's.
const FOREIGN_ORIGIN: &str = "https://doctor.invalid";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Ok,
    Note,
    Problem,
}

pub struct Finding {
    pub grade: Grade,
    topic: &'static str,
    text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grade = match self.grade {
            Grade::Ok => "ok",
            Grade::Note => "note",
            Grade::Problem => "PROBLEM",
        };
        write!(f, "{grade:8} {:9} {}", self.topic, printable(&self.text))
    }
}

type Verdict = (Grade, String);

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// Their definitions, if they could be listed.
    pub tools: Option<Vec<String>>,
}

impl Report {
    fn add(&mut self, topic: &'static str, verdict: Result<Verdict>) {
        let (grade, text) = verdict.unwrap_or_else(|error| (Grade::Problem, format!("{error:#}")));
        self.findings.push(Finding { grade, topic, text });
    }
}

/// Fails only if the endpoint cannot be reached at all.
pub fn examine(remote: &Remote) -> Result<Report> {
    let mut report = Report::default();
    let (modern, legacy) = match remote.modern().and_then(|modern| Ok((modern, remote.legacy()?))) {
        Err(error) if matches!(error.downcast_ref(), Some(ureq::Error::Timeout(stage)) if *stage != ureq::Timeout::Connect) =>
        {
            report.add("answers", Ok(silence(remote)));
            return Ok(report);
        }
        greeted => greeted.with_context(|| format!("cannot reach {}", remote.url))?,
    };
    report.add("eras", Ok(eras(&modern, &legacy)));
    report.add("login", login::examine(remote));
    let Ok(conversation) = modern.as_ref().or(legacy.as_ref()) else { return Ok(report) };
    if let Ok(modern) = &modern {
        report.add("mismatch", mismatch(remote, modern));
    }
    report.add("origins", origins(remote, conversation));
    report.add("buffers", buffers(remote, conversation));
    let listed = conversation.tools().map(|definitions| tools(report.tools.insert(definitions)));
    report.add("tools", listed);
    Ok(report)
}

/// Without `allow_on_headers_stop_iteration`, a filter that holds a request's headers is never given its body. One
/// with no body it answers as ever.
fn silence(remote: &Remote) -> Verdict {
    let seconds = remote.options.timeout;
    let text = match remote.send(Request::get(&remote.url.target)) {
        Ok(_) => format!(
            "a POST gets no answer within {seconds} s, although a GET does. Behind Envoy, that is a Wasm filter \
             waiting for a body that it is never given: set `allow_on_headers_stop_iteration: true` in the filter's \
             config. If that is set, the server behind it is not answering"
        ),
        Err(_) => format!("no request gets an answer within {seconds} s"),
    };
    (Grade::Problem, text)
}

fn eras(modern: &Greeting, legacy: &Greeting) -> Verdict {
    let new = Version::MODERN.as_str();
    let old = |legacy: &Conversation| legacy.hello["protocolVersion"].as_str().unwrap_or_default().to_owned();
    match (modern, legacy) {
        (Ok(_), Ok(legacy)) => (Grade::Ok, format!("modern ({new}) and legacy ({})", old(legacy))),
        (Ok(_), Err(reply)) => (Grade::Note, format!("only modern ({new}); `initialize` gets {}", summary(reply))),
        (Err(reply), Ok(legacy)) => {
            (Grade::Note, format!("only legacy ({}); `server/discover` gets {}", old(legacy), summary(reply)))
        }
        (_, Err(reply)) if reply.status() == 401 => {
            (Grade::Note, "unknown, since it wants a login: give -H 'Authorization: Bearer TOKEN' for the rest".into())
        }
        (_, Err(reply)) => (Grade::Problem, format!("none; `initialize` gets {}", summary(reply))),
    }
}

fn mismatch(remote: &Remote, modern: &Conversation) -> Result<Verdict> {
    let mut request = modern.light_request();
    request.headers.set(header::METHOD, method::TOOLS_LIST);
    let reply = remote.send(request)?;
    let what = "an Mcp-Method header that disagrees with the body";
    Ok(match member(&reply, "error") {
        Some(error) if reply.status() == 400 && error["code"] == HEADER_MISMATCH => {
            (Grade::Ok, format!("{what} is refused"))
        }
        None if succeeded(&reply) => (
            Grade::Problem,
            format!("{what} is accepted, so a rule on those headers can be evaded. In toolweir, set `checks: enforce`"),
        ),
        _ => (Grade::Note, format!("{what} gets {}, and not 400 with code {HEADER_MISMATCH}", summary(&reply))),
    })
}

fn origins(remote: &Remote, conversation: &Conversation) -> Result<Verdict> {
    let reply = remote.send(conversation.light_request().with_header("origin", FOREIGN_ORIGIN))?;
    Ok(match reply.status() {
        403 => (Grade::Ok, "a foreign origin is refused".into()),
        _ if succeeded(&reply) => (
            Grade::Problem,
            "a foreign origin is accepted, so a web page may reach the endpoint. In toolweir, list yours under `origins`"
                .into(),
        ),
        _ => (Grade::Note, format!("a foreign origin gets {}, and not 403", summary(&reply))),
    })
}

/// The sizes lie above the default buffers of Envoy Gateway and of Envoy, and at toolweir's default limit.
fn buffers(remote: &Remote, conversation: &Conversation) -> Result<Verdict> {
    let largest = Limits::default().request;
    for size in [64 << 10, 1280 << 10, largest] {
        let mut request = conversation.light_request();
        let mut body = request.body();
        body.resize(size, b' ');
        request.headers.remove("content-length");
        let what = format!("a request of {} KiB", size >> 10);
        let reply = match remote.send(request.with_body(body)) {
            Ok(reply) if succeeded(&reply) => continue,
            Ok(reply) => reply,
            Err(error) => return Ok((Grade::Note, format!("{what} is cut off: {error:#}"))),
        };
        let is_envoy = reply.header("server").is_some_and(|server| server.contains("envoy"));
        return Ok(match member(&reply, "error") {
            Some(_) => (Grade::Ok, format!("{what} is over the endpoint's own limit ({})", summary(&reply))),
            None if is_envoy && reply.status() == 413 => (
                Grade::Problem,
                format!(
                    "the proxy's buffer is too small for {what}, and so for a reply of that size. Raise the \
                     listener's `per_connection_buffer_limit_bytes`, and for HTTP/2 its \
                     `initial_stream_window_size`, to {}",
                    Limits::default().buffer_bytes()
                ),
            ),
            None => (Grade::Note, format!("{what} gets {}", summary(&reply))),
        });
    }
    Ok((Grade::Ok, format!("a request of {} MiB gets through", largest >> 20)))
}

fn tools(definitions: &[String]) -> Verdict {
    let bytes: usize = definitions.iter().map(String::len).sum();
    let total: usize = definitions.iter().map(|definition| tokens(definition)).sum();
    let mut text = format!("{}, {bytes} bytes, about {total} tokens", counted(definitions.len(), "tool"));
    if let Some(largest) = definitions.iter().max_by_key(|definition| definition.len()) {
        let tool: Value = serde_json::from_str(largest).unwrap_or_default();
        text += &format!("; the largest is {}, about {}", tool["name"], tokens(largest));
    }
    if definitions.len() <= MANY_TOOLS {
        return (Grade::Ok, text);
    }
    (Grade::Note, text + ". Editors warn of so many: in toolweir, use `endpoints` or `search: only`")
}

fn succeeded(reply: &Response) -> bool {
    member(reply, "result").is_some()
}

//! What became of a request, for the proxy's access log and for the counters.
//!
//! The proxy writes the line when the stream ends, which may be before the flow does. So the line is published once
//! before a backend is waited for, and again if the flow gets further.

use std::borrow::Cow;
use std::cell::RefCell;

use toolweir_json::{Object, Value, object, quoted, scan_reply, write_string};
use toolweir_mcp::{Message, Version, method};

use crate::ending::Ending;
use crate::failure::Failure;
use crate::http::Response;
use crate::worker::Worker;

/// The most bytes of one text from a client that a line repeats.
const MAX_TEXT: usize = 256;

#[derive(Default)]
pub struct AccessRecord(RefCell<Line>);

#[derive(Default)]
struct Line {
    /// Members about the caller, each after a comma.
    caller: String,
    call: Call,
    /// The objects for the calls of a batch, each after a comma.
    batch: String,
    /// How the line ended when the proxy last got it, unless it has changed since.
    published: Option<Ending>,
}

#[derive(Default)]
struct Call {
    era: &'static str,
    method: &'static str,
    tool: String,
    /// A catalogue or a server lists the tool, so its name may label a counter.
    is_listed: bool,
    backend: String,
    /// More members, each after a comma.
    notes: String,
    ending: Option<Ending>,
    /// The error is in the gateway's own words, so the request's id may be added to it.
    is_own_error: bool,
}

impl AccessRecord {
    fn change(&self, change: impl FnOnce(&mut Line)) {
        let mut line = self.0.borrow_mut();
        line.published = None;
        change(&mut line);
    }

    pub fn begin(&self, version: Version, message: &Message<'_>) {
        let known_method = method::known(&message.method).unwrap_or("other");
        self.change(|line| {
            line.call.era = version.era().name();
            line.call.method = known_method;
        });
        match (known_method, message.name.as_deref()) {
            (method::TOOLS_CALL, Some(tool)) => self.tool(tool),
            (method::PROMPTS_GET, Some(prompt)) => self.note("prompt", prompt),
            (method::RESOURCES_READ, Some(uri)) => self.note("resource", &without_secrets(uri)),
            _ => {}
        }
    }

    pub fn tool(&self, name: &str) {
        self.change(|line| {
            cut(name).clone_into(&mut line.call.tool);
            line.call.is_listed = false;
        });
    }

    /// Says that the tool exists, so that no client can have made its name up.
    pub fn tool_is_listed(&self) {
        self.0.borrow_mut().call.is_listed = true;
    }

    pub fn backend(&self, name: &str) {
        self.change(|line| name.clone_into(&mut line.call.backend));
    }

    /// Adds a member to the line. It must hold no secret.
    pub fn note(&self, key: &str, text: &str) {
        self.change(|line| add_text(&mut line.call.notes, key, cut(text)));
    }

    pub fn note_json(&self, key: &str, json: &str) {
        self.change(|line| line.call.notes.extend([",\"", key, "\":", json]));
    }

    pub fn note_caller(&self, key: &str, text: &str) {
        self.change(|line| add_text(&mut line.caller, key, cut(text)));
    }

    pub fn ending(&self) -> Option<Ending> {
        self.0.borrow().call.ending
    }

    /// Says how the call ended. The first to say so knows best.
    pub fn end(&self, ending: Ending) {
        let call = &mut self.0.borrow_mut().call;
        call.is_own_error |= !matches!(
            ending,
            Ending::Ok | Ending::Passed | Ending::Interrupted | Ending::Unconfirmed | Ending::Repeated
        );
        call.ending.get_or_insert(ending);
    }

    #[cold]
    pub fn fail(&self, failure: &Failure) {
        let relayed = match failure {
            Failure::Backend(failure) => failure.verbatim.as_ref(),
            _ => None,
        };
        match relayed.map(|response| Ending::of_answer(&response.body)) {
            Some(ending @ (Ending::UnknownTool | Ending::BadArguments)) => {
                self.0.borrow_mut().call.ending = Some(ending)
            }
            Some(_) => self.0.borrow_mut().call.ending = Some(Ending::BackendFailure),
            None => self.end(Ending::of_failure(failure)),
        }
    }

    /// Counts the call, and puts the request's id on an error. With no response, the backend's was passed on.
    pub fn conclude(&self, worker: &Worker, request_id: Option<&str>, response: Option<&mut Response>) -> Ending {
        let call = &self.0.borrow().call;
        let ending = call.ending.unwrap_or_else(|| match &response {
            Some(response) if !call.backend.is_empty() => Ending::of_answer(&response.body),
            Some(_) => Ending::Ok,
            None => Ending::Passed,
        });
        if call.method == method::TOOLS_CALL {
            let is_label = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
            let tool: Cow<'_, str> = match &call.tool {
                _ if !call.is_listed => "other".into(),
                tool if tool.bytes().all(is_label) => tool.into(),
                tool => tool.bytes().map(|byte| if is_label(byte) { byte.into() } else { '_' }).collect(),
            };
            worker.count("calls", &[("tool", &tool), ("outcome", ending.name())]);
        }
        if let (Some(response), Some(id), true) = (response, request_id, call.is_own_error) {
            response.body =
                with_request_id(&response.body, cut(id)).map_or(std::mem::take(&mut response.body), Vec::from);
            response.headers.push(("x-request-id".into(), cut(id).into()));
        }
        ending
    }

    /// Files a concluded call as one of a batch, and makes room for the next.
    pub fn file_in_batch(&self, ending: Ending) {
        self.change(|line| {
            line.batch.push_str(",{");
            std::mem::take(&mut line.call).write(&mut line.batch, ending);
            line.batch.push('}');
        });
    }

    /// The members of the line, unless the proxy has just these already.
    pub fn unpublished(&self, request_id: Option<&str>, ending: Ending) -> Option<String> {
        let line = &mut *self.0.borrow_mut();
        if line.published.replace(ending) == Some(ending) {
            return None;
        }
        let mut out = String::with_capacity(256);
        line.call.write(&mut out, ending);
        add_text(&mut out, "request_id", cut(request_id.unwrap_or_default()));
        out.push_str(&line.caller);
        if let Some(calls) = line.batch.strip_prefix(',') {
            out.extend([",\"batch\":[", calls, "]"]);
        }
        Some(out)
    }
}

impl Call {
    fn write(&self, out: &mut String, ending: Ending) {
        out.extend(["\"outcome\":\"", ending.name(), "\""]);
        if !self.method.is_empty() {
            out.extend([",\"era\":\"", self.era, "\",\"method\":\"", self.method, "\""]);
        }
        add_text(out, "tool", &self.tool);
        add_text(out, "backend", &self.backend);
        out.push_str(&self.notes);
    }
}

fn add_text(out: &mut String, key: &str, text: &str) {
    if !text.is_empty() {
        out.extend([",\"", key, "\":"]);
        write_string(out, text);
    }
}

/// A URI less its user, password, query and fragment.
#[cold]
fn without_secrets(uri: &str) -> String {
    let uri = uri.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = uri.split_at(uri.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().filter(|_| !scheme.is_empty()).unwrap_or_default();
    [scheme, rest.split_at(authority.rfind('@').map_or(0, |at| at + 1)).1].concat()
}

fn cut(text: &str) -> &str {
    text.get(..text.floor_char_boundary(MAX_TEXT)).unwrap_or_default()
}

/// An error with `data.requestId`, or a result with `_meta["toolweir/requestId"]`.
#[cold]
fn with_request_id(body: &[u8], id: &str) -> Option<String> {
    let document = scan_reply(body, 3).ok()?;
    let places = [["error", "data", "requestId"], ["result", "_meta", "toolweir/requestId"]];
    let [part, holder, key] = places.into_iter().find(|[part, ..]| document.root().get(part).is_some())?;
    let root = Some(document.root());
    let old = document.root().get(part);
    let held = old?.get(holder);
    let fill = |out: &mut Object<'_>| _ = out.copy_except(held, &[key]).raw(key, &quoted(id));
    held.is_none_or(Value::is_object).then(|| {
        object(|out| {
            out.copy_except(root, &[part]).object(part, |out| _ = out.copy_except(old, &[holder]).object(holder, fill));
        })
    })
}

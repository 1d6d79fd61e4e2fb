//! One caller, who accepts nothing but its own answer or a clean error.

use std::time::Duration;

use serde_json::{Value, json};
use toolweir_testkit::net::{Connection, Pending, tokens};
use toolweir_testkit::{Client, Reply, Request};

use crate::rig::{Nonce, Rig};

#[derive(Clone)]
pub struct User<'a> {
    pub rig: &'a Rig,
    pub client: Client<Connection>,
    name: Option<String>,
}

/// A request under way.
pub struct Call<'a> {
    user: &'a User<'a>,
    pub nonce: Nonce,
    id: Value,
    pending: Pending,
}

#[derive(Debug)]
pub enum Ending {
    Result(Value),
    /// The words of a JSON-RPC error or a tool error.
    Error(String),
    /// The backend broke off when its reply was already on its way to the client.
    Cut(Reply),
}

impl<'a> User<'a> {
    /// A user with no name sends no credentials.
    pub fn new(rig: &'a Rig, connection: &Connection, version: &str, name: Option<String>) -> Self {
        let mut client = Client::new(connection.clone(), version);
        if let Some(name) = &name {
            client = client.with_header("authorization", &tokens::bearer(json!({ "sub": name })));
        }
        Self { rig, client, name }
    }

    pub fn with(self, change: impl FnOnce(Client<Connection>) -> Client<Connection>) -> Self {
        Self { client: change(self.client), ..self }
    }

    /// A call that gives its nonce as `text`.
    pub fn call(&self, tool: &str, nonce: Nonce) -> Call<'_> {
        self.ask("tools/call", params(tool, nonce), nonce)
    }

    pub fn ask(&self, method: &str, params: Value, nonce: Nonce) -> Call<'_> {
        self.send(self.client.request(method, params), nonce)
    }

    /// The request's id becomes the nonce, so that no two requests under way have the same.
    pub fn send(&self, mut request: Request, nonce: Nonce) -> Call<'_> {
        let mut message = request.json();
        let id = message.get_mut("id").map_or(Value::Null, |id| {
            *id = nonce.0.into();
            id.clone()
        });
        if !id.is_null() {
            request.body = message.to_string().into();
        }
        if nonce.0.is_multiple_of(7) {
            // Also makes the body one of unstated length.
            request = request.with_trailer("x-checksum", "1");
        }
        self.rig.tally.calls.add();
        Call { user: self, nonce, id, pending: self.client.transport.start(request) }
    }
}

pub fn params(tool: &str, nonce: Nonce) -> Value {
    json!({ "name": tool, "arguments": { "text": nonce.to_string() } })
}

/// [`params`] that ask for progress.
pub fn watched(tool: &str, nonce: Nonce) -> Value {
    let mut params = params(tool, nonce);
    params["_meta"]["progressToken"] = nonce.to_string().into();
    params
}

/// [`params`] with an idempotency key.
pub fn keyed(tool: &str, nonce: Nonce) -> Value {
    let mut params = params(tool, nonce);
    params["_meta"]["toolweir/idempotencyKey"] = nonce.0.to_string().into();
    params
}

impl Call<'_> {
    pub fn is_answered(&self) -> bool {
        self.pending.is_answered()
    }

    pub fn leave(self) {
        self.user.rig.tally.abandoned.add();
    }

    pub fn leave_after(self, patience: Duration) {
        match self.pending.wait_at_most(patience) {
            Some(reply) => _ = judge(self.user, self.nonce, &self.id, &reply),
            None => _ = self.user.rig.tally.abandoned.add(),
        }
    }

    pub fn ending(self) -> Ending {
        judge(self.user, self.nonce, &self.id, &self.pending.wait())
    }

    #[track_caller]
    pub fn result(self) -> Value {
        match self.ending() {
            Ending::Result(result) => result,
            other => panic!("expected a result: {other:?}"),
        }
    }

    /// Expects a result that has the nonce.
    #[track_caller]
    pub fn echoed(self) -> Value {
        let (nonce, result) = (self.nonce, self.result());
        assert!(result.to_string().contains(&nonce.to_string()), "{nonce} is not in {result}");
        result
    }

    /// Expects an error with these words.
    #[track_caller]
    pub fn fails_with(self, words: &str) {
        let ending = self.ending();
        assert!(
            matches!(&ending, Ending::Error(text) if text.contains(words)),
            "expected {words:?}: {:.600}",
            format!("{ending:?}")
        );
    }

    /// For a call that may fail. Returns whether it has its result.
    pub fn survives(self) -> bool {
        let (nonce, backends) = (self.nonce, &self.user.rig.backends);
        match self.ending() {
            Ending::Result(result) => {
                assert!(result.to_string().contains(&nonce.to_string()), "{nonce} is not in {result}");
                return true;
            }
            Ending::Error(text) => {
                let warns =
                    ["unknown", "did run", "already ran", "still running"].iter().any(|words| text.contains(words));
                assert!(warns || !backends.has_written(nonce), "{nonce} ran, and its error does not say so: {text}");
            }
            Ending::Cut(reply) => {
                assert!(backends.has_written(nonce), "{nonce} was cut, and not by its backend: {reply:?}")
            }
        }
        false
    }
}

fn judge(user: &User, nonce: Nonce, id: &Value, reply: &Reply) -> Ending {
    let (text, tally) = (reply.body_text(), &user.rig.tally);
    assert!(Nonce::all_in(&text).all(|found| found == nonce), "{nonce} got another's answer: {reply:?}");
    // The gateway ends a stream that a server leaves open after the answer.
    let is_streamed = reply.header("content-type") == Some("text/event-stream");
    if reply.broke_off && !(is_streamed && reply.messages().last().is_some_and(|last| last["id"] == *id)) {
        // HTTP/2 may drop the headers of a stream that is reset just after them.
        assert!(reply.status == 200 || text.contains("Reset("), "{nonce} got no answer: {reply:?}");
        tally.cut.add();
        return Ending::Cut(reply.clone());
    }
    let mut message = reply.json();
    let is_unread = message["id"].is_null() && matches!(reply.status, 400 | 401 | 404 | 413 | 503);
    assert!(message["id"] == *id || is_unread, "{nonce} got an answer under another id: {reply:?}");
    let result = message["result"].take();
    if let Some(seen) = result["structuredContent"]["user"].as_str() {
        assert_eq!(Some(seen), user.name.as_deref(), "{nonce} was sent in another's name");
    }
    if result.is_object() && result["isError"] != true {
        return Ending::Result(result);
    }
    tally.errors.add();
    let words = message["error"]["message"].as_str().or(result["content"][0]["text"].as_str());
    Ending::Error(words.unwrap_or_else(|| panic!("{nonce} got neither a result nor an error: {reply:?}")).to_owned())
}

impl Ending {
    pub fn is_result(&self) -> bool {
        matches!(self, Self::Result(_))
    }
}

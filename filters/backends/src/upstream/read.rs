//! Reading a server's reply as JSON-RPC messages, whether it is JSON or an event stream.

use toolweir_json::{Document, Kind, Value, scan_reply};
use toolweir_mcp::Headers;
use toolweir_mcp::sse::{self, Event, Item};
use toolweir_mcp::translate::Error;
use toolweir_runtime::{BackendError, Reply, SendError};

use super::link::Link;

/// A keep-alive starts the client's stream only after this long, since until then any answer can
/// still have its own status.
const QUIET_MS: u64 = 5_000;

pub struct Events<'a> {
    link: &'a Link<'a>,
    pub reply: Reply<'a>,
    body: Body,
}

enum Body {
    Json { taken: bool },
    Stream { parser: sse::Parser, opened_ms: u64 },
}

impl<'a> Link<'a> {
    /// The messages of a successful reply, or the error that any other stands for.
    pub async fn read(&'a self, mut reply: Reply<'a>) -> Result<Events<'a>, BackendError> {
        let headers = reply.headers();
        let body = match reply.status {
            300.. => {
                let body = self.body_of(&mut reply).await?;
                return Err(self.error_of(reply.status, reply.headers(), &body));
            }
            _ if headers.has_media_type(sse::MEDIA_TYPE) => {
                Body::Stream { parser: sse::Parser::default(), opened_ms: self.context.worker.now_ms() }
            }
            _ if headers.has_media_type("application/json") => Body::Json { taken: false },
            _ => return Err(BackendError::NotMcp),
        };
        Ok(Events { link: self, reply, body })
    }

    /// What a reply of 300 or more means.
    #[cold]
    pub(super) fn error_of(&self, status: u16, headers: &Headers, body: &[u8]) -> BackendError {
        if let (401, Some((_, sent)), Some(renewal)) = (status, &self.credential_header, self.renewal)
            && self.credential.rejected(self.context, sent, renewal.attempt.get())
        {
            renewal.is_due.set(true);
        }
        match (status, rpc_error(status, body)) {
            (401 | 403, _) if !self.sees_caller() => BackendError::Denied(status),
            (401 | 403 | 407 | 408 | 429 | 500.., rpc) | (_, rpc @ None) => {
                let words = match rpc {
                    Some(BackendError::Rpc { message, .. }) => message,
                    _ if headers.has_media_type("text/plain") && status < 500 => String::from_utf8_lossy(body).into(),
                    _ => String::new(),
                };
                let advice = ["www-authenticate", "retry-after"]
                    .into_iter()
                    .flat_map(|name| headers.all(name).map(move |value| (name, value.to_vec())));
                BackendError::Status { status, words, headers: advice.collect() }
            }
            (_, Some(rpc)) => rpc,
        }
    }
}

/// The JSON-RPC error that a body holds.
pub(super) fn rpc_error(status: u16, body: &[u8]) -> Option<BackendError> {
    let document = scan_reply(body, 2).ok()?;
    let error = document.root().get("error").filter(|_| document.root().get("jsonrpc").is_some())?;
    Some(BackendError::rpc(status, Error(error)))
}

#[cold]
pub(super) fn no_room() -> BackendError {
    BackendError::Other("sent a large reply while the gateway held too many others".into())
}

impl Events<'_> {
    /// What has been read, if the reply is an event stream.
    pub fn stream(&self) -> Option<&sse::Parser> {
        if let Body::Stream { parser, .. } = &self.body { Some(parser) } else { None }
    }

    /// The next message. The caller stops at the answer, so the end of the reply is an error.
    pub async fn next(&mut self) -> Result<Event, BackendError> {
        self.next_of(&["", "message"]).await
    }

    /// The next event of one of these types.
    pub async fn next_of(&mut self, kinds: &[&str]) -> Result<Event, BackendError> {
        let limit = self.link.limit();
        let context = self.link.context;
        match &mut self.body {
            Body::Json { taken: true } => Err(BackendError::NotMcp),
            Body::Json { taken } => {
                *taken = true;
                Ok(Event { data: self.link.body_of(&mut self.reply).await?, ..Event::default() })
            }
            Body::Stream { parser, opened_ms } => loop {
                let item = parser.next();
                let size = if let Some(Item::Event(event)) = &item { event.data.len() } else { parser.pending() };
                match item {
                    Some(Item::Comment) => {
                        context.exchange.keep_alive(context.worker.now_ms() >= *opened_ms + QUIET_MS)
                    }
                    _ if size > limit => {
                        self.reply.abandon();
                        return Err(SendError::TooLarge(limit).into());
                    }
                    Some(Item::Event(event)) if kinds.contains(&event.kind.as_str()) => {
                        return Ok(Event { data: self.link.redacted(event.data), ..event });
                    }
                    Some(Item::Event(_)) => {}
                    None if !context.worker.has_room(size) => {
                        self.reply.abandon();
                        return Err(no_room());
                    }
                    None => parser.push(self.reply.chunk().await?.ok_or(SendError::BrokeOff)?),
                }
            },
        }
    }
}

pub(super) fn is_batch(json: &[u8]) -> bool {
    json.trim_ascii_start().starts_with(b"[")
}

/// Scans an event so that each of its messages is recorded `depth` levels down.
pub fn scan_event(event: &Event, depth: usize) -> Result<Document<'_>, BackendError> {
    scan_reply(&event.data, depth + usize::from(is_batch(&event.data))).map_err(|_| BackendError::NotMcp)
}

/// The message of an event, or the messages, since 2025-03-26 lets a server send an array.
pub fn each_message(root: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    root.items().chain((root.kind() != Kind::Array).then_some(root))
}

//! A server on the HTTP+SSE transport of 2024-11-05, presented as a legacy server with no sessions.
//!
//! On that transport every answer comes on one long GET. A callout cannot stream, so each request
//! here becomes that GET, the POSTs go as callouts, and the answer ends it as a local reply.

use toolweir_json::scan_reply;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::for_server::{self, Client};
use toolweir_mcp::translate::{Error, for_legacy_client};
use toolweir_mcp::{Era, header_value, method};
use toolweir_runtime::{BackendError, Failure, Outcome, Request, Response, Worker, field};
use toolweir_settings::names::AFFINITY_HEADER;
use toolweir_settings::{McpBackend, Pool};

use crate::upstream::{Events, Link, scan_event};

pub struct SseBackend {
    name: String,
    pool: Pool,
}

impl SseBackend {
    pub fn start(worker: &Worker) -> Option<Self> {
        let [backend] = worker.settings.backends.as_slice() else { return None };
        let Some(McpBackend::Sse(pool)) = &backend.mcp else { return None };
        Some(Self { name: backend.name.clone(), pool: pool.clone() })
    }

    pub async fn message(&self, request: &Request<'_>) -> Outcome {
        let failure = match self.serve(request).await {
            Err(Failure::Backend(failure)) => failure,
            outcome => return outcome,
        };
        // Only the gateway in front knows the secrets, and it could not find one in words that were cut short.
        let words = failure.cause.words().filter(|words| !words.is_empty());
        let message = words.map(|words| rpc::error(Some(request.id()), code::INTERNAL_ERROR, words, None));
        let response = request.response_to(Failure::Backend(failure));
        Ok(Response { body: message.map_or(response.body, String::into_bytes), ..response })
    }

    async fn serve(&self, request: &Request<'_>) -> Outcome {
        let is_handshake = request.message.method == method::INITIALIZE;
        match &*request.message.method {
            _ if !request.message.is_request() => return Ok(Response::accepted()),
            other if !is_handshake && other != method::PING && method::is_bound_to_its_era(other) => {
                return Err(request.message.unknown_method().into());
            }
            _ => {}
        }
        // The gateway in front has put the backend's credentials where the caller's would be.
        let link = Link::unfiltered(request.context, &self.name, &self.pool, Era::Legacy);
        request.context.exchange.mute();
        let affinity = request.context.worker.unique();
        let mut connection = Connection::open(&link, &affinity).await.map_err(|cause| link.unsent(cause))?;
        let hello = connection.greet().await.map_err(|cause| link.unsent(cause))?;
        if is_handshake {
            let document = scan_reply(hello.as_bytes(), 4).map_err(|_| link.unsent(BackendError::NotMcp))?;
            let hello = document.root().get("result").ok_or_else(|| link.unsent(BackendError::NotMcp))?;
            connection.events.reply.abandon();
            // The results of 2024-11-05 are valid in every later version, so the client gets the one that it asks for.
            return Ok(Response::ok(for_legacy_client::initialize(request.id(), request.negotiate()?, hello)));
        }
        let answer = connection.ask(request.message.root.raw()).await;
        connection.events.reply.abandon();
        answer.map(Response::ok).map_err(|cause| link.sent(cause))
    }
}

struct Connection<'a> {
    link: &'a Link<'a>,
    affinity: &'a str,
    events: Events<'a>,
    /// Where this connection's messages are posted.
    path: String,
}

impl<'a> Connection<'a> {
    async fn open(link: &'a Link<'a>, affinity: &'a str) -> Result<Self, BackendError> {
        let reply =
            link.context.exchange.send(&link.written("GET", vec![field(AFFINITY_HEADER, affinity)], b"")).await?;
        let mut events = link.read(reply).await?;
        let endpoint = events.next_of(&["endpoint"]).await?;
        let path = str::from_utf8(&endpoint.data).ok().and_then(|endpoint| resolve(&link.pool.path, endpoint.trim()));
        Ok(Self { link, affinity, events, path: path.ok_or(BackendError::NotMcp)? })
    }

    /// Shakes hands, and returns the server's whole answer to `initialize`.
    async fn greet(&mut self) -> Result<String, BackendError> {
        let hello = self.ask(&for_server::initialize(&self.link.new_id(), Client::UNKNOWN)).await?;
        if let Some(error) = scan_reply(hello.as_bytes(), 2).map_err(|_| BackendError::NotMcp)?.root().get("error") {
            return Err(BackendError::rpc(200, Error(error)));
        }
        self.post(&rpc::request(None, method::INITIALIZED, |_| {})).await?;
        Ok(hello)
    }

    /// Posts a request and returns the response to it, which is the only one that this stream can carry.
    async fn ask(&mut self, request: &str) -> Result<String, BackendError> {
        self.post(request).await?;
        loop {
            let event = self.events.next().await?;
            let document = scan_event(&event, 1)?;
            let message = document.root();
            let answer = match (message.get("method"), message.get("id")) {
                (None, _) => return Ok(message.raw().to_owned()),
                (Some(_), None) => continue,
                (Some(asked), Some(id)) if asked.is_text(method::PING) => rpc::result(id.raw(), |_| {}),
                (Some(_), Some(id)) => {
                    rpc::error(Some(id.raw()), code::METHOD_NOT_FOUND, "The client does not support this request", None)
                }
            };
            self.post(&answer).await?;
        }
    }

    async fn post(&self, message: &str) -> Result<(), BackendError> {
        let mut request = self.link.written("POST", vec![field(AFFINITY_HEADER, self.affinity)], message.as_bytes());
        request.path = &self.path;
        self.link.deliver(&request).await
    }
}

/// The path that an `endpoint` event names. Its host is ignored: messages go to the configured server and no other.
fn resolve(stream_path: &str, endpoint: &str) -> Option<String> {
    let base = stream_path.split('?').next()?;
    let path =
        match endpoint.split_once("://").filter(|(scheme, _)| scheme.starts_with("http") && !scheme.contains('/')) {
            Some((_, rest)) => rest.get(rest.find('/')?..)?.to_owned(),
            None if endpoint.starts_with('/') => endpoint.to_owned(),
            None if endpoint.starts_with('?') => [base, endpoint].concat(),
            None => [base.rsplit_once('/')?.0, "/", endpoint].concat(),
        };
    (header_value::is_plain(&path) && !path.contains(' ')).then_some(path)
}

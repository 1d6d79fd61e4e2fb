//! Reading a legacy server's stream for one call: its answer, its notifications and its questions.

use toolweir_json::Value;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::sse::Event;
use toolweir_mcp::translate::{self, Error, for_legacy_client, for_modern_client};
use toolweir_mcp::{Era, header_value, method, rounds, shown};
use toolweir_runtime::{BackendError, Failure, Outcome, Outgoing, Request, Response, Sealer, SendError};

use super::suspended::{Awaited, Suspended};
use crate::upstream::{Events, Lease, Link, McpServer, each_message, scan_event};

/// How long to wait before polling a server that closed its stream: if it does not say, and at most.
const POLL_MS: u64 = 1_000;
const MAX_POLL_MS: u64 = 30_000;

/// One request on its way to a legacy server.
pub(super) struct Call<'a> {
    pub server: &'a McpServer,
    pub sealer: &'a Sealer,
    pub link: &'a Link<'a>,
    pub request: &'a Request<'a>,
}

impl Call<'_> {
    /// Whether `input_required` can have the client send this request again.
    pub fn can_go_on_later(&self) -> bool {
        rounds::may_go_on(&self.request.message, self.request.version)
    }

    /// Sends a request and reads the reply until the call with `id` ends or is suspended. `since` is the event after
    /// which the reply begins.
    pub async fn follow(&self, lease: &mut Lease, id: &str, since: Option<&str>, outgoing: &Outgoing<'_>) -> Outcome {
        let link = self.link;
        let read = async {
            let mut events = link.read(link.context.exchange.send(outgoing).await?).await?;
            loop {
                let event = match events.next().await {
                    Err(BackendError::Send(SendError::BrokeOff)) if self.can_go_on_later() => {
                        return self.poll_later(lease, id, since, &events).map(Ok);
                    }
                    event => event?,
                };
                let document = scan_event(&event, translate::depth(&self.request.message.method))?;
                for message in each_message(document.root()) {
                    if let Some(outcome) = self.on_message(lease, id, &event, message) {
                        return Ok(outcome);
                    }
                }
                lease.touch(link);
            }
        };
        let cause = match read.await {
            Ok(outcome) => return outcome,
            // Some servers give this a status, as a modern one would.
            Err(BackendError::Rpc { status, code: code @ code::METHOD_NOT_FOUND, message, .. }) if status != 200 => {
                let status = self.request.version.error_status(404);
                return Ok(Response::json(status, rpc::error(Some(self.request.id()), code, &message, None)));
            }
            Err(cause) => cause,
        };
        // To a legacy server, a closed stream is not a cancellation.
        match cause {
            BackendError::Send(SendError::ClientGone) => {
                let cancelled = cancellation(id, "The client left");
                // The session may be closed next, and the notification must be there first.
                _ = Box::pin(link.tell(&lease.session, &cancelled)).await;
            }
            BackendError::Send(SendError::TimedOut) => {
                link.tell_and_forget(&lease.session, &cancellation(id, "Timed out"))
            }
            _ => {}
        }
        Err(link.sent(cause))
    }

    /// Rule: MCP 2025-11-25, Transports. A server that has given an event id may close its stream and be polled, after
    /// the time in `retry`. Only a request of the client's can stream, so the client is made to do the polling.
    #[cold]
    fn poll_later(
        &self,
        lease: &mut Lease,
        id: &str,
        since: Option<&str>,
        events: &Events<'_>,
    ) -> Result<Response, BackendError> {
        let stream = events.stream().ok_or(SendError::BrokeOff)?;
        let event_id = stream.last_id().or(since).filter(|id| header_value::is_plain(id)).ok_or(SendError::BrokeOff)?;
        let due_ms = self.link.context.worker.now_ms() + stream.retry_ms().unwrap_or(POLL_MS).min(MAX_POLL_MS);
        Ok(self.suspend(lease, id, event_id, Awaited::Time { due_ms }))
    }

    fn suspend(&self, lease: &mut Lease, id: &str, event_id: &str, awaits: Awaited) -> Response {
        let suspended = Suspended {
            session: lease.session.clone(),
            server_info: lease.server_info.clone(),
            closes: std::mem::take(&mut lease.closes),
            call_id: id.to_owned(),
            event_id: event_id.to_owned(),
            awaits,
        };
        suspended.ask(self.sealer, self.link, self.request)
    }

    /// Handles one message of the server's, and gives the outcome if it ends this request.
    fn on_message(&self, lease: &mut Lease, id: &str, event: &Event, message: Value<'_>) -> Option<Outcome> {
        let Self { link, request, .. } = *self;
        let client_id = request.id();
        let asked = &*request.message.method;
        let meta = &request.message.meta;
        let is_ours = message.get("id").is_some_and(|found| found.raw() == id);
        if let Some(result) = message.get("result").filter(|_| is_ours) {
            return Some(Ok(Response::ok(match request.version.era() {
                Era::Modern => for_modern_client::result(client_id, asked, result, &lease.server_info),
                Era::Legacy => for_legacy_client::result(client_id, asked, request.version, result),
            })));
        }
        match (message.get("error").map(Error), message.get("method"), message.get("id")) {
            (Some(error), ..) if is_ours && request.version.era() == Era::Legacy => {
                Some(Ok(Response::ok(error.rewritten(client_id, error.code()))))
            }
            (Some(error), ..) if is_ours => {
                let translated = for_modern_client::error(client_id, asked, meta, error);
                Some(translated.map(|(status, message)| Response::json(status, message)).map_err(Failure::from))
            }
            (Some(error), ..) => Some(Err(link.sent(BackendError::rpc(200, error)))),
            (None, Some(method), Some(question_id)) => {
                self.on_question(lease, id, event, (question_id, &method.text(), message.get("params")))
            }
            (None, Some(_), None) => {
                if let Some(notification) = for_modern_client::notification(message, meta, id) {
                    link.context.exchange.notify(&notification);
                }
                None
            }
            (None, None, _) => None,
        }
    }

    fn on_question(
        &self,
        lease: &mut Lease,
        id: &str,
        event: &Event,
        question: (Value<'_>, &str, Option<Value<'_>>),
    ) -> Option<Outcome> {
        let Self { link, request, .. } = *self;
        let (question_id, method, params) = question;
        let refuse = |why: &str| {
            link.tell_and_forget(
                &lease.session,
                &rpc::error(Some(question_id.raw()), code::METHOD_NOT_FOUND, why, None),
            )
        };
        if method == method::PING {
            link.tell_and_forget(&lease.session, &rpc::result(question_id.raw(), |_| {}));
            return None;
        }
        if !request.may_be_asked() || !for_modern_client::can_answer(&request.message.meta, method, params) {
            refuse("The client does not support this request");
            return None;
        }
        let Some(event_id) = event.id.as_deref().filter(|id| header_value::is_plain(id)) else {
            refuse("The gateway cannot carry this request, because the server's events have no ids");
            let why = format!(
                "asked the client for {}, which reaches a 2026-07-28 client only if the server is resumable (has an event store)",
                shown(method)
            );
            return Some(Err(link.sent(BackendError::Other(why))));
        };
        let question_id = question_id.raw().to_owned();
        let question = for_modern_client::input_request(method, params);
        Some(Ok(self.suspend(lease, id, event_id, Awaited::Answer { question_id, question })))
    }
}

fn cancellation(id: &str, reason: &str) -> String {
    rpc::request(None, method::CANCELLED, |params| _ = params.raw("requestId", id).string("reason", reason))
}

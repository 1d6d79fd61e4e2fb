//! A legacy server used through sessions of the gateway's: for a modern client, or any client of a federation.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::sse::Event;
use toolweir_mcp::translate::{self, Error, for_legacy_client, for_modern_client, for_server};
use toolweir_mcp::{Era, Refusal, header, header_value, method, shown};

use super::suspended::{self, Awaited, Retry, Suspended};
use super::{after_a_round, listens};
use crate::answer::{Answer, Failure, Fault, Outcome};
use crate::front::count_downgrade;
use crate::request::Request;
use crate::runtime::{Outgoing, Response, SendError, field};
use crate::upstream::{Dialect, Events, Lease, Link, McpServer, each_message, is_lost_session, scan_event};
use crate::worker::Sealer;

/// How long to wait before polling a server that closed its stream: if it does not say, and at most.
const POLL_MS: u64 = 1_000;
const MAX_POLL_MS: u64 = 30_000;

pub async fn serve(server: &McpServer, sealer: &Sealer, link: &Link<'_>, request: &Request<'_>) -> Outcome {
    let message = &request.message;
    match &*message.method {
        // No session of the server's is this client's, so there is nothing for a notification to be about.
        _ if !message.is_request() => return Ok(Answer::accepted()),
        method::DISCOVER => return Box::pin(discover(link, request)).await,
        other if method::is_bound_to_its_era(other) || !header_value::is_plain(other) => {
            return Err(message.unknown_method().into());
        }
        _ if request.era() == Era::Modern => {
            link.visit.worker.count("bridged_calls", &[("direction", "modern_to_legacy")])
        }
        _ => {}
    }
    if message.meta.log_level.is_some_and(|level| for_modern_client::severity(level).is_none()) {
        return Err(Refusal::InvalidParams("logLevel is not one of the levels of RFC 5424".into()).into());
    }
    if for_modern_client::declines_url(message.param("inputResponses")) {
        return Err(link.unsent(Fault::Other("needs the user to visit a URL, and the user declined".into())));
    }
    let call = Call { server, sealer, link, request };
    match suspended::open(sealer, link, request)? {
        Some(Retry::Resume(suspended)) => Box::pin(call.resume(*suspended)).await,
        retry => call.start(retry.is_none()).await,
    }
}

async fn discover(link: &Link<'_>, request: &Request<'_>) -> Outcome {
    let (lease, hello) = Lease::open(link, request).await?;
    lease.release(link);
    count_downgrade(link.visit.worker, "legacy_server");
    let document = scan_reply(hello.as_bytes(), 3).map_err(|_| link.unsent(Fault::NotMcp))?;
    Ok(Answer::ok(for_modern_client::discover(request.id(), document.root())))
}

struct Call<'a> {
    server: &'a McpServer,
    sealer: &'a Sealer,
    link: &'a Link<'a>,
    request: &'a Request<'a>,
}

impl Call<'_> {
    /// `first_try` is false when the client has already been asked to try again.
    async fn start(&self, first_try: bool) -> Outcome {
        let Self { link, request, .. } = *self;
        let mut may_renew = true;
        loop {
            let mut lease = Lease::acquire(link, request).await?;
            let outcome = self.send(&mut lease).await;
            if !outcome.as_ref().is_err_and(is_lost_session) || (lease.session.id.is_none() && !lease.reused) {
                lease.release(link);
                return outcome;
            }
            link.visit.worker.count("session_affinity_failures", &[]);
            let renew = std::mem::take(&mut may_renew) && lease.reused;
            lease.forget(link);
            if !renew {
                return outcome;
            }
            // A second request is a callout, which shows nothing until it is over. The client's next one streams.
            if first_try && !link.visit.exchange.can_stream() && self.can_go_on_later() && listens(request) {
                return Ok(suspended::ask_for_retry(self.sealer, link, request));
            }
        }
    }

    /// Whether `input_required` can have the client send this request again.
    fn can_go_on_later(&self) -> bool {
        self.request.era() == Era::Modern && method::may_need_input(&self.request.message.method)
    }

    async fn send(&self, lease: &mut Lease) -> Outcome {
        let Self { link, request, .. } = *self;
        self.server.schemas.check(link, Dialect::Legacy(&lease.session), request).await?;
        if let Some(level) = request.message.meta.log_level {
            Box::pin(lease.enable_logs(link, level)).await?;
        }
        // Requests that share a session must not share an id, or one gets the other's result.
        let id = link.new_id();
        let body = for_server::legacy(&request.message, &id);
        let session = lease.session.clone();
        let name = request.message.name.as_deref().map(header_value::encode);
        let mut headers = session.headers();
        headers.push(field(header::METHOD, &*request.message.method));
        headers.extend(name.iter().map(|name| field(header::NAME, &**name)));
        self.follow(lease, &id, None, &link.written("POST", headers, body.as_bytes())).await
    }

    /// Gives the server what it waits for, and takes up the call's stream where it was left.
    async fn resume(&self, suspended: Suspended) -> Outcome {
        let Self { link, request, .. } = *self;
        let told = match &suspended.awaits {
            Awaited::Answer { question_id, .. } => match suspended::answer(request, question_id) {
                Some(answer) => link.tell(&suspended.session, &answer).await,
                None => return Ok(suspended.ask(self.sealer, link, request)),
            },
            Awaited::Time { due_ms } => {
                link.visit.worker.io.sleep(due_ms.saturating_sub(link.visit.worker.now_ms())).await;
                Ok(())
            }
        };
        let Suspended { session, server_info, closes, call_id, event_id, .. } = suspended;
        let mut lease = Lease::resumed(session.clone(), server_info, closes);
        let mut headers = session.headers();
        headers.push(field(header::LAST_EVENT_ID, &event_id));
        let outcome = match told {
            Ok(()) => self.follow(&mut lease, &call_id, Some(&event_id), &link.written("GET", headers, b"")).await,
            Err(fault) => Err(link.sent(fault)),
        };
        lease.release(link);
        outcome.map_err(|failure| after_a_round(link, failure))
    }

    /// Sends a request and reads the reply until the call with `id` ends or is suspended. `since` is the event after
    /// which the reply begins.
    async fn follow(&self, lease: &mut Lease, id: &str, since: Option<&str>, outgoing: &Outgoing<'_>) -> Outcome {
        let link = self.link;
        let read = async {
            let mut events = link.read(link.visit.exchange.send(outgoing).await?).await?;
            loop {
                let event = match events.next().await {
                    Err(Fault::Send(SendError::BrokeOff)) if self.can_go_on_later() => {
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
        let fault = match read.await {
            Ok(outcome) => return outcome,
            // Some servers give this a status, as a modern one would.
            Err(Fault::Rpc { status, code: code @ code::METHOD_NOT_FOUND, message, .. }) if status != 200 => {
                let status = if self.request.era() == Era::Modern { 404 } else { 200 };
                return Ok(Answer::Ready(Response::json(
                    status,
                    rpc::error(Some(self.request.id()), code, &message, None),
                )));
            }
            Err(fault) => fault,
        };
        // To a legacy server, a closed stream is not a cancellation.
        match fault {
            Fault::Send(SendError::ClientGone) => {
                let cancelled = cancellation(id, "The client left");
                // The session may be closed next, and the notification must be there first.
                _ = Box::pin(link.tell(&lease.session, &cancelled)).await;
            }
            Fault::Send(SendError::TimedOut) => link.tell_and_forget(&lease.session, &cancellation(id, "Timed out")),
            _ => {}
        }
        Err(link.sent(fault))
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
    ) -> Result<Answer, Fault> {
        let stream = events.stream().ok_or(SendError::BrokeOff)?;
        let event_id = stream.last_id().or(since).filter(|id| header_value::is_plain(id)).ok_or(SendError::BrokeOff)?;
        let due_ms = self.link.visit.worker.now_ms() + stream.retry_ms().unwrap_or(POLL_MS).min(MAX_POLL_MS);
        Ok(self.suspend(lease, id, event_id, Awaited::Time { due_ms }))
    }

    fn suspend(&self, lease: &mut Lease, id: &str, event_id: &str, awaits: Awaited) -> Answer {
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
        let (client_id, asked, meta) = (request.id(), &*request.message.method, &request.message.meta);
        let is_ours = message.get("id").is_some_and(|found| found.raw() == id);
        if let Some(result) = message.get("result").filter(|_| is_ours) {
            return Some(Ok(Answer::ok(match request.era() {
                Era::Modern => for_modern_client::result(client_id, asked, result, &lease.server_info),
                Era::Legacy => for_legacy_client::result(client_id, asked, request.version, result),
            })));
        }
        match (message.get("error").map(Error), message.get("method"), message.get("id")) {
            (Some(error), ..) if is_ours && request.era() == Era::Legacy => {
                Some(Ok(Answer::ok(error.rewritten(client_id, error.code()))))
            }
            (Some(error), ..) if is_ours => {
                let translated = for_modern_client::error(client_id, asked, meta, error);
                Some(
                    translated
                        .map(|(status, message)| Answer::Ready(Response::json(status, message)))
                        .map_err(Failure::from),
                )
            }
            (Some(error), ..) => Some(Err(link.sent(Fault::rpc(200, error)))),
            (None, Some(method), Some(question_id)) => {
                self.on_question(lease, id, event, (question_id, &method.text(), message.get("params")))
            }
            (None, Some(_), None) => {
                for_modern_client::notification(message, meta, id)
                    .iter()
                    .for_each(|notification| link.visit.exchange.notify(notification));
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
            return Some(Err(link.sent(Fault::Other(why))));
        };
        let (question_id, question) = (question_id.raw().to_owned(), for_modern_client::input_request(method, params));
        Some(Ok(self.suspend(lease, id, event_id, Awaited::Answer { question_id, question })))
    }
}

fn cancellation(id: &str, reason: &str) -> String {
    rpc::request(None, method::CANCELLED, |params| _ = params.raw("requestId", id).string("reason", reason))
}

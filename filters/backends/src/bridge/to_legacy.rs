//! A legacy server used through sessions of the gateway's: for a modern client, or any client of a federation.

use toolweir_json::scan_reply;
use toolweir_mcp::translate::{for_modern_client, for_server};
use toolweir_mcp::{Era, Refusal, header, header_value, method, rounds};
use toolweir_runtime::{BackendError, Outcome, Request, Response, Sealer, field};

use super::follow::Call;
use super::suspended;
use super::suspended::{Awaited, Resumption, Suspended};
use crate::upstream::{AskedAs, Lease, Link, McpServer, is_lost_session};

pub async fn serve(server: &McpServer, sealer: &Sealer, link: &Link<'_>, request: &Request<'_>) -> Outcome {
    let message = &request.message;
    match &*message.method {
        // No session of the server's is this client's, so there is nothing for a notification to be about.
        _ if !message.is_request() => return Ok(Response::accepted()),
        method::DISCOVER => return Box::pin(discover(link, request)).await,
        other if method::is_bound_to_its_era(other) || !header_value::is_plain(other) => {
            return Err(message.unknown_method().into());
        }
        _ if request.version.era() == Era::Modern => {
            link.context.worker.count("bridged_calls", &[("direction", "modern_to_legacy")])
        }
        _ => {}
    }
    if message.meta.log_level.is_some_and(|level| for_modern_client::severity(level).is_none()) {
        return Err(Refusal::InvalidParams("logLevel is not one of the levels of RFC 5424".into()).into());
    }
    if for_modern_client::declines_url(message.param(rounds::ANSWERS)) {
        return Err(link.unsent(BackendError::Other("needs the user to visit a URL, and the user declined".into())));
    }
    let call = Call { server, sealer, link, request };
    match suspended::open(sealer, link, request)? {
        Some(Resumption::Resume(suspended)) => Box::pin(call.resume(*suspended)).await,
        retry => call.start(retry.is_none()).await,
    }
}

async fn discover(link: &Link<'_>, request: &Request<'_>) -> Outcome {
    let (lease, hello) = Lease::open(link, request).await?;
    lease.release(link);
    link.context.worker.count_downgrade("legacy_server");
    let document = scan_reply(hello.as_bytes(), 3).map_err(|_| link.unsent(BackendError::NotMcp))?;
    Ok(Response::ok(for_modern_client::discover(request.id(), document.root())))
}

impl Call<'_> {
    /// `first_try` is false when the client has already been asked to try again.
    async fn start(&self, first_try: bool) -> Outcome {
        let Self { link, request, .. } = *self;
        let mut may_renew = true;
        loop {
            let mut lease = self.server.sessions.acquire(link, request).await?;
            let outcome = self.send(&mut lease).await;
            if !outcome.as_ref().is_err_and(|failure| is_lost_session(request, failure))
                || (lease.session.id.is_none() && !lease.reused)
            {
                lease.release(link);
                return outcome;
            }
            link.context.worker.count("session_affinity_failures", &[]);
            let renew = std::mem::take(&mut may_renew) && lease.reused;
            Box::pin(self.server.sessions.forget(link, request, lease)).await;
            if !renew {
                return outcome;
            }
            // A second request is a callout, which shows nothing until it is over. The client's next one streams.
            if first_try && !link.context.exchange.can_stream() && self.can_go_on_later() && request.listens() {
                return Ok(suspended::ask_for_retry(self.sealer, link, request));
            }
        }
    }

    async fn send(&self, lease: &mut Lease) -> Outcome {
        let Self { link, request, .. } = *self;
        self.server.schemas.check(link, AskedAs::Legacy(&lease.session), request).await?;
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
                link.context.worker.io.sleep(due_ms.saturating_sub(link.context.worker.now_ms())).await;
                Ok(())
            }
        };
        let Suspended { session, server_info, closes, call_id, event_id, .. } = suspended;
        let mut lease = Lease::resumed(session.clone(), server_info, closes);
        let mut headers = session.headers();
        headers.push(field(header::LAST_EVENT_ID, &event_id));
        let outcome = match told {
            Ok(()) => self.follow(&mut lease, &call_id, Some(&event_id), &link.written("GET", headers, b"")).await,
            Err(cause) => Err(link.sent(cause)),
        };
        lease.release(link);
        outcome.map_err(|failure| link.after_a_round(failure))
    }
}

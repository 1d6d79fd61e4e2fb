//! A call on a legacy server that goes on in the client's next request, sealed into `requestState`.
//!
//! The token opens only for the same caller, backend, method, name and arguments.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::for_modern_client::input_required;
use toolweir_mcp::{Refusal, rounds, rpc};
use toolweir_runtime::{Request, Response, Sealer, token};
use toolweir_seal::{Binding, Purpose};

use crate::upstream::{Link, Session};

/// How long the user has to answer. The server's own timeout runs meanwhile.
const LIFETIME_MS: u64 = 10 * 60_000;
const QUESTION_KEY: &str = "question";

pub enum Resumption {
    /// The call has not begun.
    Start,
    Resume(Box<Suspended>),
}

/// `server_info` and `call_id` are JSON.
pub struct Suspended {
    pub session: Session,
    pub server_info: String,
    /// The session is this call's alone, to be closed when it ends.
    pub closes: bool,
    pub call_id: String,
    pub event_id: String,
    pub awaits: Awaited,
}

pub enum Awaited {
    /// The client's answer to a request of the server's. Both fields are JSON.
    Answer { question_id: String, question: String },
    /// The time at which a server that closed its stream wants to be polled.
    Time { due_ms: u64 },
}

/// What the request's `requestState` says, if it has one.
pub fn open(sealer: &Sealer, link: &Link<'_>, request: &Request<'_>) -> Result<Option<Resumption>, Refusal> {
    let Some(token) = request.message.param(rounds::STATE) else { return Ok(None) };
    let refused = |why: &str| Refusal::InvalidParams(format!("requestState is refused: {why}"));
    let open = |binding| sealer.open(link.context.worker, binding, token.text().as_bytes());
    let subject = [link.name.as_bytes(), &request.action_digest().0];
    let payload = token::open(link.context, Purpose::SuspendedCall, &subject, open);
    let payload = payload.map_err(|error| refused(&error.to_string()))?;
    if payload.is_empty() {
        return Ok(Some(Resumption::Start));
    }
    let suspended = scan_reply(&payload, 1).ok().and_then(|document| Suspended::read(document.root()));
    suspended
        .map(|suspended| Some(Resumption::Resume(Box::new(suspended))))
        .ok_or_else(|| refused("a newer gateway issued it"))
}

/// Asks the client to send the same request once more.
pub fn ask_for_retry(sealer: &Sealer, link: &Link<'_>, request: &Request<'_>) -> Response {
    let state = sealer.seal(link.context.worker, binding(link, request), LIFETIME_MS, b"");
    Response::ok(input_required(request.id(), &[], Some(&state)))
}

impl Suspended {
    /// Has the client send its request again, with the answer to the server's question if there is one.
    pub fn ask(self, sealer: &Sealer, link: &Link<'_>, request: &Request<'_>) -> Response {
        let payload = object(|out| {
            self.session.write(out);
            out.raw("server", &self.server_info).raw("closes", if self.closes { "true" } else { "false" });
            out.raw("call", &self.call_id).string("event", &self.event_id);
            match &self.awaits {
                Awaited::Answer { question_id, question } => {
                    out.raw("questionId", question_id).raw("question", question)
                }
                Awaited::Time { due_ms } => out.raw("due", &due_ms.to_string()),
            };
        });
        let state = sealer.seal(link.context.worker, binding(link, request), LIFETIME_MS, payload.as_bytes());
        let questions = match self.awaits {
            Awaited::Answer { question, .. } => vec![(QUESTION_KEY.into(), question)],
            Awaited::Time { .. } => Vec::new(),
        };
        Response::ok(input_required(request.id(), &questions, Some(&state)))
    }

    fn read(object: Value<'_>) -> Option<Self> {
        let raw = |key| object.get(key).map(|value| value.raw().to_owned());
        Some(Self {
            session: Session::read(object)?,
            server_info: raw("server")?,
            closes: object.get("closes")?.as_bool()?,
            call_id: raw("call")?,
            event_id: object.get("event")?.text().into_owned(),
            awaits: match raw("due") {
                Some(due_ms) => Awaited::Time { due_ms: due_ms.parse().ok()? },
                None => Awaited::Answer { question_id: raw("questionId")?, question: raw("question")? },
            },
        })
    }
}

/// The client's answer as the response that the server waits for.
pub fn answer(request: &Request<'_>, question_id: &str) -> Option<String> {
    let answer = request.message.param(rounds::ANSWERS)?.get(QUESTION_KEY).filter(|answer| answer.is_object())?;
    Some(rpc::result(question_id, |result| _ = result.copy_except(Some(answer), &[])))
}

fn binding(link: &Link<'_>, request: &Request<'_>) -> Binding {
    token::binding(link.context, Purpose::SuspendedCall, &[link.name.as_bytes(), &request.action_digest().0])
}

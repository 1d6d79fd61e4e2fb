//! Drops a large answer that the proxy has no memory for, and tells the client what became of its request.

use toolweir_json::scan_reply;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::{Era, method};

use crate::answer::{Answer, Failure, Fault};
use crate::request::{Request, Visit};
use crate::results::has_type;
use crate::runtime::{LARGE_REPLY_BYTES, Response, SendError};
use crate::trail::Ending;

#[inline]
pub fn is_large(answer: &Answer) -> bool {
    matches!(answer, Answer::Ready(response) if response.body.len() > LARGE_REPLY_BYTES)
}

/// The answer to one request, or what the client gets in its place.
pub async fn admit(request: &Request<'_>, answer: Answer) -> Answer {
    if has_room(request.visit, &answer).await {
        return answer;
    }
    let text = match request.visit.trail().ending() {
        Some(Ending::Unconfirmed | Ending::BadArguments) => NOT_RUN,
        _ if is_final_result(&answer) => RAN,
        _ => MAY_HAVE_RUN,
    };
    if request.message.method == method::TOOLS_CALL {
        return request.tool_error(Ending::BackendFailure, text);
    }
    request.visit.trail().end(Ending::BackendFailure);
    // Legacy clients show a JSON-RPC error only when it comes with 200.
    let status = if request.era() == Era::Modern { 503 } else { 200 };
    Answer::Ready(Response::json(status, error(request, text)).with("retry-after", "10"))
}

/// The answer to a request that failed. A model must hear that its call ran, even if the reply was dropped unread.
#[cold]
pub fn of_failure(request: &Request<'_>, failure: Failure) -> Answer {
    match failure {
        Failure::Backend(failure)
            if matches!(failure.fault, Fault::Send(SendError::NoRoom))
                && request.message.method == method::TOOLS_CALL =>
        {
            request.tool_error(Ending::BackendFailure, RAN)
        }
        failure => Answer::Ready(request.response_to(failure)),
    }
}

/// [`admit`], for a batch. Its status stays 200, since a client may send the whole batch again after a 503.
pub async fn admit_batch(visit: Visit<'_>, requests: &[Request<'_>], answer: Answer) -> Answer {
    if has_room(visit, &answer).await {
        return answer;
    }
    let answered = requests.iter().filter(|request| request.message.is_request());
    let errors: Vec<_> = answered.map(|request| error(request, MAY_HAVE_RUN)).collect();
    Answer::ok(format!("[{}]", errors.join(",")))
}

async fn has_room(visit: Visit<'_>, answer: &Answer) -> bool {
    let Answer::Ready(response) = answer else { return true };
    let has_room = visit.worker.io.may_release_reply(response.body.len()).await;
    if !has_room {
        visit.note_dropped_reply();
    }
    has_room
}

fn is_final_result(answer: &Answer) -> bool {
    let Answer::Ready(response) = answer else { return false };
    let Ok(document) = scan_reply(&response.body, 2) else { return false };
    document.root().get("result").is_some_and(|result| !has_type(result, "input_required"))
}

fn error(request: &Request<'_>, text: &str) -> String {
    rpc::error(Some(request.id()), code::INTERNAL_ERROR, text, None)
}

const RAN: &str = "The request did run, but its large answer was dropped, because the gateway is short of memory. \
    Do not repeat a call that changes anything. Repeat any other later, or ask for less.";
const MAY_HAVE_RUN: &str = "A large answer was dropped, because the gateway is short of memory. The request may \
    have run: read the current state to see whether it did before you repeat it.";
const NOT_RUN: &str = "The call did not run, and its large answer was dropped, because the gateway is short of \
    memory. Try again later.";

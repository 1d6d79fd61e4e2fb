//! Drops a large answer that the proxy has no memory for, and tells the client what became of its request.

use toolweir_json::scan_reply;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::{method, rounds};
use toolweir_runtime::{BackendError, Ending, Failure, HttpContext, LARGE_REPLY_BYTES, Request, Response, SendError};

#[inline]
pub fn is_large(response: &Response) -> bool {
    response.body.len() > LARGE_REPLY_BYTES
}

/// The answer to one request, or what the client gets in its place.
pub async fn admit(request: &Request<'_>, response: Response) -> Response {
    if has_room(request.context, &response).await {
        return response;
    }
    let text = match request.context.record().ending() {
        Some(Ending::Unconfirmed | Ending::BadArguments) => NOT_RUN,
        _ if is_final_result(&response) => RAN,
        _ => MAY_HAVE_RUN,
    };
    if request.message.method == method::TOOLS_CALL {
        return request.tool_error(Ending::BackendFailure, text);
    }
    request.context.record().end(Ending::BackendFailure);
    Response::json(request.version.error_status(503), error(request, text)).with("retry-after", "10")
}

/// The answer to a request that failed. A model must hear that its call ran, even if the reply was dropped unread.
#[cold]
pub fn of_failure(request: &Request<'_>, failure: Failure) -> Response {
    match failure {
        Failure::Backend(failure)
            if matches!(failure.cause, BackendError::Send(SendError::NoRoom))
                && request.message.method == method::TOOLS_CALL =>
        {
            request.tool_error(Ending::BackendFailure, RAN)
        }
        failure => request.response_to(failure),
    }
}

/// [`admit`], for a batch. Its status stays 200, since a client may send the whole batch again after a 503.
pub async fn admit_batch(context: HttpContext<'_>, requests: &[Request<'_>], response: Response) -> Response {
    if has_room(context, &response).await {
        return response;
    }
    let answered = requests.iter().filter(|request| request.message.is_request());
    let errors: Vec<_> = answered.map(|request| error(request, MAY_HAVE_RUN)).collect();
    Response::ok(format!("[{}]", errors.join(",")))
}

async fn has_room(context: HttpContext<'_>, response: &Response) -> bool {
    let has_room = context.worker.io.may_release_reply(response.body.len()).await;
    if !has_room {
        context.note_dropped_reply();
    }
    has_room
}

fn is_final_result(response: &Response) -> bool {
    let Ok(document) = scan_reply(&response.body, 2) else { return false };
    document.root().get("result").is_some_and(|result| !rounds::asks_for_input(result))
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

//! A 2025-03-26 batch, served as if each message had come alone.

use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Refusal, method, rpc};

use crate::answer::{Answer, Failure, Outcome};
use crate::request::{Request, Visit};
use crate::runtime::Response;

/// Runs the messages in order, so that a write is seen by the read after it.
pub async fn one_by_one(requests: &[Request<'_>], serve: impl AsyncFn(&Request<'_>) -> Outcome) -> Outcome {
    let second_call = requests.iter().filter(|request| request.message.method == method::TOOLS_CALL).nth(1);
    if second_call.is_some_and(|call| call.visit.headers().get(IDEMPOTENCY_KEY).is_some()) {
        // It would make the second call a repeat of the first.
        return Err(
            Refusal::Invalid("one Idempotency-Key cannot be for several calls; give each a key in _meta").into()
        );
    }
    let mut answers = Vec::new();
    for request in requests {
        let Visit { worker, exchange } = request.visit;
        exchange.use_callouts_only();
        request.inspected.set(true);
        request.begin();
        let mut response = match serve(request).await {
            Ok(Answer::Ready(response)) => response,
            Ok(Answer::Passed) | Err(Failure::ClientGone) => return Err(Failure::ClientGone),
            Err(failure) => request.response_to(failure),
        };
        exchange.trail.file_in_batch(exchange.trail.conclude(worker, exchange.request_id(), Some(&mut response)));
        // These are about the session or the caller, and only a status gets a client to act on them.
        if answers.is_empty() && matches!(response.status, 401 | 404) {
            return Ok(Answer::Ready(response));
        }
        let limit = worker.settings.limits.reply;
        if answers.len() + response.body.len() > limit {
            let why = format!("The request did run, but the batch's answers are over the limit of {limit} bytes");
            response.body = rpc::error(Some(request.id()), rpc::code::INTERNAL_ERROR, &why, None).into();
        }
        if request.message.is_request() {
            answers.push(if answers.is_empty() { b'[' } else { b',' });
            answers.extend(response.body);
        }
    }
    if answers.is_empty() {
        return Ok(Answer::accepted());
    }
    answers.push(b']');
    Ok(Answer::Ready(Response { body: answers, ..Response::empty(200) }))
}

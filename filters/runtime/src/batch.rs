//! A 2025-03-26 batch, served as if each message had come alone.

use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Refusal, method, rpc};

use crate::answer::Outcome;
use crate::context::HttpContext;
use crate::failure::Failure;
use crate::http::Response;
use crate::request::Request;

/// Runs the messages in order, so that a write is seen by the read after it.
pub async fn one_by_one(requests: &[Request<'_>], serve: impl AsyncFn(&Request<'_>) -> Outcome) -> Outcome {
    let second_call = requests.iter().filter(|request| request.message.method == method::TOOLS_CALL).nth(1);
    if second_call.is_some_and(|call| call.context.headers().get(IDEMPOTENCY_KEY).is_some()) {
        // It would make the second call a repeat of the first.
        return Err(
            Refusal::Invalid("one Idempotency-Key cannot be for several calls; give each a key in _meta").into()
        );
    }
    let mut answers = Vec::new();
    for request in requests {
        let HttpContext { worker, exchange } = request.context;
        exchange.use_callouts_only();
        request.begin();
        let mut response = match serve(request).await {
            Ok(response) => response,
            Err(Failure::ClientGone) => return Err(Failure::ClientGone),
            Err(failure) => request.response_to(failure),
        };
        exchange.record.file_in_batch(exchange.record.conclude(worker, exchange.request_id(), Some(&mut response)));
        // These are about the session or the caller, and only a status gets a client to act on them.
        if answers.is_empty() && matches!(response.status, 401 | 404) {
            return Ok(response);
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
        return Ok(Response::accepted());
    }
    answers.push(b']');
    Ok(Response { body: answers, ..Response::empty(200) })
}

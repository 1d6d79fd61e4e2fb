//! The second try of an MCP server's tool. Such tools share one route, so the proxy cannot make it.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mapping::FIRST_TRY_MAY_HAVE_RUN;
use toolweir_mcp::{results, rpc};
use toolweir_runtime::{BackendFailure, Failure, Outcome, Request, Response, Retry, is_transient};

use super::parts::Tool;
use crate::stage::Next;

/// Sends a call with `send`, which is [`Next::read`] or [`Next::forward`], and again if its effect allows.
pub async fn send_with_retry<B, T: From<Response>>(
    tool: Tool<'_>,
    request: &Request<'_>,
    next: impl Next<B>,
    send: impl AsyncFn(&Request<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let effect = tool.rule.effect.filter(|effect| tool.rest.is_none() && effect.may_repeat());
    // A copy from before the first try, which adds to the request's corrections.
    let again = effect.map(|effect| (Retry::new(effect, false), request.clone()));
    match (send(request).await, again) {
        (Err(Failure::Backend(first)), Some((mut retry, again))) => {
            if !(is_transient(&first.cause) && retry.take(first.may_have_run)) {
                return Err(Failure::Backend(first));
            }
            if retry.may_have_written {
                return after_unknown(request, first, next.read(&again).await).map(T::from);
            }
            send(&again).await
        }
        (outcome, _) => outcome,
    }
}

/// The outcome of a write's second try, where the first may have run. No failure may then claim that nothing did.
#[cold]
fn after_unknown(request: &Request<'_>, first: Box<BackendFailure>, second: Outcome) -> Outcome {
    match second {
        Ok(response) => Ok(with_first_try(request, response)),
        Err(Failure::Backend(mut failure)) => {
            // The server's own error would not say so.
            failure.verbatim.take_if(|_| !failure.may_have_run);
            failure.may_have_run = true;
            Err(Failure::Backend(failure))
        }
        Err(Failure::ClientGone) => Err(Failure::ClientGone),
        Err(Failure::Refused(_)) => Err(Failure::Backend(first)),
    }
}

/// Adds to a tool error or a JSON-RPC error that the first try may have run.
fn with_first_try(request: &Request<'_>, response: Response) -> Response {
    let amended = scan_reply(&response.body, 3).ok().and_then(|document| {
        if let Some(error) = document.root().get("error") {
            let message = format!("{} {FIRST_TRY_MAY_HAVE_RUN}", error.get("message")?.text());
            return Some(object(|out| {
                out.copy_except(Some(document.root()), &["error"]);
                out.object("error", |out| _ = out.copy_except(Some(error), &["message"]).string("message", &message));
            }));
        }
        let result = document.root().get("result").filter(|result| results::is_error(*result))?;
        let note = object(|block| _ = block.string("type", "text").string("text", FIRST_TRY_MAY_HAVE_RUN));
        let blocks = result.get("content").into_iter().flat_map(Value::items).map(Value::raw);
        Some(rpc::result(request.id(), |out| {
            out.copy_except(Some(result), &["content"]).array("content", blocks.chain([&*note]), String::push_str);
        }))
    });
    Response { body: amended.map_or(response.body, String::into_bytes), ..response }
}

//! Reading and changing an answer on its way out.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::Refusal;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::Error;

use crate::answer::{Answer, Failure, Fault, Outcome};
use crate::request::Request;
use crate::runtime::Response;

/// The answer with the result that `change` makes of its own, if it has one and `change` does. The message is scanned
/// `depth` levels down.
pub fn map_result(
    request: &Request<'_>,
    answer: Answer,
    depth: usize,
    change: impl FnOnce(Value<'_>) -> Option<String>,
) -> Answer {
    let Answer::Ready(response) = answer else { return answer };
    let changed = scan_reply(&response.body, depth).ok().and_then(|document| change(document.root().get("result")?));
    Answer::Ready(match changed {
        Some(result) => Response { body: rpc::with_result(request.id(), &result).into_bytes(), ..response },
        None => response,
    })
}

pub fn is_error(result: Value<'_>) -> bool {
    result.get("isError").and_then(Value::as_bool) == Some(true)
}

pub fn has_type(result: Value<'_>, kind: &str) -> bool {
    result.get("resultType").is_some_and(|found| found.is_text(kind))
}

/// Whether a server says that it has no such resource.
pub fn lacks_resource(outcome: &Outcome) -> bool {
    // Some SDKs give this no code of its own.
    let says_so = |code, message: &str| {
        let message = message.to_ascii_lowercase();
        matches!(code, code::RESOURCE_NOT_FOUND | code::INVALID_PARAMS | code::METHOD_NOT_FOUND)
            || message.contains("unknown resource")
            || (message.contains("resource") && message.contains("not found"))
    };
    match outcome {
        Ok(Answer::Ready(response)) => scan_reply(&response.body, 2).is_ok_and(|document| {
            document.root().get("error").map(Error).is_some_and(|error| says_so(error.code(), &error.message()))
        }),
        Err(Failure::Backend(failure)) => {
            matches!(&failure.fault, Fault::Rpc { code, message, .. } if says_so(*code, message))
        }
        Err(Failure::Refused(refusal)) => matches!(refusal, Refusal::UnknownResource(_)),
        Ok(Answer::Passed) | Err(Failure::Barred(_) | Failure::ClientGone) => false,
    }
}

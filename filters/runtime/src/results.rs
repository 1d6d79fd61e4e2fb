//! Reading and changing a response on its way out.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::translate::Error;
use toolweir_mcp::{Refusal, results, rpc};

use crate::answer::Outcome;
use crate::failure::{BackendError, Failure};
use crate::http::Response;
use crate::request::Request;

/// The response with the result that `change` makes of its own, if it has one and `change` does. The message is scanned
/// `depth` levels down.
pub fn map_result(
    request: &Request<'_>,
    response: Response,
    depth: usize,
    change: impl FnOnce(Value<'_>) -> Option<String>,
) -> Response {
    let changed = scan_reply(&response.body, depth).ok().and_then(|document| change(document.root().get("result")?));
    match changed {
        Some(result) => Response { body: rpc::with_result(request.id(), &result).into_bytes(), ..response },
        None => response,
    }
}

/// Whether a server says that it has no such resource.
pub fn lacks_resource(outcome: &Outcome) -> bool {
    match outcome {
        Ok(response) => scan_reply(&response.body, 2).is_ok_and(|document| {
            let error = document.root().get("error").map(Error);
            error.is_some_and(|error| results::says_no_resource(error.code(), &error.message()))
        }),
        Err(Failure::Backend(failure)) => {
            matches!(&failure.cause, BackendError::Rpc { code, message, .. } if results::says_no_resource(*code, message))
        }
        Err(Failure::Refused(refusal)) => matches!(refusal, Refusal::UnknownResource(_)),
        Err(Failure::ClientGone) => false,
    }
}

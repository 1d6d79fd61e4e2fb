//! What the ledger says of a keyed call, and what a repeat of that call is told.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::{results, rounds};
use toolweir_runtime::{Ending, Request, Response};

const MAX_RESULT: usize = 64 << 10;

pub enum CallState<'a> {
    Running {
        /// After this, whoever ran it must have stopped.
        until_ms: u64,
    },
    Unknown,
    /// The response is kept, unless it is too large.
    Ran(&'a Response),
    /// The ledger has no room for the response.
    Unkept(&'a Response),
}

/// What a repeat must have in common with the first call.
pub struct Facts {
    /// A digest of the arguments.
    pub action: String,
    /// A digest of the cookies that the backend gets. Its answer may be for the user whom they name.
    pub cookies: Option<String>,
}

/// Only [`CallState::Ran`] may take more than [`SMALL_RECORD`](toolweir_state::bucket::SMALL_RECORD) once it is sealed.
pub fn write(facts: &Facts, state: CallState<'_>) -> String {
    object(|record| {
        record.string("action", &facts.action);
        if let Some(cookies) = &facts.cookies {
            record.string("cookies", cookies);
        }
        if let CallState::Ran(response) | CallState::Unkept(response) = state
            && asks_for_input(response)
        {
            record.raw("asks", "true");
        }
        match state {
            CallState::Running { until_ms } => _ = record.raw("until", &until_ms.to_string()),
            CallState::Unknown => _ = record.raw("until", "0"),
            CallState::Unkept(_) => {}
            CallState::Ran(response) => {
                let Ok(document) = scan_reply(&response.body, 1) else { return };
                let kept = |key| document.root().get(key).filter(|value| value.raw().len() <= MAX_RESULT);
                record.raw("status", &response.status.to_string());
                record.value("result", kept("result")).value("error", kept("error"));
            }
        }
    })
}

pub fn asks_for_input(response: &Response) -> bool {
    scan_reply(&response.body, 2)
        .is_ok_and(|document| document.root().get("result").is_some_and(rounds::asks_for_input))
}

/// Whether the record is of a call with these arguments whose server asked for input.
pub fn awaits_input(facts: &Facts, record: Value<'_>) -> bool {
    record.get("asks").is_some() && record.get("action").is_some_and(|first| first.is_text(&facts.action))
}

/// What a repeat gets, and the word that it is counted under. `None` is a record that cannot be opened.
pub fn answer_repeat(request: &Request<'_>, facts: &Facts, record: Option<Value<'_>>) -> (Response, &'static str) {
    let refused = |text, outcome| (request.tool_error(Ending::Repeated, text), outcome);
    let Some(record) = record else { return refused(UNKNOWN, "unknown") };
    if !record.get("action").is_some_and(|first| first.is_text(&facts.action)) {
        return refused(OTHER_ARGUMENTS, "other_arguments");
    }
    match record.get("until").and_then(Value::as_i64) {
        Some(until_ms) if request.context.worker.now_ms() < until_ms.unsigned_abs() => refused(RUNNING, "running"),
        Some(_) => refused(UNKNOWN, "unknown"),
        None if record.get("cookies").map(Value::text).as_deref() != facts.cookies.as_deref() => {
            refused(OTHER_COOKIES, "other_cookies")
        }
        None => match replay(request, record) {
            Some(response) => (response.with("idempotent-replayed", "true"), "replayed"),
            None => refused(ALREADY_RAN, "already_ran"),
        },
    }
}

/// The first response, for a client that may be of another version or declare other capabilities.
fn replay(request: &Request<'_>, record: Value<'_>) -> Option<Response> {
    if let Some(error) = record.get("error") {
        let status = record.get("status").and_then(|status| status.raw().parse().ok()).unwrap_or(200);
        let message = object(|out| _ = out.string("jsonrpc", "2.0").raw("id", request.id()).raw("error", error.raw()));
        return Some(Response::json(request.version.error_status(status), message));
    }
    results::replayed(record.get("result")?, request.id(), request.version, request.takes_tasks()).map(Response::ok)
}

pub const RUNNING: &str =
    "A call with this idempotency key is still running. Repeat it later, with the same key, to get its result.";
pub const NO_FIRST_ROUND: &str = "This continues a call that was not begun with this idempotency key, so it did not \
    run. Use one key for all rounds of a call.";
const UNKNOWN: &str = "A call with this idempotency key was sent and did not finish, so its outcome is unknown. It \
    was not sent again. Read the current state from the service to see whether it took effect, and use a new key \
    only if it did not.";
const ALREADY_RAN: &str = "A call with this idempotency key already ran, and its result cannot be given again. It \
    was not sent again. Read the current state from the service to see what it did.";
const OTHER_COOKIES: &str = "A call with this idempotency key already ran, with other cookies, so its result is not \
    given again. It was not sent again. Read the current state from the service to see what it did.";
const OTHER_ARGUMENTS: &str = "This idempotency key was already used with other arguments, so the call did not run. \
    Use a new key for a new call.";

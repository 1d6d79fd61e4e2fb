//! The ways in which a request ends, as the access log and the counters name them.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::Refusal;
use toolweir_mcp::rpc::code;

use crate::failure::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Ok,
    /// The backend's reply went to the client unread.
    Passed,
    /// The stream ended first: the client left, or the backend broke off.
    Interrupted,
    InvalidRequest,
    Unauthenticated,
    Denied,
    RateLimited,
    /// The call did not run, because a person has yet to confirm it, or would not.
    Unconfirmed,
    /// The call did not run, because its idempotency key had been used.
    Repeated,
    UnknownTool,
    BadArguments,
    /// The backend did its work, and the answer is an error.
    ToolError,
    BackendFailure,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Passed => "passed",
            Self::Interrupted => "interrupted",
            Self::InvalidRequest => "invalid_request",
            Self::Unauthenticated => "unauthenticated",
            Self::Denied => "denied",
            Self::RateLimited => "rate_limited",
            Self::Unconfirmed => "unconfirmed",
            Self::Repeated => "repeated",
            Self::UnknownTool => "unknown_tool",
            Self::BadArguments => "bad_arguments",
            Self::ToolError => "tool_error",
            Self::BackendFailure => "backend_failure",
        }
    }

    pub(crate) fn of_failure(failure: &Failure) -> Self {
        match failure {
            Failure::Refused(Refusal::UnknownTool(_)) => Self::UnknownTool,
            Failure::Refused(Refusal::InvalidParams(_)) => Self::BadArguments,
            Failure::Refused(Refusal::Unauthorized { .. }) => Self::Unauthenticated,
            Failure::Refused(Refusal::Forbidden { .. } | Refusal::SwitchedOff(_)) => Self::Denied,
            Failure::Refused(Refusal::RateLimited { .. }) => Self::RateLimited,
            Failure::Refused(_) => Self::InvalidRequest,
            Failure::Backend(_) => Self::BackendFailure,
            Failure::ClientGone => Self::Interrupted,
        }
    }

    /// Reads an MCP server's answer, but only one that may be an error.
    pub(crate) fn of_answer(body: &[u8]) -> Self {
        let Some(answer) = memchr::memmem::find(body, b"rror\"").and_then(|_| scan_reply(body, 2).ok()) else {
            return Self::Ok;
        };
        let says = |path: &[&str]| answer.root().path(path);
        let is_unknown = |text: Value<'_>| {
            let text = text.text().to_ascii_lowercase();
            text.contains("unknown tool") || text.contains("not found")
        };
        match says(&["error", "code"]).and_then(Value::as_i64) {
            // The protocol has one code for both.
            Some(code::INVALID_PARAMS) if says(&["error", "message"]).is_some_and(is_unknown) => Self::UnknownTool,
            Some(code::INVALID_PARAMS) => Self::BadArguments,
            Some(_) => Self::BackendFailure,
            None if says(&["result", "isError"]).and_then(Value::as_bool) == Some(true) => Self::ToolError,
            None => Self::Ok,
        }
    }
}

//! Why a request is refused, and how each refusal is answered.

use std::fmt;

use toolweir_json::{Fault, ScanError, object, write_string};

use crate::rpc::{self, code};
use crate::{Era, Version};

/// Text fields hold the client's words as they came; they are escaped and cut when shown.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Forbidden origin")]
    ForbiddenOrigin,
    #[error("Not found: this path is not an MCP endpoint")]
    NotAnEndpoint,
    #[error("Method not allowed: send MCP messages with POST")]
    HttpMethod,
    #[error("Unsupported media type {}: send application/json", shown(.0))]
    MediaType(String),
    #[error("Unsupported content encoding: send the request uncompressed")]
    Compressed,
    #[error("Request too large: the limit is {0} bytes")]
    TooLarge(usize),
    #[error("Overloaded: too many large requests are under way; this one was not sent, so try again")]
    Overloaded,
    #[error("Invalid params: params.{0} must be a string")]
    NameNotText(&'static str),
    #[error("Parse error: {0}")]
    NotJson(ScanError),
    #[error("Invalid request: the key {} appears twice in one object", shown(.0))]
    DuplicateKey(String),
    #[error("Invalid request: the key {} differs only in case from {}", shown(.found), shown(.meant))]
    CaseTwin { found: String, meant: String },
    #[error("Invalid request: {0}")]
    Invalid(&'static str),
    #[error("Invalid params: params._meta must have {0}, unless MCP-Protocol-Version names a 2025 version")]
    MissingMeta(&'static str),
    #[error("Header mismatch: {0}")]
    Mismatch(Box<Mismatch>),
    #[error("Unsupported protocol version {}", shown(.0))]
    UnsupportedVersion(String),
    #[error("Method not found: {}", shown(.0))]
    UnknownMethod(String),
    #[error("Unknown tool: {}", shown(.0))]
    UnknownTool(String),
    #[error("Resource not found: {}", shown(.0))]
    UnknownResource(String),
    #[error("Invalid params: {0}")]
    InvalidParams(String),
    /// `required` is the capabilities that the client lacks, as a JSON object.
    #[error("Missing client capability: this request needs {required}")]
    MissingCapability { required: &'static str },
    #[error("Session not found: {0}; initialize again")]
    SessionNotFound(String),
    /// `challenge` is for `WWW-Authenticate`.
    #[error("Unauthorized: {reason}")]
    Unauthorized { status: u16, reason: String, challenge: String },
    #[error("Forbidden: {reason}")]
    Forbidden { reason: String, challenge: Option<String> },
    #[error("Too many {what}: try again in {seconds} s")]
    RateLimited { what: String, seconds: u32 },
    #[error("{0} is switched off at the gateway")]
    SwitchedOff(String),
}

impl Refusal {
    pub fn unknown_prompt(name: &str) -> Self {
        Self::InvalidParams(format!("there is no prompt {}", shown(name)))
    }

    pub fn unknown_task(why: &str) -> Self {
        Self::InvalidParams(format!("there is no such task: {why}"))
    }

    pub fn bad_cursor() -> Self {
        Self::InvalidParams("the cursor is not one of this list; start again without one".into())
    }

    /// The HTTP status and JSON-RPC code.
    ///
    /// Legacy clients read 404 as a dead session and lose the code of a 400, so a well-formed
    /// request of theirs is refused with 200.
    pub fn answer(&self, era: Era) -> (u16, i64) {
        let modern_or_ok = |status| if era == Era::Modern { status } else { 200 };
        match self {
            Self::ForbiddenOrigin => (403, code::INVALID_REQUEST),
            Self::NotAnEndpoint | Self::SessionNotFound(_) => (404, code::INVALID_REQUEST),
            Self::HttpMethod => (405, code::INVALID_REQUEST),
            Self::MediaType(_) | Self::Compressed => (415, code::INVALID_REQUEST),
            Self::TooLarge(_) => (413, code::INVALID_REQUEST),
            Self::NotJson(_) => (400, code::PARSE_ERROR),
            Self::DuplicateKey(_) | Self::CaseTwin { .. } | Self::Invalid(_) => (400, code::INVALID_REQUEST),
            Self::Overloaded => (503, code::INTERNAL_ERROR),
            Self::MissingMeta(_) | Self::NameNotText(_) => (400, code::INVALID_PARAMS),
            Self::Mismatch(_) => (400, code::HEADER_MISMATCH),
            Self::UnsupportedVersion(_) => (400, code::UNSUPPORTED_VERSION),
            Self::UnknownMethod(_) => (modern_or_ok(404), code::METHOD_NOT_FOUND),
            Self::UnknownResource(_) if era == Era::Legacy => (200, code::RESOURCE_NOT_FOUND),
            Self::UnknownTool(_) | Self::UnknownResource(_) | Self::InvalidParams(_) => (200, code::INVALID_PARAMS),
            Self::MissingCapability { .. } if era == Era::Modern => (400, code::MISSING_CAPABILITY),
            Self::MissingCapability { .. } => (200, code::INTERNAL_ERROR),
            // JSON-RPC has no code for a sound request that this caller may not make, so the status is the code.
            Self::Unauthorized { status, .. } => (*status, (*status).into()),
            Self::Forbidden { .. } => (403, 403),
            Self::RateLimited { .. } => (429, 429),
            Self::SwitchedOff(_) => (503, 503),
        }
    }

    /// The header that tells the client what to do next.
    pub fn header(self) -> Option<(&'static str, String)> {
        match self {
            Self::HttpMethod => Some(("allow", "POST".into())),
            Self::Unauthorized { challenge, .. } => Some(("www-authenticate", challenge)),
            Self::Forbidden { challenge, .. } => Some(("www-authenticate", challenge?)),
            Self::RateLimited { seconds, .. } => Some(("retry-after", seconds.to_string())),
            _ => None,
        }
    }

    /// The HTTP status and the JSON-RPC error.
    #[cold]
    pub fn response(&self, id: Option<&str>, era: Era) -> (u16, String) {
        let data = match self {
            Self::UnsupportedVersion(requested) => Some(object(|data| {
                data.array("supported", [Version::MODERN.as_str()], write_string).string("requested", cut(requested));
            })),
            Self::UnknownResource(uri) => Some(object(|data| _ = data.string("uri", uri))),
            Self::MissingCapability { required } => Some(object(|data| _ = data.raw("requiredCapabilities", required))),
            _ => None,
        };
        let (status, code) = self.answer(era);
        (status, rpc::error(id, code, &self.to_string(), data.as_deref()))
    }
}

impl From<ScanError> for Refusal {
    #[cold]
    fn from(error: ScanError) -> Self {
        match error.fault {
            Fault::DuplicateKey(key) => Self::DuplicateKey(key),
            _ => Self::NotJson(error),
        }
    }
}

/// A header that does not say what the body says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    /// As the specification spells it, such as `Mcp-Param-Region`.
    pub header: String,
    pub problem: Problem,
    /// What the body says, if it has a value that a header can hold.
    pub body: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    Missing,
    Repeated,
    Differs(String),
    Unreadable(String, crate::header_value::Flaw),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} header ", self.header)?;
        let body = self.body.as_deref().map(shown);
        match (&self.problem, &body) {
            (Problem::Differs(value), Some(body)) => {
                return write!(out, "{} does not match body value {body}", shown(value));
            }
            (Problem::Differs(value), None) => {
                return write!(out, "{} has no matching value in the body", shown(value));
            }
            (Problem::Missing, _) => out.write_str("is missing")?,
            (Problem::Repeated, _) => out.write_str("is repeated")?,
            (Problem::Unreadable(value, flaw), _) => write!(out, "{} {flaw}", shown(value))?,
        }
        body.map_or(Ok(()), |body| write!(out, "; the body value is {body}"))
    }
}

/// Someone else's text, made safe for a message or a log: quoted, escaped and cut short.
#[cold]
pub fn shown(text: &str) -> String {
    let kept = cut(text);
    format!("'{}{}'", kept.escape_debug(), if kept.len() < text.len() { "…" } else { "" })
}

fn cut(text: &str) -> &str {
    text.get(..text.floor_char_boundary(100)).unwrap_or_default()
}

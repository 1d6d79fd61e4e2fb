//! Why a request gets no result, and what its client is told.

use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::Error;
use toolweir_mcp::{Refusal, Version, shown};

use crate::http::{Response, SendError};

#[derive(Debug)]
pub enum Failure {
    /// The gateway did not send it on.
    Refused(Refusal),
    Backend(Box<BackendFailure>),
    ClientGone,
}

#[derive(Debug)]
pub struct BackendFailure {
    pub backend: String,
    pub cause: BackendError,
    /// The client's request was sent, so it may have taken effect.
    pub may_have_run: bool,
    /// The server's own response, where the client should get just that.
    pub verbatim: Option<Response>,
}

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error(transparent)]
    Send(#[from] SendError),
    /// A status with no JSON-RPC answer. `words` are the server's own, whole, and `headers` those that tell the client
    /// what to do about it.
    #[error("answered HTTP {status}{}", status_detail(*.status, .words))]
    Status { status: u16, words: String, headers: Vec<(&'static str, Vec<u8>)> },
    /// `error` is the JSON-RPC error object as it came.
    #[error("answered error {code}: {}", shown(.message))]
    Rpc { status: u16, code: i64, message: String, error: String },
    /// A 401 or 403 that the client could do nothing about.
    #[error("refused the gateway with HTTP {0}; check its credentials")]
    Denied(u16),
    #[error("did not answer as an MCP server does")]
    NotMcp,
    /// In a later round of a call. The call has begun, so this is never harmless, whatever its cause.
    #[error("{0}")]
    AfterRound(Box<Self>),
    #[error("{0}")]
    Other(String),
}

fn status_detail(status: u16, words: &str) -> String {
    match status {
        _ if !words.is_empty() => format!(": {}", shown(words)),
        300..400 => ", a redirect; its URL in the config may be wrong".into(),
        _ => String::new(),
    }
}

impl BackendError {
    pub fn rpc(status: u16, error: Error<'_>) -> Self {
        Self::Rpc { status, code: error.code(), message: error.message().into(), error: error.0.raw().into() }
    }

    /// What the server said, uncut.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Status { words, .. } | Self::Rpc { message: words, .. } => Some(words),
            Self::AfterRound(inner) => inner.words(),
            Self::Send(_) | Self::Denied(_) | Self::NotMcp | Self::Other(_) => None,
        }
    }

    pub fn words_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Status { words, .. } | Self::Rpc { message: words, .. } => Some(words),
            Self::AfterRound(inner) => inner.words_mut(),
            Self::Send(_) | Self::Denied(_) | Self::NotMcp | Self::Other(_) => None,
        }
    }

    /// Whether this is about the caller or the moment, and so says nothing about the server.
    pub fn is_inconclusive(&self) -> bool {
        matches!(
            self,
            Self::Send(_) | Self::Denied(_) | Self::Status { status: 401 | 403 | 407 | 408 | 429 | 500.., .. }
        )
    }

    /// The HTTP status and the JSON-RPC code, as far as the server gave them.
    pub fn status_and_code(&self) -> (Option<u16>, Option<i64>) {
        match self {
            Self::Status { status, .. } => (Some(*status), None),
            Self::Rpc { status, code, .. } => (Some(*status), Some(*code)),
            Self::Send(_) | Self::Denied(_) | Self::NotMcp | Self::AfterRound(_) | Self::Other(_) => (None, None),
        }
    }
}

impl Failure {
    #[cold]
    pub fn backend(name: &str, cause: BackendError, sent: bool) -> Self {
        let refused = matches!(cause, BackendError::Send(SendError::Unreachable) | BackendError::Denied(_));
        let may_have_run = sent && !refused && !matches!(cause.status_and_code(), (Some(300..500), _));
        match cause {
            BackendError::Send(SendError::ClientGone) => Self::ClientGone,
            cause => Self::Backend(Box::new(BackendFailure {
                backend: name.to_owned(),
                cause,
                may_have_run,
                verbatim: None,
            })),
        }
    }

    /// The failure of a question that came before the client's call, which therefore has not run.
    pub fn before_the_call(mut self) -> Self {
        if let Self::Backend(failure) = &mut self {
            failure.may_have_run = false;
            // The server's error has the question's id. One about logging in or slowing down has none.
            failure.verbatim.take_if(|response| !matches!(response.status, 401 | 403 | 429));
        }
        self
    }

    /// What a backend did wrong, if it surely did not act on the request.
    pub fn harmless_cause(&self) -> Option<&BackendError> {
        match self {
            Self::Backend(failure) if !failure.may_have_run => Some(&failure.cause),
            Self::Backend(_) | Self::Refused(_) | Self::ClientGone => None,
        }
    }

    #[cold]
    pub fn response(self, id: Option<&str>, version: Version) -> Response {
        match self {
            Self::Refused(refusal) => {
                let (status, message) = refusal.response(id, version.era());
                let response = Response::json(status, message);
                match refusal.header() {
                    Some((name, value)) => response.with(name, value),
                    None => response,
                }
            }
            Self::Backend(failure) => failure.response(id, version),
            Self::ClientGone => Response::empty(499),
        }
    }
}

impl BackendFailure {
    #[cold]
    fn response(self, id: Option<&str>, version: Version) -> Response {
        if let Some(response) = self.verbatim {
            return response;
        }
        let message = rpc::error(id, code::INTERNAL_ERROR, &self.to_string(), None);
        let status = match self.cause {
            BackendError::Status { status: status @ (401 | 403 | 429 | 500..), headers, .. } => {
                return headers
                    .into_iter()
                    .fold(Response::json(status, message), |response, (name, value)| response.with(name, value));
            }
            BackendError::Send(SendError::TimedOut) => 504,
            _ => 502,
        };
        Response::json(if id.is_some() { version.error_status(status) } else { status }, message)
    }
}

impl std::fmt::Display for BackendFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Backend '{}' {}.", self.backend, self.cause)?;
        if matches!(self.cause, BackendError::Send(SendError::NoRoom)) {
            out.write_str(" Do not repeat a call that changes anything.")?;
        } else if self.may_have_run {
            out.write_str(
                " The outcome is unknown: read the current state to see whether the request took effect \
                before you repeat it.",
            )?;
        }
        Ok(())
    }
}

impl From<Refusal> for Failure {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

//! How a flow ends.

use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::{Era, Refusal, shown};

use crate::runtime::{Delivery, Response, SendError};
use crate::trail::Ending;

pub type Outcome = Result<Answer, Failure>;

/// Whether a call that ended so may have taken effect.
pub fn may_have_run(outcome: &Outcome, delivery: &Delivery) -> bool {
    delivery.sent
        && match outcome {
            Ok(_) | Err(Failure::ClientGone) => true,
            Err(Failure::Backend(failure)) => failure.may_have_run,
            Err(Failure::Refused(_) | Failure::Barred(_)) => false,
        }
}

#[derive(Debug)]
pub enum Answer {
    /// Not sent yet, so a stage further out may still change it.
    Ready(Response),
    /// The backend's reply is on its way to the client, unread.
    Passed,
}

impl Answer {
    pub fn ok(message: String) -> Self {
        Self::Ready(Response::json(200, message))
    }

    /// The answer to a notification or a response.
    pub fn accepted() -> Self {
        Self::Ready(Response::empty(202))
    }
}

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    Barred(Box<Barred>),
    Backend(Box<BackendFailure>),
    ClientGone,
}

/// A sound request that this caller may not make, or not now. Its JSON-RPC code is its HTTP status.
#[derive(Debug)]
pub struct Barred {
    pub ending: Ending,
    message: String,
    response: Response,
}

impl Barred {
    pub fn new(ending: Ending, status: u16, message: String) -> Self {
        Self { ending, message, response: Response::empty(status) }
    }

    pub fn with(self, header: &'static str, value: String) -> Self {
        Self { response: self.response.with(header, value), ..self }
    }
}

#[derive(Debug)]
pub struct BackendFailure {
    pub backend: String,
    pub fault: Fault,
    /// The client's request was sent, so it may have taken effect.
    pub may_have_run: bool,
    /// The server's own response, where the client should get just that.
    pub verbatim: Option<Response>,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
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

impl Fault {
    /// What the server said, uncut.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Status { words, .. } | Self::Rpc { message: words, .. } => Some(words),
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

    /// Whether a second try may well do better.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Status { status: 502..=504, .. })
            || matches!(self, Self::Send(error) if error.is_passing())
    }

    /// The HTTP status and the JSON-RPC code, as far as the server gave them.
    pub fn status_and_code(&self) -> (Option<u16>, Option<i64>) {
        match self {
            Self::Status { status, .. } => (Some(*status), None),
            Self::Rpc { status, code, .. } => (Some(*status), Some(*code)),
            Self::Send(_) | Self::Denied(_) | Self::NotMcp | Self::Other(_) => (None, None),
        }
    }
}

impl Failure {
    #[cold]
    pub fn backend(name: &str, fault: Fault, sent: bool) -> Self {
        let refused = matches!(fault, Fault::Send(SendError::Unreachable) | Fault::Denied(_));
        let may_have_run = sent && !refused && !matches!(fault.status_and_code(), (Some(300..500), _));
        match fault {
            Fault::Send(SendError::ClientGone) => Self::ClientGone,
            fault => Self::Backend(Box::new(BackendFailure {
                backend: name.to_owned(),
                fault,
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
    pub fn harmless_fault(&self) -> Option<&Fault> {
        match self {
            Self::Backend(failure) if !failure.may_have_run => Some(&failure.fault),
            Self::Backend(_) | Self::Refused(_) | Self::Barred(_) | Self::ClientGone => None,
        }
    }

    #[cold]
    pub fn response(self, id: Option<&str>, era: Era) -> Response {
        match self {
            Self::Refused(refusal) => {
                let (status, message) = refusal.response(id, era);
                let response = Response::json(status, message);
                if status == 405 { response.with("allow", "POST") } else { response }
            }
            Self::Barred(barred) => {
                let Barred { message, response, .. } = *barred;
                Response { body: rpc::error(id, response.status.into(), &message, None).into(), ..response }
            }
            Self::Backend(failure) => failure.response(id, era),
            Self::ClientGone => Response::empty(499),
        }
    }
}

impl BackendFailure {
    #[cold]
    fn response(self, id: Option<&str>, era: Era) -> Response {
        if let Some(response) = self.verbatim {
            return response;
        }
        let message = rpc::error(id, code::INTERNAL_ERROR, &self.to_string(), None);
        let status = match self.fault {
            Fault::Status { status: status @ (401 | 403 | 429 | 500..), headers, .. } => {
                return headers
                    .into_iter()
                    .fold(Response::json(status, message), |response, (name, value)| response.with(name, value));
            }
            // Legacy clients show a JSON-RPC error only when it comes with 200.
            _ if era == Era::Legacy && id.is_some() => 200,
            Fault::Send(SendError::TimedOut) => 504,
            _ => 502,
        };
        Response::json(status, message)
    }
}

impl std::fmt::Display for BackendFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Backend '{}' {}.", self.backend, self.fault)?;
        if matches!(self.fault, Fault::Send(SendError::NoRoom)) {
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

impl From<Barred> for Failure {
    fn from(barred: Barred) -> Self {
        Self::Barred(Box::new(barred))
    }
}

//! Why a request got no answer from the server.

use std::time::Duration;

use hyper::StatusCode;

/// The gateway shows only the start of a server's error, so each text is short and begins with the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("the server has ended")]
    Ended,
    #[error("the server is down, and is tried again in {} s", seconds(.0))]
    Down(Duration),
    #[error("the gateway is stopping")]
    Stopping,
    #[error("the server does not read its input")]
    NotReading,
    #[error("the server timed out after {0:?}")]
    TimedOut(Duration),
    #[error("the server's answer is over {} MiB", crate::lines::MAX_LINE >> 20)]
    TooLong,
    #[error("the server's answer is not JSON")]
    NotJson,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{0}; the request did not run")]
    Unsent(Cause),
    #[error("{0}, so the outcome is unknown")]
    Sent(Cause),
}

impl Failure {
    /// The gateway takes any 5xx for a call that may have run. After a 429, the call's idempotency key is free again.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unsent(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Sent(Cause::TimedOut(_)) => StatusCode::GATEWAY_TIMEOUT,
            Self::Sent(_) => StatusCode::BAD_GATEWAY,
        }
    }

    /// In seconds.
    pub fn retry_after(&self) -> Option<u64> {
        match self {
            Self::Unsent(Cause::Down(wait)) => Some(seconds(wait)),
            Self::Unsent(_) | Self::Sent(_) => None,
        }
    }
}

fn seconds(wait: &Duration) -> u64 {
    wait.as_secs_f64().ceil() as u64
}

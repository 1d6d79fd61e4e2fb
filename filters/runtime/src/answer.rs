//! How the serving of a request ends.

use crate::delivery::Delivery;
use crate::failure::Failure;
use crate::http::Response;

/// A response that has not been sent yet, so that a stage further out may still change it.
pub type Outcome = Result<Response, Failure>;

/// What comes of a request whose reply need not be read.
#[derive(Debug)]
pub enum Answer {
    Ready(Response),
    /// The backend's reply is on its way to the client, unread.
    Passed,
}

impl Answer {
    /// For whoever has asked that the reply be read. Once one has passed, the client can be told nothing more.
    pub fn into_response(self) -> Outcome {
        match self {
            Self::Ready(response) => Ok(response),
            Self::Passed => Err(Failure::ClientGone),
        }
    }
}

/// Whether a call that ended so may have taken effect.
pub fn may_have_run(outcome: &Outcome, delivery: &Delivery) -> bool {
    delivery.sent
        && match outcome {
            Ok(_) | Err(Failure::ClientGone) => true,
            Err(Failure::Backend(failure)) => failure.may_have_run,
            Err(Failure::Refused(_)) => false,
        }
}

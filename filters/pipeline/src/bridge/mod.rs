//! A client of one era served by a server of the other.

mod follow;
pub mod legacy_client;
mod suspended;
pub mod to_legacy;
pub mod to_modern;

use crate::answer::{Failure, Fault};
use crate::request::Request;
use crate::upstream::Link;

/// Whether the client wants to hear from the server before the result, which a callout cannot carry.
pub fn listens(request: &Request<'_>) -> bool {
    let meta = request.message.meta;
    meta.progress_token.is_some() || meta.log_level.is_some() || request.may_be_asked()
}

/// A failure in a later round of a call. The call has begun, so nobody may take it for harmless and start again.
fn after_a_round(link: &Link<'_>, failure: Failure) -> Failure {
    match failure {
        Failure::Backend(failure) => link.sent(Fault::Other(failure.fault.to_string())),
        other => other,
    }
}

//! Turns a tool's arguments into a REST request, and the reply into a tool result.
//!
//! Both directions are pure functions that run a catalogue's plan over scanned JSON. Values are copied as they were
//! written, so numbers keep every digit.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod check;
mod media;
mod reply;
mod request;
mod secrets;
mod steps;

pub use reply::{FIRST_TRY_MAY_HAVE_RUN, Outcome, Reply, ResultOptions, result, tool_error};
pub use request::{RequestError, RestRequest, request};

/// What a call needs from the world. Nothing is asked for unless the tool's plan uses it.
pub trait Inputs {
    /// The value of an environment variable.
    fn secret(&self, name: &str) -> Option<&str>;

    /// The backend's access token, for a plan that [needs one](toolweir_catalogue::ArchivedPlan::needs_oauth_token).
    fn oauth_token(&self) -> Option<&str>;

    /// One of the caller's claims, as JSON.
    fn claim(&self, _name: &str) -> Option<String> {
        None
    }

    /// New bytes on each call, for UUIDs and multipart boundaries.
    fn random(&self) -> [u8; 16];
}

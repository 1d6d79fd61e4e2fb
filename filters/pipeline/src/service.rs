//! What makes one module differ from another.

use toolweir_mcp::Refusal;
use toolweir_settings::names::KEY_VARIABLE;

use crate::answer::{Failure, Outcome};
use crate::request::{Request, Visit};
use crate::runtime::Response;
use crate::worker::Worker;

/// Serves requests that have passed the guard. A module links only the service that it names.
#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Service: Sized + 'static {
    /// Whether it reads the settings' sections. A module that does not must not start with one.
    const HAS_STAGES: bool = false;

    fn start(worker: &Worker, catalogue: Option<&'static [u8]>) -> Result<Self, StartError>;

    /// The answer to a request for a page that anyone may read.
    fn public_page(&self, _visit: Visit<'_>) -> Option<Response> {
        None
    }

    /// Finds out who is calling, before the body is read.
    fn authenticate(&self, _visit: Visit<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn message(&self, request: &Request<'_>) -> Outcome;

    /// A 2025-03-26 batch, whose whole text is `body`.
    async fn batch(&self, _visit: Visit<'_>, _body: &[u8], requests: &[Request<'_>]) -> Outcome {
        crate::batch::one_by_one(requests, async |request| self.message(request).await).await
    }

    /// A legacy client's GET or DELETE.
    async fn session_request(&self, _visit: Visit<'_>) -> Outcome {
        Err(Refusal::HttpMethod.into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the environment variable {0} is not set; list it under the module's host_env_keys")]
    MissingVariable(String),
    #[error("the environment variable {0} holds characters that a header cannot")]
    UnfitVariable(String),
    #[error("{KEY_VARIABLE}: {0}")]
    Key(#[from] toolweir_seal::KeyError),
    #[error("the host gives no random bytes")]
    NoRandomness,
    #[error(transparent)]
    Catalogue(#[from] toolweir_catalogue::OpenError),
    #[error("the settings under `{0}` are not valid: {1}")]
    Section(&'static str, String),
    #[error("{0}")]
    Unsuited(&'static str),
}

//! What makes one module differ from another.

use toolweir_runtime::{Answer, CatalogueBytes, Failure, HttpContext, Request, Response, StartError, Worker};

/// Serves requests that have passed the checks. A module links only the service that it names.
#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Service: Sized + 'static {
    fn start(worker: &mut Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError>;

    /// The answer to a request for a page that anyone may read.
    fn public_page(&self, _context: HttpContext<'_>) -> Option<Response> {
        None
    }

    /// Finds out who is calling, before the body is read.
    fn authenticate(&self, _context: HttpContext<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn message(&self, request: &Request<'_>) -> Result<Answer, Failure>;

    /// A 2025-03-26 batch, whose whole text is `body`.
    async fn batch(&self, context: HttpContext<'_>, body: &[u8], requests: &[Request<'_>]) -> Result<Answer, Failure>;

    /// A legacy client's GET or DELETE.
    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure>;
}

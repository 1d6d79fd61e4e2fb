//! What lies behind the `gateway` module's stages: one transparent MCP server, or a federation of any mix.

use toolweir_mcp::ListKind;
use toolweir_policy::Kind as ItemKind;
use toolweir_runtime::{Answer, CatalogueBytes, Failure, HttpContext, Request, StartError, Worker};

use crate::backend::{Backend, Mode, Owner, Presence};
use crate::federation::Federation;
use crate::router::Router;
use crate::sections::Sections;
use crate::view::View;

pub enum Backends {
    Transparent(Box<Router>),
    Federated(Box<Federation>),
}

impl Backend for Backends {
    fn start(worker: &Worker, catalogue: Option<CatalogueBytes>, sections: &Sections) -> Result<Self, StartError> {
        if worker.settings.transparent_backend().is_none() {
            return Ok(Self::Federated(Box::new(Federation::start(worker, catalogue, sections)?)));
        }
        let mut router = Router::start(worker, catalogue, sections)?;
        router.apply_policy(worker, sections)?;
        Ok(Self::Transparent(Box::new(router)))
    }

    fn is_transparent(&self) -> bool {
        matches!(self, Self::Transparent(_))
    }

    fn owner(&self, tool: &str) -> Option<Owner<'_>> {
        match self {
            Self::Transparent(router) => router.owner(tool),
            Self::Federated(federation) => federation.owner(tool),
        }
    }

    async fn presence(&self, request: &Request<'_>, kind: ItemKind, name: &str) -> Result<Presence, Failure> {
        match self {
            Self::Transparent(router) => router.presence(request, kind, name).await,
            Self::Federated(federation) => federation.presence(request, kind, name).await,
        }
    }

    async fn serve(&self, request: &Request<'_>, view: View<'_>, mode: Mode) -> Result<Answer, Failure> {
        match self {
            Self::Transparent(router) => router.serve(request, view, mode).await,
            Self::Federated(federation) => federation.serve(request, view).await.map(Answer::Ready),
        }
    }

    async fn batch(
        &self,
        context: HttpContext<'_>,
        body: &[u8],
        requests: &[Request<'_>],
    ) -> Option<Result<Answer, Failure>> {
        match self {
            Self::Transparent(router) => router.batch(context, body, requests).await,
            Self::Federated(_) => None,
        }
    }

    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        match self {
            Self::Transparent(router) => router.session_request(context).await,
            Self::Federated(federation) => federation.session_request(context).await.map(Answer::Ready),
        }
    }
}

impl Backends {
    pub fn federation(&self) -> Option<&Federation> {
        match self {
            Self::Transparent(_) => None,
            Self::Federated(federation) => Some(federation),
        }
    }

    /// An MCP server's definition of a tool, as JSON. That there is none is never said on the word of a list over a
    /// second old.
    pub async fn definition(&self, request: &Request<'_>, tool: &str) -> Result<Option<String>, Failure> {
        match self {
            Self::Transparent(router) => router.find(request, ListKind::Tools, &mut |name| name == tool).await,
            Self::Federated(federation) => federation.definition(request, ListKind::Tools, tool).await,
        }
    }
}

//! The modules. Their stages stand in the order in which a request meets them.

use toolweir_backends::{Backends, Passthrough, Sections, SseBackend};
use toolweir_mcp::Refusal;
use toolweir_runtime::ledger::{AnyLedger, Memory};
use toolweir_runtime::{Answer, CatalogueBytes, Failure, HttpContext, Request, Response, StartError, Worker};
use toolweir_stages::{
    AccessRules, Claims, IdempotencyKeys, Login, PrivateAnswers, RateLimits, Search, Spelling, TaskOwners, Tickets,
    ToolRules, Toolsets, stages,
};

use crate::pipeline::Pipeline;
use crate::service::Service;

/// The `openapi` module.
pub type Rest = Pipeline<SmallStages, toolweir_backends::Rest>;

/// The `router` module.
pub type Router = Pipeline<SmallStages, toolweir_backends::Router>;

/// Under any config, a plugin config can switch tools off and a client can send a key.
type SmallStages = stages![Toolsets, Spelling, IdempotencyKeys<Memory>];

type GatewayStages = stages![
    Login,
    // It turns `call_tool` into a direct call, which then meets every stage below.
    Search,
    Toolsets,
    Spelling,
    AccessRules,
    RateLimits,
    Claims,
    TaskOwners,
    PrivateAnswers,
    Tickets,
    // Before the tool's rules, so that a repeat gets its result even when the tokens in it have expired.
    IdempotencyKeys<AnyLedger>,
    ToolRules,
];

/// The `gateway` module.
pub enum Gateway {
    Endpoint(Box<Pipeline<GatewayStages, Backends>>),
    /// The same module on an internal listener, where all it does is speak the old transport.
    Sse(Box<SseBackend>),
}

impl Service for Gateway {
    fn start(worker: &mut Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError> {
        if let Some(backend) = SseBackend::start(worker) {
            return Ok(Self::Sse(Box::new(backend)));
        }
        let sections = Sections::read(&worker.settings)?;
        Ok(Self::Endpoint(Box::new(Pipeline::new(worker, catalogue, &sections)?)))
    }

    fn public_page(&self, context: HttpContext<'_>) -> Option<Response> {
        match self {
            Self::Endpoint(pipeline) => pipeline.public_page(context),
            Self::Sse(_) => None,
        }
    }

    fn authenticate(&self, context: HttpContext<'_>) -> Result<(), Failure> {
        match self {
            Self::Endpoint(pipeline) => pipeline.authenticate(context),
            Self::Sse(_) => Ok(()),
        }
    }

    async fn message(&self, request: &Request<'_>) -> Result<Answer, Failure> {
        match self {
            Self::Endpoint(pipeline) => pipeline.message(request).await,
            Self::Sse(backend) => Box::pin(backend.message(request)).await.map(Answer::Ready),
        }
    }

    async fn batch(&self, context: HttpContext<'_>, body: &[u8], requests: &[Request<'_>]) -> Result<Answer, Failure> {
        match self {
            Self::Endpoint(pipeline) => pipeline.batch(context, body, requests).await,
            Self::Sse(_) => Err(Refusal::Invalid("the server's transport has no batches").into()),
        }
    }

    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        match self {
            Self::Endpoint(pipeline) => pipeline.session_request(context).await,
            Self::Sse(_) => Err(Refusal::HttpMethod.into()),
        }
    }
}

/// The `guard` module: the checks alone, with no stage.
pub struct Guard(Passthrough);

impl Service for Guard {
    fn start(worker: &mut Worker, _: Option<CatalogueBytes>) -> Result<Self, StartError> {
        Sections::refuse(&worker.settings)?;
        Passthrough::start(worker).map(Self)
    }

    fn message(&self, request: &Request<'_>) -> impl Future<Output = Result<Answer, Failure>> {
        self.0.message(request)
    }

    async fn batch(&self, context: HttpContext<'_>, body: &[u8], requests: &[Request<'_>]) -> Result<Answer, Failure> {
        self.0.batch(context, body, requests).await
    }

    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        self.0.session_request(context).await
    }
}

//! The `gateway` module, which has every stage.

use std::rc::Rc;

use toolweir_mcp::Refusal;
use toolweir_policy::ExactNames;
use toolweir_settings::Endpoint;

use crate::answer::{Failure, Outcome};
use crate::backends::{Backends, Listed, View};
use crate::federation::Kind;
use crate::policy::Policy;
use crate::request::{Request, Visit};
use crate::runtime::Response;
use crate::search::Search;
use crate::service::{Service, StartError};
use crate::spelling::Spelling;
use crate::sse_backend::SseBackend;
use crate::state::State;
use crate::toolset::Toolset;
use crate::worker::Worker;

pub enum Gateway {
    Endpoint(Box<Stages>),
    /// The same module on an internal listener, where all it does is speak the old transport.
    Sse(Box<SseBackend>),
}

/// What a request passes through, outermost first.
pub struct Stages {
    /// One for each endpoint.
    searches: Vec<Option<Search>>,
    policy: Option<Policy>,
    state: State,
    backends: Backends,
}

impl Service for Gateway {
    const HAS_STAGES: bool = true;

    fn start(worker: &Worker, catalogue: Option<&'static [u8]>) -> Result<Self, StartError> {
        Ok(match SseBackend::start(worker) {
            Some(backend) => Self::Sse(Box::new(backend)),
            None => Self::Endpoint(Box::new(Stages::start(worker, catalogue)?)),
        })
    }

    fn public_page(&self, visit: Visit<'_>) -> Option<Response> {
        self.policy()?.metadata(visit)
    }

    fn authenticate(&self, visit: Visit<'_>) -> Result<(), Failure> {
        self.policy().map_or(Ok(()), |policy| policy.authenticate(visit))
    }

    async fn message(&self, request: &Request<'_>) -> Outcome {
        match self {
            Self::Endpoint(stages) => stages.message(request).await,
            Self::Sse(backend) => Box::pin(backend.message(request)).await,
        }
    }

    async fn batch(&self, visit: Visit<'_>, body: &[u8], requests: &[Request<'_>]) -> Outcome {
        match self {
            Self::Endpoint(stages) => match stages.bare_router(requests) {
                Some(router) => router.batch(visit, body, requests).await,
                None => crate::batch::one_by_one(requests, async |request| stages.message(request).await).await,
            },
            Self::Sse(_) => Err(Refusal::Invalid("the server's transport has no batches").into()),
        }
    }

    async fn session_request(&self, visit: Visit<'_>) -> Outcome {
        let Self::Endpoint(stages) = self else { return Err(Refusal::HttpMethod.into()) };
        match &stages.backends {
            Backends::Transparent(router) => router.session_request(visit).await,
            Backends::Own(federation) => federation.session_request(visit).await,
        }
    }
}

impl Gateway {
    fn policy(&self) -> Option<&Policy> {
        match self {
            Self::Endpoint(stages) => stages.policy.as_ref(),
            Self::Sse(_) => None,
        }
    }
}

impl Stages {
    fn start(worker: &Worker, catalogue: Option<&'static [u8]>) -> Result<Self, StartError> {
        let state = State::start(worker)?;
        let backends = Backends::start(worker, catalogue, Rc::clone(&state.rules))?;
        let endpoints = worker.settings.endpoints.as_ref().map(|section| section.read::<Vec<Endpoint>>()).transpose();
        let endpoints = endpoints.map_err(|error| StartError::Section("endpoints", error))?.unwrap_or_default();
        let only = endpoints.is_empty().then_some(&worker.settings.search);
        let searches =
            endpoints.iter().map(|endpoint| &endpoint.search).chain(only).map(|search| match (search, &backends) {
                (Some(settings), Backends::Own(federation)) => Search::new(settings, federation).map(Some),
                _ => Ok(None),
            });
        let searches = searches.collect::<Result<_, _>>()?;
        let mut names = ExactNames::default();
        let policy = Policy::start(worker, &endpoints, &mut names)?;
        state.rules.add_names_to(&mut names);
        worker.spelling.get_or_init(|| Spelling::new(worker, &endpoints, names, &|name| backends.is_rest_tool(name)));
        Toolset::install(worker, endpoints);
        Ok(Self { searches, policy, state, backends })
    }

    async fn message(&self, request: &Request<'_>) -> Outcome {
        let toolset = Toolset::of(request.visit);
        let allowed = self.policy.as_ref().and_then(|policy| policy.visibility(request.visit, &self.backends));
        let visible = |listed: Listed<'_>| {
            toolset.is_none_or(|toolset| listed.kind != Kind::Tools || toolset.has_tool(listed.name, listed.backend))
                && allowed.as_ref().is_none_or(|allowed| allowed(listed))
        };
        let readable =
            |resource: Listed<'_>| self.policy.as_ref().is_none_or(|policy| policy.may_read(request.visit, resource));
        let view = View {
            visible: (toolset.is_some() || allowed.is_some()).then_some(&visible),
            readable: Some(&readable),
            first: &[],
        };
        let search = self.searches.get(toolset.map_or(0, |toolset| toolset.position)).and_then(Option::as_ref);
        match (search, &self.backends) {
            (Some(search), Backends::Own(federation)) => {
                Box::pin(
                    search.message(federation, request, view, async |request, view| self.direct(request, view).await),
                )
                .await
            }
            _ => self.direct(request, view).await,
        }
    }

    /// The stages behind search. A call meets them all, whether or not it came through `call_tool`.
    async fn direct(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        if let Some(toolset) = Toolset::of(request.visit) {
            if let Backends::Transparent(_) = self.backends {
                Toolset::require_transparent(request.visit)?;
            }
            toolset.admit(request, |name| self.backends.owner(name).map(|owner| owner.backend))?;
        }
        if let Some(doubt) = Spelling::doubt(request) {
            Box::pin(doubt.settle(request, &self.backends)).await?;
        }
        match &self.policy {
            Some(policy) => {
                Box::pin(policy.message(request, &self.backends, async |request| self.allowed(request, view).await))
                    .await
            }
            None => self.allowed(request, view).await,
        }
    }

    /// The stages behind policy.
    async fn allowed(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        if self.state.concerns(&self.backends, request) {
            return Box::pin(self.state.serve(&self.backends, self.policy.as_ref(), request, view)).await;
        }
        self.backends.serve(request, view).await
    }

    /// The transparent backend, if no stage stands before it and so a batch may reach it whole.
    fn bare_router(&self, requests: &[Request<'_>]) -> Option<&crate::router::Router> {
        match self {
            Self { policy: None, state, backends: backends @ Backends::Transparent(router), .. } => {
                let is_plain = |request: &Request<'_>| {
                    Toolset::of(request.visit).is_none()
                        && Spelling::doubt(request).is_none()
                        && !state.concerns(backends, request)
                };
                requests.iter().all(is_plain).then_some(router)
            }
            _ => None,
        }
    }
}

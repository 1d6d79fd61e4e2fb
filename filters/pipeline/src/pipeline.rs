//! A list of stages in front of a backend.

use toolweir_backends::{Backend, Mode, Sections, View};
use toolweir_runtime::{Answer, CatalogueBytes, Failure, HttpContext, Request, Response, StartError, Worker, batch};
use toolweir_stages::{Destination, Setup, Stages};

use crate::service::Service;

pub struct Pipeline<S, B> {
    stages: S,
    backend: B,
}

impl<S: Stages<B>, B: Backend> Pipeline<S, B> {
    pub fn new(
        worker: &mut Worker,
        catalogue: Option<CatalogueBytes>,
        sections: &Sections,
    ) -> Result<Self, StartError> {
        worker.choose_tools(&sections.endpoints);
        let backend = B::start(worker, catalogue, sections)?;
        let stages = S::start(Setup { worker, sections, backend: &backend })?;
        Ok(Self { stages, backend })
    }

    async fn serve(&self, request: &Request<'_>, mode: Mode) -> Result<Answer, Failure> {
        let Self { stages, backend } = self;
        let visible = stages.visibility(request, backend);
        let view = View {
            visible: visible.as_ref().map(|visible| visible as _),
            first: &[],
            readable: &|resource| stages.may_read(request.context, resource),
            on_listed: &|listed| stages.on_listed(request.context, listed),
        };
        if stages.concern(request, backend) {
            return stages.call(request, Destination { backend, view, mode }).await;
        }
        // Unlike the end of the list of stages, this allocates nothing.
        backend.serve(request, view, mode).await
    }

    fn is_for_backend_alone(&self, request: &Request<'_>) -> bool {
        !self.stages.concern(request, &self.backend) && self.stages.visibility(request, &self.backend).is_none()
    }
}

impl<S: Stages<B>, B: Backend> Service for Pipeline<S, B> {
    /// Starts a module that has no stage for the settings' sections. One that has calls [`Pipeline::new`].
    fn start(worker: &mut Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError> {
        Sections::refuse(&worker.settings)?;
        Self::new(worker, catalogue, &Sections::default())
    }

    #[inline]
    fn public_page(&self, context: HttpContext<'_>) -> Option<Response> {
        self.stages.public_page(context)
    }

    #[inline]
    fn authenticate(&self, context: HttpContext<'_>) -> Result<(), Failure> {
        self.stages.authenticate(context)
    }

    fn message(&self, request: &Request<'_>) -> impl Future<Output = Result<Answer, Failure>> {
        self.serve(request, Mode::Forward)
    }

    async fn batch(&self, context: HttpContext<'_>, body: &[u8], requests: &[Request<'_>]) -> Result<Answer, Failure> {
        if requests.iter().all(|request| self.is_for_backend_alone(request))
            && let Some(outcome) = self.backend.batch(context, body, requests).await
        {
            return outcome;
        }
        let read = async |request: &Request<'_>| self.serve(request, Mode::Read).await?.into_response();
        batch::one_by_one(requests, read).await.map(Answer::Ready)
    }

    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        self.backend.session_request(context).await
    }
}

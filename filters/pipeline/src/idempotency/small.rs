//! Keys for the `openapi` and `router` modules. A key can come under any config, so they honour it too.

use toolweir_catalogue::ArchivedTool;
use toolweir_settings::Ledger;

use super::{Call, Key};
use crate::answer::Outcome;
use crate::ledger::Memory;
use crate::request::{Request, Visit};
use crate::rest::Rest;
use crate::router::Router;
use crate::service::{Service, StartError};
use crate::toolset::Toolset;
use crate::worker::Worker;

/// A service with idempotency keys in front of it, on the ledger in shared memory.
pub struct Keyed<S> {
    service: S,
    ledger: Option<Memory>,
}

pub trait Tools: Service {
    fn rest_tool(&self, _name: &str) -> Option<&'static ArchivedTool> {
        None
    }
}

impl Tools for Router {}

impl Tools for Rest {
    fn rest_tool(&self, name: &str) -> Option<&'static ArchivedTool> {
        self.catalogue.find(name).map(|(_, tool)| tool)
    }
}

impl<S: Tools> Keyed<S> {
    /// Serves a message that has a key, or that meets something switched off.
    async fn unusual(&self, request: &Request<'_>) -> Outcome {
        let call = Call::new(request, request.message.name.as_deref().and_then(|name| self.service.rest_tool(name)));
        let serve = async |request: &Request<'_>| Box::pin(self.service.message(request)).await;
        let next = async || {
            if Key::is_on(request) { call.once(self.ledger.as_ref(), serve).await } else { serve(request).await }
        };
        match Toolset::of(request.visit) {
            Some(toolset) => crate::switched::message(toolset, &self.service, request, next).await,
            None => next().await,
        }
    }
}

impl<S: Tools> Service for Keyed<S> {
    fn start(worker: &Worker, catalogue: Option<&'static [u8]>) -> Result<Self, StartError> {
        let settings = &worker.settings;
        if matches!(settings.ledger, Some(Ledger::Etcd(_))) {
            return Err(StartError::Unsuited("a ledger in etcd needs the gateway module"));
        }
        Toolset::install(worker, Vec::new());
        Ok(Self { service: S::start(worker, catalogue)?, ledger: settings.ledger.as_ref().map(|_| Memory) })
    }

    async fn message(&self, request: &Request<'_>) -> Outcome {
        if !Key::is_on(request) && Toolset::of(request.visit).is_none() {
            return self.service.message(request).await;
        }
        Box::pin(self.unusual(request)).await
    }

    async fn batch(&self, visit: Visit<'_>, body: &[u8], requests: &[Request<'_>]) -> Outcome {
        if !requests.iter().any(Key::is_on) && Toolset::of(visit).is_none() {
            return self.service.batch(visit, body, requests).await;
        }
        crate::batch::one_by_one(requests, async |request| self.message(request).await).await
    }

    async fn session_request(&self, visit: Visit<'_>) -> Outcome {
        self.service.session_request(visit).await
    }
}

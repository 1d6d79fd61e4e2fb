//! The `router` module: one MCP backend for clients of either era, passed through or bridged.

mod session_id;

use toolweir_mcp::guard::{self, legacy_version};
use toolweir_mcp::{Era, Refusal, Version, header, method};

pub use self::session_id::ClientSession;
use crate::answer::{Answer, Outcome};
use crate::bridge;
use crate::request::{Request, Visit};
use crate::runtime::{Edit, field};
use crate::service::{Service, StartError};
use crate::tasks::takes_tasks;
use crate::toolset::Toolset;
use crate::upstream::{Link, McpServer, Original, Session, Wish};
use crate::worker::{Sealer, Worker};

pub struct Router {
    server: McpServer,
    sealer: Sealer,
}

impl Service for Router {
    fn start(worker: &Worker, _: Option<&'static [u8]>) -> Result<Self, StartError> {
        let backend = worker.settings.transparent_backend();
        let backend =
            backend.ok_or(StartError::Unsuited("the router module takes exactly one MCP backend, with no prefix"))?;
        Ok(Self { server: McpServer::new(worker, backend, true)?, sealer: Sealer::new(worker)? })
    }

    async fn message(&self, request: &Request<'_>) -> Outcome {
        self.route(request.visit, request.era(), Original::of(request)).await
    }

    async fn batch(&self, visit: Visit<'_>, body: &[u8], requests: &[Request<'_>]) -> Outcome {
        Box::pin(self.route(visit, Era::Legacy, Original { body, requests })).await
    }

    async fn session_request(&self, visit: Visit<'_>) -> Outcome {
        Toolset::require_transparent(visit)?;
        Box::pin(self.route(visit, Era::Legacy, Original::BODILESS)).await
    }
}

impl Router {
    async fn route(&self, visit: Visit<'_>, era: Era, original: Original<'_>) -> Outcome {
        visit.trail().backend(&self.server.name);
        let greeting = original
            .alone()
            .is_some_and(|request| matches!(&*request.message.method, method::INITIALIZE | method::DISCOVER));
        let session = if era == Era::Legacy && !greeting { ClientSession::open(visit, &self.sealer)? } else { None };
        // A client stays bridged even if the server has learnt its era since, for it has no session there.
        let wanted = if matches!(session, Some(ClientSession::Bridged(_))) { Era::Modern } else { era };
        let is_derived = original.alone().is_some_and(|request| request.is_derived);
        let work = async |link: &Link<'_>| match (era, link.era) {
            (Era::Legacy, Era::Legacy) if wanted == Era::Modern => {
                Err(Refusal::SessionNotFound("the server has changed".into()).into())
            }
            (Era::Modern, Era::Modern) | (Era::Legacy, Era::Legacy) if era == Era::Legacy || !is_derived => {
                self.pass(link, original, session.as_ref()).await
            }
            _ => Box::pin(self.bridge(link, original, session.as_ref())).await,
        };
        // A session is a sign that the server speaks its era, whatever another caller was told.
        let greeting = greeting || matches!(session, Some(ClientSession::Passed(_)));
        let has_tasks = original.requests.first().is_some_and(takes_tasks);
        self.server.serve(visit, Wish { greeting, has_tasks, ..Wish::of(wanted) }, work).await
    }

    async fn pass(&self, link: &Link<'_>, original: Original<'_>, session: Option<&ClientSession>) -> Outcome {
        let visit = link.visit;
        let session = (link.era == Era::Legacy).then(|| {
            let version = legacy_version(visit.headers()).unwrap_or(Version::NEWEST_LEGACY);
            match session {
                Some(ClientSession::Passed(session)) => Session { version, ..session.clone() },
                Some(ClientSession::Bridged(_)) | None => {
                    Session { id: None, affinity: visit.worker.unique(), version }
                }
            }
        });
        let reply = link.pass(&self.server.schemas, original, session.as_ref()).await?;
        // The client never sees the server's own session id.
        let issued = reply.headers().text(header::SESSION);
        let hidden: &[_] = if issued.is_some() { &[header::SESSION] } else { &[] };
        let sealed = issued.zip(session).map(|(id, session)| match visit.headers().text(header::SESSION) {
            Some(sealed) if session.id.as_deref() == Some(id) => sealed.to_owned(),
            _ => ClientSession::Passed(Session { id: Some(id.to_owned()), ..session }).seal(visit, &self.sealer),
        });
        if original.alone().is_some_and(|request| request.inspected.get()) {
            let response = Box::pin(link.inspect(reply)).await?;
            return Ok(Answer::Ready(
                sealed.into_iter().fold(response, |response, id| response.with(header::SESSION, id)),
            ));
        }
        let sealed = sealed.as_ref().map(|id| field(header::SESSION, id));
        let edit = Edit { keep: link.returned(), remove: hidden, set: sealed.as_slice() };
        link.hand_over(reply, edit).await
    }

    async fn bridge(&self, link: &Link<'_>, original: Original<'_>, session: Option<&ClientSession>) -> Outcome {
        let client = match session {
            Some(ClientSession::Bridged(client)) => Some(client),
            Some(ClientSession::Passed(_)) | None => None,
        };
        let serve = async |request: &Request<'_>| match link.era {
            Era::Legacy => bridge::to_legacy::serve(&self.server, &self.sealer, link, request).await,
            Era::Modern
                if request.message.method == method::INITIALIZE
                    && request.era() == Era::Legacy
                    && request.message.is_request() =>
            {
                let (client, response) = bridge::legacy_client::initialize(link, request).await?;
                Ok(Answer::Ready(
                    response.with(header::SESSION, ClientSession::Bridged(client).seal(link.visit, &self.sealer)),
                ))
            }
            Era::Modern => {
                let greeted = client.map(|client| client.request(request));
                bridge::to_modern::serve(&self.server, link, greeted.as_ref().unwrap_or(request), None).await
            }
        };
        match original.alone() {
            Some(request) => serve(request).await,
            // A sealed id cannot be revoked, and a modern server has no stream to offer.
            None if original.requests.is_empty() => Err(Refusal::HttpMethod.into()),
            None if client.is_some_and(|client| client.version != Version::V2025_03_26) => {
                Err(guard::NO_BATCHES.into())
            }
            None => Box::pin(crate::batch::one_by_one(original.requests, serve)).await,
        }
    }
}

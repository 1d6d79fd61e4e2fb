//! One transparent MCP server for clients of either era, passed through or bridged.

use std::rc::Rc;

use toolweir_mcp::guard::{self, legacy_version};
use toolweir_mcp::{Era, ListKind, Refusal, Version, header, method};
use toolweir_policy::{Kind as ItemKind, ToolPolicies};
use toolweir_runtime::{
    Answer, CatalogueBytes, Edit, Failure, HttpContext, Outcome, Request, Sealer, StartError, Worker, batch, field,
};

use crate::backend::{Backend, Mode, Owner, Presence};
use crate::bridge::{legacy_client, to_legacy, to_modern};
use crate::client_session::ClientSession;
use crate::definitions::without_claimed;
use crate::filtered::filtered_page;
use crate::lookup::{RecentLists, search_pages};
use crate::sections::Sections;
use crate::upstream::{Link, LinkOptions, McpServer, Original, Session};
use crate::view::{View, list_of};

pub struct Router {
    server: McpServer,
    sealer: Sealer,
    recent: RecentLists,
    /// For the arguments that claims fill, which lists do not show.
    tool_policies: Option<Rc<ToolPolicies>>,
}

impl Backend for Router {
    fn start(worker: &Worker, _: Option<CatalogueBytes>, _: &Sections) -> Result<Self, StartError> {
        let backend = worker.settings.transparent_backend();
        let backend =
            backend.ok_or(StartError::Unsuited("the router module takes exactly one MCP backend, with no prefix"))?;
        Ok(Self {
            server: McpServer::new(worker, backend, true)?,
            sealer: Sealer::new(worker)?,
            recent: RecentLists::default(),
            tool_policies: None,
        })
    }

    fn is_transparent(&self) -> bool {
        true
    }

    fn owner(&self, _: &str) -> Option<Owner<'_>> {
        Some(Owner { backend: 0, rest: None })
    }

    async fn presence(&self, request: &Request<'_>, kind: ItemKind, name: &str) -> Result<Presence, Failure> {
        self.recent.has(&self.reader(), request, list_of(kind), name).await.map(Presence::of)
    }

    async fn serve(&self, request: &Request<'_>, view: View<'_>, mode: Mode) -> Result<Answer, Failure> {
        let filtered = view.filtered_list(request);
        let mode = if filtered.is_some() { Mode::Read } else { mode };
        let answer = self.route(request.context, request.version.era(), Original::of(request, mode)).await?;
        let Some(kind) = filtered else { return Ok(answer) };
        let change = |tool: &str, definition: &str| without_claimed(self.tool_policies.as_ref()?, tool, definition);
        Ok(Answer::Ready(filtered_page(request, answer.into_response()?, kind, view, &|_| Some(0), &change)))
    }

    async fn batch(
        &self,
        context: HttpContext<'_>,
        body: &[u8],
        requests: &[Request<'_>],
    ) -> Option<Result<Answer, Failure>> {
        Some(Box::pin(self.route(context, Era::Legacy, Original::batch(body, requests))).await)
    }

    async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        context.require_transparent_backend()?;
        Box::pin(self.route(context, Era::Legacy, Original::BODILESS)).await
    }
}

impl Router {
    /// Not part of [`Backend::start`], so that the `router` module does not hold this code.
    pub(crate) fn apply_policy(&mut self, worker: &Worker, sections: &Sections) -> Result<(), StartError> {
        self.tool_policies = sections.tool_policies();
        self.server.apply_policy(worker, sections)
    }

    /// The first definition in this caller's list whose name `is_sought`.
    pub(crate) async fn find(
        &self,
        request: &Request<'_>,
        kind: ListKind,
        is_sought: &mut dyn FnMut(&str) -> bool,
    ) -> Result<Option<String>, Failure> {
        search_pages(&self.reader(), request, kind, is_sought).await
    }

    fn reader(&self) -> impl AsyncFn(&Request<'_>) -> Outcome {
        async |request| {
            self.route(request.context, request.version.era(), Original::of(request, Mode::Read)).await?.into_response()
        }
    }

    async fn route(&self, context: HttpContext<'_>, era: Era, original: Original<'_>) -> Result<Answer, Failure> {
        context.record().backend(&self.server.name);
        let is_handshake = original.alone().is_some_and(|request| method::is_handshake(&request.message.method));
        let session =
            if era == Era::Legacy && !is_handshake { ClientSession::open(context, &self.sealer)? } else { None };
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
            _ => Box::pin(self.bridge(link, original, session.as_ref())).await.map(Answer::Ready),
        };
        // A session is a sign that the server speaks its era, whatever another caller was told.
        let is_handshake = is_handshake || matches!(session, Some(ClientSession::Passed(_)));
        let has_tasks = original.requests.first().is_some_and(Request::takes_tasks);
        self.server.serve(context, LinkOptions { is_handshake, has_tasks, ..LinkOptions::of(wanted) }, work).await
    }

    async fn pass(
        &self,
        link: &Link<'_>,
        original: Original<'_>,
        session: Option<&ClientSession>,
    ) -> Result<Answer, Failure> {
        let context = link.context;
        let session = (link.era == Era::Legacy).then(|| {
            let version = legacy_version(context.headers()).unwrap_or(Version::NEWEST_LEGACY);
            match session {
                Some(ClientSession::Passed(session)) => Session { version, ..session.clone() },
                Some(ClientSession::Bridged(_)) | None => {
                    Session { id: None, affinity: context.worker.unique(), version }
                }
            }
        });
        let reply = link.pass(&self.server.schemas, original, session.as_ref()).await?;
        // The client never sees the server's own session id.
        let issued = reply.headers().text(header::SESSION);
        let hidden: &[_] = if issued.is_some() { &[header::SESSION] } else { &[] };
        let sealed = issued.zip(session).map(|(id, session)| match context.headers().text(header::SESSION) {
            Some(sealed) if session.id.as_deref() == Some(id) => sealed.to_owned(),
            _ => ClientSession::Passed(Session { id: Some(id.to_owned()), ..session }).seal(context, &self.sealer),
        });
        if original.mode == Mode::Read {
            let response = Box::pin(link.inspect(reply)).await?;
            return Ok(Answer::Ready(
                sealed.into_iter().fold(response, |response, id| response.with(header::SESSION, id)),
            ));
        }
        let sealed = sealed.as_ref().map(|id| field(header::SESSION, id));
        let edit = Edit { keep: link.returned(), remove: hidden, set: sealed.as_slice() };
        link.pass_reply(reply, edit).await
    }

    async fn bridge(&self, link: &Link<'_>, original: Original<'_>, session: Option<&ClientSession>) -> Outcome {
        let client = match session {
            Some(ClientSession::Bridged(client)) => Some(client),
            Some(ClientSession::Passed(_)) | None => None,
        };
        let serve = async |request: &Request<'_>| match link.era {
            Era::Legacy => to_legacy::serve(&self.server, &self.sealer, link, request).await,
            Era::Modern
                if request.message.method == method::INITIALIZE
                    && request.version.has_sessions()
                    && request.message.is_request() =>
            {
                let (client, response) = legacy_client::initialize(link, request).await?;
                Ok(response.with(header::SESSION, ClientSession::Bridged(client).seal(link.context, &self.sealer)))
            }
            Era::Modern => {
                let greeted = client.map(|client| client.request(request));
                to_modern::serve(&self.server, link, greeted.as_ref().unwrap_or(request), None).await
            }
        };
        match original.alone() {
            Some(request) => serve(request).await,
            // A sealed id cannot be revoked, and a modern server has no stream to offer.
            None if original.requests.is_empty() => Err(Refusal::HttpMethod.into()),
            None if client.is_some_and(|client| client.version != Version::WITH_BATCHES) => {
                Err(guard::NO_BATCHES.into())
            }
            None => Box::pin(batch::one_by_one(original.requests, serve)).await,
        }
    }
}

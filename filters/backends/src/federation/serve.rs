//! Takes each request of a federation to whatever answers it.

use std::rc::Rc;

use toolweir_json::{Value, object};
use toolweir_mcp::{ListKind, Refusal, header, method, tasks};
use toolweir_policy::Kind as ItemKind;
use toolweir_runtime::{Failure, HttpContext, Outcome, Request, Response, join_all};

use super::list::List;
use super::member::Member;
use super::members::Federation;
use crate::backend::Presence;
use crate::bridge::legacy_client::LegacyClient;
use crate::client_session::ClientSession;
use crate::endpoint::own_caching;
use crate::rest::check_params;
use crate::view::{View, list_of};

impl Federation {
    /// This caller's tools on the servers that answer.
    pub async fn tool_lists(&self, request: &Request<'_>) -> Result<Vec<(&Member, Rc<List>)>, Failure> {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let members = self.members_for(request.context);
        Ok(self.lists(&members, greeted.as_ref().unwrap_or(request), ListKind::Tools).await?.lists)
    }

    pub(crate) async fn presence(
        &self,
        request: &Request<'_>,
        kind: ItemKind,
        name: &str,
    ) -> Result<Presence, Failure> {
        if kind == ItemKind::Tool && self.rest.find(name).is_some() {
            return Ok(Presence::Listed);
        }
        let prefixed = self.member_named(name).filter(|member| !member.prefix.is_empty());
        if prefixed.is_some_and(|member| !member.is_reachable(request.context)) {
            return Ok(Presence::OnAnotherServer);
        }
        Ok(Presence::of(self.definition(request, list_of(kind), name).await?.is_some()))
    }

    /// A server's definition, as JSON. That there is none is never said on the word of a list over a second old.
    pub async fn definition(
        &self,
        request: &Request<'_>,
        kind: ListKind,
        name: &str,
    ) -> Result<Option<String>, Failure> {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let request = greeted.as_ref().unwrap_or(request);
        let find = |list: &List| list.find(name).map(|entry| entry.modern.clone());
        if !kind.takes_prefix() {
            let lists = self.lists(&self.members_for(request.context), request, kind).await?.lists;
            return Ok(lists.iter().find_map(|(_, list)| find(list)));
        }
        let Some(member) = self.reachable_member(request.context, name) else { return Ok(None) };
        Ok(find(&self.list_of_member(member, request, kind, Some(name)).await?.value))
    }

    /// What a legacy client said of itself when its session began.
    fn legacy_client(&self, request: &Request<'_>) -> Result<Option<LegacyClient>, Failure> {
        let session = match &self.sealer {
            Some(sealer) if request.version.has_sessions() && request.message.method != method::INITIALIZE => {
                ClientSession::open(request.context, sealer)?
            }
            _ => None,
        };
        Ok(match session {
            Some(ClientSession::Bridged(client)) => Some(client),
            Some(ClientSession::Passed(_)) | None => None,
        })
    }

    /// A legacy client's GET or DELETE. A DELETE closes the sessions that the client's requests have opened.
    pub(crate) async fn session_request(&self, context: HttpContext<'_>) -> Outcome {
        let sealer = self.sealer.as_ref().filter(|_| context.headers().get(":method") == Some(b"DELETE"));
        let session = sealer.map(|sealer| ClientSession::open(context, sealer)).transpose()?.flatten();
        let Some(ClientSession::Bridged(client)) = &session else { return Err(Refusal::HttpMethod.into()) };
        let conversation = client.conversation(context).ok_or(Refusal::HttpMethod)?;
        let servers = self.members.iter().map(|member| &member.server);
        join_all(servers.map(|server| server.end_session(context, conversation))).await;
        Ok(Response::empty(200))
    }

    pub(crate) async fn serve(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let request = greeted.as_ref().unwrap_or(request);
        if request.message.method == method::TOOLS_CALL && request.message.is_request() {
            let name = request.message.called_tool()?;
            if let Some((_, tool)) = self.rest.catalogue().find(name) {
                // The poll of a task comes this way too, and has met no toolset.
                if !request.context.reaches(tool.backend.to_native() as usize) {
                    return Err(Refusal::UnknownTool(name.into()).into());
                }
                check_params(request, tool)?;
                return self.rest.call(request, tool).await;
            }
        }
        Box::pin(self.serve_by_members(request, view)).await
    }

    async fn serve_by_members(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let message = &request.message;
        let name = message.name.as_deref().unwrap_or_default();
        let has_members = !self.members.is_empty();
        let has_more = has_members && !request.context.has_only_tools();
        match &*message.method {
            _ if !message.is_request() => Ok(Response::accepted()),
            method::TOOLS_CALL => {
                self.relay_named(request, name).await?.ok_or_else(|| Refusal::UnknownTool(name.into()).into())
            }
            method::INITIALIZE | method::DISCOVER => self.greet(request).await,
            method::PROMPTS_GET if has_more => {
                self.relay_named(request, name).await?.ok_or_else(|| Refusal::unknown_prompt(name).into())
            }
            method::RESOURCES_READ if has_more => self.read_resource(request, view).await,
            method::COMPLETE if has_more => self.complete(request, view).await,
            method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL
                if has_members && request.version.has_task_extension() =>
            {
                self.relay_task(request).await
            }
            other => match ListKind::listed_by(other).filter(|kind| has_more || *kind == ListKind::Tools) {
                Some(kind) => self.list(request, kind, view).await,
                None => self.rest.endpoint.serve(request, "{}", own_caching(request)),
            },
        }
    }

    /// Sends a call of a tool or prompt to its server, under the name that the server knows. `None` if it has no server.
    async fn relay_named(&self, request: &Request<'_>, name: &str) -> Result<Option<Response>, Failure> {
        let Some(member) = self.reachable_member(request.context, name) else { return Ok(None) };
        let mut own = request.clone();
        own.message.name = name.strip_prefix(&member.prefix).map(|name| name.to_owned().into());
        self.relay(member, &own).await.map(Some)
    }

    async fn complete(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let reference = request.message.param("ref");
        let text = |key| reference.and_then(|reference| reference.get(key)).and_then(Value::as_str);
        if text("type").is_none_or(|kind| kind != "ref/prompt") {
            let uri =
                text("uri").ok_or_else(|| Refusal::InvalidParams("ref must name a prompt or a resource".into()))?;
            return self.relay_by_uri(request, &uri, view).await;
        }
        let name = text("name").unwrap_or_default();
        let member = self.reachable_member(request.context, &name).ok_or_else(|| Refusal::unknown_prompt(&name))?;
        let rewritten = request.rewritten(&["ref"], |params| {
            params.object("ref", |out| {
                out.copy_except(reference, &["name"])
                    .string("name", name.strip_prefix(&member.prefix).unwrap_or_default());
            });
        });
        request.derive(rewritten, async |own| self.relay(member, own).await).await
    }

    /// Answers `initialize` or `server/discover` with what the servers that answer can do between them.
    async fn greet(&self, request: &Request<'_>) -> Outcome {
        let offers = self.lists(&self.members_for(request.context), request, ListKind::Capabilities).await?;
        let offered = |name: &str| offers.lists.iter().any(|(_, offer)| offer.find(name).is_some());
        let capabilities = object(|out| {
            out.raw("tools", "{}");
            for name in ["prompts", "resources", "completions"] {
                if offered(name) && !request.context.has_only_tools() {
                    out.raw(name, "{}");
                }
            }
            if offered(tasks::EXTENSION) && request.version.has_task_extension() {
                out.object("extensions", |out| _ = out.raw(tasks::EXTENSION, "{}"));
            }
        });
        let response = self.rest.endpoint.serve(request, &capabilities, offers.caching)?;
        let Some(sealer) = self.sealer.as_ref().filter(|_| request.version.has_sessions()) else { return Ok(response) };
        let session = ClientSession::Bridged(LegacyClient::greeted(request)?);
        Ok(response.with(header::SESSION, session.seal(request.context, sealer)))
    }
}

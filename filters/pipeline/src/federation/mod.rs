//! One endpoint over any mix of REST services and MCP servers of either era.

mod fetch;
mod kind;
mod links;
mod lists;
mod member;
mod owners;
mod pages;
mod relay;
mod resources;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_json::{Value, object, scan};
use toolweir_mcp::{Era, Refusal, header, method, shown};
use toolweir_settings::Ledger;
use toolweir_state::Rules;

pub use self::kind::Kind;
pub use self::member::{Entry, List, Member, NEW_MS};
use crate::answer::{Answer, Failure, Outcome};
use crate::backends::{Owner, View};
use crate::bridge::legacy_client::LegacyClient;
use crate::endpoint::called_tool;
use crate::ledger::Etcd;
use crate::request::{Request, Visit};
use crate::rest::{Rest, check_params};
use crate::router::ClientSession;
use crate::runtime::{Response, join_all};
use crate::service::{Service, StartError};
use crate::tailor::Tailor;
use crate::tasks::TASKS;
use crate::toolset::Toolset;
use crate::upstream::Store;
use crate::worker::{Sealer, Worker};

pub struct Federation {
    pub rest: Rest,
    /// What the config changes in the definitions of the servers' tools.
    rules: Rc<Rules>,
    /// The MCP servers, in the config's order.
    members: Vec<Member>,
    /// Positions in `members`.
    by_prefix: FxHashMap<String, usize>,
    prefix_lengths: BTreeSet<usize>,
    /// There is one if there is a member.
    sealer: Option<Sealer>,
}

impl Federation {
    pub fn start(worker: &Worker, catalogue: Option<&'static [u8]>, rules: Rc<Rules>) -> Result<Self, StartError> {
        let servers = worker.settings.backends.iter().enumerate().filter(|(_, backend)| backend.mcp.is_some());
        let store: Option<Rc<dyn Store>> = match &worker.settings.ledger {
            Some(Ledger::Etcd(pool)) => Some(Rc::new(Etcd::new(worker, pool)?)),
            Some(Ledger::Memory) | None => None,
        };
        let members: Vec<_> = servers
            .map(|(position, backend)| Member::new(worker, position, backend, store.clone()))
            .collect::<Result<_, _>>()?;
        let sealer = (!members.is_empty()).then(|| Sealer::new(worker)).transpose()?;
        let by_prefix = members.iter().map(|member| member.prefix.clone()).zip(0..).collect();
        let prefix_lengths = members.iter().map(|member| member.prefix.len()).collect();
        Ok(Self { rest: Rest::start(worker, catalogue)?, rules, members, by_prefix, prefix_lengths, sealer })
    }

    pub fn owner(&self, tool: &str) -> Option<Owner> {
        match self.rest.catalogue.find(tool) {
            Some(found) => Some(Owner { backend: found.1.backend.to_native() as usize, rest: Some(found) }),
            None => self.member_named(tool).map(|member| Owner { backend: member.position, rest: None }),
        }
    }

    /// The server with the longest prefix that a tool's or prompt's name starts with.
    pub fn member_named(&self, name: &str) -> Option<&Member> {
        let position = self.prefix_lengths.iter().rev().find_map(|&length| self.by_prefix.get(name.get(..length)?));
        self.members.get(*position?)
    }

    /// The servers that a request may reach.
    fn members_for<'a>(&'a self, visit: Visit<'_>) -> Vec<&'a Member> {
        self.members.iter().filter(|member| is_reachable(visit, member)).collect()
    }

    fn reachable_member(&self, visit: Visit<'_>, name: &str) -> Option<&Member> {
        self.member_named(name).filter(|member| is_reachable(visit, member))
    }

    /// This caller's tools on the servers that answer.
    pub async fn tool_lists(&self, request: &Request<'_>) -> Result<Vec<(&Member, Rc<List>)>, Failure> {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let members = self.members_for(request.visit);
        Ok(self.lists(&members, greeted.as_ref().unwrap_or(request), Kind::Tools).await?.lists)
    }

    /// See [`Backends::definition`](crate::backends::Backends::definition).
    pub async fn definition(&self, request: &Request<'_>, kind: Kind, name: &str) -> Result<Option<String>, Failure> {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let request = greeted.as_ref().unwrap_or(request);
        let find = |list: &List| list.find(name).map(|entry| entry.modern.clone());
        if !kind.takes_prefix() {
            let lists = self.lists(&self.members_for(request.visit), request, kind).await?.lists;
            return Ok(lists.iter().find_map(|(_, list)| find(list)));
        }
        let Some(member) = self.reachable_member(request.visit, name) else { return Ok(None) };
        Ok(find(&member.list(self, request, kind, Some(name)).await?.value))
    }

    /// What a legacy client said of itself when its session began.
    fn legacy_client(&self, request: &Request<'_>) -> Result<Option<LegacyClient>, Failure> {
        let session = match &self.sealer {
            Some(sealer) if request.era() == Era::Legacy && request.message.method != method::INITIALIZE => {
                ClientSession::open(request.visit, sealer)?
            }
            _ => None,
        };
        Ok(match session {
            Some(ClientSession::Bridged(client)) => Some(client),
            Some(ClientSession::Passed(_)) | None => None,
        })
    }

    /// A legacy client's GET or DELETE. A DELETE closes the sessions that the client's requests have opened.
    pub async fn session_request(&self, visit: Visit<'_>) -> Outcome {
        let sealer = self.sealer.as_ref().filter(|_| visit.headers().get(":method") == Some(b"DELETE"));
        let session = sealer.map(|sealer| ClientSession::open(visit, sealer)).transpose()?.flatten();
        let Some(ClientSession::Bridged(client)) = &session else { return Err(Refusal::HttpMethod.into()) };
        let conversation = client.conversation(visit).ok_or(Refusal::HttpMethod)?;
        let servers = self.members.iter().map(|member| &member.server);
        join_all(servers.map(|server| server.end_session(visit, conversation))).await;
        Ok(Answer::Ready(Response::empty(200)))
    }

    pub async fn serve(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let client = self.legacy_client(request)?;
        let greeted = client.as_ref().map(|client| client.request(request));
        let request = greeted.as_ref().unwrap_or(request);
        if request.message.method == method::TOOLS_CALL && request.message.is_request() {
            let name = called_tool(request)?;
            if let Some((_, tool)) = self.rest.catalogue.find(name) {
                // The poll of a task comes this way too, and has met no toolset.
                if !Toolset::reaches(request.visit, tool.backend.to_native() as usize) {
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
        let has_more = has_members && !Toolset::has_only_tools(request.visit);
        match &*message.method {
            _ if !message.is_request() => Ok(Answer::accepted()),
            method::TOOLS_CALL => {
                self.relay_named(request, name).await?.ok_or_else(|| Refusal::UnknownTool(name.into()).into())
            }
            method::INITIALIZE | method::DISCOVER => self.greet(request).await,
            method::PROMPTS_GET if has_more => {
                self.relay_named(request, name).await?.ok_or_else(|| unknown_prompt(name).into())
            }
            method::RESOURCES_READ if has_more => self.read_resource(request, view).await,
            "completion/complete" if has_more => self.complete(request, view).await,
            "tasks/get" | "tasks/update" | "tasks/cancel" if has_members && request.era() == Era::Modern => {
                self.relay_task(request).await
            }
            other => match Kind::listed_by(other).filter(|kind| has_more || *kind == Kind::Tools) {
                Some(kind) => self.list(request, kind, view).await,
                None => self.rest.endpoint.serve(request, "{}"),
            },
        }
    }

    /// Sends a call of a tool or prompt to its server, under the name that the server knows. `None` if it has no server.
    async fn relay_named(&self, request: &Request<'_>, name: &str) -> Result<Option<Answer>, Failure> {
        let Some(member) = self.reachable_member(request.visit, name) else { return Ok(None) };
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
        let member = self.reachable_member(request.visit, &name).ok_or_else(|| unknown_prompt(&name))?;
        let rewritten = request.rewritten(&["ref"], |params| {
            params.object("ref", |out| {
                out.copy_except(reference, &["name"])
                    .string("name", name.strip_prefix(&member.prefix).unwrap_or_default());
            });
        });
        let document = scan(rewritten.as_bytes()).map_err(Refusal::from)?;
        self.relay(member, &request.derived(&document)?).await
    }

    /// Answers `initialize` or `server/discover` with what the servers that answer can do between them.
    async fn greet(&self, request: &Request<'_>) -> Outcome {
        let offers = self.lists(&self.members_for(request.visit), request, Kind::Capabilities).await?;
        let offered = |name: &str| offers.lists.iter().any(|(_, offer)| offer.find(name).is_some());
        let capabilities = object(|out| {
            out.raw("tools", "{}");
            ["prompts", "resources", "completions"]
                .into_iter()
                .filter(|name| offered(name) && !Toolset::has_only_tools(request.visit))
                .for_each(|name| _ = out.raw(name, "{}"));
            if offered(TASKS) && request.era() == Era::Modern {
                out.object("extensions", |out| _ = out.raw(TASKS, "{}"));
            }
        });
        match (self.rest.endpoint.serve_as(request, &capabilities, offers.caching)?, &self.sealer) {
            (Answer::Ready(response), Some(sealer)) if request.era() == Era::Legacy => {
                let session = ClientSession::Bridged(LegacyClient::greeted(request)?);
                Ok(Answer::Ready(response.with(header::SESSION, session.seal(request.visit, sealer))))
            }
            (answer, _) => Ok(answer),
        }
    }
}

/// Whether the endpoint has the server, and the server has the caller's tenant.
fn is_reachable(visit: Visit<'_>, member: &Member) -> bool {
    Toolset::reaches(visit, member.position) && Tailor::serves(visit, &member.server.name)
}

pub fn unknown_prompt(name: &str) -> Refusal {
    Refusal::InvalidParams(format!("there is no prompt {}", shown(name)))
}

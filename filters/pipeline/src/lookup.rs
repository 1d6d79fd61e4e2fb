//! Finding one tool, prompt or resource in the list that its MCP server gives the caller.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use toolweir_json::{Value, quoted, scan, scan_reply};
use toolweir_mcp::header::{IDEMPOTENCY_KEY, SESSION};
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::Error;
use toolweir_mcp::{Era, Refusal, Roles, meta_key};
use toolweir_policy::Kind as ItemKind;
use toolweir_seal::{Digest, Digester};

use crate::answer::{Answer, Failure, Fault};
use crate::backends::Backends;
use crate::federation::{Kind, NEW_MS, unknown_prompt};
use crate::request::Request;
use crate::service::Service;
use crate::tailor::Tailor;
use crate::toolset::Toolset;

const MAX_PAGES: usize = 1000;
const MAX_RECENT: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Listed,
    Missing,
    /// The name has the prefix of a server that this request may not reach, and so cannot ask.
    OnAnotherServer,
}

/// A transparent server's lists are not kept, and each made-up name would have it send the whole of one again.
#[derive(Default)]
pub struct RecentLists(RefCell<Vec<RecentList>>);

struct RecentList {
    asker: Digest,
    until_ms: u64,
    names: FxHashSet<String>,
}

/// A module's backends, as far as names go.
pub(crate) trait Lookup {
    /// Whether this caller's list has a tool or prompt.
    async fn presence(
        &self,
        recent: &RecentLists,
        request: &Request<'_>,
        kind: ItemKind,
        name: &str,
    ) -> Result<Presence, Failure>;
}

impl Backends {
    /// The definition, as JSON. That there is none is never said on the word of a list over a second old.
    pub async fn definition(&self, request: &Request<'_>, kind: Kind, name: &str) -> Result<Option<String>, Failure> {
        match self {
            Self::Own(federation) => federation.definition(request, kind, name).await,
            Self::Transparent(router) => search_pages(&**router, request, kind, &mut |found| found == name).await,
        }
    }
}

impl Lookup for Backends {
    async fn presence(
        &self,
        recent: &RecentLists,
        request: &Request<'_>,
        kind: ItemKind,
        name: &str,
    ) -> Result<Presence, Failure> {
        let federation = match self {
            Self::Transparent(router) => return recent.presence(&**router, request, kind, name).await,
            Self::Own(federation) => federation,
        };
        if kind == ItemKind::Tool && self.is_rest_tool(name) {
            return Ok(Presence::Listed);
        }
        let visit = request.visit;
        if let Some(member) = federation.member_named(name).filter(|member| !member.prefix.is_empty())
            && !(Toolset::reaches(visit, member.position) && Tailor::serves(visit, &member.server.name))
        {
            return Ok(Presence::OnAnotherServer);
        }
        Ok(Presence::of(federation.definition(request, list_of(kind), name).await?.is_some()))
    }
}

impl Presence {
    pub fn of(is_listed: bool) -> Self {
        if is_listed { Self::Listed } else { Self::Missing }
    }
}

impl RecentLists {
    /// [`Lookup::presence`], for the transparent server behind `router`.
    pub async fn presence(
        &self,
        router: &impl Service,
        request: &Request<'_>,
        kind: ItemKind,
        name: &str,
    ) -> Result<Presence, Failure> {
        let worker = request.visit.worker;
        let asker = asker(request, list_of(kind));
        let now = worker.now_ms();
        self.0.borrow_mut().retain(|list| now < list.until_ms);
        if let Some(list) = self.0.borrow().iter().find(|list| list.asker == asker) {
            return Ok(Presence::of(list.names.contains(name)));
        }
        let mut names = FxHashSet::default();
        let mut is_sought = |found: &str| names.insert(found.to_owned()) && found == name;
        let is_listed = search_pages(router, request, list_of(kind), &mut is_sought).await?.is_some();
        let mut recent = self.0.borrow_mut();
        if !is_listed && recent.len() < MAX_RECENT {
            recent.push(RecentList { asker, until_ms: worker.now_ms() + NEW_MS, names });
        }
        Ok(Presence::of(is_listed))
    }
}

/// The answer for what does not exist.
pub fn unknown(kind: ItemKind, name: &str) -> Refusal {
    match kind {
        ItemKind::Tool => Refusal::UnknownTool(name.to_owned()),
        ItemKind::Prompt => unknown_prompt(name),
        ItemKind::Resource => Refusal::UnknownResource(name.to_owned()),
    }
}

fn list_of(kind: ItemKind) -> Kind {
    match kind {
        ItemKind::Tool => Kind::Tools,
        ItemKind::Prompt => Kind::Prompts,
        ItemKind::Resource => Kind::Resources,
    }
}

/// Names all that could make the server give one request another list than the next.
fn asker(request: &Request<'_>, kind: Kind) -> Digest {
    let (mut digest, headers) = (Digester::default(), request.visit.headers());
    digest.add(&request.visit.caller().unwrap_or_default().0).add(&[kind as u8, request.version as u8]);
    digest.add(request.client.capabilities.as_bytes()).add(headers.get(SESSION).unwrap_or_default());
    headers
        .of(Roles::UNREAD | Roles::CREDENTIAL)
        .fold(&mut digest, |digest, (name, value)| digest.add(name).add(value))
        .finish()
}

/// The first definition whose name `is_sought`.
async fn search_pages(
    router: &impl Service,
    request: &Request<'_>,
    kind: Kind,
    is_sought: &mut dyn FnMut(&str) -> bool,
) -> Result<Option<String>, Failure> {
    let backend = request.visit.worker.settings.transparent_backend().map_or("", |backend| &backend.name);
    let failed = |fault| Failure::backend(backend, fault, false);
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let Some(page) = page(router, request, kind, cursor.as_deref()).await? else { return Ok(None) };
        let document = scan_reply(&page, 4).map_err(|_| failed(Fault::NotMcp))?;
        let result = match document.root().get("error").map(Error) {
            Some(error) if error.code() == code::METHOD_NOT_FOUND => return Ok(None),
            Some(error) => return Err(failed(Fault::rpc(200, error))),
            None => document.root().get("result").ok_or_else(|| failed(Fault::NotMcp))?,
        };
        let mut items = result.get(kind.list_key()).into_iter().flat_map(Value::items);
        let found =
            items.find(|item| item.get(kind.name_key()).and_then(Value::as_str).is_some_and(|name| is_sought(&name)));
        let next = result.get("nextCursor").filter(|next| !next.is_null()).map(|next| next.raw().to_owned());
        if found.is_some() || next.is_none() {
            return Ok(found.map(|found| found.raw().to_owned()));
        }
        if std::mem::replace(&mut cursor, next) == cursor {
            break;
        }
    }
    Err(failed(Fault::Other(format!("gave a {} that does not end", kind.method()))))
}

/// The answer that the client would get if it asked for this page now. `None` if the server lacks the method.
async fn page(
    router: &impl Service,
    request: &Request<'_>,
    kind: Kind,
    cursor: Option<&str>,
) -> Result<Option<Vec<u8>>, Failure> {
    let visit = request.visit;
    let text = rpc::request(Some(&quoted(&visit.worker.unique())), kind.method(), |params| {
        cursor.iter().for_each(|cursor| _ = params.raw("cursor", cursor));
        params.object("_meta", |meta| {
            meta.copy_if(request.message.meta.object, &|key| key.starts_with(meta_key::PREFIX));
        });
    });
    let document = scan(text.as_bytes()).map_err(Refusal::from)?;
    let asking = request.derived(&document)?;
    asking.inspected.set(true);
    // The client's key is for its call alone.
    let key = visit.headers().get(IDEMPOTENCY_KEY).map(|_| visit.worker.unique());
    match visit.exchange.aside(visit.exchange.tracked(key, Box::pin(router.message(&asking)))).await.0 {
        Ok(Answer::Ready(page)) => Ok(Some(page.body)),
        Ok(Answer::Passed) => Ok(None),
        Err(Failure::Backend(failure)) => match failure.fault.status_and_code() {
            (_, Some(code::METHOD_NOT_FOUND)) => Ok(None),
            (Some(404), _) if request.era() == Era::Legacy && failure.verbatim.is_some() => {
                Err(Refusal::SessionNotFound("the server has ended it".into()).into())
            }
            _ => Err(Failure::Backend(failure).before_the_call()),
        },
        Err(failure) => Err(failure),
    }
}

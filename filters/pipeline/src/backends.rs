//! What lies behind the gateway's stages: one transparent MCP server, or a federation of any mix.

use std::rc::Rc;

use toolweir_catalogue::ArchivedTool;
use toolweir_json::{Value, scan_reply};
use toolweir_mcp::{Era, rpc};
use toolweir_policy::Kind as ItemKind;
use toolweir_state::Rules;

use crate::answer::{Answer, Outcome};
use crate::federation::{Federation, Kind};
use crate::policy::without_claimed;
use crate::request::{Request, Visit};
use crate::router::Router;
use crate::runtime::Response;
use crate::service::{Service, StartError};
use crate::spelling::Spelling;
use crate::worker::Worker;

pub enum Backends {
    Transparent(Box<Router>),
    Own(Box<Federation>),
}

/// Where a tool's calls go.
#[derive(Clone, Copy)]
pub struct Owner {
    /// A position in the settings' backends.
    pub backend: usize,
    /// A REST tool, with its position in the catalogue.
    pub rest: Option<(usize, &'static ArchivedTool)>,
}

/// What one caller is shown.
#[derive(Clone, Copy, Default)]
pub struct View<'a> {
    /// With this, lists have only what it accepts, and are private.
    pub visible: Option<&'a dyn Fn(Listed<'_>) -> bool>,
    /// Definitions that come before all others in `tools/list`.
    pub first: &'a [&'a str],
    /// With this, a server is asked for a resource only if it accepts that.
    pub readable: Option<&'a dyn Fn(Listed<'_>) -> bool>,
}

#[derive(Debug, Clone, Copy)]
pub struct Listed<'a> {
    pub kind: Kind,
    /// A name with its prefix, a URI or a URI template.
    pub name: &'a str,
    pub backend: usize,
}

impl Listed<'_> {
    pub fn item_kind(self) -> ItemKind {
        match self.kind {
            Kind::Tools => ItemKind::Tool,
            Kind::Prompts => ItemKind::Prompt,
            Kind::Resources | Kind::Templates | Kind::Capabilities => ItemKind::Resource,
        }
    }

    /// Tells the check of the config's spelling that a server lists this.
    pub fn note(self, visit: Visit<'_>) {
        if let Some(spelling) = Spelling::of(visit) {
            spelling.note_listed(visit, self.item_kind(), self.name);
        }
    }
}

impl Backends {
    pub fn start(worker: &Worker, catalogue: Option<&'static [u8]>, rules: Rc<Rules>) -> Result<Self, StartError> {
        Ok(match worker.settings.transparent_backend() {
            Some(_) => Self::Transparent(Box::new(Router::start(worker, catalogue)?)),
            None => Self::Own(Box::new(Federation::start(worker, catalogue, rules)?)),
        })
    }

    /// The backend that a tool of this name would belong to. An MCP server may turn out not to have it.
    pub fn owner(&self, tool: &str) -> Option<Owner> {
        match self {
            Self::Transparent(_) => Some(Owner { backend: 0, rest: None }),
            Self::Own(federation) => federation.owner(tool),
        }
    }

    pub fn is_rest_tool(&self, name: &str) -> bool {
        self.owner(name).is_some_and(|owner| owner.rest.is_some())
    }

    pub async fn serve(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let router = match self {
            Self::Own(federation) => return federation.serve(request, view).await,
            Self::Transparent(router) => router,
        };
        let filter = view.visible.zip(Kind::listed_by(&request.message.method));
        request.inspected.update(|inspected| inspected || filter.is_some());
        Ok(match (router.message(request).await?, filter) {
            (Answer::Ready(response), Some((visible, kind))) => {
                Answer::Ready(filtered(request, response, kind, visible))
            }
            (answer, _) => answer,
        })
    }
}

/// A page of a list, less what the caller may not see.
pub fn filtered(
    request: &Request<'_>,
    response: Response,
    kind: Kind,
    visible: &dyn Fn(Listed<'_>) -> bool,
) -> Response {
    let Ok(document) = scan_reply(&response.body, 4) else { return response };
    let Some(result) = document.root().get("result") else { return response };
    let shown = |item: &Value<'_>| {
        let Some(name) = item.get(kind.name_key()).map(Value::text) else { return false };
        let listed = Listed { kind, name: &name, backend: 0 };
        listed.note(request.visit);
        visible(listed)
    };
    let write = |out: &mut String, item: Value<'_>| {
        let tool = item.get("name").filter(|_| kind == Kind::Tools);
        let hidden = tool.and_then(|tool| without_claimed(request.visit.worker, &tool.text(), item.raw()));
        out.push_str(hidden.as_deref().unwrap_or(item.raw()));
    };
    let page = rpc::result(request.id(), |out| {
        let items = result.get(kind.list_key()).into_iter().flat_map(Value::items).filter(shown);
        out.copy_except(Some(result), &[kind.list_key(), "cacheScope"]).array(kind.list_key(), items, write);
        if request.era() == Era::Modern {
            out.string("cacheScope", "private");
        }
    });
    Response { body: page.into_bytes(), ..response }
}

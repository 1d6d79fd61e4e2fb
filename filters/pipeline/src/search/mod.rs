//! The stage that serves `search_tools`, `call_tool` and `call_read_tool`.

mod recent;
mod slices;

use std::rc::Rc;

use toolweir_catalogue::Effect;
use toolweir_json::{Value, scan, scan_reply, write_string};
use toolweir_mcp::{Era, Refusal, method, shown};
use toolweir_search::own_tools::{self, CALL, CALL_READ, SEARCH};
use toolweir_search::{Baked, Keywords, rank};
use toolweir_settings::names::state;
use wildmatch::WildMatch;

use crate::answer::{Answer, Failure, Outcome};
use crate::backends::{Listed, View};
use crate::endpoint::called_tool;
use crate::federation::{Federation, Kind, List, Member};
use crate::request::Request;
use crate::service::StartError;
use crate::trail::Ending;

/// Without this, a model takes a tool that it did not find for one that does not exist.
const INCOMPLETE: &str = r#","incomplete":"A server did not answer, so its tools were not searched. Try again later.""#;

pub struct Search {
    baked: Baked<'static>,
    /// Whether `tools/list` has only search's own tools and the pinned ones.
    hides: bool,
    pinned: Vec<WildMatch>,
    /// For the tools of MCP servers.
    keywords: Keywords,
}

impl Search {
    pub fn new(settings: &toolweir_settings::Search, federation: &Federation) -> Result<Self, StartError> {
        let baked = Baked::open(federation.rest.catalogue.search_index());
        Ok(Self {
            baked: baked.ok_or(StartError::Unsuited("search needs a catalogue that was compiled with `search`"))?,
            hides: settings.only,
            pinned: settings.pinned.iter().map(|glob| WildMatch::new(glob)).collect(),
            keywords: Keywords::new(&settings.keywords),
        })
    }

    /// `view` is what this caller may find, and `next` every stage that a direct call goes through.
    pub async fn message(
        &self,
        federation: &Federation,
        request: &Request<'_>,
        view: View<'_>,
        next: impl AsyncFn(&Request<'_>, View<'_>) -> Outcome,
    ) -> Outcome {
        let findable = |tool: Listed<'_>| !self.owns(tool.name) && view.visible.is_none_or(|visible| visible(tool));
        let tools = Tools { federation, request, findable: &findable };
        match &*request.message.method {
            method::TOOLS_LIST => {
                let first: Vec<&str> = own_tools::added(self.hides).iter().map(|(_, definition)| *definition).collect();
                let pinned = |tool: Listed<'_>| self.pins(tool.name) && findable(tool);
                next(
                    request,
                    View { visible: if self.hides { Some(&pinned) } else { view.visible }, first: &first, ..view },
                )
                .await
            }
            method::TOOLS_CALL if request.message.is_request() => match called_tool(request)? {
                SEARCH => Box::pin(self.search(tools)).await,
                CALL | CALL_READ if self.hides => {
                    Box::pin(self.call_by_name(tools, async |direct| next(direct, view).await)).await
                }
                name => {
                    self.count_miss(request, name);
                    next(request, view).await
                }
            },
            _ => next(request, view).await,
        }
    }

    async fn search(&self, tools: Tools<'_>) -> Outcome {
        let Tools { federation, request, findable } = tools;
        request.visit.trail().tool_is_listed();
        let search = match own_tools::Search::read(request.message.arguments) {
            Ok(search) => search,
            Err(error) => return Ok(tools.error(&error.to_string())),
        };
        let lists = federation.tool_lists(request).await?;
        for (_, list) in &lists {
            self.index(&request.visit.worker.io, list).await;
        }
        let live: Vec<_> = lists.iter().map(|(_, list)| list.search_index.borrow()).collect();
        let segments: Vec<_> =
            [&self.baked.segment].into_iter().chain(live.iter().flat_map(|slices| slices.iter())).collect();
        let ranked = rank(&search.query, self.baked.table, &segments).filter_map(|position| tools.at(&lists, position));
        let found = ranked.filter(|(tool, _)| findable(*tool)).take(search.limit);
        let (names, definitions): (Vec<_>, Vec<_>) = found.map(|(tool, definition)| (tool.name, definition)).unzip();

        request.visit.worker.count("searches", &[]);
        if names.is_empty() {
            request.visit.worker.count("empty_searches", &[]);
        }
        recent::remember(request.visit, &names);
        let caveat = if lists.len() < federation.server_count(request.visit) { INCOMPLETE } else { "" };
        let found = [r#"{"tools":["#, &definitions.join(","), "]", caveat, "}"].concat();
        Ok(federation.rest.endpoint.result(request, |result| {
            let content = result.key("content");
            content.push_str(r#"[{"type":"text","text":"#);
            write_string(content, &found);
            content.push_str("}]");
            result.raw("structuredContent", &found);
        }))
    }

    /// Makes the request that a direct call would be, and hands it to `next`.
    async fn call_by_name(&self, tools: Tools<'_>, next: impl AsyncFn(&Request<'_>) -> Outcome) -> Outcome {
        let request = tools.request;
        let own_tools::Call { name, arguments } = match own_tools::Call::read(request.message.arguments) {
            Ok(call) => call,
            Err(error) => return Ok(tools.error(&error.to_string())),
        };
        if request.message.name.as_deref() == Some(CALL_READ) && !tools.is_read_only(&name).await? {
            return Ok(tools.error(&format!("there is no read-only tool {}; {CALL} calls the others", shown(&name))));
        }
        let direct = request.rewritten(&["name", "arguments"], |params| {
            params.string("name", &name).raw("arguments", arguments.map_or("{}", Value::raw));
        });
        let document = scan(direct.as_bytes()).map_err(Refusal::from)?;
        request.visit.exchange.publish_for_log(state::NAME, &name);
        request.visit.trail().tool(&name);
        self.count_miss(request, &name);
        match next(&request.derived(&document)?).await {
            // The name was an argument, so the fault is one for the model to see.
            Err(Failure::Refused(Refusal::UnknownTool(_))) => {
                request.visit.trail().end(Ending::UnknownTool);
                Ok(tools.error(&format!("there is no tool {}; find one with {SEARCH}", shown(&name))))
            }
            outcome => outcome,
        }
    }

    fn count_miss(&self, request: &Request<'_>, name: &str) {
        if !self.pins(name) && recent::was_missed(request.visit, name) {
            request.visit.worker.count("search_misses", &[]);
        }
    }

    fn pins(&self, name: &str) -> bool {
        self.pinned.iter().any(|glob| glob.matches(name))
    }

    fn owns(&self, name: &str) -> bool {
        own_tools::added(self.hides).iter().any(|(own, _)| *own == name)
    }
}

/// The tools of every backend, as one request sees them.
#[derive(Clone, Copy)]
struct Tools<'a> {
    federation: &'a Federation,
    request: &'a Request<'a>,
    findable: &'a dyn Fn(Listed<'_>) -> bool,
}

impl Tools<'_> {
    /// A tool and its definition, counting through the catalogue and then through `lists`.
    fn at<'l>(self, lists: &'l [(&Member, Rc<List>)], position: usize) -> Option<(Listed<'l>, &'l str)> {
        let (catalogue, era, kind) = (self.federation.rest.catalogue, self.request.era(), Kind::Tools);
        if let Some(tool) = catalogue.tools().get(position) {
            let listed = Listed { kind, name: &tool.name, backend: tool.backend.to_native() as usize };
            return Some((listed, catalogue.definition(position, era == Era::Legacy)));
        }
        let mut position = position - catalogue.tools().len();
        for (member, list) in lists {
            match list.entries.get(position) {
                Some(tool) => {
                    return Some((Listed { kind, name: &tool.name, backend: member.position }, tool.definition(era)));
                }
                None => position -= list.entries.len(),
            }
        }
        None
    }

    /// A tool that the caller may not find gets the answer of one that does not exist.
    async fn is_read_only(self, name: &str) -> Result<bool, Failure> {
        let Some(owner) = self.federation.owner(name) else { return Ok(false) };
        let is_visible = (self.findable)(Listed { kind: Kind::Tools, name, backend: owner.backend });
        if let Some((_, tool)) = owner.rest {
            return Ok(is_visible && tool.effect.get() == Effect::Read);
        }
        // A hidden tool is looked up under a name that none has, so that it fails as a missing one would.
        let sought = [name, if is_visible { "" } else { "\0" }].concat();
        let tool = self.federation.definition(self.request, Kind::Tools, &sought).await?.filter(|_| is_visible);
        let definition = tool.as_ref().and_then(|tool| scan_reply(tool.as_bytes(), 2).ok());
        let hint =
            definition.and_then(|definition| definition.root().path(&["annotations", "readOnlyHint"])?.as_bool());
        Ok(hint == Some(true))
    }

    fn error(self, text: &str) -> Answer {
        self.request.visit.trail().end(Ending::BadArguments);
        self.federation.rest.tool_error(self.request, text)
    }
}

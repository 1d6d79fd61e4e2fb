//! The stage that serves `search_tools`, `call_tool` and `call_read_tool`.

mod recent;
mod slices;
mod tools;

use toolweir_backends::{Backends, Federation, Listed, View};
use toolweir_json::{Value, write_string};
use toolweir_mcp::{Refusal, method, shown};
use toolweir_runtime::{Ending, Failure, Outcome, Request, StartError};
use toolweir_search::own_tools::{self, CALL, CALL_READ, SEARCH};
use toolweir_search::{Baked, Keywords, rank};
use toolweir_settings::names::state;
use wildmatch::WildMatch;

use self::slices::complete_index;
use self::tools::Tools;
use crate::stage::{Handled, Next, Setup, Stage};

/// Without this, a model takes a tool that it did not find for one that does not exist.
const INCOMPLETE: &str = r#","incomplete":"A server did not answer, so its tools were not searched. Try again later.""#;

/// For each endpoint, its search if it has one.
pub struct Search(Vec<Option<EndpointSearch>>);

struct EndpointSearch {
    /// Whether `tools/list` has only search's own tools and the pinned ones.
    hides: bool,
    pinned: Vec<WildMatch>,
    /// For the tools of MCP servers.
    keywords: Keywords,
}

impl Stage<Backends> for Search {
    fn start(Setup { worker, sections, backend }: Setup<'_, Backends>) -> Result<Option<Self>, StartError> {
        let only = sections.endpoints.is_empty().then_some(&worker.settings.search);
        let settings = sections.endpoints.iter().map(|endpoint| &endpoint.search).chain(only);
        let searches: Vec<_> = settings.map(|settings| settings.as_ref().map(EndpointSearch::new)).collect();
        let Some(federation) = backend.federation().filter(|_| searches.iter().any(Option::is_some)) else {
            return Ok(None);
        };
        baked(federation).ok_or(StartError::Unsuited("search needs a catalogue that was compiled with `search`"))?;
        Ok(Some(Self(searches)))
    }

    fn concerns(&self, request: &Request<'_>, _: &Backends) -> bool {
        matches!(&*request.message.method, method::TOOLS_LIST | method::TOOLS_CALL) && self.of(request).is_some()
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        match self.of(request).zip(next.backend().federation()) {
            Some((search, federation)) => search.serve(federation, request, next).await,
            None => next.forward(request).await,
        }
    }
}

impl Search {
    fn of(&self, request: &Request<'_>) -> Option<&EndpointSearch> {
        self.0.get(request.context.endpoint_position())?.as_ref()
    }
}

/// The index of the catalogue's tools. Opening it takes no time to speak of.
fn baked(federation: &Federation) -> Option<Baked<'_>> {
    Baked::open(federation.rest.catalogue().search_index())
}

impl EndpointSearch {
    fn new(settings: &toolweir_settings::Search) -> Self {
        Self {
            hides: settings.only,
            pinned: settings.pinned.iter().map(|glob| WildMatch::new(glob)).collect(),
            keywords: Keywords::new(&settings.keywords),
        }
    }

    /// A call meets all later stages, whether or not it came through `call_tool`.
    async fn serve(
        &self,
        federation: &Federation,
        request: &Request<'_>,
        next: impl Next<Backends>,
    ) -> Result<Handled, Failure> {
        let view = next.view();
        let findable = |tool: Listed<'_>| !self.owns(tool.name) && view.shows(tool);
        let tools = Tools { federation, request, findable: &findable };
        match &*request.message.method {
            method::TOOLS_LIST => {
                let first: Vec<&str> = own_tools::added(self.hides).iter().map(|(_, definition)| *definition).collect();
                let pinned = |tool: Listed<'_>| self.pins(tool.name) && findable(tool);
                let view =
                    View { visible: if self.hides { Some(&pinned) } else { view.visible }, first: &first, ..view };
                next.forward_with(request, view).await
            }
            method::TOOLS_CALL if request.message.is_request() => match request.message.called_tool()? {
                SEARCH => Box::pin(self.search(tools)).await.map(Handled::from),
                CALL | CALL_READ if self.hides => Box::pin(self.call_by_name(tools, next)).await,
                name => {
                    self.count_miss(request, name);
                    next.forward(request).await
                }
            },
            _ => next.forward(request).await,
        }
    }

    async fn search(&self, tools: Tools<'_>) -> Outcome {
        let Tools { federation, request, findable } = tools;
        request.context.record().tool_is_listed();
        let search = match own_tools::Search::read(request.message.arguments) {
            Ok(search) => search,
            Err(error) => return Ok(tools.error(&error.to_string())),
        };
        let baked = baked(federation).ok_or_else(|| Refusal::UnknownTool(SEARCH.into()))?;
        let lists = federation.tool_lists(request).await?;
        for (_, list) in &lists {
            complete_index(&request.context.worker.io, list, baked.table, &self.keywords).await;
        }
        let live: Vec<_> = lists.iter().map(|(_, list)| list.search_index.borrow()).collect();
        let segments: Vec<_> =
            [&baked.segment].into_iter().chain(live.iter().flat_map(|slices| slices.iter())).collect();
        let ranked = rank(&search.query, baked.table, &segments).filter_map(|position| tools.at(&lists, position));
        let found = ranked.filter(|(tool, _)| findable(*tool)).take(search.limit);
        let (names, definitions): (Vec<_>, Vec<_>) = found.map(|(tool, definition)| (tool.name, definition)).unzip();

        request.context.worker.count("searches", &[]);
        if names.is_empty() {
            request.context.worker.count("empty_searches", &[]);
        }
        recent::remember(request.context, &names);
        let caveat = if lists.len() < federation.server_count(request.context) { INCOMPLETE } else { "" };
        let found = [r#"{"tools":["#, &definitions.join(","), "]", caveat, "}"].concat();
        Ok(federation.rest.result(request, |result| {
            let content = result.key("content");
            content.push_str(r#"[{"type":"text","text":"#);
            write_string(content, &found);
            content.push_str("}]");
            result.raw("structuredContent", &found);
        }))
    }

    /// Makes the request that a direct call would be, and hands it to `next`.
    async fn call_by_name(&self, tools: Tools<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        let request = tools.request;
        let own_tools::Call { name, arguments } = match own_tools::Call::read(request.message.arguments) {
            Ok(call) => call,
            Err(error) => return Ok(tools.error(&error.to_string()).into()),
        };
        if request.message.name.as_deref() == Some(CALL_READ) && !tools.is_read_only(&name).await? {
            return Ok(tools
                .error(&format!("there is no read-only tool {}; {CALL} calls the others", shown(&name)))
                .into());
        }
        let direct = request.rewritten(&["name", "arguments"], |params| {
            params.string("name", &name).raw("arguments", arguments.map_or("{}", Value::raw));
        });
        request.context.exchange.publish_for_log(state::NAME, &name);
        request.context.record().tool(&name);
        self.count_miss(request, &name);
        match request.derive(direct, async |direct| next.forward(direct).await).await {
            // The name was an argument, so the fault is one for the model to see.
            Err(Failure::Refused(Refusal::UnknownTool(_))) => {
                request.context.record().end(Ending::UnknownTool);
                Ok(tools.error(&format!("there is no tool {}; find one with {SEARCH}", shown(&name))).into())
            }
            outcome => outcome,
        }
    }

    fn count_miss(&self, request: &Request<'_>, name: &str) {
        if !self.pins(name) && recent::was_missed(request.context, name) {
            request.context.worker.count("search_misses", &[]);
        }
    }

    fn pins(&self, name: &str) -> bool {
        self.pinned.iter().any(|glob| glob.matches(name))
    }

    fn owns(&self, name: &str) -> bool {
        own_tools::added(self.hides).iter().any(|(own, _)| *own == name)
    }
}

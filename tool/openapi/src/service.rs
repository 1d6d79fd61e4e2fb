//! Compiling one document.

use std::time::Duration;

use toolweir_catalogue::{Checks, Definition, Mirrored, Plan};
use toolweir_policy::Globs;

use crate::credentials::Schemes;
use crate::document::{Document, Flaw, Map, Set};
use crate::names::{self, is_tool_name};
use crate::operation::{Compiler, Operation, combine};
use crate::schema::{CheckTable, Graph};
use crate::selection::Selection;
use crate::servers::{Server, check_variables};
use crate::{Conduct, Diagnostic, Effect, Location, Options, Sources, TokenEndpoint};

/// One compiled document.
#[derive(Debug, Clone)]
pub struct Service {
    /// The document's `info.title`.
    pub title: Option<String>,
    /// In the document's order.
    pub tools: Vec<Tool>,
    /// What the tools' plans refer to.
    pub checks: Checks,
    pub oauth: Option<TokenEndpoint>,
    /// The keys of [`Options::tools`] that matched a tool.
    pub shaped: Vec<String>,
    /// Each of those keys, with each of its `arguments` that such a tool had.
    pub shaped_arguments: Vec<(String, String)>,
    /// Flaws that were worked around, or that cost one operation.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    /// The tool as `tools/list` gives it, in compact JSON.
    pub definition: String,
    /// Set if legacy clients need another form.
    pub legacy_definition: Option<String>,
    pub method: String,
    /// The operation's path as the document has it.
    pub path: String,
    /// The keys that lead from the document's root to the operation.
    pub location: Vec<String>,
    /// Whether the operation or the config gives a description, and not just a summary.
    pub described: bool,
    /// Where calls go: `scheme://host[:port]`. Absent only if no tool of the document has one.
    pub origin: Option<String>,
    pub tags: Vec<String>,
    /// From shaping, and from the operation's `x-keywords`.
    pub keywords: Vec<String>,
    pub effect: Effect,
    pub conduct: Conduct,
    pub timeout: Option<Duration>,
    pub mirrored: Vec<Mirrored>,
    pub plan: Plan,
}

impl Tool {
    /// The tool as a catalogue holds it, once its place in the proxy is known.
    pub fn into_entry(
        self,
        backend: u32,
        route: String,
        cluster: String,
        authority: String,
    ) -> (toolweir_catalogue::Tool, Definition) {
        let Self { name, effect, mirrored, plan, .. } = self;
        let keywords = self.keywords.into_iter().chain(self.tags).chain([self.path]).collect();
        (
            toolweir_catalogue::Tool {
                name,
                backend,
                route,
                cluster,
                authority,
                effect,
                mirrored,
                keywords,
                plan,
                timeout_ms: 0,
            },
            Definition { modern: self.definition, legacy: self.legacy_definition },
        )
    }
}

/// Compiles the document at `location`. The same input gives the same output.
pub fn compile(location: &Location, options: &Options, sources: &dyn Sources) -> Result<Service, Diagnostic> {
    let misfit = |key: &str, cause| Diagnostic { setting: vec![key.into()], ..Diagnostic::in_file(location, cause) };
    let given = options.url.as_deref().map(Server::given).transpose().map_err(|cause| misfit("url", cause))?;
    if !is_tool_name(&format!("{}x", options.prefix)) {
        return Err(misfit("prefix", format!("the prefix `{}` must be letters, digits, `_` and `-`", options.prefix)));
    }
    let document = Document::load(location, options, sources)?;
    service(&document, options, &given.unwrap_or_default()).map_err(|flaw| document.error(flaw))
}

fn service<'a>(document: &'a Document<'a>, options: &'a Options, given: &Server) -> Result<Service, Flaw> {
    let operations = Operation::all(document);
    document.check_budget(&document.root)?;
    check_variables(document, &operations, options)?;
    let schemes = Schemes::of(document);
    let credentials = options.credentials.clone().unwrap_or_default();
    let mut compiler = Compiler {
        document,
        options,
        credentials: schemes.place(&credentials)?,
        graph: Graph::new(document),
        checks: CheckTable::default(),
        shaped_arguments: Set::default(),
    };

    let globs = Globs::of(options.tools.iter().map(|(key, _)| key));
    let (mut tools, mut taken, mut shaped) = (Vec::new(), Map::default(), Set::default());
    let selected = selected(document, &operations, options)?;
    let servers: Vec<_> =
        selected.iter().map(|(operation, _)| Server::of(document, operation, options, given)).collect();
    // With no origin at all, the tools can still be listed, and it is the `url` that is missing.
    let any_origin = servers.iter().any(|server| server.origin.is_some());
    let main_url = Server::main_url(document, options, given).or_else(|| servers.iter().find_map(Server::url));
    for ((operation, name), server) in selected.into_iter().zip(servers) {
        let entries: Vec<_> = globs.weakest_first(&name).collect();
        let shaping = combine(entries.iter().map(|&entry| &options.tools[entry]));
        shaped.extend(entries);
        let tool = compiler.tool(operation, name, server, &shaping);
        document.check_budget(operation.node)?;
        let tool = tool?;
        if any_origin && tool.origin.is_none() {
            let cause =
                format!("`{}` is left out: it has no usable http or https server; give one with `url`", tool.name);
            document.warn(operation.server(document).unwrap_or(operation.node), cause);
            continue;
        }
        if !is_tool_name(&tool.name) || taken.contains_key(&tool.name) {
            let cause = format!("the name `{}` is taken, or is not 1 to 64 letters, digits, `_` and `-`", tool.name);
            // Names that the document gives are all different, so this tool or the earlier one was renamed.
            let renamed = taken.get(&tool.name).filter(|_| shaping.last(|layer| layer.name.as_ref()).is_none());
            return Err(renamed.unwrap_or(&shaping).flaw(&["name"], cause));
        }
        taken.insert(tool.name.clone(), shaping);
        tools.push(tool);
    }

    Ok(Service {
        title: document.root.get("info").and_then(|info| info.text("title")).map(Into::into),
        oauth: credentials
            .token_client()
            .map(|client| schemes.token_endpoint(client, credentials.oauth.is_none(), main_url.as_deref()))
            .transpose()?,
        tools,
        shaped_arguments: compiler.shaped_arguments.iter().map(|&(key, name)| (key.into(), name.into())).collect(),
        checks: compiler.checks.finish(),
        shaped: shaped.into_iter().map(|entry| options.tools[entry].0.clone()).collect(),
        warnings: document.warnings(),
    })
}

/// Names are given before operations are left out, so that `include` and `exclude` move none.
fn selected<'o, 'a>(
    document: &Document<'_>,
    operations: &'o [Operation<'a>],
    options: &Options,
) -> Result<Vec<(&'o Operation<'a>, String)>, Flaw> {
    let [mut include, mut exclude] = [&options.include, &options.exclude].map(|one| one.as_ref().map(Selection::new));
    let mut named: Vec<_> = operations.iter().zip(names::assign(operations, &options.prefix)).collect();
    let mut ids = Set::default();
    named.retain(|(operation, name)| {
        let included = include.as_mut().is_none_or(|include| include.matches(operation, name, &options.prefix));
        let excluded = exclude.as_mut().is_some_and(|exclude| exclude.matches(operation, name, &options.prefix));
        if let Some(id) = operation.id().filter(|id| !ids.insert(*id) && included && !excluded) {
            document.warn(operation.node, format!("the operationId `{id}` is repeated, so this tool is `{name}`"));
        }
        included && !excluded
    });
    for (key, selection) in [("include", include), ("exclude", exclude)] {
        if let Some((kind, entry)) = selection.as_ref().and_then(Selection::unmatched) {
            return Err(Flaw::in_setting(&[key, kind], format!("`{entry}` under `{key}` matches no operation")));
        }
    }
    Ok(named)
}

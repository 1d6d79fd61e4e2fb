//! From one operation to one tool: gather its inputs, shape them, then write its definition and its plan.

mod body;
mod definition;
mod input;
mod media;
mod parameters;
mod path;
mod plan;
mod reply;
mod reply_headers;
mod select;
mod shaping;
mod template;

pub use parameters::is_proxy_header;
use std::borrow::Cow;

use toolweir_catalogue::Credential;
use toolweir_mcp::mirror::is_token;

use crate::document::{BYTES_PER_STEP, Document, Flaw, Node, Set};
use crate::schema::{CheckTable, Graph};
use crate::servers::Server;
use crate::{Conduct, Effect, Options, Shaping, Tool};
use input::Request;
pub use shaping::combine;

pub const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
/// What even the smallest operation takes of the budget.
const STEPS_PER_TOOL: usize = 16;

pub struct Operation<'a> {
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    /// Its key in the path item, or in that item's `additionalOperations`.
    pub key: &'a str,
    /// The path item that holds it.
    pub item: &'a Node,
    /// The path item as it is written, and the one that its `$ref` names. Both apply.
    pub items: [&'a Node; 2],
    pub node: &'a Node,
}

impl<'a> Operation<'a> {
    /// Every operation under `paths`. Webhooks and callbacks are calls that the service makes, so they are not tools.
    pub fn all(document: &'a Document<'a>) -> Vec<Self> {
        let mut operations = Vec::new();
        let paths = document.root.get("paths").and_then(|paths| document.follow(paths));
        if let Some(paths) = paths.filter(|paths| !paths.is_object()) {
            document.warn(paths, "`paths` is not an object");
        }
        for (path, written) in paths.into_iter().flat_map(Node::members).filter(|(path, _)| !path.starts_with("x-")) {
            let referred = document.follow(written).filter(|item| item.identity() != written.identity());
            for item in [written].into_iter().chain(referred) {
                let standard = item.members().filter(|(key, _)| METHODS.iter().any(|m| m.eq_ignore_ascii_case(key)));
                for (key, node) in standard.chain(item.entries("additionalOperations")) {
                    let method = key.to_ascii_uppercase();
                    match document.follow(node) {
                        _ if document.budget().is_spent() => return operations,
                        Some(node) if node.is_object() && is_token(&method) => {
                            let texts = path.len() + key.len() + node.text("operationId").map_or(0, str::len);
                            document.budget().spend(STEPS_PER_TOOL + node.list("tags").len() + texts / BYTES_PER_STEP);
                            let items = [written, referred.unwrap_or(written)];
                            operations.push(Self { method, path, key, item, items, node });
                        }
                        _ => document.warn(node, format!("{method} {path} is left out: it is not an operation")),
                    }
                }
            }
        }
        operations
    }

    pub fn id(&self) -> Option<&'a str> {
        self.node.text("operationId")
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// Its first server, else its path's, else the document's.
    pub fn server(&self, document: &'a Document<'a>) -> Option<&'a Node> {
        [self.node, self.items[0], self.items[1], &document.root]
            .into_iter()
            .find_map(|node| node.list("servers").first())
    }

    /// Whether the document says that it takes no credentials.
    fn is_public(&self, document: &Document<'_>) -> bool {
        let required = self.node.get("security").or(document.root.get("security"));
        required.is_some_and(|required| required.items().iter().all(|one| one.members().next().is_none()))
    }

    fn location(&self) -> Vec<String> {
        let additional = self.item.get(self.key).is_none().then_some("additionalOperations");
        ["paths", self.path].into_iter().chain(additional).chain([self.key]).map(Into::into).collect()
    }

    fn effect(&self) -> Effect {
        match self.method.as_str() {
            "GET" | "HEAD" | "OPTIONS" | "TRACE" | "QUERY" => Effect::Read,
            "PUT" | "DELETE" => Effect::Idempotent,
            _ => Effect::Write,
        }
    }

    /// Swagger 2's `consumes` or `produces`.
    fn media_types(&self, document: &'a Document<'a>, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let listed = self.node.get(key).or(document.root.get(key)).map_or(&[][..], Node::items);
        document.budget().spend(listed.len());
        listed.iter().filter_map(Node::as_text)
    }
}

/// What the tools of one document share.
pub struct Compiler<'a> {
    pub document: &'a Document<'a>,
    pub options: &'a Options,
    pub credentials: Vec<Credential>,
    pub graph: Graph<'a>,
    pub checks: CheckTable,
    /// Each key of [`Options::tools`], with each of its arguments that some tool had.
    pub shaped_arguments: Set<(&'a str, &'a str)>,
}

impl<'a> Compiler<'a> {
    /// Flaws in the document are worked around and warned of. An error is shaping that does not fit the operation.
    pub fn tool(
        &mut self,
        operation: &Operation<'a>,
        name: String,
        server: Server,
        shaping: &shaping::Combined<'a>,
    ) -> Result<Tool, Flaw> {
        let misfit = |flaw: Flaw| Flaw { cause: format!("`{name}`: {}", flaw.cause), ..flaw };
        let mut request = self.request(operation, &server);
        self.shape(&mut request, shaping).map_err(misfit)?;
        let name = shaping.last(|s| s.name.clone()).unwrap_or(name.clone());
        let effect = shaping.last(|s| s.effect).unwrap_or(operation.effect());
        let trimmed = shaping.last(|s| s.select.as_ref()).is_some();
        let output = (self.options.output_schema && !trimmed).then(|| self.output(operation)).flatten();

        let is_for_stranger = server.is_foreign && operation.is_public(self.document);
        let credentials = if is_for_stranger { Vec::new() } else { self.credentials.clone() };
        let plan = self.plan(operation, &request, output, &credentials, shaping).map_err(misfit)?;
        let plan = toolweir_catalogue::Plan { is_for_stranger, ..plan };
        let (definition, mirrored) = self.definition(operation, &name, effect, &request, output, shaping);
        let tags = operation.node.list("tags").iter().filter_map(Node::as_text);
        let keywords = operation.node.list("x-keywords").iter().filter_map(Node::as_text);
        let texts = tags.clone().chain(keywords.clone()).map(|word| BYTES_PER_STEP + word.len());
        self.document.budget().spend_on_text(texts.sum());
        let shaped_keywords = shaping.layers().flat_map(|s: &Shaping| s.keywords.iter().map(String::as_str));
        Ok(Tool {
            name,
            definition: definition.modern,
            legacy_definition: definition.legacy,
            method: operation.method.clone(),
            path: operation.path.into(),
            location: operation.location(),
            described: operation.node.text("description").is_some()
                || shaping.last(|s| s.description.as_ref()).is_some(),
            origin: server.origin,
            tags: tags.map(Into::into).collect(),
            keywords: keywords.chain(shaped_keywords).map(Into::into).collect(),
            effect,
            conduct: Conduct {
                confirm: shaping.last(|s| s.confirm),
                undo: shaping.last(|s| s.undo.clone()),
                task: shaping.last(|s| s.task.clone()),
            },
            timeout: shaping.last(|s| s.timeout),
            mirrored,
            plan,
        })
    }

    fn request(&mut self, operation: &Operation<'a>, server: &Server) -> Request<'a> {
        let declared = self.declared_parameters(operation);
        let mut request = Request::default();
        self.add_parameters(&mut request, operation, &server.base_path, &declared);
        self.add_body(&mut request, operation, &declared);
        self.confine_exploded(&mut request);
        request.name_arguments();
        self.add_server_query(&mut request, &server.query);
        request
    }
}

/// A name that the document gives, or one made for it.
type Name<'a> = Cow<'a, str>;

//! A document, with its overlays applied and the files that it refers to.

mod budget;
mod controls;
mod files;
mod json_path;
mod node;
mod overlay;
mod parse;
mod references;

pub use budget::BYTES_PER_STEP;
use budget::{BASE_STEPS, Budget};
use elsa::FrozenMap;
use files::Files;
pub use node::{Map, Members, Node, Set, Spot, Value};
pub use parse::parse;
use references::Identified;
pub use references::MAX_HOPS;

use crate::{Diagnostic, Location, Options, Sources};

/// A [`Diagnostic`] before its line and column are worked out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaw {
    pub at: Spot,
    pub cause: String,
    /// As in [`Diagnostic::setting`]. With one, `at` means nothing.
    pub setting: Vec<String>,
}

impl Flaw {
    pub fn new(at: Spot, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into(), setting: Vec::new() }
    }

    pub fn in_setting(keys: &[&str], cause: impl Into<String>) -> Self {
        Self { setting: keys.iter().map(|&key| key.into()).collect(), ..Self::new(Spot::default(), cause) }
    }
}

pub struct Document<'s> {
    pub location: Location,
    pub root: Node,
    /// Whether this is Swagger 2.0 and not OpenAPI 3.
    pub swagger: bool,
    fetch_refs: bool,
    files: Files<'s>,
    others: FrozenMap<Location, Box<Result<Node, Diagnostic>>>,
    identified: FrozenMap<Location, Box<Identified>>,
}

/// Whether these bytes are an OpenAPI or Swagger document, as opposed to a config. A damaged document still is one.
pub fn is_document(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let is_marker = |key: &str| matches!(key, "openapi" | "swagger" | "paths");
    if let Ok(json) = toolweir_json::scan_reply(text.as_bytes(), 1) {
        return json.root().members().any(|(key, _)| is_marker(&key.text()));
    }
    text.lines().filter_map(|line| line.split_once(':')).any(|(key, _)| is_marker(key.trim_matches(['"', '\''])))
        || parse(&text, 0).map_or_else(|_| text.contains("\"paths\""), |root| root.members().any(|m| is_marker(m.0)))
}

impl<'s> Document<'s> {
    pub fn load(location: &Location, options: &Options, sources: &'s dyn Sources) -> Result<Self, Diagnostic> {
        let files = Files::new(sources);
        let mut root = files.load(location, location)?;
        let swagger = is_swagger(&root).map_err(|flaw| files.locate(flaw))?;
        for overlay in &options.overlays {
            let overlay = files.load(overlay, location)?;
            overlay::apply(&overlay, &mut root, &mut files.warnings.borrow_mut()).map_err(|flaw| files.locate(flaw))?;
        }
        Ok(Self {
            location: location.clone(),
            root,
            swagger,
            fetch_refs: options.fetch_refs,
            files,
            others: FrozenMap::new(),
            identified: FrozenMap::new(),
        })
    }

    pub fn warn(&self, node: &Node, cause: impl Into<String>) {
        let flaw = Flaw::new(node.at, cause);
        self.budget().spend_on_text(flaw.cause.len());
        self.files.warnings.borrow_mut().push(flaw);
    }

    pub fn error(&self, flaw: Flaw) -> Diagnostic {
        if flaw.setting.is_empty() {
            return self.files.locate(flaw);
        }
        Diagnostic { setting: flaw.setting, ..Diagnostic::in_file(&self.location, flaw.cause) }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.files.locate_all(self.files.warnings.take())
    }

    pub fn budget(&self) -> &Budget {
        &self.files.budget
    }

    /// Fails if the work has run past its budget, whatever else came of it. `at` is the operation that was being
    /// compiled, or the root while the operations are being listed.
    pub fn check_budget(&self, at: &Node) -> Result<(), Flaw> {
        if !self.budget().is_spent() {
            return Ok(());
        }
        let remedy = if std::ptr::eq(at, &self.root) {
            "it has too many operations for `include` to choose from, so remove paths with an overlay"
        } else {
            "in a config, choose the operations that you need with the backend's `include`"
        };
        let cause = "references repeat too much of the document: compiling it would take more than the limit of";
        Err(Flaw::new(at.at, format!("{cause} {BASE_STEPS} steps and one for each byte; {remedy}")))
    }
}

fn is_swagger(root: &Node) -> Result<bool, Flaw> {
    let Some(version) = root.get("openapi").or(root.get("swagger")) else {
        return Err(Flaw::new(root.at, "this is not an OpenAPI document: it has no `openapi` or `swagger` version"));
    };
    match version.as_text().unwrap_or_default().trim().split('.').next() {
        Some("2") => Ok(true),
        Some("3") => Ok(false),
        _ => Err(Flaw::new(version.at, format!("version {} is not Swagger 2.0 or OpenAPI 3", version.to_json()))),
    }
}

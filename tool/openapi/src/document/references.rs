//! Finds what a `$ref` names: a place in this file or another, or a schema by its `$id` or `$anchor`.

use oxiri::{Iri, IriRef};
use percent_encoding::percent_decode_str;

use super::{Document, Map, Node, Spot, Value};
use crate::Location;
use crate::sources::is_url;

/// How many `$ref`s may lead one to the next before a value is reached.
pub const MAX_HOPS: usize = 64;
/// A base is copied for each `$id` below it.
const MAX_BASE_BYTES: usize = 512;

/// What one file says with `$self`, `$id` and `$anchor`.
#[derive(Default)]
pub(super) struct Identified {
    /// By how a `$ref` names them.
    schemas: Map<String, Node>,
    /// For each `$ref` below an `$id`, the position of that `$id` in `schemas`.
    scopes: Map<Spot, usize>,
}

impl Document<'_> {
    /// The object that `node` is or refers to. A reference that leads nowhere is warned of.
    pub fn follow<'a>(&'a self, node: &'a Node) -> Option<&'a Node> {
        self.budget().spend(1);
        let mut current = node;
        for _ in 0..MAX_HOPS {
            match current.get("$ref") {
                Some(reference) => current = self.target(reference)?,
                None => return Some(current),
            }
        }
        self.warn(node, "this `$ref` leads in a circle");
        None
    }

    /// What the text of a `$ref` names. A reference that leads nowhere is warned of.
    pub fn target(&self, reference: &Node) -> Option<&Node> {
        let text = reference.as_text().unwrap_or_default();
        self.budget().spend_on_text(text.len()).then_some(())?;
        let found = self.find(text, reference.at);
        found.map_err(|cause| self.warn(reference, format!("`$ref: {text}` is ignored: {cause}"))).ok()
    }

    /// As [`target`](Self::target), for parts of the document that no tool may use, so with no warning.
    pub fn target_if_any(&self, reference: &Node) -> Option<&Node> {
        self.find(reference.as_text()?, reference.at).ok()
    }

    fn find(&self, reference: &str, from: Spot) -> Result<&Node, String> {
        if reference.is_empty() {
            return Err("it names nothing".into());
        }
        let (file, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let mut location = self.files.base(from);
        let mut root = self.file(&location)?;
        // Many documents give a schema an `$id` and still refer from their own root, so that is tried next.
        if self.files.mentions_ids(from)
            && let Some(found) = self.identified(&location, root).in_scope(from, file, &fragment)
        {
            return Ok(found);
        }
        if let Some(schema) = (!file.is_empty()).then(|| self.identified(&location, root).schemas.get(file)).flatten() {
            root = schema;
        } else if !file.is_empty() {
            // The parts of a document given by URL were asked for with it; other URLs were not.
            if (is_url(file) || file.starts_with("//")) && !self.fetch_refs {
                return Err("URLs are fetched only with `fetch_refs: true`".into());
            }
            location = location.join(file)?;
            root = self.file(&location)?;
        }
        let anchored = || self.identified(&location, root).schemas.get(&format!("#{fragment}"));
        point(root, &fragment).or_else(anchored).ok_or_else(|| "nothing is there".into())
    }

    fn file(&self, location: &Location) -> Result<&Node, String> {
        if *location == self.location {
            return Ok(&self.root);
        }
        let load = || self.others.insert(location.clone(), Box::new(self.files.load(location, location)));
        self.others.get(location).unwrap_or_else(load).as_ref().map_err(ToString::to_string)
    }

    fn identified(&self, location: &Location, root: &Node) -> &Identified {
        self.identified.get(location).unwrap_or_else(|| {
            let mut identified = Identified::default();
            identified.add(root, None);
            self.identified.insert(location.clone(), Box::new(identified))
        })
    }
}

impl Identified {
    fn add(&mut self, node: &Node, mut scope: Option<usize>) {
        if let Some(id) = node.text("$id").or(node.text("$self")) {
            self.schemas.insert(id.to_owned(), node.clone());
            scope = Some(self.schemas.insert_full(self.absolute(scope, id), node.clone()).0);
        }
        self.schemas.extend(node.text("$anchor").map(|anchor| (format!("#{anchor}"), node.clone())));
        self.scopes.extend(node.get("$ref").map(|reference| reference.at).zip(scope));
        match &node.value {
            Value::Array(items) => items.iter().for_each(|item| self.add(item, scope)),
            _ => node.members().for_each(|(_, member)| self.add(member, scope)),
        }
    }

    /// JSON Schema 2020-12, section 8.2.1: the nearest `$id` is the base of a reference.
    fn in_scope(&self, from: Spot, file: &str, fragment: &str) -> Option<&Node> {
        let scope = *self.scopes.get(&from)?;
        let schema =
            if file.is_empty() { &self.schemas[scope] } else { self.schemas.get(&self.absolute(Some(scope), file))? };
        point(schema, fragment)
    }

    fn absolute(&self, scope: Option<usize>, reference: &str) -> String {
        let resolved = || {
            let (base, _) = self.schemas.get_index(scope?).filter(|(id, _)| id.len() <= MAX_BASE_BYTES)?;
            let base = Iri::parse(base.as_str()).ok()?;
            base.resolve(&IriRef::parse(reference).ok()?).ok()
        };
        resolved().map_or_else(|| reference.to_owned(), Iri::into_inner)
    }
}

/// Where a JSON pointer leads.
fn point<'a>(root: &'a Node, pointer: &str) -> Option<&'a Node> {
    let step = |node: &'a Node, token: &str| match &node.value {
        Value::Array(items) => items.get(token.parse::<usize>().ok()?),
        _ if token.contains('~') => node.member(&token.replace("~1", "/").replace("~0", "~")),
        _ => node.member(token),
    };
    if matches!(pointer, "" | "/") { Some(root) } else { pointer.strip_prefix('/')?.split('/').try_fold(root, step) }
}

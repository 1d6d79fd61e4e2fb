//! Reading a document's schemas into a graph. A work list stands in for recursion, so no chain of `$ref`s is too long.

use toolweir_catalogue::Types;

use super::keywords::is_null_schema;
use super::pattern::Patterns;
use super::{Schema, SchemaId, Use};
use crate::document::{Document, MAX_HOPS, Map, Node, Set, Value};

/// Which way a value travels, which decides whether `readOnly` or `writeOnly` properties are left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Request,
    Reply,
}

pub struct Graph<'a> {
    pub(super) document: &'a Document<'a>,
    pub(super) schemas: Vec<Schema<'a>>,
    /// The schema for each list of nodes that a value must match together.
    ids: Map<(Direction, Vec<usize>), SchemaId>,
    unread: Vec<(SchemaId, Direction, Vec<&'a Node>)>,
    pub(super) patterns: Patterns<'a>,
    /// By a node's identity, the named schemas whose `allOf` refers to it. Made when it is first needed.
    pub(super) heirs: Option<Map<usize, Vec<&'a Node>>>,
}

impl<'a> std::ops::Index<SchemaId> for Graph<'a> {
    type Output = Schema<'a>;

    fn index(&self, id: SchemaId) -> &Schema<'a> {
        &self.schemas[id.0]
    }
}

impl<'a> Graph<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        Self {
            document,
            schemas: vec![Schema::of(Types::ALL), Schema::of(Types::NONE)],
            ids: Map::default(),
            unread: Vec::new(),
            patterns: Patterns::default(),
            heirs: None,
        }
    }

    pub fn add(&mut self, schema: Schema<'a>) -> Use<'a> {
        self.schemas.push(schema);
        SchemaId(self.schemas.len() - 1).into()
    }

    /// None once the budget is spent.
    pub(super) fn copy(&self, id: SchemaId) -> Option<Schema<'a>> {
        self.document.budget().spend(self[id].size()).then(|| self[id].clone())
    }

    /// Reads the schema at `node` and all that it leads to.
    pub fn read(&mut self, node: &'a Node, name: &'a str, direction: Direction) -> Use<'a> {
        let first_new = self.schemas.len();
        let schema = self.refer(&[node], name, direction);
        while let Some((id, direction, nodes)) = self.unread.pop().filter(|_| !self.document.budget().is_spent()) {
            let name = self[id].name;
            self.schemas[id.0] = self.merge(&nodes, name, direction);
            self.document.budget().spend(self[id].size());
        }
        self.cut_circular_choices(first_new);
        self.excuse_left_out(first_new);
        schema
    }

    /// The schema that is all of `nodes` at once. It is read later, if it is new.
    pub(super) fn refer(&mut self, nodes: &[&'a Node], mut name: &'a str, direction: Direction) -> Use<'a> {
        let mut place = Use::default();
        // What a later `allOf` member says of a property is the more specific.
        let mut cores: Vec<_> = nodes.iter().rev().filter_map(|node| self.peel(node, &mut place, &mut name)).collect();
        cores.reverse();
        if cores.iter().any(|core| core.value == Value::Bool(false)) {
            return SchemaId::NOTHING.into();
        }
        cores.retain(|core| core.is_object());
        if cores.len() > 1 {
            let mut seen = Set::default();
            cores.retain(|core| seen.insert(core.identity()));
        }
        if !cores.is_empty() {
            let key = (direction, cores.iter().map(|core| core.identity()).collect());
            place.id = *self.ids.entry(key).or_insert_with(|| {
                let id = SchemaId(self.schemas.len());
                self.schemas.push(Schema { name, ..Schema::of(Types::ALL) });
                self.unread.push((id, direction, cores));
                id
            });
        }
        place
    }

    /// Goes through the nodes that only annotate another schema or let it be null, and notes what they say in `place`.
    pub(super) fn peel(&self, mut node: &'a Node, place: &mut Use<'a>, name: &mut &'a str) -> Option<&'a Node> {
        for _ in 0..MAX_HOPS {
            self.document.budget().spend(node.members().count() / 8).then_some(())?;
            place.header = place.header.or(node.get("x-mcp-header"));
            place.deprecated |= node.flag("deprecated");
            let mut constraints = node.members().filter(|(key, _)| !is_annotation(key));
            let inner = match (constraints.next(), constraints.next()) {
                (Some(("$ref", reference)), None) => {
                    *name = reference.as_text().and_then(|text| text.rsplit(['/', '#']).next()).unwrap_or(name);
                    self.document.target(reference)
                }
                (Some(("allOf" | "anyOf" | "oneOf", branches)), None) => match branches.items() {
                    [only] => Some(only),
                    [null, other] | [other, null] if is_null_schema(null) => {
                        place.nullable = true;
                        Some(other)
                    }
                    _ => return Some(node),
                },
                _ => return Some(node),
            };
            place.nullable |= node.flag("nullable") || node.flag("x-nullable");
            place.description = place.description.or(node.text("description"));
            place.default = place.default.or(node.get("default"));
            node = inner?;
        }
        self.document.warn(node, "this `$ref` leads in a circle");
        None
    }

    /// A choice that leads back to its own schema without going into the value would send a validator round for ever.
    fn cut_circular_choices(&mut self, first_new: usize) {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Never,
            Open,
            Done,
        }
        let mut visits = vec![Visit::Never; self.schemas.len() - first_new];
        let mut stack: Vec<_> = (first_new..self.schemas.len()).map(|id| (id, Visit::Open)).collect();
        while let Some((id, next)) = stack.pop() {
            if next == Visit::Done {
                visits[id - first_new] = next;
            } else if visits[id - first_new] == Visit::Never {
                visits[id - first_new] = next;
                stack.push((id, Visit::Done));
                let is_open = |branch: &Use| branch.id.0 >= first_new && visits[branch.id.0 - first_new] == Visit::Open;
                let choices = &mut self.schemas[id].choices;
                choices.retain(|branches| !branches.iter().any(is_open));
                let branches = choices.iter().flatten().map(|branch| branch.id.0);
                stack.extend(branches.filter(|&id| id >= first_new).map(|id| (id, Visit::Open)));
            }
        }
    }
}

fn is_annotation(key: &str) -> bool {
    const ANNOTATIONS: [&str; 13] = [
        "description",
        "nullable",
        "title",
        "summary",
        "default",
        "example",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "externalDocs",
        "xml",
        "$comment",
    ];
    ANNOTATIONS.contains(&key) || key.starts_with("x-")
}

//! Making one [`Schema`] of all the nodes that a value must match: `allOf` members, and a `$ref` with its siblings.

use std::collections::VecDeque;

use toolweir_catalogue::Types;

use super::keywords::{self, is_null_schema};
use super::{Direction, Graph, Schema, SchemaId, Use};
use crate::document::{BYTES_PER_STEP, Map, Node, Value};

/// Nodes by their identity.
type Parts<'a> = Map<usize, &'a Node>;

impl<'a> Graph<'a> {
    pub(super) fn merge(&mut self, nodes: &[&'a Node], name: &'a str, direction: Direction) -> Schema<'a> {
        let parts = self.parts(nodes);
        // What the parts list is all read, however little of it stays.
        let steps = |item: &Node| 1 + item.as_text().map_or(0, str::len) / BYTES_PER_STEP;
        let listed = |(_, value): (_, &Node)| value.items().iter().map(steps).sum::<usize>() + value.members().count();
        if !self.document.budget().spend(parts.values().flat_map(|part| part.members()).map(listed).sum()) {
            return Schema::of(Types::ALL);
        }
        let mut schema = keywords::read(self.document, parts.values().copied());
        schema.name = name;
        if schema.types.contains(Types::STRING) {
            let written = parts.values().filter_map(|part| part.get("pattern"));
            let distinct: Map<_, _> = written.map(|node| (node.as_text(), node)).collect();
            schema.patterns = distinct.values().filter_map(|node| self.patterns.read(self.document, node)).collect();
        }
        if direction == Direction::Request {
            for part in parts.values() {
                keywords::warn_of_unchecked(self.document, part);
            }
        }
        if schema.types.contains(Types::ARRAY) {
            self.merge_items(&parts, &mut schema, direction);
        }
        if schema.types.contains(Types::OBJECT) {
            self.merge_properties(&parts, &mut schema, direction);
            schema.others = self.merge_others(&parts, name, direction);
        }
        self.merge_choices(&parts, &mut schema, direction);
        schema
    }

    /// `nodes` and all that they include, each before what it includes.
    fn parts(&self, nodes: &[&'a Node]) -> Parts<'a> {
        let mut parts = Parts::default();
        let mut stack: Vec<_> = nodes.iter().rev().copied().collect();
        while let Some(node) = stack.pop().filter(|node| self.affords(node)) {
            if parts.insert(node.identity(), node).is_none() {
                stack.extend(node.list("allOf").iter().rev());
                stack.extend(node.get("$ref").and_then(|reference| self.document.target(reference)));
            }
        }
        parts
    }

    fn affords(&self, part: &Node) -> bool {
        self.document.budget().spend(1 + part.members().count() / 8)
    }

    fn merge_items(&mut self, parts: &Parts<'a>, schema: &mut Schema<'a>, direction: Direction) {
        let name = schema.name;
        // Before 2020-12, a tuple was written as a list under `items`.
        let tuple = |part: &'a Node| match (part.get("prefixItems"), part.get("items")) {
            (Some(prefix), rest) => Some((prefix, rest)),
            (None, Some(prefix)) if prefix.is_array() => Some((prefix, part.get("additionalItems"))),
            _ => None,
        };
        let rest: Vec<_> = match parts.values().copied().find_map(tuple) {
            Some((prefix, rest)) => {
                schema.prefix_items = prefix.items().iter().map(|item| self.refer(&[item], name, direction)).collect();
                rest.into_iter().collect()
            }
            None => parts.values().filter_map(|part| part.get("items")).collect(),
        };
        schema.items = (!rest.is_empty()).then(|| self.refer(&rest, name, direction));
    }

    fn merge_properties(&mut self, parts: &Parts<'a>, schema: &mut Schema<'a>, direction: Direction) {
        let mut declared = Map::<&str, Vec<&Node>>::default();
        for &part in parts.values() {
            for (name, property) in part.entries("properties") {
                declared.entry(name).or_default().push(property);
                // JSON Schema's draft 3, and many hand-written documents, put `required: true` on the property.
                if property.get("required").is_some_and(|flag| flag.value == Value::Bool(true)) {
                    schema.required.insert(name);
                }
            }
            let required = part.get("required").filter(|required| required.is_array());
            schema.required.extend(required.into_iter().flat_map(Node::items).filter_map(Node::as_text));
        }
        // Conditions are the service's to apply, but what they declare must not be refused as unknown.
        for (name, _) in self.conditional_parts(parts).values().flat_map(|part| part.entries("properties")) {
            declared.entry(name).or_default();
        }
        schema.declares_properties = !declared.is_empty();
        let one_way = if direction == Direction::Request { "readOnly" } else { "writeOnly" };
        for (name, nodes) in declared {
            if self.parts(&nodes).values().any(|part| part.flag(one_way)) {
                schema.left_out.insert(name);
            } else {
                schema.properties.insert(name, self.refer(&nodes, name, direction));
            }
        }
        schema.required.retain(|name| !schema.left_out.contains(name));
    }

    /// One schema for the members that are not declared. The names that `patternProperties` allows are not checked.
    fn merge_others(&mut self, parts: &Parts<'a>, name: &'a str, direction: Direction) -> Option<Use<'a>> {
        let stated = |part: &&'a Node| part.get("additionalProperties").or(part.get("unevaluatedProperties"));
        let mut others: Vec<_> = parts.values().filter_map(stated).collect();
        let patterned: Vec<_> = parts.values().flat_map(|part| part.entries("patternProperties")).collect();
        let closed = others.iter().any(|others| others.as_flag() == Some(false));
        match patterned.as_slice() {
            [] => {}
            [(_, only)] if closed => others = vec![only],
            _ => return Some(SchemaId::ANYTHING.into()),
        }
        (!others.is_empty()).then(|| self.refer(&others, name, direction))
    }

    fn merge_choices(&mut self, parts: &Parts<'a>, schema: &mut Schema<'a>, direction: Direction) {
        let written = parts.values().flat_map(|part| [part.list("oneOf"), part.list("anyOf")]);
        let mut choices: Vec<Vec<_>> = written.filter(|list| !list.is_empty()).map(Vec::from_iter).collect();
        let is_parent = choices.is_empty();
        if is_parent && parts.len() == 1 {
            self.merge_subtypes(parts[0], schema, direction);
        }
        // A subtype includes its parent, whose choice among subtypes is then already made.
        let is_chosen = |branch: &&'a Node| {
            let target = branch.get("$ref").and_then(|reference| self.document.target(reference));
            parts.contains_key(&target.unwrap_or(branch).identity())
        };
        choices.retain(|branches| !branches.iter().any(is_chosen));
        let nullable = parts.values().any(|part| keywords::is_nullable(part));
        for nodes in choices {
            let refer = |node| match is_null_schema(node) {
                true => self.add(Schema::of(Types::NULL)),
                false => self.refer(&[node], schema.name, direction),
            };
            let mut branches: Vec<_> = nodes.into_iter().map(refer).collect();
            branches[0].nullable |= nullable;
            schema.choices.push(branches);
        }
        // The branches declare members too, so the schema's own list is not the whole.
        if !schema.choices.is_empty() && (is_parent || schema.properties.is_empty() || unevaluated(parts)) {
            schema.others.take_if(|others| others.id == SchemaId::NOTHING);
        }
    }

    /// A lone parent with a `discriminator` is a choice between itself and its subtypes.
    fn merge_subtypes(&mut self, parent: &'a Node, schema: &mut Schema<'a>, direction: Direction) {
        let subtypes = self.subtypes(parent);
        if subtypes.is_empty() {
            return;
        }
        // What the parent demands stands beside the choice, so its own branch adds nothing.
        let itself = self.add(Schema { declares_properties: schema.declares_properties, ..Schema::of(Types::OBJECT) });
        let mut branches = vec![Use { nullable: keywords::is_nullable(parent), ..itself }];
        branches.extend(subtypes.into_iter().map(|subtype| self.refer(&[subtype], schema.name, direction)));
        schema.choices.push(branches);
    }

    /// The nodes that apply only under some condition, and all that they include or choose among.
    fn conditional_parts(&self, parts: &Parts<'a>) -> Parts<'a> {
        let outcomes = |part: &'a Node| {
            let dependent = part.entries("dependentSchemas").map(|(_, schema)| schema);
            part.get("then").into_iter().chain(part.get("else")).chain(dependent)
        };
        let mut found = Parts::default();
        let mut queue: VecDeque<_> = parts.values().copied().flat_map(outcomes).collect();
        while let Some(node) = queue.pop_front().filter(|node| self.affords(node)) {
            if found.insert(node.identity(), node).is_none() {
                queue.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| node.list(key)));
                queue.extend(node.get("$ref").and_then(|reference| self.document.target(reference)));
                queue.extend(outcomes(node));
            }
        }
        found
    }
}

fn unevaluated(parts: &Parts<'_>) -> bool {
    parts.values().any(|part| part.get("unevaluatedProperties").is_some())
}

//! An object schema as one list of properties, since model APIs refuse a choice at the root of a tool's schema.

use toolweir_catalogue::Types;

use super::{Graph, Schema, SchemaId, Use};
use crate::document::{Map, Set};

/// How many branches, at any depth, one body may have and still become top-level arguments.
pub(super) const MAX_BRANCHES: usize = 256;

/// Accepts every object that the schema does. Which branch a value matches is left to the service.
#[derive(Default)]
pub struct Flattened<'a> {
    pub properties: Map<&'a str, Use<'a>>,
    /// What every branch requires.
    pub required: Set<&'a str>,
    /// The schema of members that are not declared, if such members are allowed.
    pub others: Option<Use<'a>>,
    /// What each branch of the choice requires beyond `required`, if each does.
    pub alternatives: Vec<Vec<&'a str>>,
}

impl<'a> Graph<'a> {
    /// None if the schema is not about objects alone.
    pub fn flatten(&mut self, id: SchemaId) -> Option<Flattened<'a>> {
        let mut flat = self.flatten_branch(id, false, &mut { MAX_BRANCHES })?;
        for name in &flat.required {
            flat.properties.entry(name).or_insert(flat.others.unwrap_or_default());
        }
        Some(flat)
    }

    /// The same schema, but an object may have only the members that it declares, unless it is free-form.
    pub fn without_unknown_keys(&mut self, id: SchemaId) -> SchemaId {
        self.close(id, &mut { MAX_BRANCHES })
    }

    fn close(&mut self, id: SchemaId, budget: &mut usize) -> SchemaId {
        if !self[id].types.contains(Types::OBJECT) || self[id].others.is_some() {
            return id;
        }
        *budget = budget.saturating_sub(1);
        let Some(mut schema) = self.copy(id) else { return id };
        if let Some(flat) = self.flatten(id) {
            let others = flat.others.or(Some(SchemaId::NOTHING.into()));
            let (properties, required) = (flat.properties, flat.required);
            schema = Schema { properties, required, others, choices: Vec::new(), ..schema };
        } else if schema.declares_properties {
            schema.others = Some(SchemaId::NOTHING.into());
        } else if schema.choices.is_empty() || *budget == 0 {
            schema.types = Types(schema.types.0 & !Types::OBJECT.0);
        } else {
            schema.choices.iter_mut().flatten().for_each(|branch| branch.id = self.close(branch.id, budget));
        }
        self.add(schema).id
    }

    /// `nested` is set below a schema that is known to be about objects.
    fn flatten_branch(&mut self, id: SchemaId, nested: bool, budget: &mut usize) -> Option<Flattened<'a>> {
        *budget = budget.checked_sub(1)?;
        let schema = self.copy(id)?;
        let untyped = schema.types == Types::ALL;
        let has_members = schema.declares_properties || schema.others.is_some() || !schema.required.is_empty();
        let is_object = schema.is(Types::OBJECT) || untyped && (nested || has_members);
        if !is_object && (!untyped || schema.choices.is_empty()) {
            return None;
        }
        let free_form = !schema.declares_properties && schema.choices.is_empty() && !nested;
        let others = schema.others.or(free_form.then(Use::default)).filter(|others| others.id != SchemaId::NOTHING);
        let mut flat =
            Flattened { properties: schema.properties, required: schema.required, others, alternatives: Vec::new() };
        for branches in &schema.choices {
            let mut flat_branches = Vec::new();
            for branch in branches {
                if self[branch.id].types != Types::NULL {
                    flat_branches.push(self.flatten_branch(branch.id, schema.declares_properties || nested, budget)?);
                }
            }
            self.add_choice(&mut flat, &flat_branches);
        }
        Some(flat)
    }

    fn add_choice(&mut self, flat: &mut Flattened<'a>, branches: &[Flattened<'a>]) {
        let mut variants = Map::<&str, Map<SchemaId, Use>>::default();
        for branch in branches {
            for (name, place) in &branch.properties {
                let variant = variants.entry(name).or_default().entry(place.id).or_insert(*place);
                variant.nullable |= place.nullable;
            }
            let by_all = |name: &&&str| branches.iter().all(|other| other.required.contains(*name));
            flat.required.extend(branch.required.iter().filter(by_all));
            flat.others = flat.others.or(branch.others.map(|_| Use::default()));
        }
        for (name, mut variants) in variants {
            if !flat.properties.contains_key(name) {
                // To a branch that does not declare the name, it is one of the other members.
                let undeclaring = branches.iter().filter(|branch| !branch.properties.contains_key(name));
                for others in undeclaring.filter_map(|branch| branch.others) {
                    variants.entry(others.id).or_insert(others).nullable |= others.nullable;
                }
                flat.properties.insert(name, self.union(name, variants.into_values().collect()));
            }
        }
        let own = |branch: &Flattened<'a>| branch.required.difference(&flat.required).copied().collect::<Vec<_>>();
        let alternatives: Set<_> = branches.iter().map(own).collect();
        if alternatives.iter().all(|names| !names.is_empty()) {
            flat.alternatives = alternatives.into_iter().collect();
        }
    }

    /// A schema for a value that matches any of `variants`.
    fn union(&mut self, name: &'a str, variants: Vec<Use<'a>>) -> Use<'a> {
        let first = &self[variants[0].id];
        let same_scalar = |place: &Use| {
            let other = &self[place.id];
            let plain = other.children().next().is_none() && other.limits.is_empty() && other.patterns.is_empty();
            plain && other.types == first.types && other.binary == first.binary && other.required.is_empty()
        };
        if variants.len() == 1 {
            variants[0]
        } else if variants.iter().all(same_scalar) {
            // Typically a discriminator, with one value in each branch.
            let lists: Option<Vec<_>> = variants.iter().map(|place| self[place.id].values.as_ref()).collect();
            let values = lists.map(|lists| lists.into_iter().flatten().cloned().collect());
            let description = variants.iter().find_map(|place| place.description.or(self[place.id].description));
            let schema = Schema { name, values, description, binary: first.binary, ..Schema::of(first.types) };
            Use { nullable: variants.iter().any(|place| place.nullable), ..self.add(schema) }
        } else {
            self.add(Schema { name, choices: vec![variants], ..Schema::of(Types::ALL) })
        }
    }
}

//! Compiling schemas into the checks that the filter runs.

use toolweir_catalogue::{Check, CheckId, Checks, Property, Rule, Types};

use super::{Graph, Limit, Schema, SchemaId, Use, tag};
use crate::document::{Map, Set};

/// Up to this many branches that only list values are tried in turn.
const MOST_LISTS_APART: usize = 2;
/// Nobody writes a query such as `a[b][c]…` deeper than this, and the stack must last.
const MOST_MEMBER_DEPTH: usize = 16;

/// The checks of one document. Each schema is compiled once, and equal checks of scalars are stored once.
#[derive(Default)]
pub struct CheckTable {
    checks: Checks,
    compiled: Map<(SchemaId, bool), CheckId>,
    interned: Map<Check, CheckId>,
    /// The stricter forms of checks that parameters need.
    members_not_empty: Map<(CheckId, Types), CheckId>,
    not_empty: Map<(CheckId, Types), CheckId>,
    /// How far [`Self::refusing_empty_members`] has descended.
    depth: usize,
    /// Schemas that have an id and await their rules.
    reserved: Vec<(CheckId, SchemaId, bool)>,
}

impl CheckTable {
    pub fn compile(&mut self, graph: &Graph<'_>, place: &Use<'_>) -> CheckId {
        let root = self.refer(graph, place);
        while let Some((id, schema, nullable)) = self.reserved.pop() {
            let check = self.check(graph, &graph[schema], nullable);
            self.checks.replace(id, check);
        }
        let root = place.unsent_members.map_or(root, |types| self.refusing_empty_members(root, types));
        place.unsent_if_empty.map_or(root, |types| self.refusing_empty(root, types))
    }

    /// Required members, at any depth, must not be empty values of these types.
    fn refusing_empty_members(&mut self, id: CheckId, types: Types) -> CheckId {
        if let Some(known) = self.members_not_empty.get(&(id, types)) {
            return *known;
        }
        let has_members = |check: &&Check| check.rules.iter().any(|rule| matches!(rule, Rule::Properties { .. }));
        let Some(mut check) = self.checks.get(id).filter(has_members).cloned() else { return id };
        // A schema that holds itself is as strict as before from its second level on.
        self.members_not_empty.insert((id, types), id);
        self.depth += 1;
        for rule in &mut check.rules {
            if let Rule::Properties { declared, .. } = rule {
                let mut properties = declared.entries().to_vec();
                for property in &mut properties {
                    if self.depth < MOST_MEMBER_DEPTH {
                        property.check = self.refusing_empty_members(property.check, types);
                    }
                    if property.required {
                        property.check = self.refusing_empty(property.check, types);
                    }
                }
                *declared = properties.into();
            }
        }
        self.depth -= 1;
        let stricter = self.intern(check);
        self.members_not_empty.insert((id, types), stricter);
        stricter
    }

    fn refusing_empty(&mut self, id: CheckId, types: Types) -> CheckId {
        if let Some(known) = self.not_empty.get(&(id, types)) {
            return *known;
        }
        // Most parameters are scalars, which need no further rule.
        let Some(check) = self.checks.get(id).filter(|check| check.types.0 & types.0 != 0) else { return id };
        let mut check = check.clone();
        check.rules.push(Rule::NotEmpty(types));
        let stricter = self.checks.add(check);
        self.not_empty.insert((id, types), stricter);
        stricter
    }

    /// A check that an object has these members.
    pub fn requiring<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> CheckId {
        let declared = names.map(|name| Property { name: name.into(), check: CheckId::ANYTHING, required: true });
        let rule = Rule::Properties { declared: declared.collect(), others: CheckId::ANYTHING };
        self.intern(Check { types: Types::ALL, rules: vec![rule] })
    }

    pub fn finish(self) -> Checks {
        self.checks
    }

    fn intern(&mut self, check: Check) -> CheckId {
        match check.types {
            Types::ALL if check.rules.is_empty() => CheckId::ANYTHING,
            Types::NONE => CheckId::NOTHING,
            _ => *self.interned.entry(check).or_insert_with_key(|check| self.checks.add(check.clone())),
        }
    }

    fn refer(&mut self, graph: &Graph<'_>, place: &Use<'_>) -> CheckId {
        if let Some(id) = self.compiled.get(&(place.id, place.nullable)) {
            return *id;
        }
        let schema = &graph[place.id];
        let id = if schema.children().next().is_none() {
            let check = self.check(graph, schema, place.nullable);
            self.intern(check)
        } else {
            let id = self.checks.add(Types::ALL.into());
            self.reserved.push((id, place.id, place.nullable));
            id
        };
        self.compiled.insert((place.id, place.nullable), id);
        id
    }

    fn check(&mut self, graph: &Graph<'_>, schema: &Schema<'_>, nullable: bool) -> Check {
        let mut rules: Vec<_> = schema.limits.iter().filter_map(|(limit, number)| rule(*limit, number)).collect();
        if let Some(values) = &schema.values {
            let null = (nullable && !values.contains("null")).then(|| "null".to_owned());
            rules.push(Rule::Enum(values.iter().cloned().chain(null).collect()));
        }
        rules.extend(schema.patterns.iter().filter_map(|pattern| pattern.compiled.clone()).map(Rule::Pattern));
        rules.extend(schema.unique_items.then_some(Rule::UniqueItems));

        let null = (nullable && !schema.choices.is_empty()).then(|| self.intern(Types::NULL.into()));
        let mut refer = |place: &Use<'_>| self.refer(graph, place);
        if schema.items.is_some() || !schema.prefix_items.is_empty() {
            let prefix = schema.prefix_items.iter().map(&mut refer).collect();
            rules.push(Rule::Items { prefix, rest: refer(&schema.items.unwrap_or_default()) });
        }
        let others = schema.others.as_ref().map_or(CheckId::ANYTHING, &mut refer);
        if !schema.properties.is_empty() || !schema.required.is_empty() || others != CheckId::ANYTHING {
            let declared = schema.properties.iter().map(|(name, place)| (*name, refer(place)));
            let only_required = schema.required.iter().filter(|name| !schema.properties.contains_key(*name));
            let declared = declared.chain(only_required.map(|name| (*name, others))).map(|(name, check)| Property {
                name: name.into(),
                check,
                required: schema.required.contains(name),
            });
            rules.push(Rule::Properties { declared: declared.collect(), others });
        }
        for branches in &schema.choices {
            rules.push(self.choice(graph, branches, null));
        }
        Check { types: if nullable { schema.types | Types::NULL } else { schema.types }, rules }
    }

    fn choice(&mut self, graph: &Graph<'_>, branches: &[Use<'_>], null: Option<CheckId>) -> Rule {
        // A long list of `const` branches, each with its title, is one `enum`.
        let (listed, others): (Vec<Use>, Vec<Use>) = branches.iter().partition(|branch| is_only_a_list(graph, branch));
        let (listed, others) =
            if listed.len() > MOST_LISTS_APART { (listed, &*others) } else { (Vec::new(), branches) };
        let mut checks: Vec<_> = others.iter().map(|branch| self.refer(graph, branch)).collect();
        if !listed.is_empty() {
            let schemas = listed.iter().map(|branch| &graph[branch.id]);
            let types = schemas.clone().fold(Types::NONE, |types, schema| types | schema.types);
            let values: Set<_> = schemas.flat_map(|schema| schema.values.iter().flatten()).collect();
            graph.document.budget().spend(values.len());
            checks.push(self.intern(Check { types, rules: vec![Rule::Enum(values.into_iter().cloned().collect())] }));
        }
        checks.extend(null);
        Rule::AnyOf { tag: tag::find(graph, others, &checks).map(Box::new), branches: checks }
    }
}

fn is_only_a_list(graph: &Graph<'_>, place: &Use<'_>) -> bool {
    let schema = &graph[place.id];
    let has_no_rules = schema.limits.is_empty() && schema.patterns.is_empty() && schema.required.is_empty();
    let has_no_parts = schema.children().next().is_none() && !schema.unique_items;
    schema.values.is_some() && has_no_rules && has_no_parts && !place.nullable
}

fn rule(limit: Limit, number: &str) -> Option<Rule> {
    let count = || number.parse().ok();
    Some(match limit {
        Limit::Minimum => Rule::Minimum(number.into()),
        Limit::ExclusiveMinimum => Rule::ExclusiveMinimum(number.into()),
        Limit::Maximum => Rule::Maximum(number.into()),
        Limit::ExclusiveMaximum => Rule::ExclusiveMaximum(number.into()),
        Limit::MultipleOf => return None,
        Limit::MinLength => Rule::MinLength(count()?),
        Limit::MaxLength => Rule::MaxLength(count()?),
        Limit::MinItems => Rule::MinItems(count()?),
        Limit::MaxItems => Rule::MaxItems(count()?),
        Limit::MinProperties => Rule::MinProperties(count()?),
        Limit::MaxProperties => Rule::MaxProperties(count()?),
    })
}

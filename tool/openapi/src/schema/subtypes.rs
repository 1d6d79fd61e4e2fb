//! The schemas that a parent with a `discriminator` stands for.

use super::{Graph, Use};
use crate::document::{Map, Node};

impl<'a> Graph<'a> {
    /// Those that its `mapping` names, and the named schemas that include it through `allOf`, at any remove.
    pub(super) fn subtypes(&mut self, parent: &'a Node) -> Vec<&'a Node> {
        let Some(discriminator) = parent.get("discriminator") else { return Vec::new() };
        let names = discriminator.entries("mapping").map(|(_, name)| name).chain(discriminator.get("defaultMapping"));
        let mapped = names.filter_map(|name| {
            self.named_schemas().and_then(|schemas| schemas.get(name.as_text()?)).or_else(|| self.document.target(name))
        });
        let mut family: Map<_, _> = [parent].into_iter().chain(mapped).map(|node| (node.identity(), node)).collect();
        let heirs = self.heirs.take().unwrap_or_else(|| self.index_heirs());
        let mut next = 0;
        while let Some((&identity, _)) = family.get_index(next) {
            family.extend(heirs.get(&identity).into_iter().flatten().map(|&heir| (heir.identity(), heir)));
            next += 1;
        }
        self.heirs = Some(heirs);
        self.document.budget().spend(family.len());
        // One that adds nothing is the parent again.
        let differs = |node: &&'a Node| {
            self.peel(node, &mut Use::default(), &mut "").is_some_and(|core| core.identity() != parent.identity())
        };
        family.into_values().filter(differs).collect()
    }

    fn named_schemas(&self) -> Option<&'a Node> {
        let root = &self.document.root;
        root.get("components").and_then(|components| components.get("schemas")).or(root.get("definitions"))
    }

    fn index_heirs(&self) -> Map<usize, Vec<&'a Node>> {
        let target = |node: &'a Node| self.document.target_if_any(node.get("$ref")?);
        let mut heirs = Map::<usize, Vec<_>>::default();
        for (_, named) in self.named_schemas().into_iter().flat_map(Node::members) {
            let schema = target(named).unwrap_or(named);
            for parent in schema.list("allOf").iter().filter_map(target) {
                heirs.entry(target(parent).unwrap_or(parent).identity()).or_default().push(schema);
            }
        }
        heirs
    }
}

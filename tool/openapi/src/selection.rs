//! Which operations become tools.

use toolweir_policy::Globs;

use crate::Selector;
use crate::document::{Node, Set};
use crate::operation::{METHODS, Operation};

/// A [`Selector`] that remembers which of its entries matched, since one that never does is a slip, and in
/// `exclude` a dangerous one.
pub struct Selection<'s> {
    selector: &'s Selector,
    names: Globs,
    tags: Globs,
    matched: Set<&'s String>,
}

impl<'s> Selection<'s> {
    pub fn new(selector: &'s Selector) -> Self {
        let (names, tags) = (Globs::of(&selector.names), Globs::of(&selector.tags));
        Self { selector, names, tags, matched: Set::default() }
    }

    pub fn matches(&mut self, operation: &Operation<'_>, name: &str, prefix: &str) -> bool {
        let Selector { names, tags, methods } = self.selector;
        let known_as = [Some(name), name.strip_prefix(prefix), operation.id()].into_iter().flatten();
        let by_name = known_as.flat_map(|name| self.names.weakest_first(name)).map(|position| &names[position]);
        let tagged = operation.node.list("tags").iter().filter_map(Node::as_text);
        let by_tag = tagged.flat_map(|tag| self.tags.weakest_first(tag)).map(|position| &tags[position]);
        let by_method = methods.iter().filter(|method| method.eq_ignore_ascii_case(&operation.method));
        let entries: Vec<_> = by_name.chain(by_tag).chain(by_method).collect();
        self.matched.extend(&entries);
        !entries.is_empty()
    }

    /// The first entry that matched no operation, and its key. HTTP's own methods need not.
    pub fn unmatched(&self) -> Option<(&str, &String)> {
        let Selector { names, tags, methods } = self.selector;
        let odd_methods =
            methods.iter().filter(|method| !METHODS.iter().any(|known| known.eq_ignore_ascii_case(method)));
        let (names, tags) = (names.iter().map(|name| ("names", name)), tags.iter().map(|tag| ("tags", tag)));
        let mut entries = names.chain(tags).chain(odd_methods.map(|method| ("methods", method)));
        entries.find(|(_, entry)| !self.matched.contains(entry))
    }
}

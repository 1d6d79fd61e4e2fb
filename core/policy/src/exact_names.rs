//! The exact names in a config, and which of them a called name is nearly.
//!
//! An MCP server's names are not known at build time. If one under `deny` is misspelt, the real tool stays open.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Kind;
use crate::globs::WILDCARDS;

const MAX_REMEMBERED: usize = 4096;

/// A name in lower case, with `_` for `-`.
type Folded = Vec<char>;

/// A name under a setting that restricts its tool or prompt.
#[derive(Debug, PartialEq, Eq)]
pub struct Restricted {
    pub name: String,
    /// The config's key, for the log.
    pub setting: &'static str,
    /// The position of the one endpoint at which the setting holds.
    pub endpoint: Option<usize>,
}

/// The names of tools and of prompts. Globs and URIs are passed over.
#[derive(Default, Clone)]
pub struct ExactNames {
    tools: Names,
    prompts: Names,
}

#[derive(Default, Clone)]
struct Names {
    all: FxHashSet<String>,
    /// By the length of the folded name, which stands beside each.
    restricted: BTreeMap<usize, Vec<(Folded, Rc<Restricted>)>>,
    /// The answer for each name that has been called, so that the next call costs one look-up.
    remembered: RefCell<FxHashMap<String, Vec<Rc<Restricted>>>>,
}

impl ExactNames {
    /// Adds a name that the config has anywhere, and that is therefore taken for no other.
    pub fn add(&mut self, kind: Kind, name: &str) {
        if let Some(names) = self.names_for(kind, name) {
            names.all.insert(name.to_owned());
        }
    }

    pub fn add_restricted(&mut self, kind: Kind, name: &str, setting: &'static str, endpoint: Option<usize>) {
        let Some(names) = self.names_for(kind, name) else { return };
        let folded = folded(name);
        let restricted = Rc::new(Restricted { name: name.to_owned(), setting, endpoint });
        names.all.insert(name.to_owned());
        names.restricted.entry(folded.len()).or_default().push((folded, restricted));
    }

    /// Stops doubting the spelling of the tools that are known to exist.
    pub fn confirm_tools(&mut self, exists: &dyn Fn(&str) -> bool) {
        self.tools.restricted.retain(|_, names| {
            names.retain(|(_, restricted)| !exists(&restricted.name));
            !names.is_empty()
        });
    }

    pub fn has_restricted(&self) -> bool {
        !(self.tools.restricted.is_empty() && self.prompts.restricted.is_empty())
    }

    pub fn contains(&self, kind: Kind, name: &str) -> bool {
        self.names(kind).is_some_and(|names| names.all.contains(name))
    }

    /// The restricted names that may be misspellings of `called`: without regard to case or to `-` for `_`, they are
    /// the same but for one character that is added, missing or changed, or two that have changed places.
    pub fn near(&self, kind: Kind, called: &str) -> Vec<Rc<Restricted>> {
        self.names(kind).map(|names| names.near(called)).unwrap_or_default()
    }

    fn names(&self, kind: Kind) -> Option<&Names> {
        match kind {
            Kind::Tool => Some(&self.tools),
            Kind::Prompt => Some(&self.prompts),
            Kind::Resource => None,
        }
    }

    fn names_for(&mut self, kind: Kind, name: &str) -> Option<&mut Names> {
        match kind {
            _ if name.contains(WILDCARDS) => None,
            Kind::Tool => Some(&mut self.tools),
            Kind::Prompt => Some(&mut self.prompts),
            Kind::Resource => None,
        }
    }
}

impl Names {
    fn near(&self, called: &str) -> Vec<Rc<Restricted>> {
        // A client chooses the name, so one that is too long to be near any is neither folded nor kept.
        let may_be_near = |(longest, _): (&usize, _)| called.len() <= (longest + 1) * size_of::<char>();
        if !self.restricted.last_key_value().is_some_and(may_be_near) {
            return Vec::new();
        }
        if let Some(near) = self.remembered.borrow().get(called) {
            return near.clone();
        }
        let near = if self.all.contains(called) { Vec::new() } else { self.search(&folded(called)) };
        let mut remembered = self.remembered.borrow_mut();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(called.to_owned(), near.clone());
        near
    }

    fn search(&self, called: &[char]) -> Vec<Rc<Restricted>> {
        let lengths = called.len().saturating_sub(1)..=called.len() + 1;
        let names = self.restricted.range(lengths).flat_map(|(_, names)| names);
        names.filter(|(name, _)| is_within_one_edit(name, called)).map(|(_, near)| Rc::clone(near)).collect()
    }
}

fn folded(name: &str) -> Folded {
    name.chars().flat_map(char::to_lowercase).map(|letter| if letter == '-' { '_' } else { letter }).collect()
}

fn is_within_one_edit(one: &[char], other: &[char]) -> bool {
    let same = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    match (one.split_at(same).1, other.split_at(same).1) {
        ([], rest) | (rest, []) => rest.len() <= 1,
        ([a, b, one @ ..], [c, d, other @ ..]) if a == d && b == c && one == other => true,
        (one @ [_, one_after @ ..], other @ [_, other_after @ ..]) => {
            one_after == other_after || one_after == other || one == other_after
        }
    }
}

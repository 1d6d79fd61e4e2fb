//! What a config says about single tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::globs::Globs;
use crate::{Effect, Rate};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolPolicy {
    pub rate: Option<Rate>,
    /// The arguments that go into the access log.
    pub audit: Option<Vec<String>>,
    /// For the tools of MCP servers. The catalogue has those of REST services.
    pub effect: Option<Effect>,
    /// Likewise: the claim that fills each of these arguments.
    pub claimed: BTreeMap<String, String>,
}

impl ToolPolicy {
    /// The config's key for a setting here that restricts calls.
    pub(crate) fn restriction(&self) -> Option<&'static str> {
        let effect = self.effect.map(|_| "effect");
        effect.or(self.rate.map(|_| "rate")).or((!self.claimed.is_empty()).then_some("arguments"))
    }
}

pub struct ToolPolicies {
    entries: Vec<ToolPolicy>,
    globs: Globs,
    has_claimed: bool,
}

impl ToolPolicies {
    pub fn new(entries: Vec<(String, ToolPolicy)>) -> Self {
        let mut globs = Globs::default();
        entries.iter().enumerate().for_each(|(position, (glob, _))| globs.insert(glob, position));
        let has_claimed = entries.iter().any(|(_, entry)| !entry.claimed.is_empty());
        Self { has_claimed, entries: entries.into_iter().map(|(_, entry)| entry).collect(), globs }
    }

    pub fn has_claimed(&self) -> bool {
        self.has_claimed
    }

    /// The claim for each argument of a tool that any entry fills.
    pub fn claimed(&self, tool: &str) -> BTreeMap<&str, &str> {
        if !self.has_claimed {
            return BTreeMap::new();
        }
        let entries = self.globs.weakest_first(tool).filter_map(|at| self.entries.get(at));
        entries.flat_map(|entry| &entry.claimed).map(|(argument, claim)| (&**argument, &**claim)).collect()
    }

    /// One setting of a tool. An exact name wins over a glob, and a later glob over an earlier one.
    pub fn get<'a, T>(&'a self, tool: &str, setting: impl Fn(&'a ToolPolicy) -> Option<T>) -> Option<T> {
        let at = |position: usize| setting(self.entries.get(position)?);
        let covering = || self.globs.covering(tool).filter(|&position| at(position).is_some()).max();
        self.globs.naming(tool).rev().find_map(at).or_else(|| at(covering()?))
    }
}

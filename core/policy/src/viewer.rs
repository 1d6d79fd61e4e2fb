//! Decides what a caller may discover.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use toolweir_json::Document;

use crate::{Access, Caller, Kind, Rule, Target, uri};

/// One caller's view, for the time of one list or search.
pub struct Viewer<'a> {
    access: &'a Access,
    caller: Option<&'a Caller>,
    claims: Option<Document<'a>>,
    /// By backend, so that many rules with one glob are not gone through again for each of many tools.
    verdicts: RefCell<FxHashMap<String, Verdicts>>,
}

/// By group of rules and by effect.
type Verdicts = FxHashMap<(usize, u8), Verdict>;

/// The greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Silent,
    Allowed,
    Denied,
}

impl<'a> Viewer<'a> {
    pub fn new(access: &'a Access, caller: Option<&'a Caller>) -> Self {
        Self { access, caller, claims: caller.and_then(Caller::claims), verdicts: RefCell::default() }
    }

    pub fn may_discover(&self, target: Target<'_>) -> bool {
        let inner = (target.kind == Kind::Resource).then(|| uri::innermost(target.name)).flatten();
        self.strongest(target) == Some(Verdict::Allowed)
            && inner.is_none_or(|name| self.strongest(Target { name, ..target }) != Some(Verdict::Denied))
    }

    fn strongest(&self, target: Target<'_>) -> Option<Verdict> {
        let backend = target.backend.unwrap_or_default();
        let mut verdicts = self.verdicts.borrow_mut();
        let verdicts = match verdicts.get_mut(backend) {
            Some(verdicts) => verdicts,
            None => verdicts.entry(backend.to_owned()).or_default(),
        };
        let verdict = |group| {
            let rules = self.access.group(group).map(|(_, rule)| self.verdict(rule, target));
            *verdicts.entry((group, target.effect as u8)).or_insert_with(|| rules.max().unwrap_or(Verdict::Silent))
        };
        self.access.groups_about(target).into_iter().map(verdict).max()
    }

    fn verdict(&self, rule: &Rule, target: Target<'_>) -> Verdict {
        let applies = rule.discover
            && rule.missing_scopes(self.caller) == 0
            && rule.concerns(self.claims.as_ref().map(Document::root), target);
        match (applies, rule.denies) {
            (true, false) => Verdict::Allowed,
            // A condition limits calls, never discovery.
            (true, true) if rule.when.is_none() => Verdict::Denied,
            _ => Verdict::Silent,
        }
    }
}

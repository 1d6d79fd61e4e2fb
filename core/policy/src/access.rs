//! Decides what a caller may call.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_json::{Document, Value};
use toolweir_seal::Digest;

use crate::expr::EvalError;
use crate::globs::Globs;
use crate::{Caller, Kind, Rule, Target, uri};

const MAX_REMEMBERED: usize = 16_384;

pub struct Access {
    rules: Vec<Rule>,
    /// By [`Kind`]. A glob's number is that of its group.
    globs: [Globs; 3],
    /// The positions of the rules that have one glob in common.
    groups: Vec<Vec<usize>>,
    /// The rules for each pair of claims and target that has come up, so that a call does not pay for the others.
    remembered: RefCell<FxHashMap<Digest, Rc<[usize]>>>,
}

/// Why a call is refused.
#[derive(Debug, Clone, thiserror::Error)]
pub enum DenyReason<'a> {
    #[error("no rule allows it")]
    NoRule,
    #[error("rule {} denies it", .0.name)]
    Denied(&'a Rule),
    #[error("the condition of rule {} does not hold", .0.name)]
    Unmet(&'a Rule),
    #[error("the condition of rule {} failed: {}", .0.name, .1)]
    Failed(&'a Rule, EvalError),
    #[error("rule {} needs the scopes {}", .0.name, .0.scopes.join(" "))]
    Scopes(&'a Rule),
}

impl Access {
    pub fn new(rules: Vec<Rule>) -> Self {
        let mut groups = Vec::new();
        let globs = [Kind::Tool, Kind::Prompt, Kind::Resource].map(|kind| {
            let mut by_glob = FxHashMap::<_, Vec<_>>::default();
            for (position, rule) in rules.iter().enumerate() {
                let own = rule.globs.iter().filter(|glob| glob.0 == kind).map(|glob| decoded(kind, &glob.1));
                own.chain(rule.globs.is_empty().then_some("*".into()))
                    .for_each(|glob| by_glob.entry(glob).or_default().push(position));
            }
            let mut globs = Globs::default();
            for (glob, group) in by_glob {
                globs.insert(&glob, groups.len());
                groups.push(group);
            }
            globs
        });
        Self { rules, globs, groups, remembered: RefCell::default() }
    }

    /// The rule that allows a call with these arguments.
    pub fn may_call(
        &self,
        caller: Option<&Caller>,
        target: Target<'_>,
        arguments: Option<Value<'_>>,
    ) -> Result<&Rule, DenyReason<'_>> {
        self.decide(caller, target, conditions(caller, arguments))
    }

    /// As [`Access::may_call`], for the sequel to a call whose arguments were allowed and are gone.
    pub fn may_go_on(&self, caller: Option<&Caller>, target: Target<'_>) -> Result<&Rule, DenyReason<'_>> {
        let mut holds = conditions(caller, None);
        self.decide(caller, target, |rule| match &rule.when {
            Some(when) if when.reads_arguments() => Ok(!rule.denies),
            _ => holds(rule),
        })
    }

    /// As [`Access::may_call`], for a call that needs no rule to allow it.
    pub fn is_not_denied(
        &self,
        caller: Option<&Caller>,
        target: Target<'_>,
        arguments: Option<Value<'_>>,
    ) -> Result<(), DenyReason<'_>> {
        let mut holds = conditions(caller, arguments);
        match self.decide(caller, target, |rule| Ok(rule.denies && holds(rule)?)) {
            Err(denial @ (DenyReason::Denied(_) | DenyReason::Failed(..))) => Err(denial),
            Ok(_) | Err(DenyReason::NoRule | DenyReason::Unmet(_) | DenyReason::Scopes(_)) => Ok(()),
        }
    }

    fn decide(
        &self,
        caller: Option<&Caller>,
        target: Target<'_>,
        mut holds: impl FnMut(&Rule) -> Result<bool, EvalError>,
    ) -> Result<&Rule, DenyReason<'_>> {
        let mut allowing = None;
        let mut unmet = None;
        let mut nearest = None::<(usize, &Rule)>;
        for rule in self.for_call(caller, target).iter().filter_map(|&position| self.rules.get(position)) {
            match rule.missing_scopes(caller) {
                0 => match holds(rule).map_err(|error| DenyReason::Failed(rule, error))? {
                    true if rule.denies => return Err(DenyReason::Denied(rule)),
                    true => allowing = allowing.or(Some(rule)),
                    false if rule.denies => {}
                    false => unmet = unmet.or(Some(rule)),
                },
                // More scopes are asked for only if they would help.
                missing if !rule.denies && nearest.is_none_or(|best| missing < best.0) && holds(rule) == Ok(true) => {
                    nearest = Some((missing, rule));
                }
                _ => {}
            }
        }
        let denial = nearest.map(|(_, rule)| DenyReason::Scopes(rule)).or(unmet.map(DenyReason::Unmet));
        allowing.ok_or(denial.unwrap_or(DenyReason::NoRule))
    }

    /// The positions of the rules that bear on a call, in order.
    fn for_call(&self, caller: Option<&Caller>, target: Target<'_>) -> Rc<[usize]> {
        let who = caller.map(Caller::claims_digest).unwrap_or_default();
        let backend = target.backend.unwrap_or_default();
        let key = Digest::of(&[&who.0, &[target.kind as u8], target.name.as_bytes(), backend.as_bytes()]);
        let mut remembered = self.remembered.borrow_mut();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        Rc::clone(remembered.entry(key).or_insert_with(|| {
            let claims = caller.and_then(Caller::claims);
            let bears = |rule: &Rule| rule.call && rule.concerns(claims.as_ref().map(Document::root), target);
            let about = |name| self.groups_about(Target { name, ..target }).into_iter().flat_map(|at| self.group(at));
            let inner = uri::innermost(target.name);
            let aliases = [Some(uri::path_of(target.name)), inner, inner.map(uri::path_of)];
            let aliases = aliases.into_iter().flatten().filter(|_| target.kind == Kind::Resource);
            let rules = about(target.name).chain(aliases.flat_map(about).filter(|rule| rule.1.denies));
            let mut positions: Vec<_> = rules.filter(|rule| bears(rule.1)).map(|rule| rule.0).collect();
            positions.sort_unstable();
            positions.dedup();
            positions.into()
        }))
    }

    /// The groups whose globs match. None does for a URI that a server could resolve to another.
    pub(crate) fn groups_about(&self, target: Target<'_>) -> Vec<usize> {
        let name = decoded(target.kind, target.name);
        let is_tidy =
            || uri::is_tidy(&name) && uri::innermost(&name).is_none_or(|inner| uri::is_tidy(&uri::decoded(inner)));
        let globs = self.globs.get(target.kind as usize).filter(|_| target.kind != Kind::Resource || is_tidy());
        globs.into_iter().flat_map(|globs| globs.naming(&name).chain(globs.covering(&name))).collect()
    }

    /// A group's rules, with their positions.
    pub(crate) fn group(&self, group: usize) -> impl Iterator<Item = (usize, &Rule)> {
        let positions = self.groups.get(group).into_iter().flatten();
        positions.filter_map(|&position| Some((position, self.rules.get(position)?)))
    }
}

/// Tells whether a rule's `when` holds. The claims are scanned only if there is one.
fn conditions(caller: Option<&Caller>, arguments: Option<Value<'_>>) -> impl FnMut(&Rule) -> Result<bool, EvalError> {
    let mut claims = None;
    move |rule| {
        let Some(when) = &rule.when else { return Ok(true) };
        let claims = claims.get_or_insert_with(|| caller.and_then(Caller::claims));
        when.holds(arguments, claims.as_ref().map(Document::root))
    }
}

fn decoded(kind: Kind, name: &str) -> Cow<'_, str> {
    if kind == Kind::Resource { uri::decoded(name) } else { name.into() }
}

//! One access rule, and what it is about.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolweir_catalogue::Effect;
use toolweir_json::Value;

use crate::caller::{Caller, claim, one_or_many};
use crate::expr::Expr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
}

/// What a caller wants to see or use. Its kind and name decide the rest.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub kind: Kind,
    /// For a resource, its URI or URI template.
    pub name: &'a str,
    /// `None` if no backend could have it.
    pub backend: Option<&'a str>,
    pub effect: Effect,
}

/// A rule applies when all its conditions hold. An empty list is no condition.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// What logs call it.
    pub name: String,
    pub denies: bool,
    pub discover: bool,
    pub call: bool,
    pub globs: Vec<(Kind, String)>,
    pub backends: Vec<String>,
    pub effects: Vec<Effect>,
    /// The caller needs them all.
    pub scopes: Vec<String>,
    /// Each claim must be, or be a list that holds, one of its values.
    pub claims: BTreeMap<String, Vec<String>>,
    /// Limits calls, never discovery.
    pub when: Option<Expr>,
}

impl Rule {
    /// Whether the conditions hold, less the name, the scopes and `when`.
    pub(crate) fn concerns(&self, claims: Option<Value<'_>>, target: Target<'_>) -> bool {
        let is_backend = |name: &String| target.backend == Some(name);
        let is_claimed = |(name, wanted): (&String, &Vec<String>)| {
            let mut values = claims.and_then(|claims| claim(claims, name)).into_iter().flat_map(one_or_many);
            values.any(|value| wanted.iter().any(|wanted| *wanted == value.text()))
        };
        (self.backends.is_empty() || self.backends.iter().any(is_backend))
            && (self.effects.is_empty() || self.effects.contains(&target.effect))
            && self.claims.iter().all(is_claimed)
    }

    pub(crate) fn missing_scopes(&self, caller: Option<&Caller>) -> usize {
        self.scopes.iter().filter(|scope| caller.is_none_or(|caller| !caller.scopes.contains(scope))).count()
    }
}

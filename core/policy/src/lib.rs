//! Who a caller is, what it may do and how often, as pure functions.
//!
//! The compiler writes a [`Policy`] into the filter's settings. The clock, the shared memory and the proxy's word
//! on a token are all inputs.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod access;
mod caller;
mod challenge;
mod exact_names;
pub mod expr;
mod globs;
mod identity;
mod rate;
mod rule;
mod target;
mod tools;
pub mod uri;
mod viewer;

use std::collections::BTreeMap;

pub use access::{Access, DenyReason};
pub use caller::{Caller, ClaimNames, claim};
pub use exact_names::{ExactNames, Restricted};
pub use globs::Globs;
pub use identity::{Identity, Issuer, Rejection};
pub use rate::{RATE_BUCKETS, Rate};
pub use rule::{Kind, Rule, Target};
use serde::{Deserialize, Serialize};
pub use target::{Need, needs};
pub use tools::{ToolPolicies, ToolPolicy};
pub use toolweir_catalogue::Effect;
pub use viewer::Viewer;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub identity: Option<Identity>,
    /// Once there is a list, what no rule allows is refused.
    pub access: Option<Vec<Rule>>,
    /// By name or glob. An exact name wins over a glob, and a later glob over an earlier one.
    pub tools: Vec<(String, ToolPolicy)>,
    /// By the name of the backend.
    pub backends: BTreeMap<String, BackendPolicy>,
}

impl Policy {
    pub fn add_names_to(&self, names: &mut ExactNames) {
        for rule in self.access.iter().flatten() {
            for (kind, name) in &rule.globs {
                if rule.denies { names.add_restricted(*kind, name, "deny", None) } else { names.add(*kind, name) }
            }
        }
        for (name, tool) in &self.tools {
            match tool.restriction() {
                Some(setting) => names.add_restricted(Kind::Tool, name, setting, None),
                None => names.add(Kind::Tool, name),
            }
        }
    }
}

/// How a backend's requests depend on the caller.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackendPolicy {
    /// The client's headers that a REST service gets, in lower case.
    pub forward: Vec<String>,
    /// Headers in lower case, and the claim that fills each.
    pub headers: BTreeMap<String, String>,
    /// If there are any, a caller of no other tenant is served. [`ANY_TENANT`] stands for all that are not named.
    pub tenants: BTreeMap<String, Tenant>,
}

pub const ANY_TENANT: &str = "*";

/// A backend as one tenant has it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tenant {
    pub backend: toolweir_settings::Backend,
    /// What takes the place of each route that a REST service's tools name.
    pub routes: BTreeMap<String, TenantRoute>,
    /// What takes the place of each environment variable that its tools' plans read.
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TenantRoute {
    pub route: String,
    pub cluster: String,
    pub authority: String,
}

//! Which tools are on offer, and where.

use serde::{Deserialize, Serialize};

use crate::Search;

/// One of several paths, with its own choice of the gateway's tools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    pub path: String,
    /// The names of the backends that it reaches.
    pub backends: Vec<String>,
    /// Names or globs. Without them, it has all the tools of its backends.
    pub tools: Option<Vec<String>>,
    /// Names or globs of tools that it does not have.
    pub exclude: Vec<String>,
    /// Whether it leaves out its servers' prompts and resources.
    pub only_tools: bool,
    pub instructions: Option<String>,
    pub search: Option<Search>,
    /// Its URL as clients know it, which is also an audience of its tokens.
    pub resource: Option<String>,
    /// The scopes that its clients should ask for.
    pub scopes: Option<Vec<String>>,
}

/// What is switched off on every endpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Disabled {
    /// Names or globs.
    pub tools: Vec<String>,
    pub backends: Vec<String>,
}

impl Disabled {
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.backends.is_empty()
    }
}

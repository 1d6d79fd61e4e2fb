//! The JSON configuration that a filter runs from.
//!
//! The compiler bakes it into a module; a module that is loaded alone gets it as the host's plugin
//! config. Every key has a default, so `{}` is a valid guard.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod backend;
pub mod names;
mod search;
mod section;
mod toolset;

pub use backend::{Backend, Credentials, McpBackend, OauthGrant, Pool};
pub use search::Search;
pub use section::Section;
use serde::{Deserialize, Serialize};
pub use toolset::{Disabled, Endpoint};

/// The origins of pages served from this machine.
pub const LOOPBACK_ORIGINS: [&str; 6] = [
    "http://localhost:*",
    "https://localhost:*",
    "http://127.0.0.1:*",
    "https://127.0.0.1:*",
    "http://[::1]:*",
    "https://[::1]:*",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub host: Host,
    /// The endpoint's path. Without one, every request that reaches the filter is taken as MCP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub other_paths: OtherPaths,
    /// Origins that a browser may call from: `scheme://host[:port]`, where the port may be `*`, or `*` alone.
    pub origins: Vec<String>,
    pub checks: Checks,
    pub limits: Limits,
    /// Whether to publish each request's method, name and log line as filter state.
    pub access_log: bool,
    pub server: Server,
    pub backends: Vec<Backend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    /// A list of [`Endpoint`]s. `path` is then the first one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoints: Option<Section>,
    #[serde(skip_serializing_if = "Disabled::is_empty")]
    pub disabled: Disabled,
    /// A `toolweir_policy::Policy`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Section>,
    /// A `toolweir_state::Settings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Section>,
    /// Without one, no idempotency key is honoured and no call can be confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
    /// The catalogue in base64, for a module that has none baked in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalogue: Option<String>,
}

/// Where what may happen only once is noted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ledger {
    /// The memory that this proxy's workers share.
    Memory,
    /// The pool's path is what comes before `/v3`.
    Etcd(Pool),
}

/// The proxy that loads the module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    /// Envoy, alone or under any control plane but Higress's.
    #[default]
    Envoy,
    /// Higress's fork of Envoy, which has its own form of plugin config and its own way to raise buffers.
    Higress,
}

/// What becomes of a request for another path than the endpoint's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherPaths {
    /// 404.
    #[default]
    Refuse,
    /// It goes on to the proxy's other routes, less its `x-toolweir-*` headers.
    Pass,
}

/// What becomes of a request whose MCP headers disagree with its body.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checks {
    #[default]
    Enforce,
    /// Log and count the mismatch, correct the headers and go on.
    Report,
}

/// Body sizes in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request: usize,
    pub reply: usize,
}

impl Limits {
    /// How much the proxy must hold of one body for the filter to be the first to refuse it. The read that takes a
    /// body over its limit may be a large one, and has to fit too.
    pub fn buffer_bytes(self) -> usize {
        self.request.max(self.reply).max(4 << 20).saturating_mul(2)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { request: 4 << 20, reply: 16 << 20 }
    }
}

/// How the endpoint describes itself when it is not a transparent backend's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// How long a client may keep the tool list.
    pub ttl_ms: u64,
    /// Tools per page. Without it the list is one page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<std::num::NonZeroUsize>,
}

impl Default for Server {
    fn default() -> Self {
        Self { name: "toolweir".into(), instructions: None, ttl_ms: 60_000, page_size: None }
    }
}

impl Settings {
    /// Whether anything reads the filter state about a call: the access log, or a policy's rate-limit service.
    pub fn publishes(&self) -> bool {
        self.access_log || self.policy.is_some()
    }

    /// The only backend, if it is an MCP server with no prefix, search or endpoints. Requests reach it as they came.
    pub fn transparent_backend(&self) -> Option<&Backend> {
        let is_whole = self.search.is_none() && self.endpoints.is_none();
        match self.backends.as_slice() {
            [only] if only.mcp.is_some() && only.prefix.is_empty() && is_whole => Some(only),
            _ => None,
        }
    }

    /// Whether a backend with no `credentials` gets the caller's. A lone server is the one that they are meant for,
    /// even behind search.
    pub fn sees_caller_by_default(&self, backend: &Backend) -> bool {
        backend.mcp.is_some() && backend.prefix.is_empty() && self.backends.len() == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_config_enforces_and_allows_no_origin() {
        let settings: Settings = serde_json::from_str("{}").unwrap();
        assert_eq!((settings.checks, settings.origins.len(), settings.limits.request), (Checks::Enforce, 0, 4 << 20));
    }

    #[test]
    fn a_misspelt_key_is_named() {
        let error = serde_json::from_str::<Settings>(r#"{"check": "report"}"#).unwrap_err();
        assert!(error.to_string().contains("unknown field `check`"), "{error}");
    }
}

//! Names that a filter and its proxy's config must agree on.

/// Selects a backend's route. The filter drops a client's.
pub const ROUTE_HEADER: &str = "x-toolweir-route";
/// What an MCP cluster hashes on, so that a session and its callouts stay on one server.
pub const AFFINITY_HEADER: &str = "x-toolweir-affinity";
/// The response code details of a reply that the filter made itself.
pub const REPLY_DETAILS: &str = "toolweir";
/// The environment variable with the keys that seal tokens.
pub const KEY_VARIABLE: &str = "TOOLWEIR_KEY";
/// Names a cluster that answers 503 while the proxy is short of memory.
pub const MEMORY_CLUSTER_VARIABLE: &str = "TOOLWEIR_MEMORY_CLUSTER";
/// Where a client finds out how to log in. The endpoint's path may follow.
pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// The filter that verifies tokens, and the namespace of its metadata.
pub const JWT_FILTER: &str = "envoy.filters.http.jwt_authn";

/// Filter state, which Envoy shows with `wasm.` in front.
pub mod state {
    /// The request's id as raw JSON, or `null`.
    pub const ID: &str = "toolweir.id";
    /// The verified JSON-RPC method.
    pub const METHOD: &str = "toolweir.method";
    /// The verified tool, prompt, resource or task.
    pub const NAME: &str = "toolweir.name";
    /// The authenticated caller.
    pub const SUBJECT: &str = "toolweir.subject";
    pub const TENANT: &str = "toolweir.tenant";
    /// The id of the trace that the client named.
    pub const TRACE: &str = "toolweir.trace";
    /// The members of the request's line in the access log, as JSON with no braces around it.
    pub const ACCESS_RECORD: &str = "toolweir.trail";
}

/// Counters are named `toolweir_NAME.LABEL=VALUE...`; a value holds no dot. These are the labels.
pub const METRIC_LABELS: &[&str] =
    &["era", "method", "header", "direction", "backend", "purpose", "cause", "tool", "outcome"];

/// The key in `inputRequests` under which the gateway asks for a confirmation.
pub const CONFIRMATION_QUESTION: &str = "toolweir-confirmation";

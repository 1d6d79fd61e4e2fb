//! Why a backend cannot be linked.

use std::time::Duration;

use humantime_serde::re::humantime::format_duration;

use super::host::Host;
use crate::config::ValueError;
use crate::policy::PolicyError;

/// The caller adds the backend's name and its place in the config.
#[derive(Debug, thiserror::Error)]
pub(super) enum LinkError {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error("`env` takes the name of an environment variable, such as API_TOKEN")]
    NotAVariable,
    #[error("the document names no server for `{tool}`; give one with `url` or --url")]
    NoServer { tool: String },
    #[error(
        "only `toolweir run`, `call` and `search` start a `command`; to deploy the server, serve it \
         over HTTP and give its URL"
    )]
    UnstartedCommand,
    #[error("a `timeout` of {} is not between 1ms and 24h", format_duration(*.0))]
    TimeoutOutOfRange(Duration),
    #[error(
        "an MCP server takes one of `bearer`, `basic`, `api_key` with `header`, and `oauth` or \
         `token_exchange` with `token_url`"
    )]
    ServerCredentials,
    #[error("`forward` may not name `{0}`, which carries a claim or the caller's key")]
    ForwardsTakenHeader(String),
    #[error("tenant `{name}`: {cause}")]
    InTenant { name: String, cause: Box<LinkError> },
    #[error("an MCP server's address goes under `mcp`, and cannot be `sse`")]
    TenantServerAddress,
    #[error("a REST service's address goes under `url`, and can differ only in scheme, host and port")]
    TenantServiceAddress,
    #[error("its `credentials` must have the form of the others', and differ only in their variables")]
    TenantCredentialsDiffer,
    #[error("it needs `credentials`, since other tenants have them and the backend has none")]
    TenantLacksCredentials,
    #[error("`cluster` needs the name of a cluster")]
    ClusterName,
    #[error("a `cluster` has its own TLS settings, so `tls` would have no effect")]
    ClusterWithTls,
    #[error("a `cluster` has its own `idle_timeout`")]
    ClusterWithIdleTimeout,
    #[error("`cluster` takes one URL under `mcp`, and not `sse`; the cluster knows the replicas")]
    ClusterWithReplicas,
    #[error("{0} needs `tls.key` as an absolute path in its pods, or as `{{env: NAME}}`")]
    RelativeKeyPath(Host),
    #[error("`tls` needs an https address")]
    TlsWithoutHttps,
}

//! Where requests go.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Backend {
    pub name: String,
    /// Put before the names of an MCP backend's tools and prompts.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// Absent for a REST service, whose tools are in the catalogue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<McpBackend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum McpBackend {
    /// One pool, which is asked which eras it speaks.
    Ask(Pool),
    /// A pool for either era or both. An era with no pool is bridged to the other.
    Eras { modern: Option<Pool>, legacy: Option<Pool> },
    /// A server on the HTTP+SSE transport of 2024-11-05. A `gateway` module with this as its only backend does
    /// nothing but present it as a legacy server, for another gateway to use.
    Sse(Pool),
}

/// The replicas of one MCP server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// The route that leads to the pool. Without one, a request keeps the route that it came by,
    /// which saves choosing again; that route must then rewrite path and host itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// Where callouts go.
    pub cluster: String,
    pub authority: String,
    pub path: String,
    /// How long to wait for each of the gateway's own questions: 10 s by default, and 5 s for a federated list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
}

/// What a backend is shown. A REST service's own secrets are placed by its tools' plans instead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Credentials {
    /// The caller's `Authorization` and cookies.
    Caller,
    /// A header with `prefix` and then the value of an environment variable.
    Header {
        name: String,
        #[serde(default)]
        prefix: String,
        env: String,
    },
    /// HTTP basic authentication, with user and password in environment variables.
    Basic { username_env: String, password_env: String },
    /// A bearer token from the OAuth client credentials grant or, with `exchange`, for the caller's own token.
    Oauth(OauthGrant),
}

/// Where and how to ask for a token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OauthGrant {
    pub cluster: String,
    pub authority: String,
    pub path: String,
    pub client_id_env: String,
    pub client_secret_env: String,
    #[serde(default)]
    pub scopes: Vec<String>,
    #[serde(default)]
    pub audience: Option<String>,
    /// The URLs of the MCP server that the token is for (RFC 8707).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(default)]
    pub exchange: bool,
}

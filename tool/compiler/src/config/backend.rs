//! One entry of `backends`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolweir_openapi::{Credentials, Selector};

use super::{FromClaim, HttpUrl, Name, Tenant, Tls, Variable};

/// The `timeout` of an MCP backend that has none of its own.
pub const DEFAULT_MCP_TIMEOUT: Duration = Duration::from_secs(300);

/// A REST service (`openapi`) or an MCP server (`mcp`).
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Backend {
    /// The path or URL of the service's OpenAPI document.
    pub openapi: Option<String>,
    /// The MCP server's endpoint.
    pub mcp: Option<Mcp>,
    /// Put before the name of each tool.
    pub prefix: Option<Name>,
    pub credentials: Option<BackendCredentials>,
    /// A cluster that the proxy already has. The backend's URL then gives only the Host header and the path.
    pub cluster: Option<String>,
    pub tls: Option<Tls>,
    /// Headers that are filled from the caller's claims.
    pub headers: BTreeMap<String, FromClaim>,
    /// An address or credentials for each tenant, or `*` for all others. With this, no other tenant is served.
    pub tenants: BTreeMap<String, Tenant>,
    /// The client's headers that the backend gets, beside those of the protocol and of tracing.
    pub forward: Vec<String>,
    /// How long a service has to answer (default 30s), or an MCP server to begin its answer (default 5m).
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// When the proxy closes an unused connection (default 1s). Keep it below the server's own keep-alive time.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub idle_timeout: Option<Duration>,
    /// The service's address, in place of the document's. With no path, the document's base paths stay.
    pub url: Option<HttpUrl>,
    /// OpenAPI Overlay files, applied in order.
    pub overlays: Vec<String>,
    /// Values for the variables in the document's server URLs.
    pub server_variables: BTreeMap<String, String>,
    /// Only the operations that this matches become tools.
    pub include: Option<Selector>,
    /// The operations that this matches do not become tools.
    pub exclude: Option<Selector>,
    /// Declare each tool's outputSchema, and check replies against it.
    pub output_schema: bool,
    /// Fetch the URLs that the document's references name.
    pub fetch_refs: bool,
}

impl Backend {
    pub(crate) fn has_sse(&self) -> bool {
        self.mcp.as_ref().is_some_and(Mcp::has_sse)
    }

    pub(crate) fn depends_on_caller(&self) -> bool {
        !(self.headers.is_empty() && self.tenants.is_empty() && self.forward.is_empty())
    }

    /// The credentials that a REST service's plans are compiled with: its own, or else a tenant's.
    pub(crate) fn planned_credentials(&self) -> Option<&Credentials> {
        match self
            .credentials
            .as_ref()
            .or_else(|| self.tenants.values().find_map(|tenant| tenant.credentials.as_ref()))?
        {
            BackendCredentials::Own(credentials) => Some(credentials),
            BackendCredentials::Caller => None,
        }
    }

    pub(crate) fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or_default()
    }

    /// The first key that is set although only an OpenAPI backend reads it.
    pub(crate) fn openapi_only_key(&self) -> Option<&'static str> {
        let keys = [
            ("url", self.url.is_some()),
            ("overlays", !self.overlays.is_empty()),
            ("server_variables", !self.server_variables.is_empty()),
            ("include", self.include.is_some()),
            ("exclude", self.exclude.is_some()),
            ("output_schema", self.output_schema),
            ("fetch_refs", self.fetch_refs),
        ];
        keys.into_iter().find_map(|(key, set)| set.then_some(key))
    }
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Mcp {
    /// A server that is asked which eras it speaks.
    Ask(Replicas),
    Eras(Eras),
    Command(Command),
}

impl Mcp {
    pub fn legacy_at(url: HttpUrl) -> Self {
        Self::Eras(Eras { modern: None, legacy: Some(Replicas(vec![url])), sse: None })
    }

    pub(crate) fn has_sse(&self) -> bool {
        matches!(self, Self::Eras(Eras { sse: Some(_), .. }))
    }
}

/// A server for either era or both.
#[derive(Debug, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Eras {
    /// Speaks MCP 2026-07-28.
    pub modern: Option<Replicas>,
    /// Speaks an earlier version of MCP, with sessions.
    pub legacy: Option<Replicas>,
    /// Speaks the HTTP+SSE transport of 2024-11-05. This is the URL of its event stream.
    pub sse: Option<Replicas>,
}

/// A server that speaks stdio, which `toolweir run` starts.
#[derive(Debug, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The program and its arguments. No shell reads them.
    #[serde(rename = "command")]
    pub line: Vec<String>,
    /// Variables to give it. It inherits only PATH, HOME, and those for the locale, proxies and certificate authorities.
    #[schemars(with = "Option<BTreeMap<String, Variable>>")]
    pub env: BTreeMap<String, Variable>,
}

/// The keys of [`Eras`] and of [`Command`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct McpKeys {
    modern: Option<Replicas>,
    legacy: Option<Replicas>,
    sse: Option<Replicas>,
    command: Option<Vec<String>>,
    env: Option<BTreeMap<String, Variable>>,
}

/// The addresses of one server. There is at least one, and they differ only in host and port.
#[derive(Debug, JsonSchema)]
#[schemars(with = "UrlOrList")]
pub struct Replicas(Vec<HttpUrl>);

/// A URL, or a list with the URL of each replica.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum UrlOrList {
    Url(HttpUrl),
    List(Vec<HttpUrl>),
}

impl Replicas {
    pub fn urls(&self) -> &[HttpUrl] {
        &self.0
    }
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
pub enum BackendCredentials {
    /// Pass on the caller's Authorization header and cookies.
    #[schemars(with = "String", extend("const" = "caller"))]
    Caller,
    Own(Box<Credentials>),
}

// Serde's untagged enums say only that nothing matched. These visitors keep the cause and its place.

impl<'de> Deserialize<'de> for Replicas {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ReplicasVisitor)
    }
}

struct ReplicasVisitor;

impl<'de> Visitor<'de> for ReplicasVisitor {
    type Value = Replicas;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a URL or a list of URLs")
    }

    fn visit_str<E: de::Error>(self, url: &str) -> Result<Replicas, E> {
        Ok(Replicas(vec![url.parse().map_err(E::custom)?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Replicas, A::Error> {
        let urls = Vec::<HttpUrl>::deserialize(SeqAccessDeserializer::new(list))?;
        let first = urls.first().ok_or_else(|| de::Error::custom("the list of replicas is empty"))?;
        match urls.iter().find(|url| (url.tls, &url.target) != (first.tls, &first.target)) {
            Some(odd) => {
                Err(de::Error::custom(format!("replicas share a scheme and a path, but {first} and {odd} do not")))
            }
            None => Ok(Replicas(urls)),
        }
    }
}

impl<'de> Deserialize<'de> for Mcp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(McpVisitor)
    }
}

struct McpVisitor;

impl<'de> Visitor<'de> for McpVisitor {
    type Value = Mcp;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a URL, a list of URLs, or `modern` and `legacy`")
    }

    fn visit_str<E: de::Error>(self, url: &str) -> Result<Mcp, E> {
        ReplicasVisitor.visit_str(url).map(Mcp::Ask)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Mcp, A::Error> {
        ReplicasVisitor.visit_seq(list).map(Mcp::Ask)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Mcp, A::Error> {
        let McpKeys { modern, legacy, sse, command, env } = McpKeys::deserialize(MapAccessDeserializer::new(map))?;
        let is_started = command.is_some() || env.is_some();
        match (Eras { modern, legacy, sse }) {
            Eras { modern: None, legacy: None, sse: None } => {
                let lack = || de::Error::custom("`mcp` needs `modern`, `legacy` or both, or `sse`, or a `command`");
                let line = command.filter(|line| !line.is_empty()).ok_or_else(lack)?;
                Ok(Mcp::Command(Command { line, env: env.unwrap_or_default() }))
            }
            _ if is_started => Err(de::Error::custom("`command` and its `env` take the place of a URL")),
            Eras { legacy: Some(_), sse: Some(_), .. } => {
                Err(de::Error::custom("`sse` takes the place of `legacy`; give one of them"))
            }
            eras => Ok(Mcp::Eras(eras)),
        }
    }
}

impl<'de> Deserialize<'de> for BackendCredentials {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CredentialsVisitor)
    }
}

struct CredentialsVisitor;

impl<'de> Visitor<'de> for CredentialsVisitor {
    type Value = BackendCredentials;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("`caller`, or a form such as `{bearer: {env: TOKEN}}`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<BackendCredentials, E> {
        // Other text may be the secret itself, so it is not repeated.
        let other = || E::invalid_value(de::Unexpected::Other("text"), &self);
        word.eq_ignore_ascii_case("caller").then_some(BackendCredentials::Caller).ok_or_else(other)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<BackendCredentials, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(map)).map(BackendCredentials::Own)
    }
}

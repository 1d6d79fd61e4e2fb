//! What the proxy around the filter must provide, described once for every host.
//!
//! A request first passes the filter. The proxy then takes the [`Route`] that the filter named in its routing header,
//! else the [`DefaultRoute`] if the path is the endpoint's, else answers 404.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Serialize, Serializer};
use toolweir_settings::Disabled;

/// The listener, routes and clusters of one gateway.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Topology {
    /// Tells this gateway's resources and statistics from those of others in the same proxy.
    pub name: String,
    pub listen: SocketAddr,
    /// Where the proxy's own administration interface listens, if anywhere.
    pub admin: Option<SocketAddr>,
    /// The path of the first MCP endpoint.
    pub path: String,
    pub further_paths: Vec<String>,
    /// It is not baked, so that it can change while the module does not.
    pub disabled: Disabled,
    /// How much the proxy may hold of one body. It exceeds the filter's limits, so that the filter refuses first.
    pub buffer_bytes: u64,
    pub routes: Vec<Route>,
    pub default_route: Option<DefaultRoute>,
    pub clusters: Vec<Cluster>,
    /// Clusters that routes and callouts name, and that the proxy must have already.
    pub existing_clusters: Vec<String>,
    pub internal_listeners: Vec<InternalListener>,
    /// Whose tokens the proxy verifies ahead of the filter. It leaves a good one's payload under the gateway's name.
    pub issuers: Vec<Issuer>,
    /// Whether the proxy logs the line that the filter gives it for each request.
    pub access_log: bool,
    pub tracing: Option<Tracing>,
    /// The environment variables that the filter reads, sorted.
    pub variables: Vec<String>,
}

impl Topology {
    /// What the proxy gives the filter on top of the baked settings.
    pub fn plugin_config(&self) -> Option<String> {
        (!self.disabled.is_empty()).then(|| serde_json::json!({ "disabled": self.disabled }).to_string())
    }

    /// The longest timeout of any backend, and a minute for what a call waits for besides, such as a token.
    pub fn longest_call(&self) -> Duration {
        let default = self.default_route.iter().map(|route| &route.action);
        let actions = self.routes.iter().map(|route| &route.action).chain(default);
        actions.map(|action| action.timeout.longest_wait()).max().unwrap_or_default() + Duration::from_secs(60)
    }

    /// The size of the proxy's heap from which on large replies are refused: 320 MiB, or more with higher `limits`.
    pub fn heap_bytes(&self) -> u64 {
        10 * self.buffer_bytes.max(32 << 20)
    }

    /// The path of each MCP endpoint.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [&self.path].into_iter().chain(&self.further_paths).map(String::as_str)
    }
}

/// A listener inside the proxy that runs the same module with other settings, and a cluster of the same name that
/// leads to it. Through it, a request that the filter makes as a callout becomes one that can stream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InternalListener {
    pub name: String,
    pub plugin_config: String,
    pub route: Route,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Issuer {
    pub issuer: String,
    pub audiences: Vec<String>,
    pub keys: Keys,
}

/// A JSON Web Key Set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Keys {
    Json(String),
    Remote { url: String, cluster: String },
}

/// Where the proxy sends its spans, as OTLP over HTTP.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Tracing {
    pub url: String,
    pub cluster: String,
    pub sample_percent: u8,
}

/// A way to a cluster, chosen by name. The filter has already set the request's path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Route {
    pub name: String,
    pub action: Action,
}

/// The way of a request that the filter checked and left untouched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DefaultRoute {
    pub action: Action,
    /// Replaces the request's path. The query stays.
    pub path: String,
}

/// How a request is forwarded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Action {
    pub cluster: String,
    /// Replaces the request's authority. Were the filter to do it, the proxy would pick another virtual host.
    pub authority: String,
    pub timeout: Timeout,
    /// Try once more after a failed connection or a 502, 503 or 504. Set only where a repeat does no harm.
    pub retry: bool,
    /// Try another server when no connection can be made. Nothing was sent then, so this is safe for any request.
    pub failover: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Timeout {
    /// Until the reply is complete.
    Reply(#[serde(serialize_with = "seconds")] Duration),
    /// Until the reply's headers arrive. A stream may then last until it has been silent for an hour.
    Headers(#[serde(serialize_with = "seconds")] Duration),
}

impl Timeout {
    pub fn duration(self) -> Duration {
        let (Self::Reply(duration) | Self::Headers(duration)) = self;
        duration
    }

    /// A callout to an MCP server waits for the whole reply, and so gets at least five minutes.
    fn longest_wait(self) -> Duration {
        match self {
            Self::Reply(duration) => duration,
            Self::Headers(duration) => duration.max(Duration::from_secs(300)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Seconds(#[serde(serialize_with = "seconds")] pub Duration);

/// A duration as Envoy's configuration writes it.
fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{}s", duration.as_millis() as f64 / 1000.0))
}

/// The servers behind one name. The filter's callouts address it directly.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cluster {
    pub name: String,
    /// Never empty.
    pub endpoints: Vec<Endpoint>,
    pub tls: Option<Tls>,
    /// Send requests and callouts with the same affinity header to the same server.
    pub sticky: bool,
    /// When to close a connection that is not in use, in place of the default of 1 s.
    pub idle_timeout: Option<Seconds>,
}

/// By default, each endpoint's certificate must name its host and lead to one of the system's authorities.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Tls {
    /// In PEM form.
    pub authorities: Option<String>,
    pub server_name: Option<String>,
    pub client: Option<ClientCertificate>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ClientCertificate {
    /// In PEM form.
    pub chain: String,
    pub key: PrivateKey,
}

/// Where the proxy finds a key. It is written as one of Envoy's data sources.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum PrivateKey {
    #[serde(rename = "filename")]
    File(PathBuf),
    #[serde(rename = "environment_variable")]
    Variable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Endpoint {
    /// A DNS name, which may have several addresses, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn is_ip(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

//! Collects the clusters and routes that the backends need, each once.

use std::collections::{BTreeSet, HashMap};
use std::slice;
use std::time::Duration;

use humantime_serde::re::humantime::format_duration;
use indexmap::IndexMap;
use toolweir_settings::{Backend, McpBackend, Pool};

use super::error::LinkError;
use crate::config::{DEFAULT_MCP_TIMEOUT, HttpUrl, Replicas};
use crate::topology::{Action, Cluster, DefaultRoute, InternalListener, Route, Timeout, Tls};

#[derive(Default)]
pub(super) struct Network {
    pub clusters: Vec<Cluster>,
    pub routes: IndexMap<String, Route>,
    pub default_route: Option<DefaultRoute>,
    pub internal_listeners: Vec<InternalListener>,
    /// By the name that a cluster of ours would have, the proxy's own that takes its place.
    pub existing: HashMap<String, String>,
    /// For each backend, the cluster of each of its origins.
    origins: HashMap<String, HashMap<String, String>>,
}

impl Network {
    /// The cluster for a REST origin. A backend's first is called `base`, and further ones are numbered.
    pub fn service_cluster(&mut self, base: &str, url: &HttpUrl) -> String {
        let known = self.origins.entry(base.to_owned()).or_default();
        let number = known.len() + 1;
        let name = known.entry(url.origin()).or_insert_with(|| {
            let name = if number == 1 { base.to_owned() } else { format!("{base}/{number}") };
            if !self.existing.contains_key(base) {
                self.clusters.push(cluster(name.clone(), slice::from_ref(url)));
            }
            name
        });
        name.clone()
    }

    pub fn service_route(
        &mut self,
        base: &str,
        url: &HttpUrl,
        timeout: Duration,
        retry: bool,
    ) -> Result<&Route, LinkError> {
        let cluster = self.service_cluster(base, url);
        let within = format_duration(checked(timeout)?).to_string().replace(' ', "");
        let name = format!("{cluster}:{within}{}", if retry { ":retry" } else { "" });
        let (cluster, timeout) = (self.existing.get(base).cloned().unwrap_or(cluster), Timeout::Reply(timeout));
        let action = Action { cluster, authority: url.authority.clone(), timeout, retry, failover: false };
        Ok(self.routes.entry(name.clone()).or_insert(Route { name, action }))
    }

    /// A cluster and a route for an MCP server. With `keep_route`, the first pool that can gets the default route.
    pub fn pool(
        &mut self,
        name: String,
        replicas: &Replicas,
        timeout: Option<Duration>,
        keep_route: bool,
    ) -> Result<Pool, LinkError> {
        let HttpUrl { authority, target, endpoint, .. } = &replicas.urls()[0];
        let existing = self.existing.get(&name).cloned();
        let sticky = existing.is_none() && (replicas.urls().len() > 1 || !endpoint.is_ip());
        if existing.is_none() {
            self.clusters.push(Cluster { sticky, ..cluster(name.clone(), replicas.urls()) });
        }
        let cluster = existing.unwrap_or_else(|| name.clone());
        let timeout_ms = timeout.map(millis);
        let timeout = Timeout::Headers(checked(timeout.unwrap_or(DEFAULT_MCP_TIMEOUT))?);
        let action =
            Action { cluster: cluster.clone(), authority: authority.clone(), timeout, retry: false, failover: sticky };
        // A route can replace a path, but not a query.
        let route = if keep_route && self.default_route.is_none() && !target.contains('?') {
            self.default_route = Some(DefaultRoute { action, path: target.clone() });
            None
        } else {
            self.routes.insert(name.clone(), Route { name: name.clone(), action });
            Some(name.clone())
        };
        Ok(Pool { route, cluster, authority: authority.clone(), path: target.clone(), timeout_ms })
    }

    /// A server on the old transport, as a legacy pool that an internal listener plays.
    pub fn sse_pool(
        &mut self,
        backend: &str,
        name: String,
        replicas: &Replicas,
        timeout: Option<Duration>,
    ) -> Result<Pool, LinkError> {
        let stream = self.pool(format!("{name}/stream"), replicas, timeout, false)?;
        let route = self.routes.shift_remove(&stream.cluster).expect("a pool has a route of its name");
        let action = Action { cluster: name.clone(), failover: false, ..route.action.clone() };
        self.routes.insert(name.clone(), Route { name: name.clone(), action });
        let pool = Pool { route: Some(name.clone()), cluster: name.clone(), path: "/".into(), ..stream.clone() };
        let backend = Backend { name: backend.to_owned(), mcp: Some(McpBackend::Sse(stream)), ..Backend::default() };
        let plugin_config = serde_json::json!({ "path": pool.path, "backends": [backend] }).to_string();
        self.internal_listeners.push(InternalListener { name, plugin_config, route });
        Ok(pool)
    }
}

fn cluster(name: String, urls: &[HttpUrl]) -> Cluster {
    let endpoints: BTreeSet<_> = urls.iter().map(|url| url.endpoint.clone()).collect();
    Cluster {
        name,
        endpoints: endpoints.into_iter().collect(),
        tls: urls.iter().any(|url| url.tls).then(Tls::default),
        sticky: false,
        idle_timeout: None,
    }
}

pub(super) fn millis(timeout: Duration) -> u32 {
    timeout.as_millis().try_into().unwrap_or(u32::MAX)
}

/// Envoy counts in milliseconds, and takes zero to mean no timeout at all.
fn checked(timeout: Duration) -> Result<Duration, LinkError> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(24 * 3600);
    allowed.contains(&timeout).then_some(timeout).ok_or(LinkError::TimeoutOutOfRange(timeout))
}

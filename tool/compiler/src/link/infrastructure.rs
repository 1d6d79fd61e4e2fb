//! A backend's `cluster` and `tls`.

use super::error::LinkError;
use super::{Host, Linker};
use crate::config::{Backend, Eras, Mcp};
use crate::topology::{Cluster, PrivateKey, Tls};

impl Linker<'_> {
    /// Has the backend's requests go to the proxy's own cluster, if it names one.
    pub(super) fn adopt_cluster(&mut self, base: &str, backend: &Backend) -> Result<(), LinkError> {
        let Some(existing) = &backend.cluster else { return Ok(()) };
        let has_one_address = match &backend.mcp {
            None => true,
            Some(
                Mcp::Ask(only)
                | Mcp::Eras(Eras { modern: Some(only), legacy: None, sse: None })
                | Mcp::Eras(Eras { modern: None, legacy: Some(only), sse: None }),
            ) => only.urls().len() == 1,
            Some(_) => false,
        };
        let fault = match existing {
            _ if existing.is_empty() || existing.contains(char::is_control) => LinkError::ClusterName,
            _ if backend.tls.is_some() => LinkError::ClusterWithTls,
            _ if backend.idle_timeout.is_some() => LinkError::ClusterWithIdleTimeout,
            _ if !has_one_address => LinkError::ClusterWithReplicas,
            _ => {
                let names = ["", "/modern", "/legacy"].map(|pool| (format!("{base}{pool}"), existing.clone()));
                self.network.existing.extend(names);
                return Ok(());
            }
        };
        Err(fault)
    }

    /// Applies `tls` to the https clusters from `first` on, which are one backend's.
    pub(super) fn secure(&mut self, first: usize, tls: Tls, host: Host) -> Result<(), LinkError> {
        match tls.client.as_ref().map(|client| &client.key) {
            Some(PrivateKey::Variable(name)) => _ = self.variables.insert(name.clone()),
            Some(PrivateKey::File(path)) if host.is_shared() && !path.has_root() => {
                return Err(LinkError::RelativeKeyPath(host));
            }
            _ => {}
        }
        let clusters = &mut self.network.clusters[first..];
        // A token endpoint on another host is someone else's, with a certificate from another authority.
        let is_for_tokens = |cluster: &Cluster| cluster.name.split('/').skip(2).any(|part| part == "oauth");
        let own = clusters.iter().filter(|cluster| cluster.tls.is_some() && !is_for_tokens(cluster));
        let servers: Vec<_> = own.flat_map(|cluster| cluster.endpoints.clone()).collect();
        if servers.is_empty() {
            return Err(LinkError::TlsWithoutHttps);
        }
        for cluster in clusters.iter_mut().filter(|cluster| cluster.endpoints.iter().all(|one| servers.contains(one))) {
            cluster.tls = Some(tls.clone());
        }
        self.check_variables()
    }
}

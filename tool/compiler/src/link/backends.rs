//! Links one backend: its tools or its pools, and the variables that it reads.

use std::time::Duration;

use toolweir_openapi::Service;
use toolweir_settings::names::KEY_VARIABLE;
use toolweir_settings::{self as settings, McpBackend};

use super::error::LinkError;
use super::{Linker, credentials, network};
use crate::config::{Backend, Mcp};

const DEFAULT_REST_TIMEOUT: Duration = Duration::from_secs(30);

impl Linker<'_> {
    pub(super) fn backend(
        &mut self,
        index: u32,
        name: &str,
        backend: &Backend,
        service: Option<Service>,
    ) -> Result<settings::Backend, LinkError> {
        let cluster = format!("{}/{name}", self.namespace);
        self.adopt_cluster(&cluster, backend)?;
        let credentials =
            credentials::link(backend.credentials.as_ref(), service.as_ref(), &cluster, &mut self.network)?;
        let credentials = credentials::with_resources(credentials, backend.mcp.as_ref());
        self.variables.extend(credentials.iter().flat_map(credentials::variables).cloned());
        if let Some(service) = service {
            self.service(index, &cluster, backend.timeout.unwrap_or(DEFAULT_REST_TIMEOUT), service)?;
        }
        let mcp = backend.mcp.as_ref().map(|mcp| self.server(name, &cluster, backend.timeout, mcp)).transpose()?;
        self.check_variables()?;
        Ok(settings::Backend { name: name.to_owned(), prefix: backend.prefix().to_owned(), mcp, credentials })
    }

    pub(super) fn check_variables(&self) -> Result<(), LinkError> {
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !self.variables.iter().all(|name| is_variable(name)) {
            // What stands there may be the secret itself, so it is not repeated.
            return Err(LinkError::NotAVariable);
        }
        Ok(())
    }

    fn service(&mut self, index: u32, cluster: &str, timeout: Duration, service: Service) -> Result<(), LinkError> {
        for tool in service.tools {
            let unplaced = || LinkError::NoServer { tool: tool.name.clone() };
            let origin = tool.origin.as_deref().ok_or_else(unplaced)?.parse()?;
            let repeatable = tool.effect.is_repeated_by_route();
            let timeout = tool.timeout.unwrap_or(timeout);
            let route = self.network.service_route(cluster, &origin, timeout, repeatable)?;
            let (name, action) = (route.name.clone(), route.action.clone());
            let (tool, definition) = tool.into_entry(index, name, action.cluster, action.authority);
            self.variables.extend(tool.plan.secrets().map(String::from));
            self.draft
                .tools
                .push((toolweir_catalogue::Tool { timeout_ms: network::millis(timeout), ..tool }, definition));
        }
        self.draft.checks.insert(index, service.checks);
        Ok(())
    }

    pub(super) fn server(
        &mut self,
        name: &str,
        cluster: &str,
        timeout: Option<Duration>,
        mcp: &Mcp,
    ) -> Result<McpBackend, LinkError> {
        self.variables.insert(KEY_VARIABLE.to_owned());
        let mut pool = |cluster: String, replicas| self.network.pool(cluster, replicas, timeout, self.keeps_route);
        Ok(match mcp {
            Mcp::Ask(replicas) => McpBackend::Ask(pool(cluster.to_owned(), replicas)?),
            Mcp::Command(_) => {
                return Err(LinkError::UnstartedCommand);
            }
            Mcp::Eras(eras) => McpBackend::Eras {
                modern: eras.modern.as_ref().map(|replicas| pool(format!("{cluster}/modern"), replicas)).transpose()?,
                legacy: match &eras.sse {
                    Some(replicas) => Some(self.network.sse_pool(name, format!("{cluster}/sse"), replicas, timeout)?),
                    None => {
                        eras.legacy.as_ref().map(|replicas| pool(format!("{cluster}/legacy"), replicas)).transpose()?
                    }
                },
            },
        })
    }
}

//! Links what depends on the caller: the verifying of tokens, and each backend's tenants and headers.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolweir_mcp::is_same_header;
use toolweir_openapi::{Credentials, TokenEndpoint};
use toolweir_policy::{self as policy, BackendPolicy, Identity, TenantRoute};
use toolweir_settings as settings;

use super::error::LinkError;
use super::{Linker, credentials};
use crate::config::{Backend, BackendCredentials, HttpUrl, Tenant};
use crate::policy::{KeySet, header_name};
use crate::topology::{Issuer, Keys, Route};

impl Linker<'_> {
    pub(super) fn issuers(&mut self, identity: &Identity, key_sets: Vec<KeySet>) -> Vec<Issuer> {
        let link = |(issuer, keys): (&policy::Issuer, KeySet)| Issuer {
            issuer: issuer.issuer.clone(),
            audiences: issuer.audiences.clone(),
            keys: match keys {
                KeySet::Json(json) => Keys::Json(json),
                KeySet::Remote(url) => {
                    let cluster = self.network.service_cluster(&format!("{}:jwks", self.namespace), &url);
                    Keys::Remote { url: url.to_string(), cluster }
                }
            },
        };
        identity.issuers.iter().zip(key_sets).map(link).collect()
    }

    /// `linked` is the backend itself, and `oauth` the token endpoint that its document led to.
    pub(super) fn backend_policy(
        &mut self,
        backend: &Backend,
        linked: &settings::Backend,
        oauth: Option<&TokenEndpoint>,
        identity: Option<&Identity>,
    ) -> Result<BackendPolicy, LinkError> {
        let forward: Vec<_> = backend.forward.iter().map(|name| header_name(name)).collect::<Result<_, _>>()?;
        let filled = backend.headers.iter().map(|(name, from)| Ok((header_name(name)?, from.claim.clone())));
        let headers: BTreeMap<_, _> = filled.collect::<Result<_, LinkError>>()?;
        let key_header = identity.and_then(|identity| identity.api_key_header.as_ref());
        let is_taken = |name: &&String| headers.keys().chain(key_header).any(|taken| is_same_header(taken, name));
        if let Some(name) = forward.iter().find(is_taken) {
            return Err(LinkError::ForwardsTakenHeader(name.clone()));
        }
        let own_routes = self.routes_of(linked);
        let mut tenants = BTreeMap::new();
        for ((name, tenant), number) in backend.tenants.iter().zip(1..) {
            let cluster = format!("{}/{}/tenant-{number}", self.namespace, linked.name);
            let tenant = match backend.mcp {
                Some(_) => self.server_tenant(backend, linked, tenant, &cluster),
                None => self.service_tenant(backend, linked, oauth, tenant, &cluster, &own_routes),
            };
            let tenant = tenant.map_err(|cause| LinkError::InTenant { name: name.clone(), cause: Box::new(cause) })?;
            let needed = tenant.backend.credentials.iter().flat_map(credentials::variables);
            self.variables.extend(needed.chain(tenant.variables.values()).cloned());
            tenants.insert(name.clone(), tenant);
        }
        self.check_variables()?;
        Ok(BackendPolicy { forward, headers, tenants })
    }

    /// The routes that a REST service's tools take.
    fn routes_of(&self, linked: &settings::Backend) -> Vec<Route> {
        let base = format!("{}/{}", self.namespace, linked.name);
        let is_own = |route: &&Route| route.name.strip_prefix(&base).is_some_and(|rest| rest.starts_with([':', '/']));
        self.network.routes.values().filter(is_own).cloned().collect()
    }

    fn server_tenant(
        &mut self,
        backend: &Backend,
        linked: &settings::Backend,
        tenant: &Tenant,
        cluster: &str,
    ) -> Result<policy::Tenant, LinkError> {
        if tenant.url.is_some() || tenant.mcp.as_ref().is_some_and(|mcp| mcp.has_sse()) {
            return Err(LinkError::TenantServerAddress);
        }
        let mut own = linked.clone();
        if let Some(mcp) = &tenant.mcp {
            own.mcp = Some(self.server(&linked.name, cluster, backend.timeout, mcp)?);
        }
        if let Some(written) = &tenant.credentials {
            own.credentials = credentials::link(Some(written), None, cluster, &mut self.network)?;
        }
        own.credentials = credentials::with_resources(own.credentials, tenant.mcp.as_ref().or(backend.mcp.as_ref()));
        Ok(policy::Tenant { backend: own, ..policy::Tenant::default() })
    }

    /// The tools' plans are compiled once, so a tenant can change only where they go and which secrets they read.
    fn service_tenant(
        &mut self,
        backend: &Backend,
        linked: &settings::Backend,
        oauth: Option<&TokenEndpoint>,
        tenant: &Tenant,
        cluster: &str,
        own_routes: &[Route],
    ) -> Result<policy::Tenant, LinkError> {
        let is_same_path =
            |url: &HttpUrl| url.target == "/" || backend.url.as_ref().is_some_and(|own| own.target == url.target);
        if tenant.mcp.is_some() || !tenant.url.as_ref().is_none_or(is_same_path) {
            return Err(LinkError::TenantServiceAddress);
        }
        let mut own = policy::Tenant { backend: linked.clone(), ..policy::Tenant::default() };
        for (url, route) in tenant.url.iter().flat_map(|url| own_routes.iter().map(move |route| (url, route))) {
            let Route { name, action } =
                self.network.service_route(cluster, url, route.action.timeout.duration(), route.action.retry)?.clone();
            own.routes.insert(
                route.name.clone(),
                TenantRoute { route: name, cluster: action.cluster, authority: action.authority },
            );
        }
        match (&tenant.credentials, backend.planned_credentials()) {
            (Some(BackendCredentials::Own(written)), Some(planned)) => {
                pair_variables(&placed(planned), &placed(written), &mut own.variables)
                    .ok_or(LinkError::TenantCredentialsDiffer)?;
                let endpoint = written.token_client().zip(oauth).map(|(client, planned)| {
                    client.endpoint(client.token_url.clone().unwrap_or(planned.url.clone()), planned.exchange)
                });
                own.backend.credentials =
                    endpoint.map(|endpoint| credentials::oauth(endpoint, cluster, &mut self.network)).transpose()?;
            }
            (None, Some(_)) if backend.credentials.is_none() => {
                return Err(LinkError::TenantLacksCredentials);
            }
            _ => {}
        }
        Ok(own)
    }
}

/// What a plan holds of credentials. Of an OAuth client that is only that there is one.
fn placed(credentials: &Credentials) -> Value {
    let mut placed = json!(credentials);
    placed["oauth"] = json!(credentials.oauth.is_some());
    placed["token_exchange"] = json!(credentials.token_exchange.is_some());
    placed
}

/// Pairs each `env` with the one in the same place, if all else is equal.
fn pair_variables(planned: &Value, own: &Value, pairs: &mut BTreeMap<String, String>) -> Option<()> {
    match (planned, own) {
        (Value::Object(planned), Value::Object(own)) => planned.iter().try_for_each(|(key, planned)| {
            let own = own.get(key)?;
            if key != "env" {
                return pair_variables(planned, own, pairs);
            }
            (own == pairs.entry(planned.as_str()?.into()).or_insert(own.as_str()?.into())).then_some(())
        }),
        (Value::Array(planned), Value::Array(own)) if planned.len() == own.len() => {
            planned.iter().zip(own).try_for_each(|(planned, own)| pair_variables(planned, own, pairs))
        }
        _ => (planned == own).then_some(()),
    }
}

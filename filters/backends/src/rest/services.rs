//! The REST services of a module, and their tools.

use std::collections::BTreeMap;

use toolweir_catalogue::Catalogue;
use toolweir_json::Object;
use toolweir_mcp::Version;
use toolweir_policy::{Tenant, TenantRoute};
use toolweir_runtime::{CatalogueBytes, Request, Response, StartError, Worker};

use super::catalogue::OwnedCatalogue;
use crate::backend::Owner;
use crate::credentials::Credential;
use crate::endpoint::OwnEndpoint;
use crate::per_caller::PerCaller;
use crate::sections::Sections;

pub struct Rest {
    pub(crate) endpoint: OwnEndpoint,
    catalogue: OwnedCatalogue,
    /// By position in the settings' backends.
    pub(super) services: Vec<RestService>,
}

pub struct RestService {
    pub credential: Credential,
    pub per_caller: Option<PerCaller<RestTenant>>,
}

/// A REST service as one tenant has it.
pub struct RestTenant {
    pub credential: Credential,
    pub routes: BTreeMap<String, TenantRoute>,
    pub variables: BTreeMap<String, String>,
}

impl Rest {
    pub(crate) fn new(worker: &Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError> {
        let bytes =
            catalogue.ok_or(StartError::Unsuited("this module needs a catalogue, baked in or in its config"))?;
        let catalogue = OwnedCatalogue::open(bytes)?;
        let endpoint = OwnEndpoint::new(&worker.settings.server, catalogue.get().digest());
        let mut services = Vec::new();
        for backend in &worker.settings.backends {
            let credential = Credential::new(worker, backend.credentials.as_ref())?;
            services.push(RestService { credential, per_caller: None });
        }
        Ok(Self { endpoint, catalogue, services })
    }

    /// Not part of [`Rest::new`], so that the `openapi` module does not hold this code.
    pub(crate) fn apply_policy(&mut self, worker: &Worker, sections: &Sections) -> Result<(), StartError> {
        let start = |tenant: &Tenant| {
            let credential = Credential::new(worker, tenant.backend.credentials.as_ref())?;
            Ok(RestTenant { credential, routes: tenant.routes.clone(), variables: tenant.variables.clone() })
        };
        for (service, backend) in self.services.iter_mut().zip(&worker.settings.backends) {
            if let Some(policy) = sections.policy_of(&backend.name).filter(|_| backend.mcp.is_none()) {
                service.per_caller = Some(PerCaller::new(policy, start)?);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn catalogue(&self) -> Catalogue<'_> {
        self.catalogue.get()
    }

    pub(crate) fn find(&self, tool: &str) -> Option<Owner<'_>> {
        let (position, tool) = self.catalogue().find(tool)?;
        Some(Owner { backend: tool.backend.to_native() as usize, rest: Some((position, tool)) })
    }

    /// The definition of the tool at this position in the catalogue, for a client of this version.
    pub fn definition(&self, position: usize, version: Version) -> &str {
        self.catalogue().definition(position, version.needs_object_output())
    }

    /// A result of the gateway's own, with the members that `fill` writes.
    pub fn result(&self, request: &Request<'_>, fill: impl FnOnce(&mut Object<'_>)) -> Response {
        self.endpoint.result(request, fill)
    }

    #[cold]
    pub fn tool_error(&self, request: &Request<'_>, text: &str) -> Response {
        self.endpoint.result(request, |result| toolweir_mapping::tool_error(result.members(), text))
    }
}

//! What a backend gets that depends on the caller: its tenant's address and credentials, and headers from its claims.

use std::collections::BTreeMap;

use toolweir_json::{Kind, Value};
use toolweir_mcp::{header_value, shown};
use toolweir_policy::{ANY_TENANT, BackendPolicy, TenantRoute};

use crate::answer::Fault;
use crate::credentials::Credential;
use crate::request::Visit;
use crate::service::StartError;
use crate::upstream::McpServer;
use crate::worker::Worker;

pub struct Tailor {
    forward: Vec<String>,
    headers: BTreeMap<String, String>,
    tenants: BTreeMap<String, Tenancy>,
}

/// A backend as one tenant has it.
pub struct Tenancy {
    /// Absent for a REST service, which uses the other fields.
    pub server: Option<McpServer>,
    pub credential: Credential,
    pub routes: BTreeMap<String, TenantRoute>,
    pub variables: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Tailored<'a> {
    pub tenancy: Option<&'a Tenancy>,
    /// They replace any that the client or a tool's plan gives.
    pub headers: Vec<(&'a str, String)>,
}

impl Tailor {
    pub fn new(worker: &Worker, policy: BackendPolicy) -> Result<Self, StartError> {
        let mut tenants = BTreeMap::new();
        for (name, tenant) in policy.tenants {
            let server = tenant.backend.mcp.is_some().then(|| McpServer::new(worker, &tenant.backend, false));
            let credential = Credential::new(worker, tenant.backend.credentials.as_ref())?;
            let (routes, variables) = (tenant.routes, tenant.variables);
            tenants.insert(name, Tenancy { server: server.transpose()?, credential, routes, variables });
        }
        Ok(Self { forward: policy.forward, headers: policy.headers, tenants })
    }

    fn of<'a>(visit: Visit<'a>, backend: &str) -> Option<&'a Self> {
        visit.worker.tailors.get()?.get(backend)
    }

    /// Whether the backend is there for this caller at all.
    pub fn serves(visit: Visit<'_>, backend: &str) -> bool {
        Self::of(visit, backend).is_none_or(|tailor| tailor.tenancy(visit).is_ok())
    }

    /// Whether one caller may find the backend otherwise than another, whatever the backend says of its answers.
    pub fn has_tenants(visit: Visit<'_>, backend: &str) -> bool {
        Self::of(visit, backend).is_some_and(|tailor| !tailor.tenants.is_empty())
    }

    #[inline]
    pub fn fit<'a>(visit: Visit<'a>, backend: &str) -> Result<Tailored<'a>, Fault> {
        Self::of(visit, backend).map_or(Ok(Tailored::default()), |tailor| tailor.tailored(visit))
    }

    fn tailored<'a>(&'a self, visit: Visit<'a>) -> Result<Tailored<'a>, Fault> {
        let mut headers = Vec::new();
        for name in &self.forward {
            let values: Vec<_> = visit.headers().all(name).map(String::from_utf8_lossy).collect();
            headers.extend((!values.is_empty()).then(|| (name.as_str(), values.join(", "))));
        }
        for (name, claim) in &self.headers {
            let text = visit.identity().and_then(|caller| caller.claim(claim, header_text));
            let missing = || Fault::Other(format!("was not called: it needs the caller's claim {}", shown(claim)));
            headers.push((name, text.ok_or_else(missing)?));
        }
        Ok(Tailored { tenancy: self.tenancy(visit)?, headers })
    }

    fn tenancy(&self, visit: Visit<'_>) -> Result<Option<&Tenancy>, Fault> {
        let own = visit.identity().and_then(|caller| self.tenants.get(caller.tenant.as_ref()?));
        match own.or_else(|| self.tenants.get(ANY_TENANT)) {
            None if !self.tenants.is_empty() => Err(Fault::Other("does not serve the caller's tenant".into())),
            tenancy => Ok(tenancy),
        }
    }
}

/// A list is joined by commas. Text that a header cannot hold is encoded as MCP encodes its own headers.
fn header_text(claim: Value<'_>) -> String {
    let items = || claim.items().map(Value::text).collect::<Vec<_>>().join(",").into();
    header_value::encode(&if claim.kind() == Kind::Array { items() } else { claim.text() }).into_owned()
}

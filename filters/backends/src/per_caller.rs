//! What a backend gets that depends on the caller: its tenant's address and credentials, and headers from its claims.

use std::collections::BTreeMap;

use toolweir_json::{Kind, Value};
use toolweir_mcp::{header_value, shown};
use toolweir_policy::{ANY_TENANT, BackendPolicy, Tenant};
use toolweir_runtime::{BackendError, HttpContext, StartError};

/// `T` is the backend as one tenant has it.
pub struct PerCaller<T> {
    forward: Vec<String>,
    headers: BTreeMap<String, String>,
    tenants: BTreeMap<String, T>,
}

/// What one caller's request gets.
pub struct ForCaller<'a, T> {
    /// There is one if the backend has any tenants.
    pub tenant: Option<&'a T>,
    /// They replace any that the client or a tool's plan gives.
    pub headers: Vec<(&'a str, String)>,
}

impl<T> PerCaller<T> {
    pub fn new(policy: &BackendPolicy, start: impl Fn(&Tenant) -> Result<T, StartError>) -> Result<Self, StartError> {
        let mut tenants = BTreeMap::new();
        for (name, tenant) in &policy.tenants {
            tenants.insert(name.clone(), start(tenant)?);
        }
        Ok(Self { forward: policy.forward.clone(), headers: policy.headers.clone(), tenants })
    }

    /// Whether the backend is there for this caller at all.
    pub fn serves(&self, context: HttpContext<'_>) -> bool {
        tenant_of(&self.tenants, context).is_ok()
    }

    pub fn has_tenants(&self) -> bool {
        !self.tenants.is_empty()
    }
}

impl<'a, T> ForCaller<'a, T> {
    #[inline]
    pub fn of(per_caller: Option<&'a PerCaller<T>>, context: HttpContext<'_>) -> Result<Self, BackendError> {
        let Some(PerCaller { forward, headers, tenants }) = per_caller else {
            return Ok(Self { tenant: None, headers: Vec::new() });
        };
        Ok(Self { headers: headers_for(forward, headers, context)?, tenant: tenant_of(tenants, context)? })
    }
}

/// The caller's entry. It is an error if there are tenants, and the caller belongs to none.
pub fn tenant_of<'a, T>(
    tenants: &'a BTreeMap<String, T>,
    context: HttpContext<'_>,
) -> Result<Option<&'a T>, BackendError> {
    let own = context.identity().and_then(|caller| tenants.get(caller.tenant.as_ref()?));
    match own.or_else(|| tenants.get(ANY_TENANT)) {
        None if !tenants.is_empty() => Err(BackendError::Other("does not serve the caller's tenant".into())),
        tenant => Ok(tenant),
    }
}

fn headers_for<'a>(
    forward: &'a [String],
    claimed: &'a BTreeMap<String, String>,
    context: HttpContext<'_>,
) -> Result<Vec<(&'a str, String)>, BackendError> {
    let mut headers = Vec::new();
    for name in forward {
        let values: Vec<_> = context.headers().all(name).map(String::from_utf8_lossy).collect();
        if !values.is_empty() {
            headers.push((name.as_str(), values.join(", ")));
        }
    }
    for (name, claim) in claimed {
        let text = context.identity().and_then(|caller| caller.claim(claim, header_text));
        let missing = || BackendError::Other(format!("was not called: it needs the caller's claim {}", shown(claim)));
        headers.push((name, text.ok_or_else(missing)?));
    }
    Ok(headers)
}

/// A list is joined by commas. Text that a header cannot hold is encoded as MCP encodes its own headers.
fn header_text(claim: Value<'_>) -> String {
    let items = || claim.items().map(Value::text).collect::<Vec<_>>().join(",").into();
    header_value::encode(&if claim.kind() == Kind::Array { items() } else { claim.text() }).into_owned()
}

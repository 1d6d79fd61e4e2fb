//! The parts of the settings that only the `gateway` module reads, parsed once for all backends and stages.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use toolweir_policy::{Access, BackendPolicy, ExactNames, Identity, Policy, ToolPolicies};
use toolweir_runtime::{HttpContext, StartError};
use toolweir_settings::{Endpoint, Section, Settings};
use toolweir_state::Rules;

use crate::per_caller::tenant_of;

#[derive(Default)]
pub struct Sections {
    pub endpoints: Vec<Endpoint>,
    pub policy: Option<Rc<PolicySection>>,
    /// Absent if no tool has a rule.
    pub rules: Option<Rc<Rules>>,
    /// The exact names that the policy and the rules have.
    pub names: ExactNames,
}

pub struct PolicySection {
    /// With an identity, one for each endpoint.
    pub identities: Vec<Identity>,
    pub access: Option<Access>,
    pub tools: Rc<ToolPolicies>,
    /// By the name of the backend.
    pub backends: BTreeMap<String, BackendPolicy>,
    pub has_tenants: bool,
}

impl Sections {
    /// For a module that enforces none of them, and so must not start with one.
    pub fn refuse(settings: &Settings) -> Result<(), StartError> {
        if settings.policy.is_some() || settings.state.is_some() || settings.endpoints.is_some() {
            return Err(StartError::Unsuited("only the gateway module enforces `policy`, `state` and `endpoints`"));
        }
        Ok(())
    }

    pub fn read(settings: &Settings) -> Result<Self, StartError> {
        let rules = read("state", settings.state.as_ref())?.map(Rules::new).filter(|rules| rules.any(|_| true));
        let endpoints: Vec<Endpoint> = read("endpoints", settings.endpoints.as_ref())?.unwrap_or_default();
        let policy: Option<Policy> = read("policy", settings.policy.as_ref())?;
        let mut names = ExactNames::default();
        if let Some(policy) = &policy {
            policy.add_names_to(&mut names);
        }
        if let Some(rules) = &rules {
            rules.add_names_to(&mut names);
        }
        let policy = policy.map(|policy| Rc::new(PolicySection::new(policy, &endpoints)));
        Ok(Self { endpoints, policy, rules: rules.map(Rc::new), names })
    }

    pub(crate) fn policy_of(&self, backend: &str) -> Option<&BackendPolicy> {
        self.policy.as_ref()?.backends.get(backend)
    }

    pub fn tool_policies(&self) -> Option<Rc<ToolPolicies>> {
        self.policy.as_ref().map(|policy| Rc::clone(&policy.tools))
    }
}

impl PolicySection {
    fn new(Policy { identity, access, tools, backends }: Policy, endpoints: &[Endpoint]) -> Self {
        let identities = match identity {
            Some(shared) if !endpoints.is_empty() => {
                endpoints.iter().map(|own| shared.for_endpoint(own.resource.as_ref(), own.scopes.as_ref())).collect()
            }
            only => Vec::from_iter(only),
        };
        Self {
            identities,
            access: access.map(Access::new),
            tools: Rc::new(ToolPolicies::new(tools)),
            has_tenants: backends.values().any(|backend| !backend.tenants.is_empty()),
            backends,
        }
    }

    /// The identity of the request's endpoint.
    pub fn identity(&self, context: HttpContext<'_>) -> Option<&Identity> {
        self.identities.get(context.endpoint_position())
    }

    /// Whether the backend is there for the caller's tenant.
    pub fn serves(&self, context: HttpContext<'_>, backend: &str) -> bool {
        self.backends.get(backend).is_none_or(|policy| tenant_of(&policy.tenants, context).is_ok())
    }
}

fn read<T: DeserializeOwned>(name: &'static str, section: Option<&Section>) -> Result<Option<T>, StartError> {
    section.map(Section::read).transpose().map_err(|error| StartError::Section(name, error))
}

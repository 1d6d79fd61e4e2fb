//! What is on offer at a request's path: an endpoint's choice of tools, less what is switched off.
//!
//! A gateway with one endpoint and nothing switched off has no toolset, and offers everything.

use toolweir_policy::Globs;
use toolweir_settings::{Endpoint, Settings};

pub struct Toolset {
    /// Among the settings' endpoints.
    pub position: usize,
    /// Absent where the settings have no endpoints.
    pub endpoint: Option<Endpoint>,
    /// Whether it reaches each of the settings' backends.
    backends: Vec<bool>,
    tools: Option<Globs>,
    excluded: Globs,
}

impl Toolset {
    pub(crate) fn all(settings: &Settings, endpoints: &[Endpoint]) -> Vec<Self> {
        if endpoints.is_empty() && !settings.disabled.is_empty() {
            return vec![Self::new(settings, 0, None)];
        }
        endpoints.iter().enumerate().map(|(position, own)| Self::new(settings, position, Some(own))).collect()
    }

    fn new(settings: &Settings, position: usize, endpoint: Option<&Endpoint>) -> Self {
        let disabled = &settings.disabled;
        let reaches =
            |name| !disabled.backends.contains(name) && endpoint.is_none_or(|own| own.backends.contains(name));
        Self {
            position,
            endpoint: endpoint.cloned(),
            backends: settings.backends.iter().map(|backend| reaches(&backend.name)).collect(),
            tools: endpoint.and_then(|own| own.tools.as_ref()).map(Globs::of),
            excluded: Globs::of(endpoint.iter().flat_map(|own| &own.exclude).chain(&disabled.tools)),
        }
    }

    pub fn has_tool(&self, name: &str, backend: usize) -> bool {
        self.has_backend(backend)
            && self.tools.as_ref().is_none_or(|tools| tools.matches(name))
            && !self.excluded.matches(name)
    }

    pub fn has_backend(&self, position: usize) -> bool {
        self.backends.get(position) == Some(&true)
    }
}

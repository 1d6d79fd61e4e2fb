//! The hosts that a gateway is linked for.

use std::fmt;

use toolweir_openapi::{Diagnostic, Location};

use crate::config::Config;

/// What runs the gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// A proxy of the gateway's own.
    Envoy,
    Higress,
    Istio,
    EnvoyGateway,
}

impl Host {
    /// Whether a control plane owns the listener, and serves other routes on it.
    pub fn is_shared(self) -> bool {
        self != Self::Envoy
    }

    /// Refuses by name what this host cannot honour.
    pub(super) fn check(self, config: &Config, file: &Location) -> Result<(), Diagnostic> {
        for (key, address) in [("listen", &config.listen), ("admin", &config.admin)] {
            if let Some(address) = address.as_ref().filter(|_| self.is_shared()) {
                return Err(address.error(file, format!("{self} owns its listeners and cannot honour `{key}`")));
            }
        }
        if let Some((name, _)) = config.backends.iter().find(|(_, backend)| backend.has_sse() && self.is_shared()) {
            return Err(name.error(file, format!("{self} cannot honour `sse`, which needs an internal listener")));
        }
        if let Some(tracing) = config.tracing.as_ref().filter(|_| self.is_shared()) {
            return Err(tracing.error(file, format!("{self} sets up its own tracer and cannot honour `tracing`")));
        }
        let consumer_header = config.identity.as_ref().and_then(|identity| identity.consumer_header.as_ref());
        if let Some(header) = consumer_header.filter(|_| !self.is_shared()) {
            return Err(
                header.error(file, "no filter comes before ours here, so any client could set `consumer_header`")
            );
        }
        Ok(())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Envoy => "Envoy",
            Self::Higress => "Higress",
            Self::Istio => "Istio",
            Self::EnvoyGateway => "Envoy Gateway",
        })
    }
}

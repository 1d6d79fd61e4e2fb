//! The ledger, and what the rules for single tools need of the proxy.

use toolweir_settings::names::KEY_VARIABLE;
use toolweir_settings::{self as settings, Pool, Section};
use toolweir_state::Rule;

use super::{Host, Linker};
use crate::config::Ledger;

impl Linker<'_> {
    /// A control plane runs several replicas, so there one replica's memory must be asked for.
    pub(super) fn ledger(&mut self, ledger: Option<&Ledger>, host: Host) -> Option<settings::Ledger> {
        let Some(Ledger::Etcd(url)) = ledger else {
            return (ledger.is_some() || !host.is_shared()).then_some(settings::Ledger::Memory);
        };
        self.variables.insert(KEY_VARIABLE.to_owned());
        // No backend's name has a colon.
        let cluster = self.network.service_cluster(&format!("{}:ledger", self.namespace), url);
        let (authority, path) = (url.authority.clone(), url.target.clone());
        Some(settings::Ledger::Etcd(Pool { route: None, cluster, authority, path, timeout_ms: None }))
    }

    pub(super) fn state(&mut self, state: &toolweir_state::Settings) -> Section {
        let mut rules = state.tools.values().chain(state.mcp_globs.iter().map(|(_, rule)| rule));
        self.variables.extend(rules.any(Rule::seals_tokens).then(|| KEY_VARIABLE.to_owned()));
        Section::of(state).expect("its keys are strings")
    }
}

//! Compiles and checks `identity`, `access` and the limits on tools. What depends on the network is left to `link`.

mod access;
pub mod condition;
mod error;
mod identity;
mod key_set;

use std::path::Path;

pub(crate) use error::PolicyError;
use http::HeaderName;
use humantime_serde::re::humantime::parse_duration;
pub(crate) use identity::check_scopes;
pub use key_set::KeySet;
use toolweir_openapi::{Diagnostic, Shaping, Sources};
use toolweir_policy::{Policy, Rate, ToolPolicies, ToolPolicy};

use crate::Project;
use crate::config::{Backend, BackendCredentials};

impl Project {
    /// Sets `policy` and `key_sets`, unless the config asks for none of this.
    pub(crate) fn compile_policy(&mut self, folder: &Path, sources: &dyn Sources) -> Result<(), Diagnostic> {
        let Self { file, config, .. } = &*self;
        self.check_callers()?;
        let identity =
            config.identity.as_ref().map(|written| identity::compile(file, config, written, (folder, sources)));
        let (identity, key_sets) = identity.transpose()?.unzip();
        let access = config.access.as_deref().map(|rules| access::compile(self, rules)).transpose()?;
        let is_wanted = identity.is_some()
            || access.is_some()
            || config.tools.values().any(limits_calls)
            || config.backends.values().any(|backend| !backend.forward.is_empty());
        if is_wanted {
            self.policy = Some(Policy { identity, access, tools: self.tool_policies()?, ..Policy::default() });
            self.key_sets = key_sets.unwrap_or_default();
        }
        Ok(())
    }

    /// Refuses what needs an identity where there is none, and what an identity rules out where there is one.
    fn check_callers(&self) -> Result<(), Diagnostic> {
        let Self { file, config, .. } = self;
        let identity = config.identity.as_deref();
        let has_tokens = identity.is_some_and(|identity| identity.issuer.is_some() || !identity.issuers.is_empty());
        let has_tenants = identity.is_some_and(|identity| {
            let mut named = identity.issuers.iter().map(|issuer| &issuer.tenant).chain([&identity.tenant]);
            named.any(Option::is_some) || identity.api_keys.iter().any(|key| key.tenant.is_some())
        });
        for (name, backend) in &config.backends {
            let exchanges = |written: &BackendCredentials| matches!(written, BackendCredentials::Own(own) if own.token_exchange.is_some());
            let fault = match identity {
                Some(_) if all_credentials(backend).any(|written| matches!(written, BackendCredentials::Caller)) => {
                    "with `identity`, a caller's token is for the gateway and `credentials: caller` may not pass it \
                     on; use `token_exchange` or `headers`"
                }
                _ if !has_tokens && all_credentials(backend).any(exchanges) => {
                    "`token_exchange` needs an `identity` with an `issuer`"
                }
                _ if !has_tenants && !backend.tenants.is_empty() => "`tenants` needs an `identity` with a `tenant`",
                None if !backend.headers.is_empty() => "`headers` are filled from claims, which need an `identity`",
                _ => continue,
            };
            return Err(name.error(file, format!("backend `{}`: {fault}", &*name.value)));
        }
        let is_claimed = |shaping: &Shaping| shaping.arguments.values().any(|argument| argument.claim.is_some());
        match config.tools.iter().find(|(_, shaping)| identity.is_none() && is_claimed(shaping)) {
            Some((key, _)) => Err(key.error(file, "an argument's `claim` needs an `identity`")),
            None => Ok(()),
        }
    }

    fn tool_policies(&self) -> Result<Vec<(String, ToolPolicy)>, Diagnostic> {
        let mut entries = Vec::new();
        for (key, shaping) in &self.config.tools {
            let rate =
                shaping.rate.as_deref().map(parse_rate).transpose().map_err(|cause| key.error(&self.file, cause))?;
            let arguments = shaping.arguments.iter().filter(|_| self.may_name_mcp_tool(key));
            let claimed =
                arguments.filter_map(|(name, argument)| Some((name.clone(), argument.claim.clone()?))).collect();
            entries.push((
                key.value.clone(),
                ToolPolicy { rate, audit: shaping.audit.clone(), effect: shaping.effect, claimed },
            ));
        }
        // An entry finds a tool by the name that it had before it was renamed.
        let by_old_name = ToolPolicies::new(entries.clone());
        for (old, new) in self.config.tools.iter().filter_map(|(key, shaping)| Some((key, shaping.name.clone()?))) {
            let (rate, audit) =
                (by_old_name.get(old, |entry| entry.rate), by_old_name.get(old, |entry| entry.audit.clone()));
            entries.push((new, ToolPolicy { rate, audit, ..ToolPolicy::default() }));
        }
        entries.retain(|(_, entry)| *entry != ToolPolicy::default());
        Ok(entries)
    }

    /// Whether an entry of `tools` may limit the calls of an MCP backend's tools.
    pub(crate) fn limits_mcp_calls(&self, key: &str, shaping: &Shaping) -> bool {
        let matters = limits_calls(shaping) || (shaping.effect.is_some() && self.config.access.is_some());
        // Nothing else can be done to arguments there, and one that was meant to be fixed must not be left open.
        let are_claimed = shaping.arguments.values().all(|argument| argument.claim.is_some());
        (matters || !shaping.arguments.is_empty()) && are_claimed && self.may_name_mcp_tool(key)
    }
}

fn limits_calls(shaping: &Shaping) -> bool {
    shaping.rate.is_some() || shaping.audit.is_some()
}

fn all_credentials(backend: &Backend) -> impl Iterator<Item = &BackendCredentials> {
    backend.credentials.iter().chain(backend.tenants.values().filter_map(|tenant| tenant.credentials.as_ref()))
}

/// `10/second`, `3/hour` or `100/15m`.
fn parse_rate(text: &str) -> Result<Rate, PolicyError> {
    let read = || {
        let (calls, period) = text.split_once('/')?;
        let period = period.trim().to_ascii_lowercase();
        let period = parse_duration(&period).or_else(|_| parse_duration(&format!("1{period}"))).ok()?;
        let rate = Rate { calls: calls.trim().parse().ok()?, period_ms: period.as_millis().try_into().ok()? };
        (rate.calls > 0 && rate.period_ms > 0).then_some(rate)
    };
    read().ok_or_else(|| PolicyError::NotARate(text.into()))
}

/// A header that a config may give a meaning to, in lower case.
pub(crate) fn header_name(written: &str) -> Result<String, PolicyError> {
    let name = written.parse::<HeaderName>().map_err(|_| PolicyError::NotAHeader(written.into()))?.to_string();
    let is_taken = toolweir_openapi::is_proxy_header(&name)
        || name.starts_with("mcp-")
        || name.starts_with("content-")
        || matches!(&*name, "authorization" | "cookie" | "accept");
    if is_taken { Err(PolicyError::ReservedHeader(written.into())) } else { Ok(name) }
}

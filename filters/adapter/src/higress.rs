//! Higress runs a plugin on every route, and leaves it to the plugin to match its own `_rules_`.
//!
//! The format is the one that Higress's controller writes, and the matching is that of its SDKs: the first rule that
//! matches wins, then the top-level config, and with neither the request passes untouched.

use toolweir_json::Value;
use toolweir_pipeline::{Host, StreamId};

use crate::host::Proxy;

const RULES: &str = "_rules_";

/// The requests that one config applies to.
pub struct Rule {
    /// A request must meet one of these. The top-level config has none, and takes every request.
    conditions: Vec<(Condition, String)>,
}

#[derive(Clone, Copy)]
enum Condition {
    Route,
    RoutePrefix,
    Domain,
    Service,
}

const CONDITIONS: [(&str, Condition); 4] = [
    ("_match_route_", Condition::Route),
    ("_match_route_prefix_", Condition::RoutePrefix),
    ("_match_domain_", Condition::Domain),
    ("_match_service_", Condition::Service),
];

/// Whether a key is one that Higress adds to what the user wrote.
pub fn is_own_key(key: &str) -> bool {
    key.starts_with('_')
}

/// The configs within a plugin config, in the order in which they are tried.
pub fn rules(plugin_config: Value<'_>) -> Result<Vec<(Rule, Value<'_>)>, &'static str> {
    let mut rules = Vec::new();
    for config in plugin_config.get(RULES).into_iter().flat_map(Value::items) {
        let mut conditions = Vec::new();
        for (key, condition) in CONDITIONS {
            let patterns = config.get(key).into_iter().flat_map(Value::items);
            conditions.extend(patterns.map(|pattern| (condition, pattern.text().into_owned())));
        }
        if conditions.is_empty() {
            return Err("one of the plugin config's _rules_ matches no route, domain or service");
        }
        rules.push((Rule { conditions }, config));
    }
    if rules.is_empty() || plugin_config.members().any(|(key, _)| !is_own_key(&key.text())) {
        rules.push((Rule { conditions: Vec::new() }, plugin_config));
    }
    Ok(rules)
}

impl Rule {
    pub fn matches(&self, stream: StreamId) -> bool {
        let property = |path| String::from_utf8(Proxy.property(stream, path).unwrap_or_default()).unwrap_or_default();
        self.conditions.is_empty()
            || self.conditions.iter().any(|(condition, pattern)| match condition {
                Condition::Route => property(&["route_name"]) == *pattern,
                Condition::RoutePrefix => property(&["route_name"]).starts_with(pattern),
                Condition::Domain => is_domain(&property(&["request", "host"]), pattern),
                Condition::Service => is_service(&property(&["cluster_name"]), pattern),
            })
    }
}

/// Letter case is ignored, as it is in routing; otherwise a capital would take a request around the filter.
fn is_domain(authority: &str, pattern: &str) -> bool {
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(authority, |(host, _)| host);
    let host = host.to_ascii_lowercase();
    let pattern = pattern.to_ascii_lowercase();
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(suffix), _) => host.ends_with(suffix),
        (_, Some(prefix)) => host.starts_with(prefix),
        _ => host == pattern,
    }
}

/// A cluster is `outbound|PORT|SUBSET|FQDN`, and a service is `FQDN` or `FQDN:PORT`.
fn is_service(cluster: &str, service: &str) -> bool {
    let mut parts = cluster.split('|');
    let (Some(port), Some(name)) = (parts.nth(1), parts.nth(1)) else { return false };
    service == name || service.rsplit_once(':') == Some((name, port))
}

/// Higress's listeners hold 32 KiB of a body, unless a plugin asks for more for one request.
pub fn raise_buffers(stream: StreamId, bytes: &str) {
    for property in ["set_decoder_buffer_limit", "set_encoder_buffer_limit"] {
        Proxy.publish(stream, property, bytes.as_bytes());
    }
}

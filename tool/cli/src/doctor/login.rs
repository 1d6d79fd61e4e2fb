//! Follows the way that a client takes to find out where to log in.
//!
//! Rules: MCP 2026-07-28, "Authorization"; RFC 9728.

use anyhow::{Result, anyhow};
use serde_json::Value;
use toolweir_compiler::config::HttpUrl;
use toolweir_host_test::Request;
use toolweir_mcp::method;
use toolweir_settings::names::METADATA_PATH;

use super::{Grade, Verdict};
use crate::client;
use crate::remote::Remote;

pub fn examine(remote: &Remote) -> Result<Verdict> {
    let url = remote.url;
    let reply = remote.exchange(url, &client::request(&url.target, method::DISCOVER, &[]))?;
    if reply.status() != 401 {
        return Ok((Grade::Note, "none is asked for before a client connects".into()));
    }
    let path = url.target.split('?').next().unwrap_or_default().trim_end_matches('/');
    let places = match reply.header("www-authenticate").and_then(named_metadata) {
        Some(named) => vec![named.to_owned()],
        None => [path, ""].map(|path| [&url.origin(), METADATA_PATH, path].concat()).into(),
    };
    for place in &places {
        let place: HttpUrl = place.parse().map_err(|cause| anyhow!("the challenge's resource_metadata: {cause}"))?;
        let page = remote.exchange(&place, &Request::get(&place.target));
        let page = page.map_err(|cause| anyhow!("the metadata at {place} cannot be read: {cause:#}"))?;
        if page.status() == 200 {
            return Ok(judge(&serde_json::from_slice(&page.body()).unwrap_or_default(), &(url.origin() + path)));
        }
    }
    Ok(match places.as_slice() {
        [named] => (Grade::Problem, format!("the challenge names metadata at {named}, where there is none")),
        _ => (Grade::Note, "it wants credentials but has no OAuth metadata, so each client must be given a key".into()),
    })
}

fn named_metadata(challenge: &str) -> Option<&str> {
    challenge.split_once("resource_metadata=\"")?.1.split('"').next()
}

fn judge(metadata: &Value, endpoint: &str) -> Verdict {
    let list = |key: &str| {
        metadata[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    let (servers, scopes) = (list("authorization_servers"), list("scopes_supported"));
    let Some(resource) = metadata["resource"].as_str().filter(|_| !servers.is_empty()) else {
        return (Grade::Problem, "its metadata lacks `resource` or `authorization_servers`".into());
    };
    let scopes = if scopes.is_empty() { scopes } else { format!(", with the scopes {scopes}") };
    let found = format!("tokens for {resource} come from {servers}{scopes}");
    // The official SDKs also take a resource that the endpoint lies under.
    if format!("{endpoint}/").starts_with(&format!("{}/", resource.trim_end_matches('/'))) {
        return (Grade::Ok, found);
    }
    (Grade::Problem, format!("{found}, but a client that comes by {endpoint} will refuse that `resource`"))
}

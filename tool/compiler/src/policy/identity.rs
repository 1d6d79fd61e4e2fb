//! Compiles `identity` for the filter.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use serde_json::json;
use toolweir_openapi::{Diagnostic, Location, Sources};
use toolweir_policy::{self as policy, ClaimNames};

use super::error::PolicyError;
use super::header_name;
use super::key_set::KeySet;
use crate::config::{ApiKey, Config, HttpUrl, Identity, Issuer, Located};

/// The key sets are in the order of the issuers.
pub fn compile(
    file: &Location,
    config: &Config,
    written: &Located<Identity>,
    (folder, sources): (&Path, &dyn Sources),
) -> Result<(policy::Identity, Vec<KeySet>), Diagnostic> {
    let wrong = |cause: &dyn Display| written.error(file, format!("`identity`: {cause}"));
    let Identity { issuer, audience, jwks, subject, tenant, scope_claim, .. } = &written.value;
    let first = match (issuer.clone(), jwks.clone()) {
        (Some(issuer), Some(jwks)) => {
            Some(Issuer { issuer, jwks, audience: audience.clone(), subject: None, tenant: None, scope_claim: None })
        }
        (None, None) => None,
        _ => return Err(wrong(&"`issuer` and `jwks` go together")),
    };
    let (mut issuers, mut key_sets) = (Vec::new(), Vec::new());
    for one in first.iter().chain(&written.issuers) {
        let audiences = if one.audience.is_empty() { audience } else { &one.audience };
        if one.issuer.is_empty() || audiences.is_empty() || audiences.iter().any(String::is_empty) {
            return Err(wrong(&"each issuer needs a name and an `audience`, or tokens meant for others would get in"));
        }
        let claims = ClaimNames {
            subject: one.subject.clone().or(subject.clone()),
            tenant: one.tenant.clone().or(tenant.clone()),
            scopes: one.scope_claim.clone().or(scope_claim.clone()),
        };
        if [&claims.subject, &claims.tenant, &claims.scopes].into_iter().flatten().any(|name| name.trim().is_empty()) {
            return Err(wrong(&"`subject`, `tenant` and `scope_claim` each take the name of a claim"));
        }
        issuers.push(policy::Issuer { issuer: one.issuer.clone(), audiences: audiences.to_vec(), claims });
        let key_set = KeySet::read(&Location::new(&one.jwks, folder), sources);
        key_sets.push(key_set.map_err(|cause| one.jwks.error(file, format!("`jwks`: {cause}")))?);
    }
    if issuers.is_empty() && written.api_keys.is_empty() && written.consumer_header.is_none() {
        return Err(wrong(&"it needs `issuer`, `issuers`, `api_keys` or `consumer_header`"));
    }
    let mut api_keys = BTreeMap::new();
    for key in &written.api_keys {
        let hash = key.sha256.trim().to_ascii_lowercase();
        if hash.len() != 64 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            // What stands there may be the key itself, so it is not repeated.
            return Err(key.error(file, "`sha256` takes 64 hex digits, as from: printf %s \"$KEY\" | sha256sum"));
        }
        if key.subject.is_empty() || api_keys.insert(hash, claims_of(key)).is_some() {
            return Err(key.error(file, "each API key needs a `subject`, and a `sha256` that no other has"));
        }
    }
    let header = |name: Option<&String>| name.map(|name| header_name(name).map_err(|cause| wrong(&cause))).transpose();
    let identity = policy::Identity {
        issuers,
        payload_key: String::new(),
        api_keys,
        api_key_header: header(written.api_key_header.as_ref())?,
        consumer_header: header(written.consumer_header.as_deref())?,
        resource: written.resource.as_ref().map(HttpUrl::to_string),
        scopes: written.scopes.clone().unwrap_or_else(|| useful_scopes(config)),
        implies: written.implies.iter().map(|(scope, implied)| (scope.clone(), implied.to_vec())).collect(),
    };
    check_scopes(&identity.scopes).map_err(|cause| wrong(&cause))?;
    Ok((identity, key_sets))
}

/// RFC 6749, section 3.3. A scope goes into a challenge as it is.
pub(crate) fn check_scopes(scopes: &[String]) -> Result<(), PolicyError> {
    let is_scope = |scope: &str| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    match scopes.iter().find(|scope| scope.is_empty() || !is_scope(scope)) {
        Some(odd) => Err(PolicyError::NotAScope(odd.clone())),
        None => Ok(()),
    }
}

/// A tool that a caller lacks the scope to discover would never lead it to ask for that scope.
fn useful_scopes(config: &Config) -> Vec<String> {
    let allowing = config.access.iter().flatten().filter(|rule| !rule.allow.is_empty());
    let scopes: BTreeSet<_> = allowing.flat_map(|rule| rule.scopes.iter()).collect();
    scopes.into_iter().filter(|scope| *scope != "offline_access").cloned().collect()
}

fn claims_of(key: &ApiKey) -> String {
    let mut claims = key.claims.clone();
    claims.extend([("sub".into(), json!(key.subject)), ("scope".into(), json!(key.scopes.join(" ")))]);
    claims.extend(key.tenant.iter().map(|tenant| ("tenant".into(), json!(tenant))));
    json!(claims).to_string()
}

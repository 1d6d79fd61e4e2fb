//! The credentials that the filter's settings hold. A REST service's fixed secrets are in its tools' plans instead.

use http::HeaderName;
use toolweir_openapi::{ApiKey, Credentials, OAuthClient, Service, TokenEndpoint};
use toolweir_settings::{Credentials as Linked, OauthGrant};

use super::error::LinkError;
use super::network::Network;
use crate::config::{BackendCredentials, HttpUrl, Mcp};
use crate::policy::PolicyError;

pub(super) fn link(
    written: Option<&BackendCredentials>,
    service: Option<&Service>,
    cluster: &str,
    network: &mut Network,
) -> Result<Option<Linked>, LinkError> {
    let oauth = |endpoint| oauth(endpoint, cluster, network);
    match (written, service) {
        (None, _) => Ok(None),
        (Some(BackendCredentials::Caller), _) => Ok(Some(Linked::Caller)),
        (Some(BackendCredentials::Own(_)), Some(service)) => service.oauth.clone().map(oauth).transpose(),
        (Some(BackendCredentials::Own(written)), None) => of_mcp_server(written, oauth).map(Some),
    }
}

pub(super) fn oauth(endpoint: TokenEndpoint, cluster: &str, network: &mut Network) -> Result<Linked, LinkError> {
    let TokenEndpoint { url, client_id_env, client_secret_env, scopes, audience, exchange } = endpoint;
    let url: HttpUrl = url.parse()?;
    let cluster = network.service_cluster(&format!("{cluster}/oauth"), &url);
    Ok(Linked::Oauth(OauthGrant {
        cluster,
        authority: url.authority,
        path: url.target,
        client_id_env,
        client_secret_env,
        scopes,
        audience,
        resources: Vec::new(),
        exchange,
    }))
}

/// Has tokens be asked for this MCP server. One token serves both eras, so it names the first URL of each.
pub(super) fn with_resources(mut credentials: Option<Linked>, server: Option<&Mcp>) -> Option<Linked> {
    if let Some(Linked::Oauth(grant)) = &mut credentials {
        let pools = match server {
            Some(Mcp::Ask(replicas)) => vec![replicas],
            Some(Mcp::Eras(eras)) => [&eras.modern, &eras.legacy, &eras.sse].into_iter().flatten().collect(),
            Some(Mcp::Command(_)) | None => Vec::new(),
        };
        grant.resources = pools.iter().filter_map(|pool| pool.urls().first()).map(HttpUrl::to_string).collect();
        grant.resources.dedup();
    }
    credentials
}

/// With no document to consult, the config has to say where the credential goes.
fn of_mcp_server(
    written: &Credentials,
    link_oauth: impl FnOnce(TokenEndpoint) -> Result<Linked, LinkError>,
) -> Result<Linked, LinkError> {
    let Credentials { bearer, basic, api_key, api_keys, oauth, token_exchange } = written.clone();
    let has_both_grants = oauth.is_some() && token_exchange.is_some();
    match (bearer, basic, api_key, written.token_client(), api_keys.is_empty()) {
        (Some(token), None, None, None, true) => {
            Ok(Linked::Header { name: "authorization".into(), prefix: "Bearer ".into(), env: token.env })
        }
        (None, Some(basic), None, None, true) => {
            Ok(Linked::Basic { username_env: basic.username.env, password_env: basic.password.env })
        }
        (
            None,
            None,
            Some(ApiKey { env, header: Some(header), scheme: None, query: None, cookie: None }),
            None,
            true,
        ) => {
            let name: HeaderName = header.parse().map_err(|_| PolicyError::NotAHeader(header.clone()))?;
            Ok(Linked::Header { name: name.to_string(), prefix: String::new(), env })
        }
        (None, None, None, Some(client @ OAuthClient { token_url: Some(url), .. }), true) if !has_both_grants => {
            link_oauth(client.endpoint(url.clone(), oauth.is_none()))
        }
        _ => Err(LinkError::ServerCredentials),
    }
}

pub(super) fn variables(credentials: &Linked) -> Vec<&String> {
    match credentials {
        Linked::Caller => Vec::new(),
        Linked::Header { env, .. } => vec![env],
        Linked::Basic { username_env, password_env } => vec![username_env, password_env],
        Linked::Oauth(grant) => vec![&grant.client_id_env, &grant.client_secret_env],
    }
}

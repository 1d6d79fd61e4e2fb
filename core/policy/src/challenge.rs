//! Tells a client how to log in: the challenges of RFC 6750 and the metadata of RFC 9728.

use toolweir_json::{object, write_string};
use toolweir_mcp::Headers;
use toolweir_settings::names::METADATA_PATH;

use crate::{Identity, Rejection};

impl Identity {
    /// The `WWW-Authenticate` value for a request with no caller.
    pub fn challenge(&self, headers: &Headers, rejection: Rejection) -> String {
        let cause = rejection.to_string();
        let error: &[_] = match rejection {
            Rejection::Missing => &[],
            Rejection::Malformed => &[("error", "invalid_request"), ("error_description", &*cause)],
            _ => &[("error", "invalid_token"), ("error_description", &*cause)],
        };
        self.bearer(headers, error, &self.scopes)
    }

    /// The `WWW-Authenticate` value for a call that needs all of `scopes`.
    pub fn scope_challenge(&self, headers: &Headers, scopes: &[String]) -> String {
        self.bearer(headers, &[("error", "insufficient_scope")], scopes)
    }

    fn bearer(&self, headers: &Headers, error: &[(&str, &str)], scopes: &[String]) -> String {
        let url = self.resource.clone().unwrap_or_else(|| self.own_url(headers, request_path(headers)));
        let (origin, path) = split_url(&url);
        let metadata = [origin, METADATA_PATH, path.trim_end_matches('/')].concat();
        let scope = scopes.join(" ");
        let place = if self.issuers.is_empty() { ("realm", "mcp") } else { ("resource_metadata", &*metadata) };
        let parameters = error.iter().copied().chain([("scope", &*scope), place]);
        let parameters = parameters.filter(|(_, value)| !value.is_empty());
        let parameters: Vec<_> = parameters.map(|(name, value)| format!("{name}=\"{value}\"")).collect();
        format!("Bearer {}", parameters.join(", "))
    }

    /// The protected resource metadata, if that is what the request asks for. `endpoints` are the paths served.
    pub fn metadata<'a>(&self, headers: &Headers, endpoints: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let asked = request_path(headers).strip_prefix(METADATA_PATH).filter(|_| !self.issuers.is_empty())?;
        let is_asked = |path: &str| asked.is_empty() || path.trim_end_matches('/') == asked;
        let renamed = self.resource.as_deref().is_some_and(|url| is_asked(split_url(url).1));
        let endpoint = endpoints.into_iter().find(|path| renamed || is_asked(path))?;
        let resource = self.resource.clone().unwrap_or_else(|| {
            let own = self.own_url(headers, endpoint);
            let audience = self.audience_urls().find(|url| *url == own).or_else(|| self.audience_urls().next());
            audience.map_or(own, String::from)
        });
        let mut servers: Vec<_> = self.issuers.iter().map(|issuer| issuer.issuer.as_str()).collect();
        servers.dedup();
        Some(object(|metadata| {
            metadata.string("resource", &resource).array("authorization_servers", servers, write_string);
            if !self.scopes.is_empty() {
                metadata.array("scopes_supported", self.scopes.iter().map(String::as_str), write_string);
            }
            metadata.raw("bearer_methods_supported", r#"["header"]"#);
        }))
    }

    fn audience_urls(&self) -> impl Iterator<Item = &str> {
        let audiences = self.issuers.iter().flat_map(|issuer| &issuer.audiences).map(String::as_str);
        audiences.filter(|audience| audience.starts_with("https://") || audience.starts_with("http://"))
    }

    /// A URL on the host that the client used. An audience on that host knows best whether TLS ends before us.
    fn own_url(&self, headers: &Headers, path: &str) -> String {
        let is_host = |host: &&str| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        let host = headers.text(":authority").filter(is_host).unwrap_or("localhost");
        let is_secure = headers.text("x-forwarded-proto") == Some("https")
            || self.audience_urls().any(|url| split_url(url).0.strip_prefix("https://") == Some(host));
        [if is_secure { "https://" } else { "http://" }, host, path].concat()
    }
}

fn request_path(headers: &Headers) -> &str {
    headers.text(":path").and_then(|path| path.split('?').next()).unwrap_or_default()
}

/// The origin and the path.
fn split_url(url: &str) -> (&str, &str) {
    url.match_indices('/').nth(2).and_then(|(at, _)| url.split_at_checked(at)).unwrap_or((url, ""))
}

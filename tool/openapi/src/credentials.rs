//! The gateway's own credentials for a service, matched to the document's security schemes.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use toolweir_catalogue::{Credential, Piece};
use toolweir_mcp::mirror::is_token;

use crate::document::{Document, Flaw, Node};
use crate::servers::absolute;
use crate::sources::is_url;
use crate::{Location, is_proxy_header};

/// How the gateway authenticates to a service. Every form that is set is sent with every call.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Credentials {
    /// A token sent as `Authorization: Bearer`.
    pub bearer: Option<Secret>,
    /// HTTP Basic authentication.
    pub basic: Option<Basic>,
    /// An API key.
    pub api_key: Option<ApiKey>,
    /// Several API keys, for a service that needs more than one.
    pub api_keys: Vec<ApiKey>,
    /// A token got with the OAuth client credentials grant, and cached until it expires.
    pub oauth: Option<OAuthClient>,
    /// A token got in exchange for the caller's (RFC 8693), and cached for that caller.
    pub token_exchange: Option<OAuthClient>,
}

impl Credentials {
    /// The client that gets the gateway its bearer tokens, by either grant.
    pub fn token_client(&self) -> Option<&OAuthClient> {
        self.oauth.as_ref().or(self.token_exchange.as_ref())
    }
}

/// A value read from the proxy's environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    /// The name of the environment variable.
    pub env: String,
}

impl<'de> Deserialize<'de> for Secret {
    /// What stands there instead may be the secret itself, so the error does not repeat it.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, deny_unknown_fields)]
        #[serde(expecting = "a config holds no secret; name its variable, as in { env: API_TOKEN }")]
        enum Written {
            Variable { env: String },
        }
        Written::deserialize(deserializer).map(|Written::Variable { env }| Self { env })
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    pub username: Secret,
    pub password: Secret,
}

/// An API key. With none of `scheme`, `header`, `query` and `cookie`, it goes where the document's only `apiKey`
/// security scheme says.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    /// The environment variable that holds the key.
    pub env: String,
    /// The name of the document's security scheme that says where the key goes.
    pub scheme: Option<String>,
    /// The header that carries the key.
    pub header: Option<String>,
    /// The query parameter that carries the key.
    pub query: Option<String>,
    /// The cookie that carries the key.
    pub cookie: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuthClient {
    pub client_id: Secret,
    pub client_secret: Secret,
    /// The token endpoint. The default is that of the document's client credentials flow.
    pub token_url: Option<String>,
    /// The scopes to ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The service that the token is for, as the authorization server names it.
    pub audience: Option<String>,
}

impl OAuthClient {
    pub fn endpoint(&self, url: String, exchange: bool) -> TokenEndpoint {
        let Self { client_id, client_secret, scopes, audience, .. } = self.clone();
        TokenEndpoint {
            url,
            client_id_env: client_id.env,
            client_secret_env: client_secret.env,
            scopes,
            audience,
            exchange,
        }
    }
}

/// Where and how the gateway gets its OAuth token. Each `*_env` names an environment variable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenEndpoint {
    pub url: String,
    pub client_id_env: String,
    pub client_secret_env: String,
    pub scopes: Vec<String>,
    pub audience: Option<String>,
    /// Whether the grant is token exchange, not client credentials.
    pub exchange: bool,
}

/// A document's security schemes, by name.
pub(crate) struct Schemes<'a> {
    document: &'a Document<'a>,
    listed: Option<&'a Node>,
}

impl<'a> Schemes<'a> {
    pub fn of(document: &'a Document<'a>) -> Self {
        let components = document.root.get("components").and_then(|components| components.get("securitySchemes"));
        Self { document, listed: components.or(document.root.get("securityDefinitions")) }
    }

    /// What every plan sends.
    pub fn place(&self, credentials: &Credentials) -> Result<Vec<Credential>, Flaw> {
        let secret = |secret: &Secret| Piece::Secret(secret.env.clone());
        let mut placed = Vec::new();
        placed.extend(credentials.bearer.as_ref().map(|token| Credential::Bearer(secret(token))));
        placed.extend(
            credentials.oauth.iter().chain(&credentials.token_exchange).map(|_| Credential::Bearer(Piece::OAuthToken)),
        );
        if let Some(Basic { username, password }) = &credentials.basic {
            placed.push(Credential::Basic { username: secret(username), password: secret(password) });
        }
        for key in credentials.api_key.iter().chain(&credentials.api_keys) {
            placed.push(self.place_key(key)?);
        }
        let is_authorization = |credential: &&Credential| match credential {
            Credential::Bearer(_) | Credential::Basic { .. } => true,
            Credential::Header { name, .. } => name == "authorization",
            Credential::Query { .. } | Credential::Cookie { .. } => false,
        };
        if placed.iter().filter(is_authorization).count() > 1 {
            return Err(self.flaw("two `credentials` both need the Authorization header; keep one"));
        }
        Ok(placed)
    }

    pub fn has_key_named(&self, header: &str) -> bool {
        let names = self.of_type("apiKey").filter_map(|(_, scheme)| scheme.text("name"));
        names.take_while(|_| self.document.budget().spend(1)).any(|name| name.eq_ignore_ascii_case(header))
    }

    fn place_key(&self, key: &ApiKey) -> Result<Credential, Flaw> {
        let (place, name) = match (&key.scheme, &key.header, &key.query, &key.cookie) {
            (None, Some(name), None, None) => ("header", name.as_str()),
            (None, None, Some(name), None) => ("query", name.as_str()),
            (None, None, None, Some(name)) => ("cookie", name.as_str()),
            (wanted, None, None, None) => {
                let scheme = self.key_scheme(wanted.as_deref())?;
                (scheme.text("in").unwrap_or("header"), scheme.text("name").unwrap_or_default())
            }
            _ => return Err(self.flaw("give an API key only one of `scheme`, `header`, `query` and `cookie`")),
        };
        let value = Piece::Secret(key.env.clone());
        match place.to_ascii_lowercase().as_str() {
            "header" if is_token(name) && !is_proxy_header(name) => {
                Ok(Credential::Header { name: name.to_ascii_lowercase(), value })
            }
            "cookie" if is_token(name) => Ok(Credential::Cookie { name: name.into(), value }),
            "query" if !name.is_empty() => Ok(Credential::Query { name: name.into(), value }),
            _ => Err(self.flaw(format!("an API key cannot go in a {place} named `{name}`"))),
        }
    }

    fn key_scheme(&self, wanted: Option<&str>) -> Result<&'a Node, Flaw> {
        let keys: Vec<_> = self.of_type("apiKey").collect();
        let found: Vec<_> = keys.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name)).collect();
        let names: Vec<_> = keys.iter().map(|(name, _)| format!("`{name}`")).collect();
        match found.as_slice() {
            [(_, only)] => Ok(only),
            _ if keys.is_empty() => Err(self.flaw(
                "the document has no `apiKey` security scheme; give the API key a `header`, `query` or `cookie`",
            )),
            _ => Err(self.flaw(format!("set the API key's `scheme` to one of {}", names.join(", ")))),
        }
    }

    /// `server` is the service's URL, which a token URL such as `/oauth/token` is relative to.
    pub fn token_endpoint(
        &self,
        client: &OAuthClient,
        exchange: bool,
        server: Option<&str>,
    ) -> Result<TokenEndpoint, Flaw> {
        let flows = self.of_type("oauth2").filter_map(|(_, scheme)| match scheme.text("flow") {
            Some(flow) => (flow == "application").then_some(scheme),
            None => scheme.get("flows")?.get("clientCredentials"),
        });
        let url = client.token_url.as_deref().or_else(|| flows.filter_map(|flow| flow.text("tokenUrl")).next());
        let url = url.ok_or_else(|| self.flaw("the document has no client credentials flow; set `token_url`"))?;
        // Never relative to the document, whose host has no claim to the client's secret.
        let url = absolute(&server.map_or(Location::File("".into()), |server| Location::Url(server.into())), url);
        if !is_url(&url) {
            return Err(self.flaw(format!("`{url}` is not an http or https URL; set `token_url`")));
        }
        Ok(client.endpoint(url, exchange))
    }

    fn of_type(&self, wanted: &str) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let schemes = self.listed.into_iter().flat_map(Node::members);
        let followed = schemes.filter_map(|(name, scheme)| Some((name, self.document.follow(scheme)?)));
        followed.filter(|(_, scheme)| scheme.text("type").is_some_and(|kind| kind.eq_ignore_ascii_case(wanted)))
    }

    fn flaw(&self, cause: impl Into<String>) -> Flaw {
        Flaw::in_setting(&["credentials"], cause)
    }
}

//! What the gateway shows a backend to prove who it is.

use std::borrow::Cow;

use toolweir_mcp::header_value;
use toolweir_redact::Secrets;
use toolweir_runtime::{BackendError, HttpContext, StartError, Worker};
use toolweir_settings::Credentials;

use crate::oauth::{OauthClient, Try, basic_token};

const BEARER: &str = "Bearer ";

pub enum Credential {
    None,
    /// The caller's own `Authorization` and cookies.
    Caller,
    Header {
        name: String,
        value: String,
        secrets: Secrets<'static>,
    },
    Oauth(OauthClient),
}

impl Credential {
    pub fn new(worker: &Worker, settings: Option<&Credentials>) -> Result<Self, StartError> {
        Ok(match settings {
            None => Self::None,
            Some(Credentials::Caller) => Self::Caller,
            Some(Credentials::Header { name, prefix, env }) => {
                let secret = worker.required_secret(env)?.trim();
                let value = [prefix, secret].concat();
                if !header_value::is_plain(&value) {
                    return Err(StartError::UnfitVariable(env.clone()));
                }
                Self::Header { name: name.to_ascii_lowercase(), value, secrets: Secrets::new([secret.to_owned()]) }
            }
            Some(Credentials::Basic { username_env, password_env }) => {
                let username = worker.required_secret(username_env)?;
                let password = worker.required_secret(password_env)?;
                let token = basic_token(username, password);
                let value = format!("Basic {token}");
                let mut secrets = Secrets::default();
                secrets.add_basic(username.trim(), password.trim(), token);
                Self::Header { name: "authorization".into(), value, secrets: secrets.into_owned() }
            }
            Some(Credentials::Oauth(grant)) => Self::Oauth(OauthClient::new(worker, grant)?),
        })
    }

    pub fn oauth(&self) -> Option<&OauthClient> {
        if let Self::Oauth(client) = self { Some(client) } else { None }
    }

    /// The header for an MCP backend.
    pub async fn header(&self, context: HttpContext<'_>) -> Result<Option<(&str, Cow<'_, str>)>, BackendError> {
        Ok(match self {
            Self::None | Self::Caller => None,
            Self::Header { name, value, .. } => Some((name, value.into())),
            Self::Oauth(client) => {
                Some(("authorization", [BEARER, &Box::pin(client.token(context)).await?].concat().into()))
            }
        })
    }

    /// The secrets that a request to an MCP server carried. `sent` is the value that [`Self::header`] gave it.
    pub fn secrets<'a>(&'a self, sent: &'a str) -> Cow<'a, Secrets<'a>> {
        match self {
            Self::None | Self::Caller => Cow::Owned(Secrets::default()),
            Self::Header { secrets, .. } => Cow::Borrowed(secrets),
            Self::Oauth(_) => Cow::Owned(Secrets::new(sent.strip_prefix(BEARER))),
        }
    }

    /// Notes a 401 to a request with the header value `sent`, and says whether to try again with a new header.
    ///
    /// A 401 to that second try must be noted too, with [`Try::Second`]: it is what stops a backend that refuses every
    /// token from costing a token request for each call.
    pub fn rejected(&self, context: HttpContext<'_>, sent: &str, attempt: Try) -> bool {
        match (self, sent.strip_prefix(BEARER)) {
            (Self::Oauth(client), Some(token)) => client.rejected(context, token, attempt),
            _ => false,
        }
    }
}

//! Finds the caller of a request.
//!
//! Rule: MCP 2026-07-28, "Authorization". The proxy checks a token's signature. Its claims are read from the token
//! itself, because the proxy hands them over without types.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use toolweir_json::{object, scan};
use toolweir_mcp::Headers;

use crate::caller::{Caller, ClaimNames, one_or_many};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    pub issuers: Vec<Issuer>,
    /// The name under which the proxy's `jwt_authn` leaves the payload of a token that it has verified.
    pub payload_key: String,
    /// The claims of each API key as JSON, by the key's SHA-256 in lower-case hex.
    pub api_keys: BTreeMap<String, String>,
    /// A header that may carry an API key in place of `Authorization`.
    pub api_key_header: Option<String>,
    /// A header in which an earlier filter names the caller.
    pub consumer_header: Option<String>,
    /// The endpoint's URL as clients know it.
    pub resource: Option<String>,
    /// The scopes that a client should ask for.
    pub scopes: Vec<String>,
    /// The scopes that each scope includes.
    pub implies: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Issuer {
    pub issuer: String,
    pub audiences: Vec<String>,
    pub claims: ClaimNames,
}

/// Why a request has no caller. The words go into a quoted header parameter, so they hold no `"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the request has no credentials")]
    Missing,
    #[error("the credentials are malformed or sent twice")]
    Malformed,
    #[error("the token or key is not known")]
    Unknown,
    #[error("the token is from another issuer")]
    Issuer,
    #[error("the token is meant for another audience")]
    Audience,
    #[error("the token has expired, or has no expiry")]
    Expired,
    #[error("the token could not be verified")]
    Unverified,
    #[error("the token names no subject")]
    NoSubject,
}

impl Rejection {
    pub fn status(self) -> u16 {
        if self == Self::Malformed { 400 } else { 401 }
    }
}

impl Identity {
    /// The identity of one endpoint among several. Its `resource` is one more audience.
    pub fn for_endpoint(&self, resource: Option<&String>, scopes: Option<&Vec<String>>) -> Self {
        let mut own = self.clone();
        own.issuers.iter_mut().for_each(|issuer| issuer.audiences.extend(resource.cloned()));
        Self { resource: resource.cloned().or(own.resource), scopes: scopes.cloned().unwrap_or(own.scopes), ..own }
    }

    /// `is_verified` says whether the proxy has verified the request's token.
    pub fn authenticate(
        &self,
        headers: &Headers,
        now_ms: u64,
        is_verified: impl FnOnce() -> bool,
    ) -> Result<Caller, Rejection> {
        if let Some(name) = only_value(headers, self.consumer_header.as_deref())? {
            return self.named_caller("consumer", &object(|claims| _ = claims.string("sub", name)));
        }
        if let Some(key) = only_value(headers, self.api_key_header.as_deref())? {
            return self.key_holder(key).ok_or(Rejection::Unknown)?;
        }
        let token = bearer_token(only_value(headers, Some("authorization"))?.ok_or(Rejection::Missing)?)?;
        self.key_holder(token).unwrap_or_else(|| self.token_holder(token, now_ms, is_verified))
    }

    fn key_holder(&self, key: &str) -> Option<Result<Caller, Rejection>> {
        let hex = || Sha256::digest(key).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let claims = (!self.api_keys.is_empty()).then(|| self.api_keys.get(&hex()))??;
        Some(self.named_caller("api-key", claims))
    }

    fn named_caller(&self, issuer: &str, claims: &str) -> Result<Caller, Rejection> {
        let claims = scan(claims.as_bytes()).map_err(|_| Rejection::Unknown)?;
        let names = ClaimNames { tenant: Some("tenant".into()), ..ClaimNames::default() };
        Caller::new(issuer, &names, &self.implies, claims.root())
    }

    fn token_holder(&self, token: &str, now_ms: u64, is_verified: impl FnOnce() -> bool) -> Result<Caller, Rejection> {
        let payload = payload_of(token).ok_or(Rejection::Unknown)?;
        let claims = scan(&payload).map_err(|_| Rejection::Unknown)?;
        let claims = claims.root();
        let says = |name, text: &str| claims.get(name).into_iter().flat_map(one_or_many).any(|one| one.is_text(text));
        let mut issuers = self.issuers.iter().filter(|issuer| says("iss", &issuer.issuer)).peekable();
        issuers.peek().ok_or(Rejection::Issuer)?;
        let issuer = issuers.find(|issuer| issuer.audiences.iter().any(|audience| says("aud", audience)));
        let issuer = issuer.ok_or(Rejection::Audience)?;
        // The proxy would allow a minute more.
        let expiry = claims.get("exp").and_then(|seconds| seconds.raw().parse::<f64>().ok());
        if expiry.is_none_or(|seconds| seconds * 1000.0 <= now_ms as f64) {
            return Err(Rejection::Expired);
        }
        if !is_verified() {
            return Err(Rejection::Unverified);
        }
        let mut caller = Caller::new(&issuer.issuer, &issuer.claims, &self.implies, claims)?;
        caller.token = Some(token.to_owned());
        Ok(caller)
    }
}

/// A header that is sent twice could be read one way here and another way by the proxy.
fn only_value<'a>(headers: &'a Headers, name: Option<&str>) -> Result<Option<&'a str>, Rejection> {
    let mut values = name.into_iter().flat_map(|name| headers.all(name));
    match (values.next(), values.next()) {
        (None | Some(b""), None) => Ok(None),
        (Some(value), None) => str::from_utf8(value).map(Some).map_err(|_| Rejection::Malformed),
        (_, Some(_)) => Err(Rejection::Malformed),
    }
}

fn bearer_token(authorization: &str) -> Result<&str, Rejection> {
    let (scheme, token) = authorization.split_once(' ').unwrap_or((authorization, ""));
    let token = token.trim_start_matches(' ');
    if !scheme.eq_ignore_ascii_case("bearer") {
        return Err(Rejection::Missing);
    }
    let is_plain = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte));
    if is_plain && !token.is_empty() { Ok(token) } else { Err(Rejection::Malformed) }
}

/// With three parts and no blank in the header, the proxy can have verified no other text than this.
fn payload_of(token: &str) -> Option<Vec<u8>> {
    let mut parts = token.split('.');
    match (parts.next(), parts.next(), parts.next(), parts.next()) {
        (Some(_), Some(payload), Some(_), None) => URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok(),
        _ => None,
    }
}

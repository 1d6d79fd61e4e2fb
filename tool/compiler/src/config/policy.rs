//! `identity`, `access`, `tracing`, and what a backend says about its callers.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolweir_openapi::{Effect, word};

use super::{BackendCredentials, HttpUrl, Located, Mcp};

/// Who may reach the endpoint. A request with no identity is refused.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Identity {
    /// The authorization server, exactly as its tokens' `iss` has it.
    pub issuer: Option<String>,
    /// A token's `aud` must be or hold one of these.
    pub audience: List<String>,
    /// The path or URL of the issuer's public keys.
    pub jwks: Option<Located<String>>,
    /// The claim that names the caller. The default is sub.
    pub subject: Option<String>,
    /// The claim that names the caller's tenant.
    pub tenant: Option<String>,
    /// The claim that holds the caller's scopes. The default is scope and scp.
    pub scope_claim: Option<String>,
    /// More issuers. Each takes `audience` and the names of claims from here unless it has its own.
    pub issuers: Vec<Issuer>,
    /// The endpoint's URL as clients know it, where that is not the audience.
    pub resource: Option<HttpUrl>,
    /// The scopes that clients are told to ask for. The default is all that `allow` rules name.
    pub scopes: Option<Vec<String>>,
    /// The scopes that each scope includes.
    pub implies: BTreeMap<String, List<String>>,
    /// Keys that clients send as bearer tokens.
    pub api_keys: Vec<Located<ApiKey>>,
    /// A header that may carry an API key in place of Authorization.
    pub api_key_header: Option<String>,
    /// A header in which an earlier filter names the caller, such as x-mse-consumer on Higress.
    pub consumer_header: Option<Located<String>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub issuer: String,
    #[serde(default)]
    pub audience: List<String>,
    pub jwks: Located<String>,
    pub subject: Option<String>,
    pub tenant: Option<String>,
    pub scope_claim: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    /// The key's SHA-256, in hex.
    pub sha256: String,
    pub subject: String,
    pub tenant: Option<String>,
    #[serde(default)]
    pub scopes: List<String>,
    /// More claims, for rules to ask about.
    #[serde(default)]
    pub claims: BTreeMap<String, serde_json::Value>,
}

/// An access rule. It applies when all its conditions hold, and `deny` wins over `allow`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Rule {
    /// What logs call the rule. The default is its number, from 1.
    pub name: Option<String>,
    #[serde(deserialize_with = "words")]
    pub allow: List<Permission>,
    #[serde(deserialize_with = "words")]
    pub deny: List<Permission>,
    /// Names or globs. With none of `tools`, `prompts` and `resources`, the rule is about everything.
    pub tools: List<String>,
    /// Names or globs.
    pub prompts: List<String>,
    /// URIs or globs.
    pub resources: List<String>,
    pub backends: List<String>,
    /// Prompts and resources count as `read`.
    #[serde(deserialize_with = "words")]
    pub effects: List<Effect>,
    /// The caller must have them all.
    pub scopes: List<String>,
    /// Each claim must be, or be a list that holds, one of the values.
    pub claims: BTreeMap<String, List<String>>,
    /// A CEL condition over `args` and `claims`. It limits calls, not discovery.
    pub when: Option<Located<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// See it in lists and searches.
    Discover,
    /// Call the tool, get the prompt or read the resource.
    Call,
}

/// What one tenant has in place of the backend's own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tenant {
    /// A REST service's scheme, host and port.
    pub url: Option<HttpUrl>,
    pub mcp: Option<Mcp>,
    pub credentials: Option<BackendCredentials>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromClaim {
    /// The claim's name, or a dotted path to it.
    pub claim: String,
}

/// Has Envoy report a span for each request.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tracing {
    /// A collector that takes OTLP over HTTP, such as http://collector:4318.
    pub otlp: HttpUrl,
    /// The percentage of requests with no trace of their own that start one. The default is 100.
    pub sample_percent: Option<u8>,
}

/// Words of an enum, in any letter case.
fn words<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<List<T>, D::Error> {
    List::<String>::deserialize(from)?.iter().map(|text| word(text)).collect::<Result<_, _>>().map(List)
}

/// One value or several. It is empty only if its key is absent, since an empty condition would hold for everyone.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "OneOrList<T>", bound = "T: JsonSchema", inline)]
pub struct List<T>(Vec<T>);

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its schema is used")]
enum OneOrList<T> {
    One(T),
    List(Vec<T>),
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value or a list of values")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<List<T>, E> {
        T::deserialize(text.into_deserializer()).map(|only| List(vec![only]))
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<List<T>, E> {
        self.visit_str(&truth.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<List<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<List<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<List<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|only| List(vec![only]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<List<T>, A::Error> {
        let items = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if items.is_empty() { Err(de::Error::custom("the list is empty; leave the key out")) } else { Ok(List(items)) }
    }
}

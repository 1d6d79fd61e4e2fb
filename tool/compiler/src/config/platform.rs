//! What a config with many backends needs: endpoints, files of teams, switches, and TLS of its own.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolweir_openapi::{Shaping, some_word};

use super::{Backend, EndpointPath, Handle, HttpUrl, List, Located, Name};

/// A path with its own choice of the gateway's tools.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Endpoint {
    /// Only these backends, with their prompts and resources.
    pub backends: Option<List<String>>,
    /// Only these tools, by name or glob, after the prefix.
    pub tools: Option<List<String>>,
    /// Not these tools.
    pub exclude: List<String>,
    /// In place of the config's.
    pub instructions: Option<String>,
    /// In place of the config's.
    #[serde(deserialize_with = "some_word")]
    pub search: Option<EndpointSearch>,
    /// In place of the config's.
    pub pinned: Option<List<String>>,
    /// The endpoint's URL as clients know it. A token for this audience works here and on no other endpoint.
    pub resource: Option<HttpUrl>,
    /// The scopes that its clients should ask for, in place of the identity's.
    pub scopes: Option<List<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EndpointSearch {
    Off,
    /// List search_tools beside the other tools.
    Add,
    /// List only search_tools, call_tool, call_read_tool and the pinned tools.
    Only,
}

/// What is switched off. It goes into the proxy's plugin config, so a change leaves the module as it is.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Disabled {
    /// Names or globs, after the prefix.
    pub tools: Vec<String>,
    pub backends: Vec<String>,
}

/// A file that `include` leads to.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Part {
    pub backends: IndexMap<Located<Name>, Backend>,
    pub endpoints: IndexMap<Located<EndpointPath>, Endpoint>,
    pub tools: IndexMap<Located<String>, Shaping>,
    pub handles: IndexMap<Located<Name>, Handle>,
}

/// How to speak TLS to an https backend.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// A PEM file with the authorities to trust, in place of the system's.
    pub ca: Option<String>,
    /// The name to ask for and to expect in the backend's certificate, in place of the URL's host.
    pub server_name: Option<String>,
    /// A PEM file with the certificate that the proxy presents, and then its chain.
    pub cert: Option<String>,
    /// That certificate's private key: a PEM file where the proxy runs, or a variable that holds the PEM text.
    pub key: Option<Variable>,
}

/// Text, or the environment variable that holds it.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged)]
pub enum Variable {
    Text(String),
    Secret { env: String },
}

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(VariableVisitor)
    }
}

struct VariableVisitor;

impl<'de> Visitor<'de> for VariableVisitor {
    type Value = Variable;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text in quotes, or `{env: NAME}`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Variable, E> {
        Ok(Variable::Text(text.to_owned()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Variable, E> {
        Ok(Variable::Text(number.to_string()))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Variable, E> {
        Ok(Variable::Text(flag.to_string()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Variable, A::Error> {
        let mut members = BTreeMap::<String, String>::deserialize(MapAccessDeserializer::new(map))?;
        let env = members.remove("env").filter(|_| members.is_empty());
        env.map(|env| Variable::Secret { env }).ok_or_else(|| de::Error::custom("expected `{env: NAME}`"))
    }
}

//! The parts of Higress's REST-to-MCP format (`plugins/wasm-go/pkg/mcp/server/rest_server.go`) that decide a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    #[serde(default)]
    pub server: Server,
    pub tools: Option<Vec<Tool>>,
    pub allow_tools: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Server {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub config: BTreeMap<String, Value>,
    #[serde(deserialize_with = "or_default")]
    pub security_schemes: Vec<Scheme>,
    pub default_downstream_security: Option<Security>,
    pub default_upstream_security: Option<Security>,
    pub passthrough_auth_header: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Scheme {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub scheme: String,
    #[serde(rename = "in")]
    pub place: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Security {
    pub id: String,
    pub credential: Option<String>,
    pub passthrough: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub args: Vec<Argument>,
    #[serde(deserialize_with = "or_default")]
    pub request_template: Request,
    #[serde(deserialize_with = "or_default")]
    pub response_template: Response,
    pub error_response_template: Option<String>,
    pub output_schema: Option<Value>,
    pub security: Option<Security>,
    pub legacy_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Argument {
    pub name: String,
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub required: bool,
    pub default: Option<Value>,
    #[serde(rename = "enum")]
    pub values: Option<Value>,
    pub items: Option<Value>,
    pub properties: Option<Value>,
    pub position: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Request {
    pub url: Option<String>,
    pub method: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub headers: Vec<Header>,
    pub body: Option<String>,
    pub args_to_json_body: bool,
    pub args_to_url_param: bool,
    pub args_to_form_body: bool,
    pub security: Option<Security>,
}

#[derive(Deserialize)]
pub struct Header {
    pub key: String,
    pub value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Response {
    pub body: Option<String>,
    pub prepend_body: Option<String>,
    pub append_body: Option<String>,
}

impl Argument {
    pub fn kind(&self) -> &str {
        filled(&self.kind).unwrap_or("string")
    }

    /// Whether Higress writes it as JSON text wherever it stands.
    pub fn is_structured(&self) -> bool {
        matches!(self.kind(), "array" | "object")
    }
}

/// Higress does not tell an empty string from an absent one.
pub fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Nor does it tell `key:` with nothing after it from an empty list or map.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

//! What a config says about one OpenAPI backend and its tools.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use toolweir_catalogue::Effect;

use crate::{Confirm, Credentials, Location, TaskShaping};

/// How to compile one document.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    /// The service's address. With no path, the document's base paths stay.
    pub url: Option<String>,
    /// Put before each tool's name.
    pub prefix: String,
    /// OpenAPI Overlay files, applied in order.
    pub overlays: Vec<Location>,
    /// Values for the variables in the document's server URLs.
    pub server_variables: BTreeMap<String, String>,
    /// When present, only the operations that it matches become tools.
    pub include: Option<Selector>,
    /// The operations that it matches do not become tools.
    pub exclude: Option<Selector>,
    /// Whether tools declare an `outputSchema`.
    pub output_schema: bool,
    /// Whether a `$ref` to a URL is fetched.
    pub fetch_refs: bool,
    pub credentials: Option<Credentials>,
    /// Shaping by tool name or glob, after the prefix. An exact name wins over a glob, and a later glob over an
    /// earlier one.
    pub tools: Vec<(String, Shaping)>,
}

/// Picks the operations that match any of its entries.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Selector {
    /// Tool names or globs, with or without the backend's prefix.
    pub names: Vec<String>,
    /// OpenAPI tags or globs.
    pub tags: Vec<String>,
    /// HTTP methods, in any letter case.
    pub methods: Vec<String>,
}

/// Changes to a tool.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Shaping {
    /// A new name for the tool. The backend's prefix is not added to it.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Replaces the description that the document gives.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// Changes to arguments, by the name that each has without them.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: BTreeMap<String, ArgumentShaping>,
    /// A JMESPath expression that trims a successful JSON reply.
    #[serde(skip_serializing_if = "is_default")]
    pub select: Option<String>,
    /// How long the service has to answer, such as `30s` or `2m`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// What a call does. The default follows from the HTTP method.
    #[serde(deserialize_with = "some_word", skip_serializing_if = "is_default")]
    pub effect: Option<Effect>,
    /// How a call of an irreversible tool is confirmed. The default is elicit.
    #[serde(deserialize_with = "some_word", skip_serializing_if = "is_default")]
    pub confirm: Option<Confirm>,
    /// The tool that compensates for a call, to be named in its result.
    #[serde(skip_serializing_if = "is_default")]
    pub undo: Option<String>,
    /// Makes a task of the operation's 202.
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<TaskShaping>,
    /// More words that search finds the tool by.
    #[serde(skip_serializing_if = "is_default")]
    pub keywords: Vec<String>,
    /// How often one caller may call the tool, such as `10/second`, `3/hour` or `100/15m`.
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<String>,
    /// The arguments that go into the access log.
    #[serde(skip_serializing_if = "is_default")]
    pub audit: Option<Vec<String>>,
    /// Parts of the request that are made from templates.
    #[serde(skip_serializing_if = "is_default")]
    pub request: RequestShaping,
    /// Text to put before a successful reply.
    #[serde(skip_serializing_if = "is_default")]
    pub prepend: Option<String>,
    /// Text to put after a successful reply.
    #[serde(skip_serializing_if = "is_default")]
    pub append: Option<String>,
}

/// Templates, which may hold `{{args.NAME}}`, `{{env.NAME}}` and `{{uuid}}`. Each takes the place of the document's
/// parameter of that name, if there is one.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RequestShaping {
    /// By the name of a variable in the path.
    #[serde(skip_serializing_if = "is_default")]
    pub path: BTreeMap<String, String>,
    /// By the name of a query parameter.
    #[serde(skip_serializing_if = "is_default")]
    pub query: BTreeMap<String, String>,
    /// By the name of a header.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// By the name of a cookie.
    #[serde(skip_serializing_if = "is_default")]
    pub cookies: BTreeMap<String, String>,
    /// The whole body, as JSON text. A placeholder stands inside a string, or `{{args.NAME}}` for a whole value.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
}

/// Changes to an argument.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ArgumentShaping {
    /// The name that clients see. The service still gets the original.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Replaces the description that the document gives.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// Always sends this value, and hides the argument from clients. With `null`, nothing is sent.
    #[serde(deserialize_with = "even_null", skip_serializing_if = "is_default")]
    pub value: Option<serde_json::Value>,
    /// Always sends the caller's claim of this name, and hides the argument from clients.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: Option<String>,
    /// Sends this value when the caller leaves the argument out.
    #[serde(skip_serializing_if = "is_default")]
    pub default: Option<serde_json::Value>,
    /// Sends the argument only where a `request` template uses it.
    #[serde(skip_serializing_if = "is_default")]
    pub template_only: bool,
    /// Lets a value in the path span several segments, as a file's path does.
    #[serde(skip_serializing_if = "is_default")]
    pub slashes: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<serde_json::Value>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// The variant of an enum that `text` names, in any letter case.
pub fn word<T: DeserializeOwned, E: de::Error>(text: &str) -> Result<T, E> {
    T::deserialize(text.trim().to_lowercase().into_deserializer())
}

/// [`word`] for an optional field.
pub fn some_word<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    word(&String::deserialize(deserializer)?).map(Some)
}

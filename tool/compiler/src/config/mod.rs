//! `toolweir.yaml`, as users write it. The comments on its fields become the descriptions in its JSON Schema.

mod backend;
mod outline;
mod parse;
mod platform;
mod policy;
mod state;
mod values;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

pub use backend::{Backend, BackendCredentials, Command, DEFAULT_MCP_TIMEOUT, Eras, Mcp, Replicas};
use indexmap::IndexMap;
pub(crate) use outline::position_of;
pub use parse::Located;
pub use parse::suggestion;
pub(crate) use parse::{hint, parse};
pub(crate) use platform::Part;
pub use platform::{Disabled, Endpoint, EndpointSearch, Tls, Variable};
pub use policy::{ApiKey, FromClaim, Identity, Issuer, List, Permission, Rule, Tenant, Tracing};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};
pub use state::{Handle, Ledger};
use toolweir_openapi::{Shaping, some_word};
pub use values::{Address, EndpointPath, HttpUrl, Name, Origin, Size, ValueError};

/// A toolweir gateway: its MCP endpoints and the backends behind them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "toolweir config")]
pub struct Config {
    /// Lets an editor find this schema.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    /// The server's name for clients. It also starts the names of the proxy's clusters, routes and resources.
    pub name: Option<String>,
    /// Tells a model how to use the server.
    pub instructions: Option<String>,
    /// Where the proxy listens. The default is 127.0.0.1:8080.
    pub listen: Option<Located<Address>>,
    /// Where Envoy's admin interface, with the metrics, listens. By default it is off.
    pub admin: Option<Located<Address>>,
    /// The endpoint's path. The default is /mcp.
    pub path: Option<EndpointPath>,
    /// In place of `path`: several paths, each with its own choice of tools.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Endpoint>")]
    pub endpoints: IndexMap<Located<EndpointPath>, Endpoint>,
    /// Folders or files with more `backends`, `endpoints`, `tools` and `handles`.
    pub include: Option<Located<List<String>>>,
    pub disabled: Option<Located<Disabled>>,
    /// Origins that a browser may call from. The default is loopback origins on a loopback listener, else none.
    pub origins: Option<Vec<Origin>>,
    /// What becomes of a request whose MCP headers disagree with its body.
    #[serde(default, deserialize_with = "some_word")]
    pub checks: Option<Checks>,
    #[serde(default)]
    pub limits: Limits,
    /// Tools per page of tools/list. By default the list is one page.
    pub page_size: Option<NonZeroUsize>,
    /// How long a client may keep the tool list, such as 5m. The default is 1m.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub list_ttl: Option<Duration>,
    pub identity: Option<Located<Identity>>,
    /// Rules for who may discover and call what. Once there is a list, what no rule allows is refused.
    pub access: Option<Vec<Located<Rule>>>,
    /// Whether the proxy writes a JSON line for each request. The default is true under `run`, and with a policy,
    /// tracing, confirmations, handles or tasks.
    pub access_log: Option<bool>,
    pub tracing: Option<Located<Tracing>>,
    /// The services and MCP servers behind the endpoint, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Backend>")]
    pub backends: IndexMap<Located<Name>, Backend>,
    /// Lets a model find tools by searching, so that it need not read them all.
    #[serde(default, deserialize_with = "parse::located_word")]
    pub search: Option<Located<crate::search::SearchMode>>,
    /// A hub name or a folder, or none to match by words alone. The default is sentence-transformers/all-MiniLM-L6-v2.
    pub search_model: Option<String>,
    /// Tools that stay listed under `search: only`, by name or glob.
    #[serde(default)]
    pub pinned: Vec<Located<String>>,
    /// Changes to the tools of OpenAPI backends, by name or glob, after the prefix.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Shaping>")]
    pub tools: IndexMap<Located<String>, Shaping>,
    /// Ids that clients get only sealed, by a name for each kind.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Handle>")]
    pub handles: IndexMap<Located<Name>, Handle>,
    /// Where confirmations and idempotency keys are noted. The default is memory on Envoy, and none under a control
    /// plane.
    pub ledger: Option<Ledger>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Checks {
    /// Refuse it.
    Enforce,
    /// Log and count the mismatch, correct the headers and go on.
    Report,
}

/// The largest bodies that the gateway handles.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// A client's request. The default is 4MiB.
    pub request: Option<Size>,
    /// A backend's reply, where the gateway has to read it whole. The default is 16MiB.
    pub reply: Option<Size>,
}

impl Config {
    /// Puts the addresses that a command line gives in place of the file's.
    pub fn override_addresses(&mut self, listen: Option<Address>, admin: Option<Address>) {
        self.listen = listen.map(Located::from).or(self.listen.take());
        self.admin = admin.map(Located::from).or(self.admin.take());
    }

    pub fn json_schema() -> Value {
        let settings = SchemaSettings::default().with_transform(RecursiveTransform(forbid_null));
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}

/// An optional key may be absent, but not null.
fn forbid_null(schema: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        if let Some(Value::Array(allowed)) = schema.get_mut(keyword) {
            allowed.retain(|one| *one != null);
        }
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}

//! The keys `handles` and `ledger`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{HttpUrl, List};

/// Where confirmations and idempotency keys are noted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ledger {
    /// This proxy's shared memory, which holds for one replica until it restarts.
    #[serde(alias = "Memory", alias = "MEMORY")]
    Memory,
    /// The client URL of an etcd that all replicas share.
    Etcd(HttpUrl),
}

/// An id that clients get only sealed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handle {
    /// The results that hold the id.
    pub from: List<Issuer>,
    /// The arguments that take the handle, and nothing else.
    pub into: List<Taker>,
    /// How long a handle is good. The default is 1h.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Duration>,
    /// Any text or number. Changing it revokes every handle that was issued.
    #[serde(default)]
    #[schemars(extend("type" = ["string", "number"]))]
    pub version: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub tool: String,
    /// A JSON pointer into the result, such as /id. `*` stands for every item of an array.
    pub at: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Taker {
    pub tool: String,
    /// An argument's name, or a JSON pointer into the arguments.
    pub argument: String,
}

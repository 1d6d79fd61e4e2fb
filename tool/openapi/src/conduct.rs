//! What a config says about how a tool is called, beyond the request that a call becomes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// These settings of one tool, each from the strongest entry that has it.
#[derive(Debug, Clone, Default)]
pub struct Conduct {
    pub confirm: Option<Confirm>,
    pub undo: Option<String>,
    pub task: Option<TaskShaping>,
}

/// How a call of an irreversible tool is confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Confirm {
    /// The client asks a person. A client that cannot is refused.
    Elicit,
    /// The same, but a client that cannot ask gets a token to call again with. That proves no person's consent.
    TwoStep,
}

/// Makes a task of an operation's 202.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskShaping {
    /// The tool that reports on the work.
    pub status: String,
    /// The tool that stops it.
    pub cancel: Option<String>,
    /// JSON pointers into the 202's body, by argument of the status tool. Other arguments come from its Location.
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
    /// A JSON pointer to the word in a status reply that says how far the work is. Without it, 202 means working.
    pub state: Option<String>,
    /// The words that mean success. The default is completed, complete, succeeded, success, done, finished and true.
    pub completed: Option<Vec<String>>,
    /// The words that mean failure. The default is failed, failure, error and errored.
    pub failed: Option<Vec<String>>,
    /// The words that mean that it was stopped. The default is cancelled, canceled and aborted.
    pub cancelled: Option<Vec<String>>,
    /// How often clients should ask. The default is 2s.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub poll: Option<Duration>,
    /// How long the task's id is good. The default is 24h.
    #[serde(default, with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Duration>,
}

//! What the gateway knows of one tool.

use rkyv::{Archive, Serialize};

use crate::Plan;
use crate::named::has_name;

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Tool {
    /// The name that clients call, prefix included.
    pub name: String,
    /// A position in the settings' backends.
    pub backend: u32,
    /// The proxy's route for this tool, which holds its timeout and retry policy.
    pub route: String,
    /// The proxy's cluster, for callouts.
    pub cluster: String,
    /// The service's `:authority`.
    pub authority: String,
    /// The route's timeout, for a call that has to go as a callout.
    pub timeout_ms: u32,
    pub effect: Effect,
    pub mirrored: Vec<Mirrored>,
    /// Words that search should find the tool by, beyond its definition: tags, the path, aliases.
    pub keywords: Vec<String>,
    pub plan: Plan,
}

has_name!(Tool, ArchivedTool; expected if |_| false);

/// What calling a tool does to the service.
#[derive(Archive, Serialize, Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// A repeat changes nothing more.
    Idempotent,
    /// A repeat may do the work twice.
    #[default]
    Write,
    /// Cannot be undone.
    Irreversible,
}

impl Effect {
    /// Whether a call that fails for a moment may be sent once more.
    pub fn may_repeat(self) -> bool {
        matches!(self, Self::Read | Self::Idempotent)
    }

    /// Whether the proxy's route repeats it. The filter repeats a write, since it must know how the first try ended.
    pub fn is_repeated_by_route(self) -> bool {
        self == Self::Read
    }
}

impl ArchivedEffect {
    pub fn get(&self) -> Effect {
        match self {
            Self::Read => Effect::Read,
            Self::Idempotent => Effect::Idempotent,
            Self::Write => Effect::Write,
            Self::Irreversible => Effect::Irreversible,
        }
    }
}

/// An argument with `x-mcp-header`, whose value clients repeat in a header.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Mirrored {
    /// The annotation's value: `Region` for the header `Mcp-Param-Region`.
    pub name: String,
    /// The property names that lead from the arguments to the value.
    pub path: Vec<String>,
}

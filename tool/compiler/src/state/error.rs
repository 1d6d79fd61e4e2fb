//! What can be wrong with a tool's `confirm`, `undo` or `task`, or with a handle.

use std::str::FromStr;

use toolweir_state::Pointer;
use toolweir_state::definition::TOKEN_ARGUMENT;

/// The caller adds the name of the tool or the handle.
#[derive(Debug, thiserror::Error)]
pub(super) enum StateError {
    #[error("{0}")]
    NotAPointer(<Pointer as FromStr>::Err),
    #[error("no OpenAPI backend has a tool `{name}`; {}", .suggestion.as_deref().unwrap_or("`toolweir tools` lists them"))]
    UnknownTool { name: String, suggestion: Option<String> },
    #[error("`{tool}` has no argument `{argument}`; its arguments are [{}]", .known.join(", "))]
    UnknownArgument { tool: String, argument: String, known: Vec<String> },
    #[error("`{key}` must be between 1ms and 3650d")]
    DurationOutOfRange { key: &'static str },
    #[error("`confirm: two-step` adds the argument `{TOKEN_ARGUMENT}`, so rename the tool's own")]
    TokenArgumentTaken,
    #[error("a handle opens for its owner alone, so the config needs `identity`")]
    HandleNeedsIdentity,
    #[error("`{at}` of `{tool}` already is a handle")]
    AlreadyAHandle { at: Pointer, tool: String },
    #[error("`task` is for an OpenAPI backend's tools; an MCP server starts its own")]
    TaskOfMcpTool,
    #[error("`{0}` is irreversible, and nobody can confirm a call that a task makes")]
    IrreversibleInTask(String),
    #[error(
        "the `cancel` tool needs `{argument}`, which `{status}` does not take; rename an argument so that they agree"
    )]
    CancelArgument { argument: String, status: String },
    #[error("`completed`, `failed` and `cancelled` need `state`, which says where the word is")]
    WordsWithoutState,
}

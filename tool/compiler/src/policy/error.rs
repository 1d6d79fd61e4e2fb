//! What can be wrong with an access rule, a scope, a rate or a header's name.

use super::condition::ConditionError;

/// A `hint` is empty, or names the nearest known word.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PolicyError {
    #[error(transparent)]
    Condition(#[from] ConditionError),
    #[error("it needs either `allow` or `deny`")]
    AllowOrDeny,
    #[error("`when` limits calls, and this rule is only about discovery")]
    WhenWithoutCall,
    #[error("`scopes` and `claims` need an `identity`")]
    NeedsIdentity,
    #[error("there is no backend `{name}`{hint}")]
    UnknownBackend { name: String, hint: String },
    #[error("`{glob}` matches no tool{hint}")]
    NoMatchingTool { glob: String, hint: String },
    #[error("none of the rule's tools has an argument `{name}`{hint}")]
    UnknownArgument { name: String, hint: String },
    #[error("`{}` is not one scope; write several as [read, write]", .0.escape_debug())]
    NotAScope(String),
    #[error("`{0}` is not a `rate` such as 10/second, 3/hour or 100/15m")]
    NotARate(String),
    #[error("`{0}` is not a header name")]
    NotAHeader(String),
    #[error("the header `{0}` is the gateway's to handle")]
    ReservedHeader(String),
}

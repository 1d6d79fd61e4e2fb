//! What happens to a request between its checks and its backend. Each job is one [`Stage`].
//!
//! A module names its stages in a list, with [`stages!`]. No stage knows which protocol version it serves: it asks
//! `toolweir_mcp` what that version has.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod access;
mod claims;
mod keys;
mod list;
mod login;
mod permissions;
mod private_answers;
mod rate_limits;
mod rule_set;
mod search;
mod spelling;
mod stage;
mod task_owners;
mod tickets;
mod tool_rules;
mod toolsets;
mod unknown;

pub use access::AccessRules;
pub use claims::Claims;
pub use keys::IdempotencyKeys;
pub use list::{Destination, End, Stages, Then};
pub use login::Login;
pub use private_answers::PrivateAnswers;
pub use rate_limits::RateLimits;
pub use search::Search;
pub use spelling::Spelling;
pub use stage::{Handled, Next, Setup, Stage};
pub use task_owners::TaskOwners;
pub use tickets::Tickets;
pub use tool_rules::ToolRules;
pub use toolsets::Toolsets;

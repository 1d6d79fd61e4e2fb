//! The pure parts of confirmations, ledgers, handles and tasks.
//!
//! The compiler turns a config into [`Settings`], and the filter's stages run them. Nothing here knows a proxy, a clock
//! or a key.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

pub mod bucket;
pub mod definition;
mod edits;
pub mod etcd;
pub mod handles;
mod mentions;
mod pointer;
pub mod prompt;
mod reply_headers;
mod rules;
mod scalar;
mod schema;
pub mod task;
mod ticket;

pub use edits::Edits;
pub use pointer::Pointer;
pub use rules::{Handle, Rule, Rules, Settings, Spot};
pub use scalar::Scalar;
pub use ticket::{Step, Ticket};

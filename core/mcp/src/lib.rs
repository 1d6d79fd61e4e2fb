//! The rules of MCP's HTTP transport in both eras, as pure functions.
//!
//! *Modern* is 2026-07-28, which has no sessions. *Legacy* is 2025-03-26 to 2025-11-25.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

pub mod client;
pub mod guard;
pub mod header_value;
mod headers;
mod lists;
mod message;
pub mod method;
pub mod mirror;
pub mod origin;
mod own_server;
mod refusal;
pub mod results;
mod roles;
pub mod rounds;
pub mod rpc;
pub mod sse;
pub mod tasks;
pub mod trace;
pub mod transit;
pub mod translate;
mod version;

pub use headers::{Field, HeaderSpan, Headers, header, is_same_header};
pub use lists::{Caching, ListKind, next_cursor};
pub use message::{Message, Meta, Post, meta_key, pick, readable_id, same_but_for_case};
pub use own_server::OwnServer;
pub use refusal::{Mismatch, Problem, Refusal, shown};
pub use roles::Roles;
pub use version::{Era, Version};

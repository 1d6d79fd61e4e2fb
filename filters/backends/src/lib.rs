//! Serves a request from REST services, and from MCP servers of either era.
//!
//! A [`Backend`] is what lies behind a module's stages: [`Rest`], [`Router`], or [`Backends`] for any mix.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod any;
mod backend;
mod bridge;
mod client_session;
mod credentials;
mod definitions;
mod endpoint;
mod federation;
mod filtered;
mod lookup;
mod oauth;
mod passthrough;
mod per_caller;
mod rest;
mod router;
mod sections;
mod sse;
mod upstream;
mod view;

pub use any::Backends;
pub use backend::{Backend, Mode, Owner, Presence};
pub use definitions::adapted;
pub use federation::{Federation, List, ListEntry, Member};
pub use passthrough::Passthrough;
pub use rest::Rest;
pub use router::Router;
pub use sections::{PolicySection, Sections};
pub use sse::SseBackend;
pub use view::{Listed, View};

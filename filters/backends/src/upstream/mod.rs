//! Talking to MCP servers: which eras they speak, their tools' schemas, and their sessions.

mod ask;
mod cache;
mod eras;
mod link;
mod pass;
mod read;
mod schemas;
mod secrets;
mod server;
mod sessions;

pub use self::ask::AskedAs;
pub use self::cache::{Cache, Cached, Fetched, NEW_MS};
pub use self::link::{Link, Session};
pub use self::pass::Original;
pub use self::read::{Events, each_message, scan_event};
pub use self::schemas::{Mirrors, Schemas};
pub use self::server::{LinkOptions, McpServer};
pub use self::sessions::{Lease, Sessions, Store, is_lost_session};

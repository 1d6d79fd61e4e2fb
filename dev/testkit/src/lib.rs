//! Mock backends and MCP clients for toolweir's tests. Anything unexpected panics with the message that caused it.
//!
//! The core knows no transport: a backend is a [`Service`], and a [`Client`] sends through a [`Transport`]. The `net`
//! feature puts both on loopback sockets, with `toolweir run` between them:
//!
//! ```text
//! let server = Served::start(McpServer::legacy("old"));
//! let gateway = Gateway::with(json!({ "backends": { "old": { "mcp": server.endpoint() } } })).start();
//! assert_eq!(gateway.modern().call("echo", json!({ "text": "hi" })).text(), "hi");
//! assert_eq!(server.calls().len(), 1);
//! ```

mod client;
mod mcp;
mod message;
#[cfg(feature = "native")]
pub mod native;
#[cfg(feature = "net")]
pub mod net;
pub mod payments;
#[cfg(feature = "proxy")]
pub mod proxy;
mod reply;
pub mod scripted;
mod service;

use std::time::{Duration, Instant};

pub use client::{Client, Transport};
pub use mcp::{McpServer, tool};
pub use message::{Headers, Request};
pub use reply::Reply;
pub use service::{Answer, Gate, Part, Rest, Service};

pub const MODERN: &str = "2026-07-28";
/// Oldest first.
pub const LEGACY_VERSIONS: [&str; 3] = ["2025-03-26", "2025-06-18", LEGACY];
pub const LEGACY: &str = "2025-11-25";

/// A value for `TOOLWEIR_KEY`.
pub const KEY: &str = "dG9vbHdlaXIgdGVzdCBrZXksIG5vdCBhIHNlY3JldCE=";

/// How long anything may take before a test fails. It is only ever reached by a fault, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The name of a protocol key in `_meta`.
pub fn meta_key(name: &str) -> String {
    format!("io.modelcontextprotocol/{name}")
}

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

//! An MCP server that speaks stdio, behind a loopback port that speaks Streamable HTTP.
//!
//! Messages pass as they were written, but for request ids and progress tokens, which two clients may both use.
//! One process serves every client, so the adapter offers the server no way to ask a client.

mod connection;
mod failure;
mod http;
pub mod lines;
pub mod message;
mod process;
mod reply;
mod server;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub use self::process::Launch;
use self::server::Server;

/// Shows a warning to the user. It must not block.
pub type Warn = fn(&str);

/// Dropping it stops the server.
pub struct Adapter {
    url: String,
    server: Arc<Server>,
    runtime: Runtime,
}

impl Adapter {
    /// Returns once the server has shaken hands. Any local program can reach the port, so only the path `secret`
    /// leads to the server.
    pub fn start(launch: Launch, secret: &str, warn: Warn) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let path = format!("/{secret}");
        let url = format!("http://{}{path}", listener.local_addr()?);
        let server = runtime.block_on(Server::start(launch, warn))?;
        runtime.spawn(http::serve(listener, path, Arc::clone(&server)));
        Ok(Self { url, server, runtime })
    }

    /// An endpoint of the legacy era.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether no request waits for the server.
    pub fn is_idle(&self) -> bool {
        self.server.is_idle()
    }

    /// Lets a running server go on, but starts no other. Requests that wait for a start fail at once.
    pub fn stop_restarting(&self) {
        self.server.stop_restarting();
    }

    /// Begins to stop the server, so that several can stop side by side.
    pub fn begin_to_stop(&self) {
        self.server.begin_to_stop();
    }

    pub fn wait_until_stopped(&self) {
        self.runtime.block_on(self.server.stopped());
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        self.begin_to_stop();
        self.wait_until_stopped();
    }
}

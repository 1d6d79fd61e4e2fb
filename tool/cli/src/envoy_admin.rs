//! Asking Envoy's admin interface to stop taking calls, and whether any are left.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Empty};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(2);
const STATS: &str = "/stats?usedonly&filter=(_active|_buffered|_streams_opened|_streams_closed)$";

pub enum Admin {
    /// The user's own.
    Port(SocketAddr),
    /// In a folder that no other user can enter.
    Socket(PathBuf),
}

impl Admin {
    pub fn stop_accepting(&self) {
        // The first has each connection close after its next reply, and the second closes the port.
        for target in ["/drain_listeners?graceful&skip_exit", "/drain_listeners"] {
            self.ask("POST", target).ok();
        }
    }

    /// An Envoy that does not say may have some.
    pub fn has_calls(&self) -> bool {
        self.ask("GET", STATS).map_or(true, |stats| has_calls(&stats))
    }

    fn ask(&self, method: &str, target: &str) -> Result<String> {
        let request = Request::builder().method(method).uri(target).header("host", "localhost").body(Empty::new())?;
        let reply = async {
            match self {
                Self::Port(address) => exchange(TcpStream::connect(address).await?, request).await,
                Self::Socket(path) => exchange(UnixStream::connect(path).await?, request).await,
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { timeout(TIMEOUT, reply).await? })
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Empty<Bytes>>,
) -> Result<String> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await?;
    ensure!(response.status().is_success(), "Envoy answered {}", response.status());
    Ok(String::from_utf8(response.into_body().collect().await?.to_bytes().into())?)
}

/// Whether Envoy's statistics show a request, a callout or an unsent reply, besides the streams that only listen.
fn has_calls(stats: &str) -> bool {
    let (mut from_clients, mut to_backends, mut unsent_bytes) = (0, 0, 0);
    let mut listening = 0;
    for (name, value) in stats.lines().filter_map(|line| line.rsplit_once(": ")) {
        let (Some((scope, stat)), Ok(value)) = (name.rsplit_once('.'), value.parse::<i64>()) else { continue };
        match stat {
            // One is this question.
            "downstream_rq_active" if scope == "http.admin" => from_clients = from_clients.max(value - 1),
            // A request may pass two listeners.
            "downstream_rq_active" => from_clients = from_clients.max(value),
            "downstream_cx_tx_bytes_buffered" if scope != "http.admin" => unsent_bytes += value,
            // With `tracing`, this cluster leads from one listener to the other.
            _ if scope.ends_with("_traced") => {}
            "upstream_rq_active" | "upstream_rq_pending_active" => to_backends += value,
            "toolweir_streams_opened" => listening += value,
            "toolweir_streams_closed" => listening -= value,
            _ => {}
        }
    }
    from_clients.max(to_backends) > listening || unsent_bytes > 0
}

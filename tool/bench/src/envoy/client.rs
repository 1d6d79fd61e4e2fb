//! Connections to one listener.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use hyper::Request;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::chunks::Chunks;
use crate::workload::{Answer, Message};

/// The most requests in a wave.
pub const CONNECTIONS: usize = 16;
const WAVE_LIMIT: Duration = Duration::from_secs(120);

pub struct Client {
    address: SocketAddr,
    connections: Vec<SendRequest<Chunks>>,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, connections: Vec::new() }
    }

    /// Sends the requests at once, each on a connection of its own. Each must get HTTP 200.
    pub async fn wave(&mut self, messages: &[&Message]) -> Result<Vec<Answer>> {
        let exchange = async {
            // They are kept only if all goes well, since a server closes one on which it has refused a request.
            let (mut connections, mut pending) = (std::mem::take(&mut self.connections), Vec::new());
            while connections.len() < messages.len() {
                let socket = TcpStream::connect(self.address).await?;
                socket.set_nodelay(true)?;
                let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
                tokio::spawn(connection);
                connections.push(sender);
            }
            for (connection, message) in connections.iter_mut().zip(messages) {
                let headers = message.headers.iter();
                let request =
                    headers.fold(Request::post("/mcp"), |request, (name, value)| request.header(*name, value));
                connection.ready().await?;
                pending.push(connection.send_request(request.body(Chunks::new(message.chunks()))?));
            }
            let mut answers = Vec::new();
            for response in pending {
                let (head, body) = response.await?.into_parts();
                let body = body.collect().await?.to_bytes();
                ensure!(head.status == 200, "HTTP {}: {:.300}", head.status, String::from_utf8_lossy(&body));
                let session = head.headers.get("mcp-session-id").map_or(Ok(""), |id| id.to_str())?.to_owned();
                answers.push(Answer { session, body });
            }
            self.connections = connections;
            Ok(answers)
        };
        tokio::time::timeout(WAVE_LIMIT, exchange).await?
    }
}

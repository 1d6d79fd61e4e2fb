//! The backend behind every variant: a REST service, or an MCP server of both eras.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use hyper::header::HeaderValue;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::chunks::Chunks;
use crate::workload::{Backend, Reply, Server};

pub struct State {
    pub backend: Backend,
    /// Requests of every kind, a filter's own included.
    pub exchanges: usize,
    /// The latest request's line and body.
    pub last: (String, Bytes),
}

impl State {
    pub fn answer(&mut self, line: String, version: Option<&[u8]>, body: Bytes) -> Reply {
        self.exchanges += 1;
        self.last = (line, body);
        self.backend.answer(version, &self.last.1, self.exchanges)
    }
}

#[derive(Clone)]
pub struct Upstream {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Upstream {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let state = State { backend: Backend::Mcp(Server::default()), exchanges: 0, last: Default::default() };
        let upstream = Self { address: listener.local_addr()?, state: Arc::new(Mutex::new(state)) };
        tokio::spawn(upstream.clone().accept(listener));
        Ok(upstream)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn accept(self, listener: TcpListener) -> Result<()> {
        loop {
            let (socket, _) = listener.accept().await?;
            socket.set_nodelay(true)?;
            let upstream = self.clone();
            let handler = service_fn(move |request| upstream.clone().respond(request));
            let mut server = hyper::server::conn::http1::Builder::new();
            tokio::spawn(server.auto_date_header(false).serve_connection(TokioIo::new(socket), handler));
        }
    }

    async fn respond(self, request: Request<Incoming>) -> Result<Response<Chunks>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let version = head.headers.get("mcp-protocol-version").map(HeaderValue::as_bytes);
        let Reply { status, headers, chunks } =
            self.state().answer(format!("{} {}", head.method, head.uri), version, body);
        let response =
            headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
        Ok(response.status(status).body(Chunks::new(chunks))?)
    }
}

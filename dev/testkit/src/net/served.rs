//! A [`Service`] behind a loopback listener.

use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio_rustls::TlsAcceptor;

use super::{ANY_PORT, Authority, RUNTIME, from_wire, to_wire};
use crate::{McpServer, Part, Request, Service};

/// Derefs to the service. Dropping it closes the listener and its connections.
pub struct Served<S> {
    service: Arc<S>,
    address: SocketAddr,
    listener: JoinHandle<()>,
}

#[derive(Clone)]
enum Wire {
    Plain,
    Tls(TlsAcceptor),
    Http2,
}

impl<S: Service> Served<S> {
    pub fn start(service: S) -> Self {
        Self::start_at(ANY_PORT.into(), service)
    }

    pub fn start_at(address: SocketAddr, service: S) -> Self {
        Self::listen(address, service, Wire::Plain)
    }

    /// Speaks only HTTP/2, and ends each body with trailers.
    pub fn start_http2(service: S) -> Self {
        Self::listen(ANY_PORT.into(), service, Wire::Http2)
    }

    /// Speaks TLS, with a certificate from `authority` for `host`.
    pub fn start_tls(service: S, authority: &Authority, host: &str) -> Self {
        Self::listen(ANY_PORT.into(), service, Wire::Tls(authority.acceptor_for(host, false)))
    }

    /// The same, and only to clients that have a certificate from `authority`.
    pub fn start_mutual_tls(service: S, authority: &Authority, host: &str) -> Self {
        Self::listen(ANY_PORT.into(), service, Wire::Tls(authority.acceptor_for(host, true)))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn listen(address: SocketAddr, service: S, wire: Wire) -> Self {
        let service = Arc::new(service);
        let listener = RUNTIME.block_on(TcpListener::bind(address)).expect("a loopback listener");
        let address = listener.local_addr().expect("its address");
        Self { listener: RUNTIME.spawn(accept(listener, service.clone(), wire)), service, address }
    }
}

impl Served<McpServer> {
    pub fn endpoint(&self) -> String {
        self.url() + McpServer::PATH
    }
}

impl<S> Deref for Served<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.service
    }
}

impl<S> Drop for Served<S> {
    fn drop(&mut self) {
        self.listener.abort();
        let _cancelled = RUNTIME.block_on(&mut self.listener);
    }
}

async fn accept(listener: TcpListener, service: Arc<dyn Service>, wire: Wire) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).ok();
        let (service, wire) = (service.clone(), wire.clone());
        connections.spawn(async move {
            match wire {
                Wire::Plain => serve(socket, service).await,
                Wire::Tls(tls) => serve(tls.accept(socket).await.ok()?, service).await,
                Wire::Http2 => {
                    let handler = service_fn(|request| respond(request, service.clone()));
                    http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(socket), handler).await.ok()
                }
            }
        });
    }
}

/// A connection that fails is the test's business, and shows on the client's side.
async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, service: Arc<dyn Service>) -> Option<()> {
    let handler = service_fn(|request| respond(request, service.clone()));
    http1::Builder::new().serve_connection(TokioIo::new(socket), handler).await.ok()
}

async fn respond(
    request: hyper::Request<Incoming>,
    service: Arc<dyn Service>,
) -> io::Result<hyper::Response<Channel<Bytes, io::Error>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?;
    let request = Request {
        method: head.method.to_string(),
        target: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers: from_wire(&head.headers),
        trailers: body.trailers().map(from_wire).unwrap_or_default(),
        body: body.to_bytes().into(),
    };
    let answer = spawn_blocking(move || service.answer(&request)).await?;

    let (sender, body) = Channel::new(1);
    let mut response = hyper::Response::new(body);
    *response.status_mut() = answer.status.try_into().map_err(io::Error::other)?;
    *response.headers_mut() = to_wire(&answer.headers);
    if answer.parts.is_empty() && answer.status != 204 {
        response.headers_mut().insert("content-length", 0.into());
    }
    tokio::spawn(send_parts(answer.parts, sender, head.version == hyper::Version::HTTP_2));
    Ok(response)
}

async fn send_parts(parts: Vec<Part>, mut sender: Sender<Bytes, io::Error>, has_trailers: bool) -> Option<()> {
    for part in parts {
        match part {
            Part::Data(data) => sender.send_data(data.into()).await.ok()?,
            Part::Wait(gate) => spawn_blocking(move || gate.wait()).await.ok()?,
            Part::BreakOff => {
                // hyper discards what it has not written yet when a body fails.
                tokio::time::sleep(Duration::from_millis(100)).await;
                sender.abort(io::ErrorKind::ConnectionAborted.into());
                return None;
            }
        }
    }
    if has_trailers {
        sender.send_trailers(to_wire(&[("x-checksum", "1")].into_iter().collect())).await.ok()?;
    }
    Some(())
}

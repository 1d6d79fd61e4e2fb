//! An HTTP client for one loopback URL.

use std::convert::Infallible;
use std::net::SocketAddr;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::{TrySendError, http1, http2};
use hyper::{Response, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;

use super::{RUNTIME, from_wire, to_wire};
use crate::{PATIENCE, Reply, Request, Transport};

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;
type Body = BoxBody<Bytes, Infallible>;
type Encoded = hyper::Request<Body>;

pub(super) enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Sender {
    /// Waits until it can take a request, which it never can once the peer has closed it.
    pub async fn is_usable(&mut self) -> bool {
        match self {
            Self::Http1(sender) => sender.ready().await.is_ok(),
            Self::Http2(sender) => sender.ready().await.is_ok(),
        }
    }

    pub async fn send(&mut self, request: Encoded) -> Result<Response<Incoming>, TrySendError<Encoded>> {
        match self {
            Self::Http1(sender) => sender.try_send_request(request).await,
            Self::Http2(sender) => sender.try_send_request(request).await,
        }
    }
}

/// Each request gets a connection of its own, and so any of the proxy's workers.
#[derive(Clone, Debug)]
pub struct Endpoint {
    address: SocketAddr,
    path: String,
    http2: bool,
}

impl Endpoint {
    pub fn new(url: &str) -> Self {
        let url: Uri = url.parse().expect("a URL");
        let address: SocketAddr =
            url.authority().and_then(|host| host.as_str().parse().ok()).expect("an IP and a port");
        assert!(address.ip().is_loopback(), "tests stay on this machine: {url}");
        Self { address, path: url.path().into(), http2: false }
    }

    pub fn over_http2(self) -> Self {
        Self { http2: true, ..self }
    }

    /// Sends the request, and returns as soon as the reply's headers are in.
    pub fn open(&self, request: Request) -> Stream {
        let response = patiently(self.exchange(request)).unwrap_or_else(|error| panic!("{self:?}: {error:?}"));
        let (head, body) = response.into_parts();
        let reply = Reply { status: head.status.into(), headers: from_wire(&head.headers), ..Reply::default() };
        Stream { reply, body, messages_read: 0 }
    }

    /// Sends the request in the background, for a test that will never let it be answered.
    pub fn send_unheard(&self, request: Request) {
        let endpoint = self.clone();
        RUNTIME.spawn(async move { drop(endpoint.exchange(request).await) });
    }

    async fn exchange(&self, request: Request) -> Result<Response<Incoming>, Failure> {
        Ok(self.connect().await?.send(self.encode(request)?).await.map_err(TrySendError::into_error)?)
    }

    pub(super) async fn connect(&self) -> Result<Sender, Failure> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        if self.http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(socket)).await?;
            tokio::spawn(connection);
            Ok(Sender::Http2(sender))
        } else {
            let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
            tokio::spawn(connection);
            Ok(Sender::Http1(sender))
        }
    }

    pub(super) fn encode(&self, mut request: Request) -> hyper::http::Result<Encoded> {
        let mut target = if request.target.is_empty() { self.path.clone() } else { request.target };
        let host = request.headers.get("host").map_or_else(|| self.address.to_string(), str::to_owned);
        if self.http2 {
            request.headers.remove("host");
            target = format!("http://{host}{target}");
        } else {
            request.headers.set("host", host);
        }
        let (data, trailers) = (Full::new(Bytes::from(request.body)), to_wire(&request.trailers));
        let body = if trailers.is_empty() {
            data.boxed()
        } else {
            // Mapping hides the body's length, as a client that streams would.
            data.with_trailers(async { Some(Ok(trailers)) }).map_frame(|frame| frame).boxed()
        };
        let mut encoded = hyper::Request::builder().method(request.method.as_str()).uri(target).body(body)?;
        *encoded.headers_mut() = to_wire(&request.headers);
        Ok(encoded)
    }
}

impl Transport for Endpoint {
    fn send(&self, request: Request) -> Reply {
        self.open(request).finish()
    }
}

/// A reply that is still arriving. Dropping it disconnects.
pub struct Stream {
    reply: Reply,
    body: Incoming,
    messages_read: usize,
}

impl Stream {
    /// Waits for the next event of an SSE reply.
    pub fn next_message(&mut self) -> Value {
        loop {
            if let Some(message) = self.reply.messages().into_iter().nth(self.messages_read) {
                self.messages_read += 1;
                return message;
            }
            assert!(self.read_more(), "the stream has ended: {:?}", self.reply);
        }
    }

    pub fn finish(mut self) -> Reply {
        while self.read_more() {}
        self.reply
    }

    fn read_more(&mut self) -> bool {
        match patiently(self.body.frame()) {
            Some(Ok(frame)) => {
                self.reply.body.extend_from_slice(&frame.into_data().unwrap_or_default());
                return true;
            }
            Some(Err(_)) => self.reply.broke_off = true,
            None => {}
        }
        false
    }
}

pub(super) fn patiently<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await }).expect("an answer in time")
}

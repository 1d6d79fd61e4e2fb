//! Serves a gateway without Envoy, for development: the same module, in `toolweir-host-test`'s proxy, on hyper.

mod access_log;
mod clusters;
mod config;
mod engine;
mod shared;
mod wire;

use std::io;
use std::net::TcpListener;
use std::pin::pin;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use toolweir_compiler::topology::Topology;
use toolweir_host_test::{Config, Frame, Request, Response};

pub use self::config::config;
use self::engine::Engine;
use self::shared::{Shared, until_stopping};

/// A running gateway. Dropping it closes its connections.
pub struct Embedded {
    /// Requests keep the engine that they began on.
    current: Arc<RwLock<Arc<Engine>>>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

impl Embedded {
    /// Starts the filter of a [`config`] that was made for `topology`.
    pub fn start(config: Config, topology: &Topology) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let shared = Arc::<Shared>::default();
        let engine = runtime.block_on(async { Engine::start(config, topology, &shared) })?;
        Ok(Self { current: Arc::new(RwLock::new(engine)), shared, runtime })
    }

    /// Has new requests go to another gateway.
    pub fn replace(&self, config: Config, topology: &Topology) -> Result<()> {
        let engine = self.runtime.block_on(async { Engine::start(config, topology, &self.shared) })?;
        *self.current.write().expect("no writer panics") = engine;
        Ok(())
    }

    /// Hands each line of the access log to `write`, and each warning to `warn`. Only the first call counts.
    ///
    /// Every request waits while either runs.
    pub fn log_to(&self, write: impl Fn(&str) + Send + Sync + 'static, warn: fn(&str)) {
        self.shared.access_log.get_or_init(|| Box::new(write));
        self.shared.warnings.get_or_init(|| warn);
    }

    /// Closes the port and the streams that only listen. Other connections close once their requests are over.
    pub fn stop_accepting(&self) {
        self.shared.stopping.send_replace(true);
    }

    /// After [`stop_accepting`](Self::stop_accepting), whether a client's request or a callout is still going on.
    pub fn has_calls(&self) -> bool {
        !self.shared.stopping.is_closed()
    }

    /// Serves HTTP/1.1 and cleartext HTTP/2 in the background.
    pub fn serve(&self, listener: TcpListener) -> io::Result<()> {
        let _in_runtime = self.runtime.enter();
        listener.set_nonblocking(true)?;
        self.runtime.spawn(accept(listener.try_into()?, self.current.clone(), self.shared.clone()));
        Ok(())
    }

    /// Makes one request, as a client would, and waits for all of the response.
    pub fn send(&self, request: &Request) -> Result<Response> {
        let mut outgoing = hyper::Request::new(Full::<Bytes>::from(request.body()));
        (*outgoing.method_mut(), *outgoing.uri_mut()) = (request.method().parse()?, request.path().parse()?);
        *outgoing.headers_mut() = wire::to_map(&request.headers)?;
        self.runtime.block_on(async {
            let (head, body) = engine(&self.current).exchange(outgoing).await?.into_parts();
            let mut response = Response::default();
            response.receive(Frame::Headers(wire::response_headers(&head), false));
            response.receive(Frame::Data(body.collect().await?.to_bytes().into(), true));
            Ok(response)
        })
    }
}

fn engine(current: &RwLock<Arc<Engine>>) -> Arc<Engine> {
    current.read().expect("no writer panics").clone()
}

async fn accept(listener: tokio::net::TcpListener, current: Arc<RwLock<Arc<Engine>>>, shared: Arc<Shared>) {
    let mut stopping = shared.stopping.subscribe();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = until_stopping(&mut stopping) => return,
        };
        match accepted {
            Ok((socket, _)) => drop(tokio::spawn(converse(socket, current.clone(), stopping.clone()))),
            Err(error) => {
                // Usually no descriptor is free, and will not be at once.
                shared.warn(&format!("warning: cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn converse(socket: TcpStream, current: Arc<RwLock<Arc<Engine>>>, mut stopping: watch::Receiver<bool>) {
    socket.set_nodelay(true).ok();
    let service = service_fn(|request| engine(&current).exchange(request));
    let builder = auto::Builder::new(TokioExecutor::new());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = until_stopping(&mut stopping) => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}

//! The Streamable HTTP endpoint that the gateway talks to.
//!
//! A session is only a name, by which a cancellation finds its own client's request. Nothing is kept for it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ALLOW, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::timeout;
use toolweir_json::{Kind, Value, scan};
use toolweir_mcp::{header, method, rpc};
use toolweir_seal::Digest;

use crate::connection::{self, Event, Listener};
use crate::failure::{Cause, Failure};
use crate::message;
use crate::reply::{self, Reply, Response};
use crate::server::Server;

struct Endpoint {
    path: String,
    server: Arc<Server>,
    sessions_opened: AtomicU64,
}

pub async fn serve(listener: TcpListener, path: String, server: Arc<Server>) {
    let endpoint = Arc::new(Endpoint { path, server, sessions_opened: AtomicU64::new(0) });
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Usually no descriptor is free, and will not be at once.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        socket.set_nodelay(true).ok();
        let endpoint = Arc::clone(&endpoint);
        let answer = move |request| {
            let endpoint = Arc::clone(&endpoint);
            async move { Ok::<_, Infallible>(endpoint.answer(request).await) }
        };
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)));
    }
}

impl Endpoint {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        if head.uri.path() != self.path {
            return reply::empty(StatusCode::NOT_FOUND);
        }
        if head.method == Method::DELETE {
            return reply::empty(StatusCode::OK);
        }
        if head.method != Method::POST {
            let mut response = reply::empty(StatusCode::METHOD_NOT_ALLOWED);
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST, DELETE"));
            return response;
        }
        // The gateway has applied its own limit.
        let Ok(body) = body.collect().await.map(|body| body.to_bytes()) else {
            return reply::empty(StatusCode::BAD_REQUEST);
        };
        match scan(&body) {
            Ok(document) => {
                let session = head.headers.get(header::SESSION).and_then(|value| value.to_str().ok());
                self.post(document.root(), session).await
            }
            Err(error) => {
                let message = rpc::error(None, rpc::code::PARSE_ERROR, &error.to_string(), None);
                reply::json(StatusCode::BAD_REQUEST, message)
            }
        }
    }

    async fn post(&self, root: Value<'_>, session: Option<&str>) -> Response {
        let (listener, events) = connection::events();
        let mut reply = Reply::new(events, &self.server.launch);
        for message in message::each(root) {
            // Any other message answers a request, and the server's never reach a client.
            let Some(method) = message.get("method").and_then(Value::as_str) else { continue };
            match message.get("id").map(Value::raw) {
                None => self.notify(&method, message, session),
                Some(id) if method == method::INITIALIZE => return self.open_session(message, id),
                // These would read or change what all clients share, such as the list of tasks.
                Some(id) if method::is_bound_to_its_era(&method) => {
                    listener.tell(Event::Answer(message::own_answer(id, &method)));
                }
                Some(id) => self.request(message, id, session, &listener, &mut reply).await,
            }
        }
        drop(listener);
        reply.begin(root.kind() == Kind::Array).await
    }

    async fn request(&self, request: Value<'_>, id: &str, session: Option<&str>, to: &Listener, reply: &mut Reply) {
        let limit = self.server.launch.timeout;
        match timeout(limit, self.server.connection()).await.unwrap_or(Err(Cause::TimedOut(limit))) {
            Ok(connection) => reply.awaits(connection.request(request, session, to), connection),
            Err(cause) => to.tell(Event::Failed { id: id.to_owned(), failure: Failure::Unsent(cause) }),
        }
    }

    fn notify(&self, method: &str, notification: Value<'_>, session: Option<&str>) {
        let Some(connection) = self.server.current() else { return };
        match (method, session) {
            (method::CANCELLED, Some(session)) => connection.cancel(notification, session),
            // The handshake was ours, the server has asked this client nothing, and an id alone could be anyone's.
            (method::INITIALIZED | method::PROGRESS | "notifications/roots/list_changed" | method::CANCELLED, _) => {}
            _ => connection.notify(message::rewritten(notification, &[])),
        }
    }

    fn open_session(&self, request: Value<'_>, id: &str) -> Response {
        // The path is secret, so no client can work out another's session.
        let number = self.sessions_opened.fetch_add(1, Ordering::Relaxed);
        let session = Digest::of(&[self.path.as_bytes(), &number.to_le_bytes()]).hex();
        let mut response = reply::json(StatusCode::OK, message::hello_for(request, id, &self.server.hello));
        response.headers_mut().insert(header::SESSION, session.parse().expect("it is hexadecimal"));
        response
    }
}

//! Between hyper's messages and the proxy's frames.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use hyper::header::{HOST, HeaderName, HeaderValue};
use hyper::http::{request, response};
use hyper::{HeaderMap, http};
use tokio::sync::{mpsc, watch};
use toolweir_host_test::{Frame, Headers};

/// These describe one connection, so a proxy does not pass them on.
const HOP_BY_HOP: [&str; 7] =
    ["connection", "expect", "host", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];

fn from_map(map: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
    map.iter().filter(|(name, _)| !HOP_BY_HOP.contains(&name.as_str()))
}

pub fn request_headers(head: &request::Parts) -> Headers {
    let host = head.headers.get(HOST).map(HeaderValue::as_bytes);
    let mut headers = Headers::default();
    headers.add(":authority", head.uri.authority().map(|host| host.as_str().as_bytes()).or(host).unwrap_or_default());
    headers.add(":path", head.uri.path_and_query().map_or("/", |path| path.as_str()));
    headers.add(":method", head.method.as_str());
    headers.extend(from_map(&head.headers));
    headers
}

pub fn response_headers(head: &response::Parts) -> Headers {
    let mut headers = Headers::from_iter([(":status", head.status.as_str())]);
    headers.extend(from_map(&head.headers));
    headers
}

/// The regular headers, with `:authority` as `host`.
pub fn to_map(headers: &Headers) -> http::Result<HeaderMap> {
    headers
        .iter()
        .map(|(name, value)| (if name == b":authority" { b"host" } else { name }, value))
        .filter(|(name, _)| !name.starts_with(b":"))
        .map(|(name, value)| Ok((HeaderName::from_bytes(name)?, HeaderValue::from_bytes(value)?)))
        .collect()
}

pub async fn next_frame<B: Body<Data = Bytes> + Unpin>(body: &mut B) -> Result<Frame, B::Error> {
    Ok(match body.frame().await.transpose()?.map(hyper::body::Frame::into_data) {
        None => Frame::Data(Vec::new(), true),
        Some(Ok(chunk)) => Frame::Data(chunk.into(), body.is_end_stream()),
        Some(Err(other)) => Frame::Trailers(other.trailers_ref().into_iter().flat_map(from_map).collect()),
    })
}

/// The frames on their way to a client. It is the body of hyper's response.
pub struct Outbox {
    pub frames: mpsc::UnboundedReceiver<Frame>,
    /// How many frames are waiting, so that a slow client slows the upstream.
    pub waiting: watch::Sender<usize>,
    pub finished: bool,
    /// Tells the proxy when the client has gone.
    pub on_drop: Box<dyn Fn() + Send + Sync>,
}

impl Drop for Outbox {
    fn drop(&mut self) {
        (self.on_drop)();
    }
}

impl Body for Outbox {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<hyper::body::Frame<Bytes>>>> {
        if self.finished {
            return Poll::Ready(None);
        }
        let frame = ready!(self.frames.poll_recv(context));
        self.waiting.send_replace(self.frames.len());
        self.finished = frame.as_ref().is_some_and(Frame::is_last);
        Poll::Ready(Some(match frame {
            Some(Frame::Data(chunk, _)) => Ok(hyper::body::Frame::data(chunk.into())),
            Some(Frame::Trailers(trailers)) => {
                to_map(&trailers).map(hyper::body::Frame::trailers).map_err(io::Error::other)
            }
            Some(Frame::Headers(..)) | None => Err(io::ErrorKind::ConnectionReset.into()),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.finished
    }
}

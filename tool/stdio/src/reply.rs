//! The response to one POST: JSON, or an event stream if the server reports progress.
//!
//! Nothing is sent until the server has said something, so the gateway's own timeout holds, and a failure still has
//! a status of its own.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use tokio::sync::mpsc;
use tokio::time::timeout;
use toolweir_mcp::{rpc, sse};
use toolweir_redact::Secrets;

use crate::Launch;
use crate::connection::{Connection, Event, Events};
use crate::failure::Cause;

pub type Response = hyper::Response<Either<Full<Bytes>, EventStream>>;

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub fn json(status: StatusCode, body: String) -> Response {
    let mut response = empty(status).map(|_| Either::Left(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Dropping it cancels the requests that are not over.
pub struct Reply {
    events: Events,
    timeout: Duration,
    secrets: Secrets<'static>,
    requests: Vec<(u64, Arc<Connection>)>,
}

impl Reply {
    pub fn new(events: Events, launch: &Launch) -> Self {
        Self { events, timeout: launch.timeout, secrets: Secrets::new(launch.secrets.clone()), requests: Vec::new() }
    }

    pub fn awaits(&mut self, number: u64, connection: Arc<Connection>) {
        self.requests.push((number, connection));
    }

    pub async fn begin(mut self, is_batch: bool) -> Response {
        let mut answers = Vec::new();
        let mut needs_stream = false;
        while !needs_stream && let Some(event) = self.next().await {
            if let Event::Failed { failure, .. } = &event
                && !is_batch
            {
                let (status, retry_after) = (failure.status(), failure.retry_after());
                let mut response = json(status, self.message(event).unwrap_or_default());
                response.headers_mut().extend(retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
                return response;
            }
            needs_stream = matches!(event, Event::Progress(_) | Event::Cancelled);
            answers.extend(self.message(event));
        }
        match answers.len() {
            _ if needs_stream => self.stream(answers),
            0 => empty(StatusCode::ACCEPTED),
            _ if is_batch => json(StatusCode::OK, format!("[{}]", answers.join(","))),
            _ => json(StatusCode::OK, answers.swap_remove(0)),
        }
    }

    fn stream(mut self, first: Vec<String>) -> Response {
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let relay = async {
                for message in first {
                    sender.send(message).await.ok();
                }
                while let Some(event) = self.next().await {
                    if let Some(message) = self.message(event) {
                        sender.send(message).await.ok();
                    }
                }
            };
            tokio::select! {
                () = relay => {}
                () = sender.closed() => {}
            }
        });
        let mut response = Response::new(Either::Right(EventStream(receiver)));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
        response
    }

    fn message(&self, event: Event) -> Option<String> {
        match event {
            Event::Progress(message) | Event::Answer(message) => Some(match self.secrets.hide_in_message(&message) {
                Cow::Owned(hidden) => hidden,
                Cow::Borrowed(_) => message,
            }),
            Event::Failed { id, failure } => {
                Some(rpc::error(Some(&id), rpc::code::INTERNAL_ERROR, &failure.to_string(), None))
            }
            Event::Cancelled => None,
        }
    }

    /// The gateway times only the start of a response, and only where the response can stream. This covers the rest.
    async fn next(&mut self) -> Option<Event> {
        if let Ok(event) = timeout(self.timeout, self.events.next()).await {
            return event;
        }
        for (number, connection) in &self.requests {
            connection.give_up(*number, Cause::TimedOut(self.timeout));
        }
        self.events.next().await
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        for (number, connection) in &self.requests {
            connection.abandon(*number);
        }
    }
}

pub struct EventStream(mpsc::Receiver<String>);

impl Body for EventStream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|message| {
            let mut event = Vec::new();
            sse::write_event(&mut event, message?.as_bytes());
            Some(Ok(Frame::data(event.into())))
        })
    }
}

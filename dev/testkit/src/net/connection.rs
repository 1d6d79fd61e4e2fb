//! A client's connection that stays open, and requests that it may give up on.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::endpoint::{Failure, Sender, patiently};
use super::{Endpoint, RUNTIME, from_wire};
use crate::{Reply, Request, Transport};

/// Stays on one of the proxy's workers, until the proxy closes it and it connects again. Clones share it.
///
/// A request that gets no response has a [`Reply`] with status 0 and the cause as its body.
#[derive(Clone)]
pub struct Connection {
    endpoint: Endpoint,
    idle: Arc<Mutex<Option<Sender>>>,
}

impl Connection {
    pub fn to(endpoint: Endpoint) -> Self {
        Self { endpoint, idle: Arc::default() }
    }

    pub fn start(&self, request: Request) -> Pending {
        let connection = self.clone();
        Pending(RUNTIME.spawn(async move { connection.exchange(request).await }))
    }

    pub async fn exchange(&self, request: Request) -> Reply {
        let failed = |cause: Failure| Reply { body: format!("{cause:?}").into(), broke_off: true, ..Reply::default() };
        self.try_exchange(request).await.unwrap_or_else(failed)
    }

    async fn try_exchange(&self, request: Request) -> Result<Reply, Failure> {
        let mut request = self.endpoint.encode(request)?;
        let (sender, response) = loop {
            let mut sender = self.sender().await?;
            match sender.send(request).await {
                Ok(response) => break (sender, response),
                // hyper hands back only a request that it never sent.
                Err(mut error) => request = error.take_message().ok_or_else(|| error.into_error())?,
            }
        };
        let (head, mut body) = response.into_parts();
        let mut reply = Reply { status: head.status.into(), headers: from_wire(&head.headers), ..Reply::default() };
        while let Some(frame) = body.frame().await {
            let Ok(frame) = frame else { return Ok(Reply { broke_off: true, ..reply }) };
            reply.body.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        if let Sender::Http1(_) = sender {
            *self.idle.lock().await = Some(sender);
        }
        Ok(reply)
    }

    async fn sender(&self) -> Result<Sender, Failure> {
        let mut idle = self.idle.lock().await;
        let is_usable = match &mut *idle {
            Some(sender) => sender.is_usable().await,
            None => false,
        };
        let sender = match idle.take().filter(|_| is_usable) {
            Some(sender) => sender,
            None => self.endpoint.connect().await?,
        };
        if let Sender::Http2(shared) = &sender {
            *idle = Some(Sender::Http2(shared.clone()));
        }
        Ok(sender)
    }
}

impl Transport for Connection {
    fn send(&self, request: Request) -> Reply {
        patiently(self.exchange(request))
    }
}

/// A request under way. Dropping it is the client leaving: HTTP/1.1 disconnects, and HTTP/2 resets the stream.
pub struct Pending(JoinHandle<Reply>);

impl Pending {
    pub fn is_answered(&self) -> bool {
        self.0.is_finished()
    }

    pub fn wait(mut self) -> Reply {
        patiently(&mut self.0).expect("the request was not dropped")
    }

    /// Leaves if there is no whole reply by then.
    pub fn wait_at_most(mut self, patience: Duration) -> Option<Reply> {
        RUNTIME.block_on(async { tokio::time::timeout(patience, &mut self.0).await.ok()?.ok() })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.abort();
    }
}

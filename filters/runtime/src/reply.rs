//! A backend's reply, read whole, read as it comes, or let through unread.

use toolweir_mcp::{Headers, Roles};

use crate::edit::Edit;
use crate::exchange::Exchange;
use crate::host::Side;
use crate::http::{Response, SendError};
use crate::io::until;
use crate::memory::LARGE_REPLY_BYTES;
use crate::stream::State;

/// A backend's reply, whose body may still be coming.
pub struct Reply<'a> {
    pub(crate) exchange: &'a Exchange,
    pub status: u16,
    /// `None` for the forwarded request, whose reply lies in the proxy.
    pub(crate) callout: Option<Box<(Headers, Vec<u8>)>>,
}

impl Reply<'_> {
    pub fn headers(&self) -> &Headers {
        let forwarded = || self.exchange.stream.response_headers.get();
        self.callout.as_ref().map(|callout| &callout.0).or_else(forwarded).unwrap_or(&self.exchange.headers)
    }

    /// The length of a large reply that still lies in the proxy, if it says it. One that does not is counted as it goes
    /// to the client, and cut if the proxy runs short of memory.
    #[inline]
    pub fn stated_large_length(&self) -> Option<usize> {
        if self.callout.is_some() {
            return None;
        }
        let Some(length) = self.headers().get("content-length") else {
            self.exchange.stream.streamed.set(Some(0));
            return None;
        };
        let length = Some(length).filter(|digits| digits.len() > 5)?;
        str::from_utf8(length).ok()?.parse().ok().filter(|length| *length > LARGE_REPLY_BYTES)
    }

    pub async fn body(&mut self, limit: usize) -> Result<Vec<u8>, SendError> {
        if let Some((_, body)) = self.callout.as_deref_mut() {
            return if body.len() > limit { Err(SendError::TooLarge(limit)) } else { Ok(std::mem::take(body)) };
        }
        self.exchange.publish_id();
        match self.small_body(limit.min(LARGE_REPLY_BYTES)).await {
            Err(SendError::TooLarge(_)) => Box::pin(self.exchange.large_reply_body(limit)).await,
            body => body,
        }
    }

    async fn small_body(&self, limit: usize) -> Result<Vec<u8>, SendError> {
        let stream = &self.exchange.stream;
        stream.response.ignores_up_to.set(Some(limit));
        until(|| match stream.unread_response() {
            _ if stream.closed.get() => Some(Err(SendError::ClientGone)),
            length if length > limit => Some(Err(SendError::TooLarge(limit))),
            _ => stream.response.ended.get().then(|| Ok(stream.take_response(self.exchange.host()))),
        })
        .await
    }

    /// The next bytes of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, SendError> {
        let Exchange { stream, following, .. } = self.exchange;
        if let Some((_, body)) = self.callout.as_deref_mut() {
            return Ok(Some(std::mem::take(body)).filter(|body| !body.is_empty()));
        }
        self.exchange.publish_id();
        following.set(true);
        until(|| match stream.unread_response() {
            _ if stream.closed.get() => Some(Err(SendError::ClientGone)),
            0 if stream.response.ended.get() => Some(Ok(None)),
            0 => {
                stream.shed_response(self.exchange.host());
                None
            }
            _ => Some(Ok(Some(stream.take_response(self.exchange.host())))),
        })
        .await
    }

    /// Stops reading a reply that has outgrown its limit, so that the answer does not wait for its end.
    pub fn abandon(&self) {
        self.exchange.following.set(false);
    }

    /// Lets the reply go to the client unread, with its headers edited.
    ///
    /// A callout's reply cannot go by itself, and is returned as a response.
    pub fn pass(self, edit: Edit<'_>) -> Option<Response> {
        if let Some(callout) = self.callout {
            return Some(Response::relayed(self.status, &callout.0, edit, callout.1));
        }
        let stream = &self.exchange.stream;
        stream.edit_response_headers(self.exchange.host(), edit);
        stream.release(self.exchange.host(), Side::Response);
        None
    }

    /// [`Reply::pass`], with each chunk of the body replaced by what `rewrite` appends for it. If that fails, the
    /// client's stream is cut.
    pub async fn pass_rewritten(
        mut self,
        edit: Edit<'_>,
        mut rewrite: impl FnMut(Vec<u8>, &mut Vec<u8>) -> Result<(), SendError>,
    ) -> Result<Option<Response>, SendError> {
        if let Some(callout) = self.callout {
            let mut body = Vec::new();
            rewrite(callout.1, &mut body)?;
            return Ok(Some(Response::relayed(self.status, &callout.0, edit, body)));
        }
        let stream = &self.exchange.stream;
        let host = self.exchange.host();
        stream.edit_response_headers(host, Edit { keep: edit.keep - Roles::LENGTH, ..edit });
        stream.response.state.set(State::Rewritten);
        stream.streamed.set(Some(0));
        while let Ok(Some(chunk)) = self.chunk().await {
            if rewrite(chunk, &mut stream.outbox.borrow_mut()).is_err() {
                host.reset(stream.id);
                stream.closed.set(true);
            }
        }
        stream.finished.set(true);
        Ok(None)
    }
}

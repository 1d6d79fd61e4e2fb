//! Counts the streams on which a client only listens.
//!
//! They have no end, so whoever stops the proxy takes them off its active requests before waiting for the rest.

use std::future::poll_fn;
use std::task::Poll;

use toolweir_mcp::header;

use crate::request::Visit;

pub struct Listening<'a>(Visit<'a>);

impl<'a> Listening<'a> {
    #[inline]
    pub fn begin(visit: Visit<'a>, http_method: &[u8]) -> Option<Self> {
        let listens = http_method == b"GET" || visit.headers().get(header::METHOD) == Some(b"subscriptions/listen");
        listens.then(|| {
            visit.worker.count("streams_opened", &[]);
            Self(visit)
        })
    }

    /// For a stream that was passed on unread, and so outlasts its flow.
    pub async fn until_closed(self) {
        poll_fn(|_| if self.0.exchange.is_closed() { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.worker.count("streams_closed", &[]);
    }
}

//! Counts the streams on which a client only listens.
//!
//! They have no end, so whoever stops the proxy takes them off its active requests before waiting for the rest.

use std::future::poll_fn;
use std::task::Poll;

use toolweir_mcp::{header, method};
use toolweir_runtime::HttpContext;

pub struct Listening<'a>(HttpContext<'a>);

impl<'a> Listening<'a> {
    #[inline]
    pub fn begin(context: HttpContext<'a>, http_method: &[u8]) -> Option<Self> {
        let listens = http_method == b"GET" || context.headers().get(header::METHOD) == Some(method::LISTEN.as_bytes());
        listens.then(|| {
            context.worker.count("streams_opened", &[]);
            Self(context)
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

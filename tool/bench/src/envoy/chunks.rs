//! An HTTP body that keeps its chunks apart.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use hyper::body::{Body, Bytes, Frame, SizeHint};

/// On a busy machine each turn goes to other programs first, so a body stops giving way after this long.
const MAX_YIELDING: Duration = Duration::from_secs(1);

pub struct Chunks {
    rest: VecDeque<Bytes>,
    length: Option<u64>,
    began: Instant,
    step: Step,
}

/// A proxy joins the chunks that it reads at once. So after a single byte, hyper gets to flush and the proxy to run.
enum Step {
    Write,
    Flush,
    GiveWay,
}

impl Chunks {
    pub fn new(chunks: Vec<Bytes>) -> Self {
        let length = (chunks.len() <= 1).then(|| chunks.first().map_or(0, Bytes::len) as u64);
        Self { rest: chunks.into(), length, began: Instant::now(), step: Step::Write }
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match self.step {
            Step::Write => {}
            Step::GiveWay => std::thread::yield_now(),
            Step::Flush => {
                self.step = Step::GiveWay;
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        let chunk = self.rest.pop_front();
        let pauses = chunk.as_ref().is_some_and(|chunk| chunk.len() == 1) && self.began.elapsed() < MAX_YIELDING;
        self.step = if pauses { Step::Flush } else { Step::Write };
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map(SizeHint::with_exact).unwrap_or_default()
    }
}

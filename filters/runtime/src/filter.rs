//! Turns a proxy's callbacks into polls of one flow per request.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use rustc_hash::FxHashMap;
use toolweir_mcp::Headers;
use toolweir_settings::Settings;

use crate::context::HttpContext;
use crate::exchange::Exchange;
use crate::host::{Host, Side, StreamId, Verdict};
use crate::io::{Io, JOBS};
use crate::memory::LARGE_REPLY_BYTES;
use crate::start_error::StartError;
use crate::stream::{State, Stream};
use crate::worker::Worker;

/// Envoy sends each local reply of one callback from within the one before, so a few hundred overflow the stack.
const MAX_FLOWS_PER_CALLBACK: usize = 32;
/// Smaller chunks are events that come one by one, and do not count towards a large reply.
const LARGE_CHUNK_BYTES: usize = 8 << 10;

/// A catalogue that is baked into the module, or that came with its config.
pub type CatalogueBytes = Cow<'static, [u8]>;

/// What a filter does with each request.
#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Handler: Sized + 'static {
    fn start(worker: &mut Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError>;

    /// The flow of one request, from its headers on.
    async fn handle(&self, context: HttpContext<'_>);
}

struct Started<H> {
    worker: Worker,
    handler: H,
}

/// One configured filter on one of the proxy's workers.
pub struct Filter<H> {
    started: Rc<Started<H>>,
    io: Rc<Io>,
    tasks: FxHashMap<StreamId, Task>,
    /// The flows of [`Worker::spawn`].
    jobs: Vec<Option<Flow>>,
}

type Flow = Pin<Box<dyn Future<Output = ()>>>;

/// A task lasts until its flow has ended and its stream has too, so clean-up outlives the client.
struct Task {
    exchange: Rc<Exchange>,
    flow: Option<Flow>,
    stream_ended: bool,
}

#[derive(Clone, Copy)]
enum Arrival {
    Headers { ended: bool },
    Body { buffered: usize, ended: bool },
    Trailers,
}

impl<H: Handler> Filter<H> {
    pub fn start(
        host: Box<dyn Host>,
        settings: Settings,
        catalogue: Option<CatalogueBytes>,
    ) -> Result<Self, StartError> {
        let io = Rc::new(Io::new(host));
        let mut worker = Worker::new(Rc::clone(&io), settings)?;
        let handler = H::start(&mut worker, catalogue)?;
        Ok(Self { started: Rc::new(Started { worker, handler }), io, tasks: FxHashMap::default(), jobs: Vec::new() })
    }

    pub fn on_request_headers(&mut self, id: StreamId, ended: bool) -> Verdict {
        let logs = self.started.worker.settings.publishes();
        let exchange = Rc::new(Exchange::new(Rc::clone(&self.io), Stream::new(id, ended), logs));
        let started = Rc::clone(&self.started);
        let own = Rc::clone(&exchange);
        let flow = Box::pin(async move {
            started.handler.handle(HttpContext { worker: &started.worker, exchange: &own }).await;
        });
        self.tasks.insert(id, Task { exchange, flow: Some(flow), stream_ended: false });
        self.callback(id, Side::Request, Arrival::Headers { ended })
    }

    pub fn on_response_headers(&mut self, id: StreamId, ended: bool) -> Verdict {
        self.callback(id, Side::Response, Arrival::Headers { ended })
    }

    /// `buffered` is the length of all that the proxy holds of the body.
    pub fn on_body(&mut self, id: StreamId, side: Side, buffered: usize, ended: bool) -> Verdict {
        self.callback(id, side, Arrival::Body { buffered, ended })
    }

    pub fn on_trailers(&mut self, id: StreamId, side: Side) -> Verdict {
        self.callback(id, side, Arrival::Trailers)
    }

    pub fn on_stream_end(&mut self, id: StreamId) {
        if let Entry::Occupied(mut entry) = self.tasks.entry(id) {
            let task = entry.get_mut();
            if task.flow.is_none() {
                return drop(entry.remove());
            }
            task.exchange.stream.closed.set(true);
            task.stream_ended = true;
            self.run(id);
        }
    }

    /// `read` gives the reply's headers and body; no headers mean that there was no whole reply.
    pub fn on_callout(&mut self, token: u32, read: impl FnOnce() -> (Headers, Vec<u8>)) {
        self.io.on_callout(token, read);
        self.run_ready();
    }

    pub fn on_tick(&mut self) {
        self.io.wake_due();
        self.run_ready();
        self.io.settle_timer();
    }

    /// How often the filter needs [`on_tick`](Self::on_tick), if it does now.
    pub fn tick_ms(&self) -> Option<u32> {
        self.io.tick_ms()
    }

    // One copy serves every callback, so that it is fetched into the processor's cache only once.
    #[inline(never)]
    fn callback(&mut self, id: StreamId, side: Side, arrival: Arrival) -> Verdict {
        // With no task or a closed stream, a response can only be a local reply, ours or the proxy's.
        let unattended = if side == Side::Request { Verdict::Hold } else { Verdict::Continue };
        let Some(Task { exchange, flow, .. }) = self.tasks.get_mut(&id) else { return unattended };
        let stream = &exchange.stream;
        let half = exchange.stream.half(side);
        let host = &*self.io.host;
        if matches!(arrival, Arrival::Headers { .. }) && stream.response_headers.get().is_some() {
            // A second response is a local reply that takes the place of the one we held.
            stream.yield_to_proxy();
        }
        if let (Side::Response, Arrival::Body { buffered: bytes @ LARGE_CHUNK_BYTES.., .. }) = (side, arrival)
            && let Some(streamed) = stream.streamed.get()
        {
            stream.streamed.set(Some(streamed.saturating_add(bytes)));
            if streamed.saturating_add(bytes) > LARGE_REPLY_BYTES && !self.started.worker.may_release_part(bytes) {
                // Its start has gone, so there is no way to send an error.
                host.reset(id);
                return Verdict::Hold;
            }
        }
        match half.state.get() {
            State::Released => return Verdict::Continue,
            State::Held if stream.closed.get() && stream.response_headers.get().is_none() => return unattended,
            State::Held | State::Rewritten => {}
        }
        match arrival {
            Arrival::Headers { .. } if side == Side::Request => {}
            Arrival::Headers { ended } => {
                if stream.request.state.get() == State::Held {
                    // The request never left, so this is the proxy's own error.
                    stream.yield_to_proxy();
                }
                stream.response_headers.get_or_init(|| host.headers(id, side));
                half.ended.set(ended);
            }
            Arrival::Body { buffered, ended } => {
                half.buffered.set(Some(buffered));
                half.ended.set(ended);
            }
            // Trailers end a body, and then no chunk says so. They are dropped, since nothing checked them.
            Arrival::Trailers => {
                host.clear_trailers(id, side);
                half.ended.set(true);
            }
        }
        stream.calling.set(Some(side));
        if half.has_news() {
            poll(&self.io, id, flow);
        }
        stream.calling.set(None);
        match (side, arrival) {
            (Side::Response, Arrival::Headers { .. }) if half.state.get() == State::Rewritten => Verdict::Continue,
            (Side::Response, Arrival::Body { .. } | Arrival::Trailers) if !stream.closed.get() => {
                stream.after_response_chunk(host)
            }
            _ => stream.verdict(side),
        }
    }

    /// Never from a stream's callback, whose verdict Envoy overrides if any other stream gets a local reply meanwhile.
    /// The timer is running for the flows that are left.
    fn run_ready(&mut self) {
        for _ in 0..MAX_FLOWS_PER_CALLBACK {
            match self.io.next_ready() {
                Some(JOBS) => self.run_jobs(),
                Some(id) => self.run(id),
                None => break,
            }
        }
    }

    #[cold]
    fn run_jobs(&mut self) {
        for job in self.started.worker.take_jobs() {
            let started = Rc::clone(&self.started);
            self.jobs.push(Some(Box::pin(async move { job(&started.worker).await })));
        }
        self.jobs.retain_mut(|flow| {
            poll(&self.io, JOBS, flow);
            flow.is_some()
        });
    }

    #[inline(never)]
    fn run(&mut self, id: StreamId) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        poll(&self.io, id, &mut task.flow);
        if task.stream_ended && task.flow.is_none() {
            self.tasks.remove(&id);
        }
    }
}

fn poll(io: &Io, id: StreamId, flow: &mut Option<Flow>) {
    io.current.set(id);
    flow.take_if(|flow| flow.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
}

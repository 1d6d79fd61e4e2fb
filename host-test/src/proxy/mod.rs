//! The proxy itself, with no sockets and no clock: frames and time go in, [`Event`]s come out.
//!
//! Tests want [`Host`](crate::Host). Use this to serve real traffic or to time callbacks.

mod callouts;
mod chain;
mod event;
pub(crate) mod hostcalls;
mod local_reply;
mod properties;
mod router;
mod shared;
mod stream;
mod timers;
mod vm;
mod workers;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, UNIX_EPOCH};

pub use self::callouts::{Callout, CalloutId};
pub use self::event::{Event, Log, LogLevel, Summary, Timing};
pub(crate) use self::hostcalls::VmState;
pub use self::local_reply::{LocalReply, UpstreamFailure};
pub use self::properties::Properties;
pub use self::shared::Metric;
use self::shared::Shared;
pub use self::stream::Direction;
pub(crate) use self::stream::Stream;
pub use self::stream::StreamId;
use self::timers::{Timer, Timers};
pub use self::vm::Callback;
use self::vm::Vm;
pub(crate) use self::workers::Root;
use self::workers::{Plugin, VmId};
use crate::{Config, DEFAULT_CLUSTER, Error, Frame, Headers, Route};

/// Stops a filter whose queue callback feeds its own queue for ever.
const MAX_QUEUE_WAKEUPS: usize = 10_000;

/// Everything that hostcalls can read or change.
#[derive(Default)]
pub(crate) struct World {
    pub config: Config,
    pub streams: BTreeMap<StreamId, Box<Stream>>,
    pub shared: Shared,
    pub timers: Timers,
    callouts: BTreeMap<CalloutId, callouts::Pending>,
    events: VecDeque<Event>,
    last_id: u32,
}

impl World {
    pub fn log(&mut self, filter: usize, level: LogLevel, message: String) {
        if level >= self.config.log_level {
            let filter = self.config.filters[filter].name.clone();
            self.events.push_back(Event::Log(Log { filter, level, message }));
        }
    }

    pub fn wall_nanoseconds(&self) -> u64 {
        (self.config.start_time + self.timers.now()).duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
    }

    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }
}

/// A chain of wasm filters and a router, as in Envoy's HTTP connection manager.
pub struct Proxy {
    world: Box<World>,
    /// The instances that are alive. One that traps is dropped.
    vms: BTreeMap<VmId, Vm>,
    /// For each worker, its copy of each filter.
    workers: Vec<Vec<Plugin>>,
    /// Streams that have ended, and whose filters have yet to be told.
    ended: Vec<StreamId>,
    timings: Option<Vec<Timing>>,
}

impl Proxy {
    /// Starts and configures every filter on every worker.
    pub fn new(mut config: Config) -> Result<Self, Error> {
        if config.routes.is_empty() {
            config = config.route(Route::new("default", DEFAULT_CLUSTER));
        }
        let world = Box::new(World { config, ..World::default() });
        let mut proxy = Self { world, vms: BTreeMap::new(), workers: Vec::new(), ended: Vec::new(), timings: None };
        proxy.start_workers()?;
        proxy.settle();
        Ok(proxy)
    }

    /// Begins a request on a worker. Its frames follow through [`Self::client_sends`].
    pub fn open(&mut self, worker: usize, properties: Properties) -> StreamId {
        let id = StreamId(self.world.next_id());
        let stream = Stream::new(&self.world, worker % self.workers.len(), properties);
        self.world.streams.insert(id, Box::new(stream));
        id
    }

    /// Takes a frame of the request.
    pub fn client_sends(&mut self, id: StreamId, mut frame: Frame) {
        if let Frame::Headers(headers, _) = &mut frame {
            add_connection_headers(headers);
            if let Some(stream) = self.stream(id) {
                stream.asked_head = headers.get(":method") == Some("HEAD");
            }
            self.join_filters(id);
        }
        self.enter(id, Direction::Request, frame);
        self.settle();
    }

    /// The client has gone.
    pub fn client_leaves(&mut self, id: StreamId) {
        self.reset(id, "downstream_remote_disconnect");
        self.settle();
    }

    /// Takes a frame of the upstream's response.
    pub fn upstream_sends(&mut self, id: StreamId, mut frame: Frame) {
        let now = self.now();
        if let Some(stream) = self.stream(id).filter(|stream| stream.awaits_upstream) {
            stream.details.get_or_insert_with(|| "via_upstream".to_owned());
            router::add_service_time(&mut frame, now - stream.sent_at);
            if frame.is_last() {
                stream.awaits_upstream = false;
                self.world.timers.cancel(Timer::Route(id));
            }
            self.enter(id, Direction::Response, frame);
            self.settle();
        }
    }

    /// The upstream did not answer, or broke off.
    pub fn upstream_fails(&mut self, id: StreamId, failure: UpstreamFailure) {
        if let Some(stream) = self.stream(id).filter(|stream| stream.awaits_upstream) {
            let reply = failure.reply(stream.response.started);
            self.reply_locally(id, reply);
            self.settle();
        }
    }

    /// The time since the start, on the proxy's clock.
    pub fn now(&self) -> Duration {
        self.world.timers.now()
    }

    /// When the next tick or timeout is due.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.world.timers.next_deadline()
    }

    /// Moves the clock to `time` since the start, firing what falls due on the way.
    pub fn advance_to(&mut self, time: Duration) {
        while let Some(timer) = self.world.timers.pop_until(time) {
            match timer {
                Timer::Tick(root) => drop(self.call_root(root, Callback::Tick, &[])),
                Timer::Route(id) => self.upstream_fails(id, UpstreamFailure::Timeout),
                Timer::Callout(id) => self.callout_fails(id, UpstreamFailure::Timeout),
            }
            self.settle();
        }
    }

    /// The next thing for the driver to do.
    pub fn poll(&mut self) -> Option<Event> {
        self.world.events.pop_front()
    }

    /// Declares a cluster.
    pub fn add_cluster(&mut self, name: &str) {
        self.world.config.clusters.insert(name.to_owned());
    }

    /// A metric, by the name that a filter gave it.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.world.shared.metric(name)
    }

    /// A shared value, as filters with this `vm_id` see it.
    pub fn shared_data(&self, vm_id: &str, key: &[u8]) -> Option<&[u8]> {
        self.world.shared.get(vm_id, key).map(|(value, _)| value.as_slice())
    }

    /// The linear memory of all instances, in bytes.
    pub fn memory(&self) -> usize {
        self.memories().map(<[u8]>::len).sum()
    }

    /// What each instance has in its linear memory.
    pub fn memories(&self) -> impl Iterator<Item = &[u8]> {
        self.vms.values().map(Vm::memory)
    }

    /// The callbacks that ran since the last call of this method. The first call turns timing on.
    pub fn timings(&mut self) -> impl Iterator<Item = Timing> {
        self.timings.get_or_insert_default().drain(..)
    }

    /// Why an open stream is not moving, if a filter is the reason.
    pub fn explain(&self, id: StreamId) -> Option<String> {
        self.world.streams.get(&id)?.explain(&self.world.config.filters)
    }

    /// The stream, unless it has ended.
    fn stream(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.world.streams.get_mut(&id).map(AsMut::as_mut).filter(|stream| !stream.ended)
    }

    /// Does what Envoy leaves to the next turn of its event loop.
    fn settle(&mut self) {
        for _ in 0..MAX_QUEUE_WAKEUPS {
            while let Some(id) = self.ended.pop() {
                self.destroy(id);
            }
            let Some((root, queue)) = self.world.shared.next_wakeup() else { return };
            self.call_root(root, Callback::QueueReady, &[queue]);
        }
        let cause = format!("proxy_on_queue_ready has filled a queue again {MAX_QUEUE_WAKEUPS} times running");
        self.world.events.push_back(Event::Failed { error: Error::Hang(cause), handled: false });
    }
}

/// What Envoy's connection manager adds before any filter runs.
fn add_connection_headers(headers: &mut Headers) {
    let mut random = [0; 16];
    getrandom::fill(&mut random).expect("the system has randomness");
    let request_id = uuid::Builder::from_random_bytes(random).into_uuid().to_string();
    for (name, value) in [(":scheme", "http"), ("x-forwarded-proto", "http"), ("x-request-id", &request_id)] {
        if headers.get_bytes(name).is_none() {
            headers.add(name, value);
        }
    }
}

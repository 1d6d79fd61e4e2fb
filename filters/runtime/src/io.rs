//! What a flow can wait for besides its own stream: callouts, time, and other flows.
//!
//! There are no wakers. A waiting flow leaves its stream's id behind, and the filter polls the ids
//! that become ready. A needless poll does no harm.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use rustc_hash::FxHashMap;
use toolweir_mcp::{Field, Headers};
use toolweir_seal::Digest;

use crate::host::{Host, StreamId};
use crate::http::{SendError, Target, status_of};

const TICK_MS: u32 = 20;
const SOONEST_TICK_MS: u32 = 1;
/// Stands for all flows that belong to no request. No stream has this id.
pub(crate) const JOBS: StreamId = 0;

pub struct Io {
    pub host: Box<dyn Host>,
    /// The flow that is being polled.
    pub(crate) current: Cell<StreamId>,
    ready: RefCell<VecDeque<StreamId>>,
    callouts: RefCell<FxHashMap<u32, Callout>>,
    alarms: RefCell<Vec<(u64, StreamId)>>,
    /// The period that the proxy was last asked for.
    tick_ms: Cell<Option<u32>>,
    flights: RefCell<Vec<Flight>>,
    /// Of the large replies that the proxy is collecting for this worker.
    pub(crate) collecting_bytes: Cell<usize>,
    /// What leads to the overload manager, once it has been looked for.
    pub(crate) memory_cluster: OnceCell<Option<String>>,
}

enum Callout {
    Awaited(StreamId),
    Answered(Headers, Vec<u8>),
}

struct Flight {
    key: Digest,
    followers: Vec<StreamId>,
}

impl Io {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self {
            host,
            current: Cell::default(),
            ready: RefCell::default(),
            callouts: RefCell::default(),
            alarms: RefCell::default(),
            tick_ms: Cell::default(),
            flights: RefCell::default(),
            collecting_bytes: Cell::default(),
            memory_cluster: OnceCell::new(),
        }
    }

    /// Makes a callout and returns status, headers and body. `headers` includes the pseudo-headers.
    pub async fn call(
        &self,
        target: Target<'_>,
        headers: &[Field<'_>],
        body: &[u8],
    ) -> Result<(u16, Headers, Vec<u8>), SendError> {
        let token = self.host.call(target.cluster, headers, body, target.timeout_ms).ok_or(SendError::Unreachable)?;
        let deadline = self.host.now_ms() + u64::from(target.timeout_ms);
        self.callouts.borrow_mut().insert(token, Callout::Awaited(self.current.get()));
        let _forget = OnDrop(|| _ = self.callouts.borrow_mut().remove(&token));
        let (headers, body) = until(|| match self.callouts.borrow_mut().get_mut(&token) {
            Some(Callout::Answered(headers, body)) => Some((std::mem::take(headers), std::mem::take(body))),
            _ => None,
        })
        .await;
        match status_of(&headers) {
            // Envoy stamps what a backend really sent.
            Some(status @ 502..=504) if headers.get("x-envoy-upstream-service-time").is_none() => {
                Err(SendError::from_proxy(status, &body))
            }
            Some(status) => Ok((status, headers, body)),
            None if self.host.now_ms() >= deadline => Err(SendError::TimedOut),
            None => Err(SendError::BrokeOff),
        }
    }

    pub async fn sleep(&self, duration_ms: u64) {
        self.wait_at_most(duration_ms, || false).await;
    }

    /// Lets the worker attend to its other requests, and goes on as soon as the proxy's timer allows.
    pub async fn pause(&self) {
        self.alarms.borrow_mut().push((0, self.current.get()));
        self.tick_within(SOONEST_TICK_MS);
        let mut has_waited = false;
        until(|| std::mem::replace(&mut has_waited, true).then_some(())).await;
    }

    /// Waits for a condition on the flow's own stream, or for the time to pass.
    pub(crate) async fn wait_at_most(&self, duration_ms: u64, done: impl Fn() -> bool) {
        if done() {
            return;
        }
        let deadline = self.host.now_ms() + duration_ms;
        self.alarms.borrow_mut().push((deadline, self.current.get()));
        self.tick_within(TICK_MS);
        until(|| (done() || self.host.now_ms() >= deadline).then_some(())).await;
    }

    /// Keeps many flows from fetching the same thing at once.
    ///
    /// The first to ask gets a guard, and fetches. The others get `None` once that guard is dropped,
    /// and look in their cache again.
    pub async fn lead(&self, key: Digest) -> Option<impl Drop + use<'_>> {
        let me = self.current.get();
        let joined = self
            .flights
            .borrow_mut()
            .iter_mut()
            .find(|flight| flight.key == key)
            .map(|flight| flight.followers.push(me));
        if joined.is_some() {
            let flying =
                || self.flights.borrow().iter().any(|flight| flight.key == key && flight.followers.contains(&me));
            until(|| (!flying()).then_some(())).await;
            return None;
        }
        self.flights.borrow_mut().push(Flight { key, followers: Vec::new() });
        Some(OnDrop(move || {
            for landed in self.flights.borrow_mut().extract_if(.., |flight| flight.key == key) {
                if !landed.followers.is_empty() {
                    self.ready.borrow_mut().extend(landed.followers);
                    self.tick_within(SOONEST_TICK_MS);
                }
            }
        }))
    }

    /// Has the filter poll its jobs.
    pub fn wake_jobs(&self) {
        self.ready.borrow_mut().push_back(JOBS);
        self.tick_within(SOONEST_TICK_MS);
    }

    pub(crate) fn on_callout(&self, token: u32, read: impl FnOnce() -> (Headers, Vec<u8>)) {
        if let Some(callout) = self.callouts.borrow_mut().get_mut(&token)
            && let Callout::Awaited(flow) = *callout
        {
            let (headers, body) = read();
            *callout = Callout::Answered(headers, body);
            self.ready.borrow_mut().push_front(flow);
        }
    }

    pub(crate) fn next_ready(&self) -> Option<StreamId> {
        self.ready.borrow_mut().pop_front()
    }

    pub(crate) fn tick_ms(&self) -> Option<u32> {
        self.tick_ms.get()
    }

    pub(crate) fn wake_due(&self) {
        let now = self.host.now_ms();
        let mut alarms = self.alarms.borrow_mut();
        self.ready.borrow_mut().extend(alarms.extract_if(.., |alarm| alarm.0 <= now).map(|(_, flow)| flow));
    }

    /// Slows the timer to what is still waiting, or stops it.
    pub(crate) fn settle_timer(&self) {
        let next_ms = self.alarms.borrow().iter().map(|alarm| alarm.0).min();
        let period = match next_ms {
            _ if !self.ready.borrow().is_empty() => Some(SOONEST_TICK_MS),
            Some(0) => Some(SOONEST_TICK_MS),
            Some(next_ms) => {
                let left_ms = next_ms.saturating_sub(self.host.now_ms());
                Some(u32::try_from(left_ms).unwrap_or(u32::MAX).max(TICK_MS))
            }
            None => None,
        };
        if self.tick_ms.replace(period) != period {
            self.host.set_tick(period.unwrap_or(0));
        }
    }

    fn tick_within(&self, period_ms: u32) {
        if self.tick_ms.get().is_none_or(|now| period_ms < now) {
            self.tick_ms.set(Some(period_ms));
            self.host.set_tick(period_ms);
        }
    }
}

/// Runs flows side by side, and gives their results in order.
pub async fn join_all<F: Future>(flows: impl Iterator<Item = F>) -> Vec<F::Output> {
    let mut flows: Vec<_> = flows.map(|flow| (Box::pin(flow), None)).collect();
    poll_fn(|context| {
        for (flow, result) in flows.iter_mut().filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(value) = flow.as_mut().poll(context) {
                *result = Some(value);
            }
        }
        if flows.iter().all(|(_, result)| result.is_some()) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    flows.into_iter().filter_map(|(_, result)| result).collect()
}

/// Waits until `check` gives a value.
pub(crate) fn until<T>(mut check: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |_| check().map_or(Poll::Pending, Poll::Ready))
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

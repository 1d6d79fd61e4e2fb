//! The test's side of the proxy: it plays the client, the servers and the clock.

mod servers;

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use self::servers::{Peer, Server};
use crate::proxy::{Proxy, Summary};
use crate::{
    Callout, CalloutId, Config, DEFAULT_CLUSTER, Ending, Error, Frame, Log, Metric, Request, Response, StreamId,
};

/// How long a request may wait on the virtual clock: Envoy's default stream idle timeout.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// All that has happened to one request so far.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// The route by which it left the proxy, if it did.
    pub route: Option<String>,
    /// The cluster that it was sent to.
    pub cluster: Option<String>,
    /// What the upstream has received.
    pub upstream: Option<Request>,
    /// What the client has received.
    pub reply: Option<Response>,
    /// The details and filter state, once the stream is over.
    pub summary: Option<Summary>,
    method: String,
}

/// A proxy with scripted surroundings.
///
/// Each method runs until nothing more can happen without time passing. Those that return no
/// [`Result`] panic on a trap, a hang or a wrong `content-length`, which is how they fail a test.
pub struct Host {
    proxy: Proxy,
    servers: BTreeMap<String, Server>,
    /// Answers that are waiting for the clock, in order.
    delayed: BTreeMap<(Duration, Peer), Response>,
    exchanges: BTreeMap<StreamId, Exchange>,
    callouts: Vec<Callout>,
    logs: Vec<Log>,
}

impl Host {
    /// Starts a [`Module`](crate::Module), a [`Filter`](crate::Filter) or a whole [`Config`].
    ///
    /// The default upstream answers an empty 200. Other clusters wait to be scripted or answered by hand.
    pub fn new(config: impl Into<Config>) -> Result<Self, Error> {
        Ok(Self {
            proxy: Proxy::new(config.into())?,
            servers: BTreeMap::from([(
                DEFAULT_CLUSTER.to_owned(),
                Box::new(|_: &Request| Response::new(200)) as Server,
            )]),
            delayed: BTreeMap::new(),
            exchanges: BTreeMap::new(),
            callouts: Vec::new(),
            logs: Vec::new(),
        })
    }

    /// Scripts the default upstream.
    pub fn upstream(&mut self, server: impl FnMut(&Request) -> Response + 'static) -> &mut Self {
        self.cluster(DEFAULT_CLUSTER, server)
    }

    /// Declares and scripts a cluster, for routed requests and callouts alike. The closure gets each
    /// request once it is whole.
    pub fn cluster(&mut self, name: &str, server: impl FnMut(&Request) -> Response + 'static) -> &mut Self {
        self.proxy.add_cluster(name);
        self.servers.insert(name.to_owned(), Box::new(server));
        self
    }

    /// Sends a request and waits for the response, moving the clock as needed.
    #[track_caller]
    pub fn send(&mut self, request: Request) -> Response {
        pass(self.try_send(request))
    }

    /// Like [`Self::send`], for a test that expects a failure.
    pub fn try_send(&mut self, request: Request) -> Result<Response, Error> {
        let id = self.begin(request)?;
        self.try_wait(id)
    }

    /// Sends a request without waiting or moving the clock.
    #[track_caller]
    pub fn start(&mut self, request: Request) -> StreamId {
        pass(self.begin(request))
    }

    /// Sends more of a request that was [left open](Request::left_open).
    #[track_caller]
    pub fn client_sends(&mut self, id: StreamId, frame: Frame) {
        self.proxy.client_sends(id, frame);
        pass(self.run());
    }

    /// Has the client go away.
    #[track_caller]
    pub fn disconnect(&mut self, id: StreamId) {
        self.proxy.client_leaves(id);
        pass(self.run());
    }

    /// Answers a routed request by hand.
    #[track_caller]
    pub fn respond(&mut self, id: StreamId, response: Response) {
        self.schedule(Peer::Upstream(id), response);
        pass(self.run());
    }

    /// Sends more of a response that was [left open](Response::left_open).
    #[track_caller]
    pub fn upstream_sends(&mut self, id: StreamId, frame: Frame) {
        self.proxy.upstream_sends(id, frame);
        pass(self.run());
    }

    /// Answers a callout by hand.
    #[track_caller]
    pub fn answer(&mut self, id: CalloutId, response: Response) {
        self.schedule(Peer::Callout(id), response);
        pass(self.run());
    }

    /// Moves the virtual clock, firing ticks, timeouts and delayed answers in order.
    #[track_caller]
    pub fn advance(&mut self, duration: Duration) {
        let target = self.now() + duration;
        pass(self.run());
        while pass(self.step_towards(target)) {}
        self.proxy.advance_to(target);
    }

    /// Waits for the response to a request that was started. If the upstream leaves its response open
    /// and no timeout cuts it, this returns what has come.
    #[track_caller]
    pub fn wait(&mut self, id: StreamId) -> Response {
        pass(self.try_wait(id))
    }

    /// Like [`Self::wait`], for a test that expects a failure.
    pub fn try_wait(&mut self, id: StreamId) -> Result<Response, Error> {
        let limit = self.now() + MAX_WAIT;
        while self.exchanges[&id].summary.is_none() && self.step_towards(limit)? {}
        let exchange = &self.exchanges[&id];
        let cause = match (self.proxy.explain(id), exchange) {
            (Some(cause), _) => cause,
            (None, Exchange { reply: Some(reply), .. }) => return Ok(reply.clone()),
            (
                None,
                Exchange { upstream: Some(Request { ending: Ending::Complete, .. }), cluster: Some(cluster), .. },
            ) => {
                format!("cluster {cluster} does not answer, and the route has no timeout")
            }
            (None, _) => "the client has not finished its request".to_owned(),
        };
        Err(Error::Hang(cause))
    }

    /// The virtual time since the host started.
    pub fn now(&self) -> Duration {
        self.proxy.now()
    }

    /// What has happened to a request.
    pub fn exchange(&self, id: StreamId) -> &Exchange {
        &self.exchanges[&id]
    }

    /// Every request so far, oldest first.
    pub fn exchanges(&self) -> Vec<&Exchange> {
        self.exchanges.values().collect()
    }

    /// The requests that passed the filters, as their upstreams received them. Callouts are not among them.
    pub fn upstream_requests(&self) -> Vec<&Request> {
        self.exchanges.values().filter_map(|exchange| exchange.upstream.as_ref()).collect()
    }

    /// Every callout so far, oldest first.
    pub fn callouts(&self) -> &[Callout] {
        &self.callouts
    }

    /// What filters have logged, up to the last request or [`Self::advance`].
    pub fn logs(&self) -> &[Log] {
        &self.logs
    }

    /// A metric, by the name that a filter gave it.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.proxy.metric(name)
    }

    /// A shared value, as filters with this `vm_id` see it.
    pub fn shared_data(&self, vm_id: &str, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.proxy.shared_data(vm_id, key.as_ref())
    }

    /// The linear memory of all instances, in bytes.
    pub fn memory(&self) -> usize {
        self.proxy.memory()
    }

    fn begin(&mut self, mut request: Request) -> Result<StreamId, Error> {
        self.run()?;
        let id = self.proxy.open(request.kind.worker, mem::take(&mut request.kind.properties));
        self.exchanges.insert(id, Exchange { method: request.method().to_owned(), ..Exchange::default() });
        let ending = request.ending;
        // Nothing is answered between frames, as when a request arrives in one packet.
        request.into_frames().into_iter().for_each(|frame| self.proxy.client_sends(id, frame));
        if ending == Ending::Reset {
            self.proxy.client_leaves(id);
        }
        self.run().map(|()| id)
    }

    /// Moves the clock to the next thing that is due by `limit`, if there is one.
    fn step_towards(&mut self, limit: Duration) -> Result<bool, Error> {
        let deadlines = [self.proxy.next_deadline(), self.delayed.keys().next().map(|&(time, _)| time)];
        let Some(time) = deadlines.into_iter().flatten().min().filter(|&time| time <= limit) else { return Ok(false) };
        self.proxy.advance_to(time);
        self.run().map(|()| true)
    }
}

#[track_caller]
fn pass<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

//! Drives the proxy from real sockets and the real clock.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use hyper::Method;
use hyper::body::{Body, Bytes};
use hyper::http::request;
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout_at};
use toolweir_compiler::topology::{Action, Topology};
use toolweir_host_test::proxy::{Event, Properties, Proxy, UpstreamFailure};
use toolweir_host_test::{CalloutId, Config, Ending, Frame, Request, StreamId};

use crate::access_log;
use crate::clusters::Clusters;
use crate::config::DEFAULT_ROUTE;
use crate::shared::{Shared, until_stopping};
use crate::wire::{self, Outbox};

/// The upstream is not read while this many chunks wait for the client.
const BACKLOG: usize = 16;

pub struct Engine {
    state: Mutex<State>,
    actions: BTreeMap<String, Action>,
    clusters: Clusters,
    shared: Arc<Shared>,
    has_access_log: bool,
    started: Instant,
    deadline: watch::Sender<Option<Duration>>,
}

struct State {
    proxy: Proxy,
    clients: BTreeMap<StreamId, Client>,
    /// Requests are forwarded once they are whole, which lets them be retried. The filter holds them that long anyway.
    outgoing: BTreeMap<StreamId, (String, Request)>,
    tasks: BTreeMap<Peer, AbortHandle>,
}

struct Client {
    frames: mpsc::UnboundedSender<Frame>,
    waiting: watch::Sender<usize>,
    began: Instant,
    /// Zero until the response begins.
    status: u16,
    /// Ends a stream that only listens, when the host stops.
    ending: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Peer {
    Upstream(StreamId),
    Callout(CalloutId),
}

impl Engine {
    pub fn start(config: Config, topology: &Topology, shared: &Arc<Shared>) -> Result<Arc<Self>> {
        let named = topology.routes.iter().map(|route| (route.name.clone(), route.action.clone()));
        let default = topology.default_route.iter().map(|route| (DEFAULT_ROUTE.to_owned(), route.action.clone()));
        let (started, proxy) = (Instant::now(), Proxy::new(config.start_time(std::time::SystemTime::now()))?);
        let engine = Arc::new(Self {
            state: Mutex::new(State {
                proxy,
                clients: BTreeMap::new(),
                outgoing: BTreeMap::new(),
                tasks: BTreeMap::new(),
            }),
            actions: named.chain(default).collect(),
            clusters: Clusters::new(&topology.clusters, Arc::clone(shared))?,
            shared: Arc::clone(shared),
            has_access_log: topology.access_log,
            started,
            deadline: watch::Sender::new(None),
        });
        tokio::spawn(keep_time(Arc::downgrade(&engine), engine.deadline.subscribe(), started));
        Ok(engine)
    }

    /// Serves one request. An error resets the client's stream.
    pub async fn exchange<B>(self: Arc<Self>, request: hyper::Request<B>) -> io::Result<hyper::Response<Outbox>>
    where
        B: Body<Data = Bytes, Error: Send> + Unpin + Send + 'static,
    {
        let (head, mut body) = request.into_parts();
        let (bodiless, (sender, frames), waiting) =
            (body.is_end_stream(), mpsc::unbounded_channel(), watch::Sender::new(0));
        let id = self.act(|state| {
            let id = state.proxy.open(0, Properties::default());
            state.clients.insert(
                id,
                Client {
                    frames: sender,
                    waiting: waiting.clone(),
                    began: Instant::now(),
                    status: 0,
                    ending: JoinSet::new(),
                },
            );
            state.proxy.client_sends(id, Frame::Headers(wire::request_headers(&head), bodiless));
            id
        });
        let engine = self.clone();
        let on_drop = Box::new(move || engine.act(|state| state.proxy.client_leaves(id)));
        let mut outbox = Outbox { frames, waiting, finished: false, on_drop };
        if only_listens(&head) {
            self.end_at_a_stop(id);
        }
        // The body is read to its end even after a refusal, or a client that is still writing would miss the reply.
        tokio::spawn(async move {
            let mut ended = bodiless;
            while !ended {
                let Ok(frame) = wire::next_frame(&mut body).await else {
                    return self.act(|state| state.proxy.client_leaves(id));
                };
                ended = frame.is_last();
                self.act(|state| state.proxy.client_sends(id, frame));
            }
        });

        let Some(Frame::Headers(headers, end)) = outbox.frames.recv().await else {
            return Err(io::ErrorKind::ConnectionReset.into());
        };
        outbox.finished = end;
        let status = headers.get(":status").unwrap_or_default();
        let mut response = hyper::Response::builder().status(status).body(outbox).map_err(io::Error::other)?;
        *response.headers_mut() = wire::to_map(&headers).map_err(io::Error::other)?;
        Ok(response)
    }

    fn end_at_a_stop(self: &Arc<Self>, id: StreamId) {
        let engine = Arc::clone(self);
        let task = async move {
            until_stopping(&mut engine.shared.stopping.subscribe()).await;
            engine.act(|state| state.proxy.client_leaves(id));
        };
        self.act(|state| {
            if let Some(client) = state.clients.get_mut(&id) {
                client.ending.spawn(task);
            }
        });
    }

    /// Brings the proxy's clock up to date, tells it something, and carries out what it asks.
    fn act<T>(self: &Arc<Self>, tell: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.state.lock().expect("the proxy does not panic");
        state.proxy.advance_to(self.started.elapsed());
        let result = tell(state);
        while let Some(event) = state.proxy.poll() {
            self.carry_out(state, event);
        }
        let deadline = state.proxy.next_deadline();
        self.deadline.send_if_modified(|current| std::mem::replace(current, deadline) != deadline);
        result
    }

    fn carry_out(self: &Arc<Self>, state: &mut State, event: Event) -> Option<()> {
        match event {
            Event::Routed { stream, route, .. } => drop(state.outgoing.insert(stream, (route, Request::default()))),
            Event::ToUpstream(id, frame) => {
                let (_, request) = state.outgoing.get_mut(&id)?;
                request.receive(frame);
                if request.ending == Ending::Complete {
                    let (route, request) = state.outgoing.remove(&id)?;
                    let (action, waiting) =
                        (self.actions.get(&route)?.clone(), state.clients.get(&id)?.waiting.subscribe());
                    let task = self.clone().fetch(
                        Peer::Upstream(id),
                        action.cluster.clone(),
                        request,
                        Some((action, waiting)),
                    );
                    state.tasks.insert(Peer::Upstream(id), tokio::spawn(task).abort_handle());
                }
            }
            Event::ToClient(id, frame) => {
                let client = state.clients.get_mut(&id)?;
                if let Frame::Headers(headers, _) = &frame {
                    client.status = headers.get(":status").and_then(|status| status.parse().ok()).unwrap_or(0);
                }
                client.waiting.send_modify(|waiting| *waiting += 1);
                client.frames.send(frame).ok()?;
            }
            Event::Closed(id, summary) => {
                if let Some((client, write)) =
                    state.clients.remove(&id).zip(self.shared.access_log.get().filter(|_| self.has_access_log))
                    && let Some(line) = access_log::line(&summary.filter_state, client.status, client.began.elapsed())
                {
                    write(&line);
                }
                state.outgoing.remove(&id);
                state.tasks.remove(&Peer::Upstream(id))?.abort();
            }
            Event::Callout(callout) => {
                let peer = Peer::Callout(callout.id);
                let task = self.clone().fetch(peer, callout.cluster, callout.request, None);
                state.tasks.insert(peer, tokio::spawn(task).abort_handle());
            }
            Event::CalloutClosed(id) => state.tasks.remove(&Peer::Callout(id))?.abort(),
            Event::Log(log) => self.shared.warn(&log.to_string()),
            Event::Failed { error, .. } => self.shared.warn(&format!("error: {error}")),
        }
        Some(())
    }

    /// Sends a request to a backend, and feeds the reply to the proxy as it comes.
    async fn fetch(
        self: Arc<Self>,
        peer: Peer,
        cluster: String,
        request: Request,
        mut routed: Option<(Action, watch::Receiver<usize>)>,
    ) {
        let _delays_a_stop = self.shared.stopping.subscribe();
        let relay = async {
            let reply = self.clusters.send(&cluster, &request, routed.as_ref().map(|(action, _)| action)).await?;
            let (head, mut body) = reply.into_parts();
            let mut frame = Frame::Headers(wire::response_headers(&head), body.is_end_stream());
            loop {
                let last = frame.is_last();
                self.act(|state| match peer {
                    Peer::Upstream(id) => state.proxy.upstream_sends(id, frame),
                    Peer::Callout(id) => state.proxy.callout_receives(id, frame),
                });
                if last {
                    return Ok(());
                }
                if let Some((_, waiting)) = &mut routed {
                    waiting.wait_for(|&count| count < BACKLOG).await.map_err(|_| UpstreamFailure::Reset)?;
                }
                frame = wire::next_frame(&mut body).await.map_err(|_| UpstreamFailure::Reset)?;
            }
        };
        if let Err(failure) = relay.await {
            self.act(|state| match peer {
                Peer::Upstream(id) => state.proxy.upstream_fails(id, failure),
                Peer::Callout(id) => state.proxy.callout_fails(id, failure),
            });
        }
    }
}

/// Whether a client's request opens a stream that has no end, which a stop therefore cannot wait for.
fn only_listens(head: &request::Parts) -> bool {
    head.method == Method::GET || head.headers.get("mcp-method").is_some_and(|name| name == "subscriptions/listen")
}

/// Wakes the proxy for its ticks and timeouts, for as long as anything else uses it.
async fn keep_time(engine: Weak<Engine>, mut deadline: watch::Receiver<Option<Duration>>, started: Instant) {
    while let Some(()) = engine.upgrade().map(|engine| engine.act(|_| ())) {
        let next = *deadline.borrow_and_update();
        match next {
            Some(next) => drop(timeout_at(started + next, deadline.changed()).await),
            None => drop(deadline.changed().await),
        }
    }
}

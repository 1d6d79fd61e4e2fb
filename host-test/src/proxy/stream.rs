//! The state of one request and its response, and what each filter may see of it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Properties, Root, World};
use crate::{Filter, Headers};

/// Names one request and its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(super) u32);

/// One half of a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the client.
    Request,
    /// To the client.
    Response,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flow {
    #[default]
    Open,
    /// The filter still gets callbacks, and any Continue releases what it holds.
    Stopped,
    /// The filter gets no callback until it resumes the stream.
    StoppedAll,
}

/// Where one direction of a stream stands at one filter.
#[derive(Clone, Default)]
pub(super) struct Gate {
    pub flow: Flow,
    /// Past the buffer limit Envoy stops reading instead of failing the request.
    pub backpressure: bool,
    pub holds_headers: bool,
    pub holds_trailers: bool,
    pub saw_end: bool,
    pub headers_visible: bool,
    pub trailers_visible: bool,
    /// The chunk that the running callback is about.
    pub chunk: Option<Vec<u8>>,
    pub buffer: Option<Vec<u8>>,
    /// The filter asked for buffering, so it sees all that is held instead of the newest chunk.
    pub buffering: bool,
}

/// One direction of a stream.
#[derive(Default)]
pub(crate) struct Half {
    pub headers: Headers,
    pub(super) trailers: Option<Headers>,
    /// The headers have entered the chain.
    pub(super) started: bool,
    /// The headers have left it.
    pub(super) delivered: bool,
    /// Nothing more will leave it.
    pub(super) closed: bool,
    pub(super) gates: Vec<Gate>,
}

/// One filter's part in a stream.
#[derive(Clone, Copy)]
pub(super) enum Member {
    /// The context is created when the request first reaches the filter.
    Joined { root: Root, context: Option<u32> },
    /// Its module had failed and the policy lets requests through, or it has already failed this stream.
    Bypassed,
}

#[derive(Default)]
pub(crate) struct Stream {
    pub request: Half,
    pub response: Half,
    pub buffer_limit: usize,
    pub filter_state: BTreeMap<String, Vec<u8>>,
    pub route_stale: bool,
    /// Higress lets a filter keep the route while it changes headers.
    pub route_pinned: bool,
    /// `proxy_on_log` is running.
    pub logging: bool,
    pub(super) route: Option<usize>,
    pub(super) worker: usize,
    pub(super) members: Vec<Member>,
    pub(super) properties: Properties,
    pub(super) began: u64,
    pub(super) sent_at: Duration,
    pub(super) details: Option<String>,
    pub(super) flags: u64,
    /// The client's own method was HEAD, whatever a filter has made of it.
    pub(super) asked_head: bool,
    pub(super) awaits_upstream: bool,
    pub(super) ended: bool,
}

impl Stream {
    pub(super) fn new(world: &World, worker: usize, properties: Properties) -> Self {
        let half = || Half { gates: vec![Gate::default(); world.config.filters.len()], ..Half::default() };
        Self {
            request: half(),
            response: half(),
            buffer_limit: world.config.effective_buffer_limit(),
            began: world.wall_nanoseconds(),
            worker,
            properties,
            ..Self::default()
        }
    }

    fn half(&self, direction: Direction) -> &Half {
        match direction {
            Direction::Request => &self.request,
            Direction::Response => &self.response,
        }
    }

    pub(super) fn half_mut(&mut self, direction: Direction) -> &mut Half {
        match direction {
            Direction::Request => &mut self.request,
            Direction::Response => &mut self.response,
        }
    }

    pub fn visible_headers(&self, direction: Direction, filter: usize) -> Option<&Headers> {
        let half = self.half(direction);
        (half.gates[filter].headers_visible || (self.logging && half.started)).then_some(&half.headers)
    }

    pub fn visible_trailers(&self, direction: Direction, filter: usize) -> Option<&Headers> {
        let half = self.half(direction);
        let visible = if self.logging { direction == Direction::Response } else { half.gates[filter].trailers_visible };
        half.trailers.as_ref().filter(|_| visible)
    }

    pub fn visible_body(&self, direction: Direction, filter: usize) -> Option<&Vec<u8>> {
        let gate = &self.half(direction).gates[filter];
        if gate.buffering { gate.buffer.as_ref() } else { gate.chunk.as_ref() }
    }

    /// Headers that a body callback released stay editable, though the edits go nowhere.
    pub fn edit_headers(&mut self, direction: Direction, filter: usize) -> Option<&mut Headers> {
        if !self.half(direction).gates[filter].headers_visible {
            return None;
        }
        self.route_stale |= direction == Direction::Request && !self.route_pinned;
        Some(&mut self.half_mut(direction).headers)
    }

    /// The callback for the last chunk may add trailers to a message that has none.
    pub fn edit_trailers(&mut self, direction: Direction, filter: usize) -> Option<&mut Headers> {
        let half = self.half_mut(direction);
        let gate = &mut half.gates[filter];
        if half.trailers.is_none() && gate.saw_end && gate.chunk.is_some() {
            (gate.trailers_visible, gate.holds_trailers) = (true, true);
        }
        gate.trailers_visible.then(|| half.trailers.get_or_insert_default())
    }

    pub fn edit_body(&mut self, direction: Direction, filter: usize) -> Option<&mut Vec<u8>> {
        let gate = &mut self.half_mut(direction).gates[filter];
        if gate.buffering { gate.buffer.as_mut() } else { gate.chunk.as_mut() }
    }

    pub fn hide_request(&mut self, filter: usize) {
        let gate = &mut self.request.gates[filter];
        (gate.headers_visible, gate.trailers_visible) = (false, false);
    }

    pub(super) fn explain(&self, filters: &[Filter]) -> Option<String> {
        let halves = [("response", &self.response), ("request", &self.request)];
        halves.into_iter().filter(|(_, half)| !half.closed).find_map(|(side, half)| {
            let (gate, filter) = half.gates.iter().zip(filters).find(|(gate, _)| gate.flow != Flow::Open)?;
            let cause = match gate {
                Gate { flow: Flow::StoppedAll, buffer: Some(_), .. } if !filter.may_hold_headers => {
                    "headers, so it gets no body callback: that takes allow_on_headers_stop_iteration"
                }
                Gate { flow: Flow::StoppedAll, .. } => "headers and everything after them, and never resumed",
                Gate { holds_trailers: true, .. } => "trailers and never resumed",
                Gate { saw_end: true, buffer: None, .. } => "headers of a message with no body, and never resumed",
                Gate { saw_end: true, .. } => "body at its end and never resumed",
                _ => "and waits for more of it, which never comes",
            };
            Some(format!("filter {} paused the {side} {cause}", filter.name))
        })
    }
}

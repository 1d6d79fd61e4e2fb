//! Backends as functions from a request to an answer.

use std::sync::{Arc, Condvar, Mutex};

use serde_json::Value;

use crate::{Headers, PATIENCE, Request};

pub trait Service: Send + Sync + 'static {
    fn answer(&self, request: &Request) -> Answer;
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub parts: Vec<Part>,
}

/// One step in sending a body.
#[derive(Clone, Debug)]
pub enum Part {
    Data(Vec<u8>),
    Wait(Gate),
    /// Drops the connection.
    BreakOff,
}

impl Answer {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Headers::default(), parts: Vec::new() }
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len().to_string();
        Self::stream(status, content_type, vec![Part::Data(body)]).with_header("content-length", length)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::bytes(status, "application/json", body.to_string())
    }

    /// A body of unstated length.
    pub fn stream(status: u16, content_type: &str, parts: Vec<Part>) -> Self {
        Self { parts, ..Self::empty(status) }.with_header("content-type", content_type)
    }

    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.set(name, value);
        self
    }

    /// All the data, for a transport that delivers it in one piece.
    pub fn body(&self) -> Vec<u8> {
        let data =
            self.parts.iter().filter_map(|part| if let Part::Data(data) = part { Some(&data[..]) } else { None });
        data.collect::<Vec<_>>().concat()
    }
}

/// Holds a backend at a chosen point until the test lets it go on, so that no test depends on timing.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn is_open(&self) -> bool {
        *self.0.0.lock().unwrap()
    }

    /// Outlasts a client's patience, so that a gate left shut fails the test that waits behind it.
    pub fn wait(&self) {
        drop(self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), 2 * PATIENCE, |open| !*open));
    }
}

type Handler = dyn Fn(&Request) -> Answer + Send + Sync;

/// An HTTP service that records what it is asked. Clones share the record.
#[derive(Clone)]
pub struct Rest {
    handler: Arc<Handler>,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Rest {
    pub fn new(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self { handler: Arc::new(handler), seen: Arc::default() }
    }

    pub fn always(answer: Answer) -> Self {
        Self::new(move |_| answer.clone())
    }

    pub fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

impl Service for Rest {
    fn answer(&self, request: &Request) -> Answer {
        self.seen.lock().unwrap().push(request.clone());
        (self.handler)(request)
    }
}

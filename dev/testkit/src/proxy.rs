//! A filter in a proxy of its own, in memory, which the clients can send to and the mock servers can stand behind.

use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir_host_test as host;

use crate::{Answer, Client, KEY, LEGACY, McpServer, Part, Reply, Request, Service, Transport};

/// Where a suite's filters come from: built modules, or native code.
pub trait Filters {
    /// The filter of the module with this name, with `settings` as its plugin config.
    fn filter(module: &str, settings: &Value) -> host::Filter;
}

pub struct Proxy<F>(RefCell<host::Host>, PhantomData<F>);

/// A pool whose route and cluster are both called `name`.
pub fn pool(name: &str) -> Value {
    json!({ "route": name, "cluster": name, "authority": name, "path": McpServer::PATH })
}

/// Settings for one MCP backend at a plain URL, which is the pool `server`.
pub fn one_backend() -> Value {
    json!({ "path": "/mcp", "backends": [{ "name": "only", "mcp": { "ask": pool("server") } }] })
}

impl<F> From<host::Host> for Proxy<F> {
    fn from(host: host::Host) -> Self {
        Self(host.into(), PhantomData)
    }
}

impl<F: Filters> Proxy<F> {
    /// Each of `clusters` gets a route of the same name. All other requests go to the first.
    pub fn start(filter: host::Filter, clusters: &[&str]) -> Self {
        let routes: Vec<_> = clusters.iter().map(|&name| (name, name)).collect();
        Self::with_routes(filter, &routes)
    }

    /// Each route is a name and a cluster. Requests that name none go to the first cluster.
    pub fn with_routes(filter: host::Filter, routes: &[(&str, &str)]) -> Self {
        let config = host::Config::default().filter(filter.env("TOOLWEIR_KEY", KEY)).workers(2).buffer_limit(32 << 20);
        let named = |&(name, cluster): &(&str, &str)| {
            host::Route::new(name, cluster).when_header("x-toolweir-route", name).remove_header("x-toolweir-route")
        };
        let routes = routes.iter().map(named).chain([host::Route::new("rest", routes[0].1)]);
        let config = routes.fold(config, |config, route| config.route(route.timeout(Some(Duration::from_secs(300)))));
        host::Host::new(config).unwrap().into()
    }

    pub fn with(module: &str, settings: &Value, server: impl Service) -> Self {
        Self::start(F::filter(module, settings), &["server"]).serving("server", server)
    }

    pub fn router(server: impl Service) -> Self {
        Self::with("router", &one_backend(), server)
    }

    pub fn serving(self, cluster: &str, server: impl Service) -> Self {
        self.host().cluster(cluster, move |request| response_of(&server.answer(&seen(request))));
        self
    }

    pub fn host(&self) -> RefMut<'_, host::Host> {
        self.0.borrow_mut()
    }

    pub fn modern(&self) -> Client<&Self> {
        Client::modern(self)
    }

    pub fn legacy(&self) -> Client<&Self> {
        Client::new(self, LEGACY).connect()
    }

    /// A counter, by its name less `toolweir_`.
    pub fn count(&self, name: &str) -> u64 {
        match self.host().metric(&format!("toolweir_{name}")) {
            Some(host::Metric::Counter(count)) => *count,
            _ => 0,
        }
    }

    pub fn advance_seconds(&self, seconds: u64) {
        self.host().advance(Duration::from_secs(seconds));
    }
}

impl<F: Filters> Transport for Proxy<F> {
    fn send(&self, request: Request) -> Reply {
        let response = self.host().send(request_of(&request));
        // Lets what the filter does after its answer, such as closing a session, reach the server.
        self.host().advance(Duration::from_millis(1));
        reply_of(&response)
    }
}

pub fn request_of(request: &Request) -> host::Request {
    let start = host::Request::new(&request.method, if request.target.is_empty() { "/mcp" } else { &request.target });
    let mut sent = if request.body.is_empty() { start } else { start.with_body(request.body.clone()) };
    request.headers.iter().for_each(|(name, value)| sent.headers.add(name, value));
    request.trailers.iter().fold(sent, |sent, (name, value)| sent.with_trailer(name, value))
}

pub fn reply_of(response: &host::Response) -> Reply {
    let broke_off = response.ending == host::Ending::Reset;
    Reply { status: response.status(), headers: headers_of(&response.headers), body: response.body(), broke_off }
}

pub fn seen(request: &host::Request) -> Request {
    let (headers, body) = (headers_of(&request.headers), request.body());
    Request { method: request.method().into(), target: request.path().into(), headers, body, ..Request::default() }
}

/// A gate that is shut leaves the response open at that point.
pub fn response_of(answer: &Answer) -> host::Response {
    let stop = answer
        .parts
        .iter()
        .position(|part| matches!(part, Part::BreakOff) || matches!(part, Part::Wait(gate) if !gate.is_open()));
    let sent = &answer.parts[..stop.unwrap_or(answer.parts.len())];
    let chunks = sent.iter().filter_map(|part| if let Part::Data(data) = part { Some(data.clone()) } else { None });
    let response = host::Response::new(answer.status);
    let response = if sent.is_empty() { response } else { response.with_chunks(chunks) };
    let response = answer.headers.iter().fold(response, |mut response, (name, value)| {
        response.headers.add(name, value);
        response
    });
    match stop.map(|at| &answer.parts[at]) {
        Some(Part::BreakOff) => response.broken_off(),
        Some(_) => response.left_open(),
        None => response,
    }
}

fn headers_of(headers: &host::Headers) -> crate::Headers {
    let ordinary = headers.iter().filter(|(name, _)| !name.starts_with(b":"));
    ordinary.map(|(name, value)| (String::from_utf8_lossy(name), String::from_utf8_lossy(value))).collect()
}

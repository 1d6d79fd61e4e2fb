//! Times proxy-wasm filters in `toolweir-host-test`'s proxy, and reports the result.
//!
//! What is timed is each call into the module, from entry to return, with the hostcalls that it makes. The rest of the
//! host's work is left out, and so is everything that a real proxy spends on HTTP. The `envoy` module measures
//! that too, in real Envoy.

mod charts;
#[cfg(target_os = "linux")]
pub mod envoy;
mod exchange;
mod measure;
pub mod message_file;
mod page;
mod results;
mod table;
pub mod workload;

use toolweir_host_test::{Config, Request, Response};

pub use self::exchange::{exchange, request_of, response_of};
pub use self::measure::{Plan, measure};
pub use self::results::{Axis, Latency, Point, Row, Run, Stage};

/// One request to time, and what surrounds the filter.
#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub config: Config,
    pub request: Request,
    /// The upstream's response.
    pub reply: Response,
    /// Answers callouts. Without it, they get `reply` too.
    pub callouts: Option<fn(&Request) -> Response>,
    /// Whether [`Plan::against`] is timed on it too.
    pub comparable: bool,
    /// Where the workload lies on the report's curves.
    pub points: Vec<Point>,
}

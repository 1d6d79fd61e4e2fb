//! Unit-test and benchmark proxy-wasm filters without a proxy.
//!
//! A [`Host`] loads a built `.wasm` file and treats it as Envoy's HTTP filter chain would. A test
//! sends a request, scripts the servers behind the proxy, and asserts on what came out:
//!
//! ```no_run
//! use toolweir_host_test::{Filter, Host, Module, Request, Response};
//!
//! # fn main() -> Result<(), toolweir_host_test::Error> {
//! let module = Module::from_file("target/wasm32-unknown-unknown/release/auth.wasm")?;
//! let mut host = Host::new(Filter::new(&module).configuration("secret"))?;
//! host.upstream(|_| Response::new(200).with_body("hello"));
//!
//! assert_eq!(host.send(Request::get("/")).status(), 401);
//! assert!(host.upstream_requests().is_empty());
//! assert_eq!(host.send(Request::get("/").with_header("x-key", "secret")).text(), "hello");
//! # Ok(())
//! # }
//! ```
//!
//! Hosts share nothing but compiled code, so tests run in parallel. Time is virtual. A request that
//! would hang in Envoy, a trap and a callback that never returns each fail the test with the cause.
//!
//! [`Host`] is a driver around [`proxy::Proxy`], which does no I/O and can be put on real sockets.
//! A filter that is compiled into the test runs in the same proxy, with no WebAssembly: see [`native`].

#![warn(missing_docs)]
#![cfg_attr(not(feature = "wasm"), allow(dead_code, reason = "some of the proxy is reached only through the ABI"))]

#[cfg(feature = "wasm")]
mod abi;
mod config;
mod error;
mod headers;
mod host;
mod message;
mod module;
pub mod native;
pub mod proxy;
mod route;

pub use config::{Config, DEFAULT_CLUSTER, FailurePolicy, Filter};
pub use error::Error;
pub use headers::Headers;
pub use host::{Exchange, Host};
pub use message::{Ending, Frame, Message, Request, Response};
pub use module::{Abi, Module};
pub use proxy::{Callout, CalloutId, Log, LogLevel, Metric, StreamId};
pub use route::Route;

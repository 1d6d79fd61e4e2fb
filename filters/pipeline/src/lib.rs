//! What the filters do with a request, as `async fn`s over one [`Host`] trait.
//!
//! A [`Filter`] turns the proxy's callbacks into one task per request. The task starts in `front`,
//! which checks the request and hands it to the module's [`Service`]. A service returns its answer
//! instead of sending it, so one stage can wrap another.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod account;
mod answer;
mod backends;
mod batch;
mod bridge;
mod credentials;
mod endpoint;
mod federation;
mod front;
mod gateway;
mod guard;
mod idempotency;
mod large_answer;
mod ledger;
mod listening;
mod lookup;
mod oauth;
mod policy;
mod request;
mod rest;
mod rest_retry;
mod results;
mod router;
mod runtime;
mod search;
mod service;
mod spelling;
mod sse_backend;
mod state;
mod switched;
mod tailor;
mod tasks;
mod token;
mod toolset;
mod trail;
mod upstream;
mod worker;

pub use gateway::Gateway;
pub use guard::Guard;
pub use runtime::{Filter, Host, LogLevel, Side, StreamId, Verdict};
pub use service::{Service, StartError};

/// The `openapi` module.
pub type Rest = idempotency::Keyed<rest::Rest>;
/// The `router` module.
pub type Router = idempotency::Keyed<router::Router>;

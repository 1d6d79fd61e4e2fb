//! Runs each request of a proxy as one `async fn`, over the [`Host`] trait.
//!
//! A [`Filter`] turns the proxy's callbacks into polls of that function, which is called a flow. This crate also has
//! what backends and stages all work with: a [`Request`], its [`Outcome`], sealed tokens and the [`Ledger`].
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod access_record;
mod account;
mod answer;
pub mod batch;
mod context;
mod delivery;
mod edit;
mod ending;
mod exchange;
mod failure;
mod filter;
mod host;
mod http;
mod io;
mod large_reply;
pub mod ledger;
mod memory;
mod mismatches;
mod reply;
mod request;
mod respond;
mod results;
mod retry;
mod sealer;
mod send;
mod start_error;
mod stream;
mod task_ids;
pub mod token;
mod toolset;
mod worker;

pub use answer::{Answer, Outcome, may_have_run};
pub use context::HttpContext;
pub use delivery::Delivery;
pub use edit::Edit;
pub use ending::Ending;
pub use exchange::{BodyError, Exchange};
pub use failure::{BackendError, BackendFailure, Failure};
pub use filter::{CatalogueBytes, Filter, Handler};
pub use host::{Host, LogLevel, MAX_SWAPS, Side, StreamId, Verdict};
pub use http::{Outgoing, Response, SendError, Target, field};
pub use io::{Io, join_all};
pub use ledger::Ledger;
pub use memory::LARGE_REPLY_BYTES;
pub use reply::Reply;
pub use request::{Conversation, Request};
pub use results::{lacks_resource, map_result};
pub use retry::{Retry, is_transient, is_transient_status};
pub use sealer::Sealer;
pub use start_error::StartError;
pub use task_ids::{TaskIds, under_asked_id};
pub use toolset::Toolset;
pub use worker::Worker;

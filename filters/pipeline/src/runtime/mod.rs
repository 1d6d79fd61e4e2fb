//! A single-threaded executor that lets a request's flow read from top to bottom.

mod delivery;
mod edit;
mod exchange;
mod filter;
mod host;
mod http;
mod io;
mod large_reply;
mod memory;
mod reply;
mod stream;

pub use delivery::Delivery;
pub use edit::Edit;
pub use exchange::{BodyError, Exchange};
pub use filter::Filter;
pub use host::{Host, LogLevel, Side, StreamId, Verdict};
pub use http::{Outgoing, Response, SendError, Target, field};
pub use io::{Io, OnDrop, join_all};
pub use memory::LARGE_REPLY_BYTES;
pub use reply::Reply;

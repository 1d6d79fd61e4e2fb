//! The four modules, each as the list of stages that a request passes on the way to its backend.
//!
//! An adapter gives a proxy's callbacks to a [`Filter`], and is the [`Host`] that the filter calls back.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod front;
mod large_answer;
mod listening;
mod modules;
mod pipeline;
mod service;

pub use modules::{Gateway, Guard, Rest, Router};
pub use pipeline::Pipeline;
pub use service::Service;
pub use toolweir_runtime::{CatalogueBytes, Host, LogLevel, Side, StartError, StreamId, Verdict};

/// One configured module on one of the proxy's workers.
pub type Filter<S> = toolweir_runtime::Filter<front::Front<S>>;

//! Distils a sentence transformer into the static table that search uses, and reads tools with it offline.
//!
//! This crate is never linked into a filter. Everything that it downloads or computes is cached.

mod bert;
mod distil;
mod error;
mod files;
mod hub;
mod model;
mod progress;
mod projection;
mod transformer;

pub use error::Error;
pub use hub::{Hub, agent};
pub use model::Model;
pub use transformer::Transformer;

//! Compiles a config into a baked module and the configuration of the proxy that runs it.
//!
//! [`Project::load`] reads a config and its documents, and [`Project::link`] turns them into a [`Gateway`]. From
//! there, [`module::bake`] makes the module and [`render`] the proxy's files. Nothing here does I/O of its own.

mod cache;
pub mod config;
mod include;
mod link;
pub mod module;
pub mod policy;
mod project;
pub mod render;
pub mod search;
mod shaping;
mod state;
mod tls;
mod toolsets;
pub mod topology;

pub use cache::Cache;
pub use link::{Gateway, Host};
pub use project::Project;
pub use toolweir_openapi::{Diagnostic, Location, Sources};

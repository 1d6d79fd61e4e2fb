//! Compiles OpenAPI documents into MCP tools: a definition for clients, and a plan for the filter.
//!
//! ```
//! use std::collections::BTreeMap;
//! use toolweir_openapi::{Location, Options, compile};
//!
//! let document = "{ openapi: 3.1.0, paths: { /pets: { get: { operationId: listPets } } } }";
//! let files = BTreeMap::from([("pets.yaml".to_owned(), document.to_owned())]);
//! let service = compile(&Location::File("pets.yaml".into()), &Options::default(), &files)?;
//! assert_eq!(service.tools[0].name, "listPets");
//! # Ok::<(), toolweir_openapi::Diagnostic>(())
//! ```

mod conduct;
mod credentials;
mod diagnostic;
mod diff;
mod document;
mod names;
mod operation;
mod options;
mod schema;
mod selection;
mod servers;
mod service;
mod sources;
mod tokens;

pub use conduct::{Conduct, Confirm, TaskShaping};
pub use credentials::{ApiKey, Basic, Credentials, OAuthClient, Secret, TokenEndpoint};
pub use diagnostic::{Diagnostic, Position};
pub use diff::{Change, diff};
pub use document::is_document;
pub use names::is_glob;
pub use operation::is_proxy_header;
pub use options::{ArgumentShaping, Options, RequestShaping, Selector, Shaping, some_word, word};
pub use service::{Service, Tool, compile};
pub use sources::{Location, MAX_FILE_BYTES, Sources};
pub use tokens::{BYTES_PER_TOKEN, TOKENS_WORTH_A_SEARCH, tokens};
pub use toolweir_catalogue::Effect;

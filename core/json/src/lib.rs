//! A strict one-pass JSON scanner that yields spans.
//!
//! [`scan`] reads a text once and records where each value lies. Everything else reads those
//! spans, so no two readers can disagree about a body, and values are copied as raw text, so every
//! digit of a number survives.
//!
//! ```
//! let document = toolweir_json::scan(br#"{"id": 12345678901234567890123, "name": "\u0065cho"}"#)?;
//! let root = document.root();
//! assert_eq!(root.get("id").map(|id| id.raw()), Some("12345678901234567890123"));
//! assert!(root.get("name").is_some_and(|name| name.is_text("echo")));
//! # Ok::<(), toolweir_json::ScanError>(())
//! ```
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod decimal;
mod duplicates;
mod escape;
mod scan;
mod skip;
mod text;
mod value;
mod write;

pub use decimal::Decimal;
pub use duplicates::fingerprint;
pub use escape::write_escaped;
pub use scan::{Fault, MAX_DEPTH, ScanError, scan, scan_reply, scan_reply_text};
pub use value::{Document, Items, Kind, Members, Value};
pub use write::{Object, object, quoted, write_string};

//! Tool search that runs inside the filter: BM25F and static embeddings, with no model at query time.
//!
//! An [`Indexer`] turns tools into an immutable [`Segment`]. The compiler makes one for all OpenAPI
//! tools; the filter makes a small one per slice of an MCP server's list. [`rank`] scores any
//! sequence of segments as if they were one index.
//!
//! ```
//! use toolweir_search::{Indexer, ToolText, rank};
//!
//! let mut indexer = Indexer::new(None);
//! for (name, definition) in [("listPets", "{}"), ("refund", r#"{"description": "Returns a payment"}"#)] {
//!     let definition = toolweir_json::scan(definition.as_bytes())?;
//!     indexer.push(&ToolText::new(name, definition.root(), []), None);
//! }
//! let found: Vec<usize> = rank("return my payments", None, &[&indexer.finish()]).collect();
//! assert_eq!(found, [1]);
//! # Ok::<(), toolweir_json::ScanError>(())
//! ```
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod baked;
mod indexer;
mod key;
mod keywords;
mod lexical;
pub mod own_tools;
mod query;
mod rank;
mod sections;
mod segment;
mod table;
mod tool_text;
mod vector;
mod vocabulary;
mod words;

pub use baked::Baked;
pub use indexer::Indexer;
pub use keywords::Keywords;
pub use rank::{Ranking, rank};
pub use segment::Segment;
pub use table::Table;
pub use tool_text::ToolText;
pub use vector::{DIMENSIONS, Vector};
pub use vocabulary::Vocabulary;
pub use words::is_unspaced;

//! The zero-copy format in which compiled tools reach the filters.
//!
//! The compiler fills a [`Draft`] with plain values and encodes it. A filter opens those bytes once as a
//! [`Catalogue`] and from then on reads the `Archived*` twin of each type in place.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod catalogue;
mod check;
mod draft;
mod named;
mod pattern;
mod plan;
mod source;
mod tool;

pub use catalogue::{Catalogue, OpenError};
pub use check::*;
pub use draft::{Definition, Draft, TooLarge};
pub use named::{ArchivedNamed, HasName, Named};
pub use pattern::*;
pub use plan::*;
pub use source::*;
pub use tool::*;

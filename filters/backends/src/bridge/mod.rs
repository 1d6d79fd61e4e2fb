//! A client of one era served by a server of the other.

mod follow;
pub mod legacy_client;
mod suspended;
pub mod to_legacy;
pub mod to_modern;

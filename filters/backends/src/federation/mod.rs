//! One endpoint over any mix of REST services and MCP servers of either era.

mod fetch;
mod links;
mod list;
mod lists;
mod member;
mod members;
mod owners;
mod pages;
mod relay;
mod resources;
mod serve;

pub use self::list::{List, ListEntry};
pub use self::member::Member;
pub use self::members::Federation;

//! Calls to tools that the OpenAPI compiler made, from their arguments to the request and from a reply to the result.

mod bodies;
mod checks;
mod oracle;
mod outcomes;
mod parameters;
mod patterns;
mod replies;
mod required;
mod secrets;
mod select;
mod shaping;
mod tool;

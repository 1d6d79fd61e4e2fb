//! The built modules, run in the harness between mock clients and mock servers.

mod chunking;
mod crossing;
mod eras;
mod federation;
mod front;
mod higress;
mod mapping;
mod memory;
mod policy;
mod proxy;
mod schemas;
mod scripted;
mod search;
mod secrets;
mod sessions;
mod simd;
mod state;
mod to_legacy;
mod to_modern;
mod toolsets;
mod wire;

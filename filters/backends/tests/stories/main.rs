//! Backends, run natively between mock clients and mock servers.

mod crossing;
mod eras;
mod federation;
mod mapping;
mod memory;
mod schemas;
mod secrets;
mod sessions;
mod to_legacy;
mod to_modern;

use toolweir_testkit::{native as proxy, scripted};

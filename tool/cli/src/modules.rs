//! The wasm modules that are built into this program.

use anyhow::Result;
use toolweir_compiler::Gateway;
use toolweir_compiler::module::{self, Kind};

/// A module that takes its settings from the host's plugin config.
pub fn unbaked(kind: Kind) -> &'static [u8] {
    match kind {
        Kind::Guard => include_bytes!(env!("TOOLWEIR_MODULE_GUARD")),
        Kind::Router => include_bytes!(env!("TOOLWEIR_MODULE_ROUTER")),
        Kind::OpenApi => include_bytes!(env!("TOOLWEIR_MODULE_OPENAPI")),
        Kind::Gateway => include_bytes!(env!("TOOLWEIR_MODULE_GATEWAY")),
    }
}

/// The gateway's module, with its settings and catalogue inside.
pub fn baked(gateway: &Gateway) -> Result<Vec<u8>> {
    Ok(module::bake(unbaked(gateway.module), &gateway.settings, &gateway.catalogue)?)
}

//! A gateway's module, set up to run inside this process.

use anyhow::Result;
use serde_json::json;
use toolweir_compiler::Gateway;
use toolweir_host_test::{Config, Module, Request, Response};
use toolweir_settings::names::KEY_VARIABLE;

use crate::{environment, modules};

/// Machine code is kept, since compiling a module takes longer than most commands.
pub fn load(wasm: &[u8]) -> Result<Module> {
    Ok(Module::cached(wasm, toolweir_system::cache::folder()?.join("machine-code"))?)
}

/// For reaching real backends.
pub fn live(gateway: &Gateway) -> Result<Config> {
    config(gateway, &environment::for_run(&gateway.topology)?)
}

/// For reaching none. No secret is read: the name of each stands in for it.
pub fn offline(gateway: &Gateway) -> Result<Config> {
    let stand_in =
        |name: &String| Ok((name.clone(), if name == KEY_VARIABLE { environment::new_key()? } else { name.clone() }));
    config(gateway, &gateway.topology.variables.iter().map(stand_in).collect::<Result<Vec<_>>>()?)
}

/// What an offline gateway is told, if the callout asks for an OAuth token.
pub fn stand_in_token(callout: &Request) -> Option<Response> {
    let token = json!({ "access_token": "ACCESS_TOKEN", "token_type": "Bearer", "expires_in": 3600 });
    callout.text().contains("grant_type=").then(|| Response::new(200).with_json(&token))
}

fn config(gateway: &Gateway, variables: &[(String, String)]) -> Result<Config> {
    toolweir_local_host::config(&gateway.topology, &load(&modules::baked(gateway)?)?, variables)
}

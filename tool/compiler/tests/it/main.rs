mod baking;
mod conditions;
mod config;
mod idle_connections;
mod key_sets;
mod linking;
mod platform;
mod policy;
mod search;
mod state;

use std::collections::BTreeMap;
use std::path::Path;

use toolweir_compiler::{Diagnostic, Gateway, Host, Location, Project};

const PETS: &str = r#"
openapi: 3.1.0
info: {title: Pet Shop, version: "1"}
servers: [{url: "https://pets.test/v1"}]
paths:
  /pets:
    get: {operationId: listPets}
    post: {operationId: addPet}
  /photos:
    servers: [{url: "http://10.0.0.7:81"}]
    put: {operationId: putPhoto}
"#;

/// Loads `text` as `toolweir.yaml`, with [`PETS`] beside it as `pets.yaml`.
fn load(text: impl Into<Vec<u8>>) -> Result<Project, Diagnostic> {
    let files = BTreeMap::from([("pets.yaml".to_owned(), PETS.to_owned())]);
    Project::load(Location::new("toolweir.yaml", Path::new("")), text.into(), None, &files)
}

fn link(text: &str, host: Host) -> Result<Gateway, Diagnostic> {
    load(text)?.link(host)
}

#[track_caller]
fn gateway(text: &str) -> Gateway {
    link(text, Host::Envoy).unwrap()
}

//! The Envoy process under measurement.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::TcpSocket;

use super::client::Client;
use super::process::{Process, reserve_port};
use super::variants::{self, Resources, Variant};

pub struct Envoy {
    pub process: Process,
    ports: Vec<(Variant, TcpSocket)>,
}

impl Envoy {
    pub fn start(binary: &Path, folder: &Path, resources: Resources) -> Result<Self> {
        let (mut ports, mut listeners) = (Vec::new(), Vec::new());
        for (variant, mut listener) in resources.listeners {
            let socket = reserve_port()?;
            listener["name"] = format!("{variant:?}").into();
            listener["address"] = variants::address(socket.local_addr()?);
            listeners.push(listener);
            ports.push((variant, socket));
        }
        let config = json!({ "static_resources": { "listeners": listeners, "clusters": resources.clusters } });
        fs::write(folder.join("envoy.json"), config.to_string())?;

        let mut command = toolweir_system::envoy::command(&std::path::absolute(binary)?, 1, "error");
        command.args(["--config-path", "envoy.json"]);
        Ok(Self { process: Process::start(command.current_dir(folder))?, ports })
    }

    /// One for each listener, once Envoy has started.
    pub async fn clients(&mut self) -> Result<BTreeMap<Variant, Client>> {
        let mut clients = BTreeMap::new();
        for (variant, socket) in &self.ports {
            let client = self.process.connect(socket.local_addr()?).await;
            clients.insert(*variant, client.context("the benchmark needs Envoy's MCP filters as 1.40 has them")?);
        }
        Ok(clients)
    }
}

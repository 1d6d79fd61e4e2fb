//! A real etcd of one member.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Endpoint, Process, free_address};
use crate::{Request, Transport};

pub struct Etcd {
    pub process: Process,
    /// For clients, and for peers.
    pub addresses: [SocketAddr; 2],
    pub data: TempDir,
}

impl Etcd {
    pub fn start() -> Self {
        Self::on([free_address(), free_address()], TempDir::new().unwrap())
    }

    pub fn on(addresses: [SocketAddr; 2], data: TempDir) -> Self {
        let [client, peer] = addresses.map(|address| format!("http://{address}"));
        let mut command = Command::new(toolweir_toolchain::etcd().unwrap());
        command.arg("--data-dir").arg(data.path().join("etcd"));
        command.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
        command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        let mut process = Process::spawn(command.args(["--initial-cluster", &format!("default={peer}")]));
        process.wait_for_port(addresses[0]);
        let health = || Endpoint::new(&client).send(Request::new("GET").with_target("/health"));
        process.wait_until("etcd has a leader", |_| health().status == 200);
        Self { process, addresses, data }
    }

    pub fn ledger(&self) -> Value {
        json!({ "etcd": format!("http://{}", self.addresses[0]) })
    }
}

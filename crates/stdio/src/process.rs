//! Starting the server, and stopping it with whatever it has started.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::service::RunningService;
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// `npx` and `uvx` may have to download the server first.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(120);
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// How to start a server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// Changes to the environment that it inherits. `None` withholds a variable.
    pub variables: BTreeMap<String, Option<String>>,
}

pub struct Process<C: ClientHandler> {
    pub client: RunningService<RoleClient, C>,
    child: Leader,
}

impl<C: ClientHandler> Process<C> {
    pub async fn start(launch: &Launch, handler: C) -> Result<Self> {
        let program = launch.program.display();
        let mut child = Leader::spawn(launch).with_context(|| format!("cannot start `{program}`"))?;
        let pipes = child.process.stdout.take().zip(child.process.stdin.take()).context("it has no pipes")?;
        let cause = match timeout(HANDSHAKE_PATIENCE, handler.serve(pipes)).await {
            Ok(Ok(client)) => return Ok(Self { client, child }),
            Ok(Err(cause)) => cause,
            Err(_) => return Err(anyhow!("`{program}` did not answer `initialize` within {HANDSHAKE_PATIENCE:?}")),
        };
        Err(match timeout(EXIT_PATIENCE, child.process.wait()).await {
            Ok(Ok(status)) => anyhow!("`{program}` ended ({status}) before it had shaken hands: {cause}"),
            _ => anyhow!("`{program}` did not shake hands: {cause}"),
        })
    }

    /// Closes its input, and then asks it to end, as the transport's specification says. Dropping it kills what is left.
    pub async fn stop(mut self) {
        self.client.close_with_timeout(EXIT_PATIENCE).await.ok();
        if timeout(EXIT_PATIENCE, self.child.process.wait()).await.is_err() {
            self.child.signal(Signal::TERM);
            timeout(EXIT_PATIENCE, self.child.process.wait()).await.ok();
        }
    }
}

/// A process that leads a group of its own, since a launcher such as `npx` runs the server as its child.
struct Leader {
    process: Child,
    group: Option<Pid>,
}

impl Leader {
    fn spawn(launch: &Launch) -> std::io::Result<Self> {
        let mut command = Command::new(&launch.program);
        command.args(&launch.arguments).current_dir(&launch.folder);
        for (name, value) in &launch.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.process_group(0);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        Ok(Self { group: process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), process })
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            kill_process_group(group, signal).ok();
        }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

//! One run of a server: starting it, its pipes, and stopping it with whatever it has started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolweir_json::{scan, scan_reply_text};
use toolweir_mcp::{method, rpc, shown};
use toolweir_system::Group;

use crate::connection::{self, Connection, Event};
use crate::failure::{Cause, Failure};
use crate::lines::{Line, Lines, MAX_LINE};
use crate::{Warn, message};

/// `npx` and `uvx` may have to download the server first.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(120);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// A server may print its whole log in the wrong place, and a few lines are enough to show that.
const MAX_WARNINGS: usize = 10;

/// How to run a server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// Its whole environment.
    pub variables: BTreeMap<OsString, OsString>,
    /// Those of the variables' values that no client may see.
    pub secrets: Vec<String>,
    /// How long it may say nothing about a request.
    pub timeout: Duration,
}

/// Dropping it kills the server.
pub struct Process {
    pub connection: Arc<Connection>,
    program: String,
    child: Child,
    /// A launcher such as `npx` runs the server as its child.
    group: Group,
    reading: JoinSet<()>,
    writing: JoinSet<()>,
}

impl Process {
    pub fn spawn(launch: &Launch, warn: Warn) -> Result<Self> {
        let program = launch.program.display().to_string();
        let cannot_start = || format!("cannot start `{program}`");
        let mut child = Command::new(&launch.program)
            .args(&launch.arguments)
            .current_dir(&launch.folder)
            .env_clear()
            .envs(&launch.variables)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(cannot_start)?;
        let group = Group::of(child.id().context("it has no id")?).with_context(cannot_start)?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).context("it has no pipes")?;
        let connection = Arc::<Connection>::default();
        let mut process = Self { connection, program, child, group, reading: JoinSet::new(), writing: JoinSet::new() };
        process.reading.spawn(read(output, Arc::clone(&process.connection), process.program.clone(), warn));
        process.writing.spawn(write(input, Arc::clone(&process.connection)));
        Ok(process)
    }

    /// Returns the server's [`message::shared_hello`].
    pub async fn shake_hands(&mut self) -> Result<String> {
        let program = self.program.clone();
        let (listener, mut events) = connection::events();
        self.connection.request(scan(message::initialize().as_bytes())?.root(), None, &listener);
        let event = tokio::select! {
            biased;
            event = timeout(HANDSHAKE_TIMEOUT, events.next()) => event,
            () = self.ended() => bail!("`{program}` ended ({}) before it had shaken hands", self.status().await),
        };
        let answer = match event {
            Ok(Some(Event::Answer(answer))) => answer,
            Ok(Some(Event::Failed { failure: Failure::Sent(cause @ (Cause::NotJson | Cause::TooLong)), .. })) => {
                bail!("`{program}` did not shake hands: {cause}")
            }
            _ => bail!("`{program}` did not answer `initialize` within {HANDSHAKE_TIMEOUT:?}"),
        };
        let document = scan_reply_text(&answer, 4)?;
        let Some(hello) = document.root().get("result").filter(|result| result.is_object()) else {
            let error = document.root().path(&["error", "message"]);
            bail!("`{program}` did not shake hands: {}", shown(&error.map_or((&answer).into(), |text| text.text())));
        };
        self.connection.notify(rpc::request(None, method::INITIALIZED, |_| {}));
        Ok(message::shared_hello(hello))
    }

    /// Waits until the server has exited or closed a pipe, and all that it said has been read.
    pub async fn ended(&mut self) {
        tokio::select! {
            _ = self.reading.join_next() => return,
            // What it started may hold the pipe open.
            _ = self.child.wait() => self.group.kill(),
            _ = self.writing.join_next() => {}
        }
        timeout(EXIT_TIMEOUT, self.reading.join_next()).await.ok();
    }

    /// Says how a server that has [`ended`](Self::ended) did so.
    pub async fn status(&mut self) -> String {
        match timeout(EXIT_TIMEOUT, self.child.wait()).await {
            Ok(Ok(status)) => status.to_string(),
            _ => "it closed its input or output".to_owned(),
        }
    }

    /// Closes its input, and then asks it to end, as the transport's specification says. What is left is killed.
    pub async fn stop(mut self) {
        self.writing.shutdown().await;
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            self.group.terminate();
            timeout(EXIT_TIMEOUT, self.child.wait()).await.ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.connection.close();
    }
}

async fn write(mut input: ChildStdin, connection: Arc<Connection>) {
    while input.write_all(connection.next_input().await.as_bytes()).await.is_ok() {}
}

async fn read(mut output: ChildStdout, connection: Arc<Connection>, program: String, warn: Warn) {
    let mut warnings = 0;
    let mut receive = |line: Line| {
        if connection.receive(&line) || warnings == MAX_WARNINGS {
            return;
        }
        warnings += 1;
        let what = match &line {
            Line::Text(text) => format!("a line that is no request's answer: {}", shown(text)),
            Line::TooLong { .. } => format!("a line of over {} MiB", MAX_LINE >> 20),
        };
        let last = if warnings == MAX_WARNINGS { "; no more such lines are shown" } else { "" };
        warn(&format!("warning: `{program}` printed {what}{last}"));
    };
    let mut lines = Lines::new(MAX_LINE);
    let mut chunk = vec![0; 64 << 10];
    while let Ok(length @ 1..) = output.read(&mut chunk).await {
        lines.push(&chunk[..length]).into_iter().for_each(&mut receive);
    }
    if let Some(line) = lines.finish() {
        receive(line);
    }
}

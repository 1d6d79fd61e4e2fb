//! A server under measurement, as a child process.

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::net::{TcpSocket, TcpStream};
use toolweir_settings::names::KEY_VARIABLE;

use crate::client::Client;
use crate::linux;

/// Seals only the tokens of this benchmark.
const KEY: &str = "dG9vbHdlaXIgYmVuY2htYXJrLCBubyBzZWNyZXQgISE=";
const START_LIMIT: Duration = Duration::from_secs(300);

/// Stops when dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

/// Bound but not listening, which keeps a port free for a child.
pub fn reserve_port() -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok(socket)
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let child = command.env(KEY_VARIABLE, KEY).stdin(Stdio::null()).stderr(log.reopen()?).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot start {}", command.get_program().display()))?, log })
    }

    /// Starts a `toolweir run` on a free port, and waits until it says that it is ready.
    pub fn serve(command: &mut Command) -> Result<(Self, SocketAddr)> {
        let mut process = Self::start(command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()))?;
        let (mut output, mut line) = (BufReader::new(process.child.stdout.take().context("no output")?), String::new());
        output.read_line(&mut line)?;
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        let address = line.split('/').nth(2).with_context(|| format!("`run` failed:\n{}", process.log()))?;
        Ok((process, address.parse()?))
    }

    /// Waits for the server to start.
    pub async fn connect(&mut self, address: SocketAddr) -> Result<Client> {
        let deadline = Instant::now() + START_LIMIT;
        loop {
            if TcpStream::connect(address).await.is_ok() {
                return Ok(Client::new(address));
            }
            let is_starting = self.child.try_wait()?.is_none() && Instant::now() < deadline;
            ensure!(is_starting, "the server did not start:\n{}", self.log());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(linux::cpu_time(self.child.id())?)
    }

    fn log(&self) -> String {
        // Envoy's complaint about a config quotes all of it first.
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        log[log.ceil_char_boundary(log.len().saturating_sub(600))..].to_owned()
    }
}

impl Drop for Process {
    /// Asks rather than kills, so that a `toolweir run` stops its Envoy.
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) && kill_process(Pid::from_child(&self.child), Signal::TERM).is_ok()
        {
            self.child.wait().ok();
        }
    }
}

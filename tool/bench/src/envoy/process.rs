//! A server under measurement, as a child process.

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use tokio::net::{TcpSocket, TcpStream};
use toolweir_settings::names::KEY_VARIABLE;
use toolweir_system::Supervised;

use super::client::Client;
use super::linux;

/// Seals only the tokens of this benchmark.
const KEY: &str = "dG9vbHdlaXIgYmVuY2htYXJrLCBubyBzZWNyZXQgISE=";
const START_LIMIT: Duration = Duration::from_secs(300);
const EXIT_LIMIT: Duration = Duration::from_secs(30);

/// Stops when dropped.
pub struct Process {
    child: Supervised,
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
        let child = Supervised::spawn(command.env(KEY_VARIABLE, KEY).stderr(log.reopen()?), EXIT_LIMIT);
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

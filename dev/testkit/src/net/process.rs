//! A child process that ends with its test.

use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use tempfile::NamedTempFile;
use toolweir_system::Supervised;

use crate::eventually;

/// etcd waits for its clients to leave, which an idle Envoy never does.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps what the process prints, and shows it if the test fails.
pub struct Process {
    child: Supervised,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::start(command, |file| file.reopen().unwrap().into())
    }

    /// For a process whose standard output is too much to keep.
    pub fn spawn_without_stdout(command: &mut Command) -> Self {
        Self::start(command, |_| Stdio::null())
    }

    fn start(command: &mut Command, output: fn(&NamedTempFile) -> Stdio) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(output(&stdout)).stderr(stderr.reopen().unwrap());
        let child = Supervised::spawn(command, EXIT_TIMEOUT)
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Ends it at once, with no chance to tidy up.
    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Waits for the line `ready URL`, and returns the URL.
    pub fn ready_url(&mut self) -> String {
        self.wait_until("the process prints a line", |process| process.stdout().contains('\n'));
        let printed = self.stdout();
        let url = printed.lines().next().and_then(|line| line.strip_prefix("ready "));
        url.expect("the first line is `ready URL`").to_owned()
    }

    pub fn wait_for_port(&mut self, address: SocketAddr) {
        self.wait_until("the process listens", |_| TcpStream::connect(address).is_ok());
    }

    /// Fails at once if the process exits first.
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        eventually(what, || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the process exited while waiting until {what}");
            holds(self)
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.stop();
        if thread::panicking() {
            eprintln!("--- process {} printed ---\n{:.4000}{:.4000}", self.id(), self.stdout(), self.stderr());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

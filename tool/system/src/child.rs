//! A server as a child process.

use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Group;

/// Derefs to the child. It stops when this is dropped, or when this process ends in any way.
pub struct Supervised {
    child: Child,
    /// `None` once it has been stopped.
    group: Option<Group>,
    exit_timeout: Duration,
}

impl Supervised {
    /// The child gets no input, and a process group of its own, which Ctrl-C does not reach. When it is stopped, it has
    /// `exit_timeout` between SIGTERM and SIGKILL.
    pub fn spawn(command: &mut Command, exit_timeout: Duration) -> io::Result<Self> {
        let child = command.process_group(0).stdin(Stdio::null()).spawn()?;
        let group = Group::of(child.id())?;
        Ok(Self { child, group: Some(group), exit_timeout })
    }

    /// Asks first, so that the child can write out its logs and stop children of its own.
    pub fn stop(&mut self) {
        let Some(group) = self.group.take() else { return };
        group.terminate();
        let deadline = Instant::now() + self.exit_timeout;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            sleep(Duration::from_millis(5));
        }
        drop(group);
        self.child.wait().ok();
    }
}

impl Deref for Supervised {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Supervised {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.stop();
    }
}

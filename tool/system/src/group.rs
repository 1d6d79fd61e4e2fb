//! A child's process group, which ends when this process does, however that happens.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

/// Nothing is ever written to its input, which the system closes even after SIGKILL. `kill 0` signals its own group.
///
/// `PR_SET_PDEATHSIG` would not do: it follows one thread, and does not reach what a launcher such as `npx` starts.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r line; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// Dropping it kills every process in the group.
pub struct Group {
    id: Pid,
    /// While it is a member, the group's id cannot pass to another process.
    watchdog: Child,
}

impl Group {
    /// `leader` is a child that was started with `process_group(0)`, and has not been waited for.
    pub fn of(leader: u32) -> io::Result<Self> {
        let id = i32::try_from(leader).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        let spawned = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "toolweir-watchdog"])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .process_group(id.as_raw_pid())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        match spawned {
            Ok(watchdog) => Ok(Self { id, watchdog }),
            Err(error) => {
                kill_process_group(id, Signal::KILL).ok();
                Err(io::Error::other(format!("/bin/sh is needed to stop it when toolweir ends: {error}")))
            }
        }
    }

    pub fn terminate(&self) {
        kill_process_group(self.id, Signal::TERM).ok();
    }

    pub fn kill(&self) {
        kill_process_group(self.id, Signal::KILL).ok();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        self.watchdog.wait().ok();
    }
}

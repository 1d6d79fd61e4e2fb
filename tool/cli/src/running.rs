//! What `run` has started, and the order in which it stops.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fs, io, process};

use toolweir_local_host::Embedded;

use crate::output::{self, STDERR, STDOUT};
use crate::stdio::Servers;
use crate::{envoy, signals};

/// How long calls in flight have to finish. With the time that children take, it fits in Kubernetes' 30 seconds.
const GRACE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(25);
/// Most calls are over before a note about them would help.
const NOTE_AFTER: Duration = Duration::from_millis(500);

pub enum Host {
    Envoy(envoy::Process),
    Embedded(Embedded),
}

impl Host {
    /// Refuses new connections, and closes each other one after its next reply.
    fn stop_accepting(&self) {
        match self {
            Self::Envoy(envoy) => envoy.stop_accepting(),
            Self::Embedded(host) => host.stop_accepting(),
        }
    }

    /// A stream on which a client only listens never ends, and does not count.
    fn has_calls(&mut self) -> bool {
        match self {
            Self::Envoy(envoy) => envoy.has_calls(),
            Self::Embedded(host) => host.has_calls(),
        }
    }
}

#[derive(Default)]
pub struct Parts {
    pub host: Option<Host>,
    pub servers: Servers,
}

impl Parts {
    pub fn envoy(&mut self) -> &mut envoy::Process {
        let Some(Host::Envoy(envoy)) = &mut self.host else { unreachable!("the caller has started Envoy") };
        envoy
    }

    pub fn embedded(&self) -> &Embedded {
        let Some(Host::Embedded(host)) = &self.host else { unreachable!("the caller has started the embedded host") };
        host
    }

    fn finish_calls(&mut self) {
        self.servers.stop_restarting();
        let Some(host) = &mut self.host else { return };
        host.stop_accepting();
        let began = Instant::now();
        let mut has_noted = false;
        // A request that has only just arrived may not be counted yet, so it takes two looks.
        let mut idle_looks = 0;
        while idle_looks < 2 {
            if began.elapsed() > GRACE {
                return output::warn("warning: calls are still in flight and are cut, so their outcome is unknown");
            }
            if began.elapsed() > NOTE_AFTER && idle_looks == 0 && !std::mem::replace(&mut has_noted, true) {
                output::warn(&format!("waiting up to {GRACE:?} for calls in flight; Ctrl-C or SIGTERM stops at once"));
            }
            sleep(POLL);
            idle_looks = if host.has_calls() { 0 } else { idle_looks + 1 };
        }
    }

    fn stop(&mut self) {
        self.host = None;
        self.servers.stop();
        STDOUT.flush();
        STDERR.flush();
    }
}

/// A signal stops its parts and ends the process. Dropping it stops them too.
pub struct Running {
    parts: Arc<Mutex<Parts>>,
    folder: Arc<OnceLock<PathBuf>>,
}

impl Running {
    pub fn until_a_signal() -> io::Result<Self> {
        let running = Self { parts: Arc::default(), folder: Arc::default() };
        let parts = Arc::clone(&running.parts);
        let stop = move || {
            let mut parts = lock(&parts);
            parts.finish_calls();
            parts.stop();
            // The lock is kept to the end, so that the main thread starts nothing more.
            process::exit(0);
        };
        let folder = Arc::clone(&running.folder);
        // Each child's watchdog stops it.
        let abort = move || drop(folder.get().map(fs::remove_dir_all));
        signals::on_stop(stop, abort)?;
        Ok(running)
    }

    /// Never returns once a signal has come. Whoever holds this delays a stop, and so must not wait for anything.
    pub fn parts(&self) -> MutexGuard<'_, Parts> {
        lock(&self.parts)
    }

    /// Has a temporary folder removed even after a second signal, when nothing is dropped.
    pub fn remove_on_abort(&self, folder: PathBuf) {
        self.folder.get_or_init(|| folder);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.parts().stop();
    }
}

fn lock(parts: &Mutex<Parts>) -> MutexGuard<'_, Parts> {
    parts.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The signals that stop `run`.

use std::time::{Duration, Instant};
use std::{io, process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Wrappers such as `timeout` pass on a signal that the whole process group has had already.
const REPEAT_WINDOW: Duration = Duration::from_millis(250);

/// At the first signal, runs `stop`, which ends the process. At a second, runs `abort` and exits at once.
///
/// Both run on threads of their own, so it does not matter what the main thread is waiting for.
pub fn on_stop(stop: impl FnOnce() + Send + 'static, abort: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        let first = Instant::now();
        thread::spawn(stop);
        // A terminal that closes sends SIGHUP more than once.
        if let Some(second) = signals.find(|&signal| signal != SIGHUP && first.elapsed() > REPEAT_WINDOW) {
            abort();
            process::exit(128 + second);
        }
    });
    Ok(())
}

/// `nohup` starts a program with SIGHUP ignored, which a handler would undo.
#[allow(unsafe_code, reason = "neither std nor signal-hook reads how a signal is handled")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

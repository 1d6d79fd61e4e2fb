//! What all parts of a run share: the backends, the nonces and the counts.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Size;
use crate::backends::Backends;

pub struct Rig {
    pub toolweir: PathBuf,
    pub size: Size,
    pub backends: Backends,
    pub tally: Tally,
    nonces: AtomicUsize,
}

impl Rig {
    pub fn new(toolweir: &Path, size: Size) -> Self {
        // A crowd takes more sockets than the usual soft limit, here and in each Envoy, which inherits this one.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).expect("more open files");
        let toolweir = toolweir.canonicalize().expect("the toolweir command");
        Self { toolweir, size, backends: Backends::start(), tally: Tally::default(), nonces: 0.into() }
    }

    pub fn nonce(&self) -> Nonce {
        Nonce(self.nonces.fetch_add(1, Relaxed))
    }

    /// Counts a panic of `work` as a violation, so that one run shows many.
    pub fn check(&self, what: impl fmt::Display, work: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            eprintln!("VIOLATION: {what}");
            self.tally.violations.add();
        }
    }
}

/// Names one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nonce(pub usize);

impl Nonce {
    /// All that a text holds.
    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        text.split("nonce-").skip(1).filter_map(number).map(Self)
    }
}

impl fmt::Display for Nonce {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "nonce-{}", self.0)
    }
}

#[derive(Default)]
pub struct Count(AtomicUsize);

impl Count {
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, Relaxed)
    }

    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Tally {
    pub calls: Count,
    /// Refusals, and errors about a backend.
    pub errors: Count,
    /// Replies that were already streaming to the client when their backend broke off.
    pub cut: Count,
    pub abandoned: Count,
    pub traps: Count,
    violations: Count,
}

impl Tally {
    pub fn violations(&self) -> usize {
        self.violations.get() + self.traps.get()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [calls, errors, cut, abandoned, traps, violations] =
            [&self.calls, &self.errors, &self.cut, &self.abandoned, &self.traps, &self.violations].map(Count::get);
        write!(
            out,
            "{calls} calls ({errors} clean errors, {cut} streams cut by their backend, {abandoned} abandoned), "
        )?;
        write!(out, "{traps} traps, {violations} violations")
    }
}

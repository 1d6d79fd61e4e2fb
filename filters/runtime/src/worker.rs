//! What all requests on one worker have in common.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_json::fingerprint;
use toolweir_mcp::Refusal;
use toolweir_seal::Digest;
use toolweir_settings::{Endpoint, Settings};

use crate::host::LogLevel;
use crate::io::{Io, OnDrop};
use crate::start_error::StartError;
use crate::toolset::Toolset;

/// A module's memory ends at 1 GiB, and the catalogue, the next reply and the gaps between blocks need their share.
const MAX_HELD_BYTES: usize = 384 << 20;
/// Up to this, there is always room.
const SMALL_BYTES: usize = 16 << 10;

pub struct Worker {
    pub io: Rc<Io>,
    pub settings: Settings,
    /// Empty where everything is on offer.
    pub toolsets: Vec<Toolset>,
    environment: Vec<(String, String)>,
    counters: RefCell<FxHashMap<u64, u32>>,
    /// Random, so that what this worker numbers differs from what any other does.
    name: String,
    serial: Cell<u64>,
    /// Of the requests whose bodies the proxy is still collecting.
    uploading_bytes: Cell<usize>,
    is_reading_memory: Cell<bool>,
    /// Those that the filter has yet to start.
    jobs: RefCell<Vec<Job>>,
}

type Job = Box<dyn for<'a> FnOnce(&'a Worker) -> Pin<Box<dyn Future<Output = ()> + 'a>>>;

impl Worker {
    pub fn new(io: Rc<Io>, settings: Settings) -> Result<Self, StartError> {
        let mut seed = [0; 16];
        if !io.host.random(&mut seed) {
            return Err(StartError::NoRandomness);
        }
        let name = Digest(seed).hex().split_off(16);
        Ok(Self {
            environment: io.host.environment(),
            io,
            settings,
            toolsets: Vec::new(),
            counters: RefCell::default(),
            name,
            serial: Cell::default(),
            uploading_bytes: Cell::default(),
            is_reading_memory: Cell::default(),
            jobs: RefCell::default(),
        })
    }

    /// Makes a toolset of each endpoint, less what the settings switch off.
    pub fn choose_tools(&mut self, endpoints: &[Endpoint]) {
        let Settings { backends, disabled, .. } = &self.settings;
        // No error, since the same plugin config has to go on working when a module is rolled back.
        for name in disabled.backends.iter().filter(|name| backends.iter().all(|backend| backend.name != **name)) {
            self.log(LogLevel::Warning, &["`disabled` names a backend that this module lacks: ", name].concat());
        }
        self.toolsets = Toolset::all(&self.settings, endpoints);
    }

    pub fn now_ms(&self) -> u64 {
        self.io.host.now_ms()
    }

    /// Starts a flow that belongs to no request.
    pub fn spawn(&self, job: impl AsyncFnOnce(&Self) + 'static) {
        self.jobs.borrow_mut().push(Box::new(|worker| Box::pin(job(worker))));
        self.io.wake_jobs();
    }

    pub(crate) fn take_jobs(&self) -> Vec<Job> {
        self.jobs.take()
    }

    /// Whether a flow that holds `own_bytes` may go on. They do not count, so one alone always may.
    #[inline]
    pub fn has_room(&self, own_bytes: usize) -> bool {
        own_bytes <= SMALL_BYTES || self.held_bytes().saturating_sub(own_bytes) <= MAX_HELD_BYTES
    }

    /// Whether the proxy has room for the next part of a large reply that is on its way to its client.
    #[cold]
    pub fn may_release_part(&self, bytes: usize) -> bool {
        let (has_room, is_due) = self.io.may_release_part(bytes);
        if is_due && !self.is_reading_memory.replace(true) {
            self.spawn(async |worker| {
                worker.io.read_memory().await;
                worker.is_reading_memory.set(false);
            });
        }
        if !has_room {
            self.count("dropped_replies", &[]);
        }
        has_room
    }

    /// Books the proxy's memory for a body that is still arriving, for as long as the guard lives.
    pub fn book_upload(&self, bytes: usize) -> Result<impl Drop + use<'_>, Refusal> {
        if self.held_bytes() + bytes > MAX_HELD_BYTES {
            return Err(Refusal::Overloaded);
        }
        self.uploading_bytes.update(|booked| booked + bytes);
        Ok(OnDrop(move || self.uploading_bytes.update(|booked| booked - bytes)))
    }

    fn held_bytes(&self) -> usize {
        self.io.host.memory_in_use() + self.uploading_bytes.get()
    }

    pub fn secret(&self, variable: &str) -> Option<&str> {
        self.environment
            .iter()
            .find(|(name, value)| name == variable && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    pub fn required_secret(&self, variable: &str) -> Result<&str, StartError> {
        self.secret(variable).ok_or_else(|| StartError::MissingVariable(variable.to_owned()))
    }

    pub fn random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        // The source worked at start. Should it stop, bytes that repeat would be worse than a trap.
        assert!(self.io.host.random(&mut bytes), "the host stopped giving random bytes");
        bytes
    }

    /// A word that no worker of any replica has used before. It is not a secret.
    pub fn unique(&self) -> String {
        self.serial.update(|serial| serial + 1);
        ["toolweir-", &self.name, "-", &self.serial.get().to_string()].concat()
    }

    pub fn log(&self, level: LogLevel, message: &str) {
        self.io.host.log(level, message);
    }

    /// Counts a client that is led to an older version than it asked for, which it does without a word.
    #[cold]
    pub fn count_downgrade(&self, cause: &str) {
        self.count("downgrades", &[("cause", cause)]);
    }

    /// Counts one event. Label values must come from a bounded set, never from a client.
    #[inline(never)]
    pub fn count(&self, name: &str, labels: &[(&str, &str)]) {
        // Counters are known by a hash of their name, so that the name is put together only once.
        let parts = || labels.iter().flat_map(|&(label, value)| [".", label, "=", value]);
        let key =
            labels.iter().fold(fingerprint(0, name.as_bytes()), |key, (_, value)| fingerprint(key, value.as_bytes()));
        let known = self.counters.borrow().get(&key).copied();
        self.io.host.increment(known.unwrap_or_else(|| {
            std::hint::cold_path();
            let counter =
                self.io.host.define_counter(&["toolweir_", name].into_iter().chain(parts()).collect::<String>());
            self.counters.borrow_mut().insert(key, counter);
            counter
        }));
    }
}

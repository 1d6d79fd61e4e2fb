//! Something that a server said, kept for as long and for whom it allowed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_mcp::Caching;
use toolweir_runtime::Worker;
use toolweir_seal::Digest;

/// Any client can ask for a name that a list lacks, so a list that is this new will always do.
pub const NEW_MS: u64 = 1_000;
const MAX_PRIVATE_ENTRIES: usize = 1024;
const MAX_PRIVATE_BYTES: usize = 32 << 20;

pub struct Cache<T> {
    public: RefCell<Option<Rc<Cached<T>>>>,
    /// By [`Link::private_key`](super::Link::private_key).
    private: RefCell<FxHashMap<Digest, Rc<Cached<T>>>>,
    stores: Cell<u64>,
}

pub struct Cached<T> {
    pub value: T,
    pub fetched_ms: u64,
    pub expires_ms: u64,
    pub public: bool,
    bytes: usize,
    serial: u64,
}

/// A value, how it may be kept, and about how much memory keeping it takes.
pub type Fetched<T> = (T, Caching, usize);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { public: RefCell::default(), private: RefCell::default(), stores: Cell::default() }
    }
}

impl<T> Cache<T> {
    /// The key is worked out only if there is no public entry to use.
    pub fn find(
        &self,
        key: impl FnOnce() -> Option<Digest>,
        usable: impl Fn(&Cached<T>) -> bool,
    ) -> Option<Rc<Cached<T>>> {
        let public = self.public.borrow().clone().filter(|entry| usable(entry));
        public.or_else(|| self.private.borrow().get(&key()?).filter(|entry| usable(entry)).cloned())
    }

    /// An entry that arrives after this call begins: from `fetch`, or from another request's that is under way.
    pub async fn refresh<E>(
        &self,
        worker: &Worker,
        key: Option<Digest>,
        fetch: impl Future<Output = Result<Fetched<T>, E>>,
    ) -> Result<Rc<Cached<T>>, E> {
        let began = self.stores.get();
        let shared_with = if self.public.borrow().is_some() { Some(Digest::default()) } else { key };
        let mut _flight = None;
        if let Some(others) = shared_with {
            _flight = worker.io.lead(Digest::of(&[&std::ptr::from_ref(self).addr().to_le_bytes(), &others.0])).await;
            if let Some(entry) = self.find(|| key, |entry| entry.serial > began) {
                return Ok(entry);
            }
        }
        Ok(self.store(worker, key, fetch.await?))
    }

    /// A private value with no key is returned but not kept.
    pub fn store(&self, worker: &Worker, key: Option<Digest>, (value, caching, bytes): Fetched<T>) -> Rc<Cached<T>> {
        self.stores.update(|count| count + 1);
        let now = worker.now_ms();
        let serial = self.stores.get();
        let public = caching.public;
        let entry = Rc::new(Cached { value, fetched_ms: now, expires_ms: now + caching.ttl_ms, public, bytes, serial });
        self.public.replace(public.then(|| Rc::clone(&entry)));
        if let Some(key) = key.filter(|_| !public) {
            let mut private = self.private.borrow_mut();
            let held: usize = private.values().map(|entry| entry.bytes).sum();
            if private.len() >= MAX_PRIVATE_ENTRIES || held >= MAX_PRIVATE_BYTES {
                let mut keep = false;
                private.retain(|_, entry| {
                    keep = !keep;
                    keep && now < entry.expires_ms
                });
            }
            private.insert(key, Rc::clone(&entry));
        }
        entry
    }

    pub fn forget(&self, key: Option<Digest>) {
        self.public.take();
        key.and_then(|key| self.private.borrow_mut().remove(&key));
    }
}

//! Closing sessions that nobody has used for an hour.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use toolweir_runtime::Worker;

use super::store::{IDLE_MS, Store};
use super::table::Slot;

const SWEEP_MS: u64 = 10 * 60_000;
/// So many slots are looked at before the worker attends to its requests again.
const SLOTS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct IdleCloser {
    /// The slots whose sessions this worker has used. There is a job that looks at them while this is `Some`.
    watched: RefCell<Option<FxHashSet<u32>>>,
    pub store: Option<Rc<dyn Store>>,
}

impl IdleCloser {
    pub fn new(store: Option<Rc<dyn Store>>) -> Rc<Self> {
        Rc::new(Self { watched: RefCell::default(), store })
    }

    pub fn watch(self: &Rc<Self>, worker: &Worker, slot: u32) {
        let mut watched = self.watched.borrow_mut();
        if watched.is_none() {
            let closer = Rc::clone(self);
            worker.spawn(async move |worker| closer.run(worker).await);
        }
        watched.get_or_insert_default().insert(slot);
    }

    /// Ends when nothing is left to watch, so that an idle proxy has no timer.
    async fn run(&self, worker: &Worker) {
        while self.watched.borrow_mut().take_if(|watched| watched.is_empty()).is_none() {
            worker.io.sleep(SWEEP_MS).await;
            let slots = self.watched.replace(Some(FxHashSet::default())).unwrap_or_default();
            for (count, number) in slots.into_iter().enumerate() {
                if self.is_still_used(worker, number).await {
                    self.watched.borrow_mut().get_or_insert_default().insert(number);
                }
                if (count + 1) % SLOTS_AT_ONCE == 0 {
                    worker.io.pause().await;
                }
            }
        }
    }

    /// Closes the slot's session if it is not.
    async fn is_still_used(&self, worker: &Worker, number: u32) -> bool {
        let host = &*worker.io.host;
        let slot = Slot::read(host, number);
        let Some(entry) = &slot.entry else { return false };
        let unused_ms = worker.now_ms().saturating_sub(entry.used_ms);
        let store = self.store.as_ref().filter(|_| !entry.record.is_empty());
        if let Some(store) = store.filter(|_| unused_ms < 2 * SWEEP_MS) {
            store.renew(worker, entry.id, &entry.record).await;
        }
        if unused_ms < IDLE_MS {
            return true;
        }
        if let Some(store) = store
            && store
                .read(worker, entry.id)
                .await
                .is_none_or(|record| record.is_some_and(|it| it.sealed == entry.record))
        {
            // Another replica is using it, or may be.
            return true;
        }
        if !slot.replace(host, None) {
            return true;
        }
        entry.close(host);
        false
    }
}

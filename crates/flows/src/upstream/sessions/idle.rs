//! Closing sessions that nobody has used for an hour.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::table::Slot;
use crate::worker::Worker;

pub const IDLE_MS: u64 = 3_600_000;
const SWEEP_MS: u64 = 60_000;
/// So many sessions are closed before the worker attends to its requests again.
const CLOSED_AT_ONCE: usize = 16;

/// The slots that this worker has filled, each with the time at which to look at it again.
#[derive(Clone, Default)]
pub struct IdleCloser(Rc<RefCell<Option<FxHashMap<u32, u64>>>>);

impl IdleCloser {
    pub fn watch(&self, worker: &Worker, slot: u32) {
        let mut watched = self.0.borrow_mut();
        if watched.is_none() {
            let closer = self.clone();
            worker.spawn(async move |worker| closer.run(worker).await);
        }
        watched.get_or_insert_default().insert(slot, worker.now_ms() + IDLE_MS);
    }

    /// Ends when nothing is left to watch, so that an idle proxy has no timer.
    async fn run(&self, worker: &Worker) {
        while self.0.borrow_mut().take_if(|watched| watched.is_empty()).is_none() {
            worker.io.sleep(SWEEP_MS).await;
            for slots in self.take_due(worker.now_ms()).chunks(CLOSED_AT_ONCE) {
                for &number in slots {
                    self.close_if_idle(worker, number);
                }
                worker.io.pause().await;
            }
        }
    }

    fn take_due(&self, now_ms: u64) -> Vec<u32> {
        let mut watched = self.0.borrow_mut();
        watched.get_or_insert_default().extract_if(|_, due_ms| *due_ms <= now_ms).map(|(number, _)| number).collect()
    }

    fn close_if_idle(&self, worker: &Worker, number: u32) {
        let host = &*worker.io.host;
        let slot = Slot::read(host, number);
        let Some(entry) = &slot.entry else { return };
        let due_ms = entry.used_ms + IDLE_MS;
        if due_ms <= worker.now_ms() && slot.replace(host, None) {
            entry.close(host);
        } else {
            self.0.borrow_mut().get_or_insert_default().insert(number, due_ms);
        }
    }
}

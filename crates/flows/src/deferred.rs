//! Work that no client should wait for.

use std::cell::RefCell;
use std::pin::Pin;

use crate::runtime::join_all;

/// Only a request's flow can wait for anything, so the next flow that has answered its client does this work.
#[derive(Default)]
pub struct Deferred(RefCell<Vec<Pin<Box<dyn Future<Output = ()>>>>>);

impl Deferred {
    pub fn push(&self, work: impl Future<Output = ()> + 'static) {
        self.0.borrow_mut().push(Box::pin(work));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub async fn run(&self) {
        join_all(self.0.take().into_iter()).await;
    }
}

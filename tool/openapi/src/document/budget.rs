//! A bound on the compiler's work that grows only as its input does.
//!
//! References let a small document stand for a very large one: each of a thousand schemas can include a thousand
//! properties. So whatever may be repeated is counted, and a compilation that runs out stops and fails.

use std::cell::Cell;

/// A step is about one property, parameter or reference that is read or copied.
pub const BASE_STEPS: usize = 2_000_000;
pub const BYTES_PER_STEP: usize = 64;

/// The steps that are left, until more were needed.
pub struct Budget(Cell<Option<usize>>);

impl Default for Budget {
    fn default() -> Self {
        Self(Cell::new(Some(BASE_STEPS)))
    }
}

impl Budget {
    /// A step for each byte of a file.
    pub(super) fn allow_for(&self, text: &str) {
        self.0.update(|left| Some(left?.saturating_add(text.len())));
    }

    /// Returns whether work may go on.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.update(|left| left?.checked_sub(steps));
        !self.is_spent()
    }

    pub fn spend_on_text(&self, bytes: usize) -> bool {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    pub fn is_spent(&self) -> bool {
        self.0.get().is_none()
    }
}

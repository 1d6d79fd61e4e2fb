//! A bound on the work for one call. A proxy's worker serves nobody else while a check or a `select` runs.

/// A step is about what it takes to look at one value.
const MOST_STEPS: u64 = 20_000_000;

#[derive(Default)]
pub(crate) struct Steps(u64);

impl Steps {
    #[inline(always)]
    pub fn add(&mut self, steps: usize) {
        self.0 += steps as u64;
    }

    #[inline(always)]
    pub fn taken(&self) -> u64 {
        self.0
    }

    /// A `body` that is large enough gets more: two steps for each byte.
    #[inline(always)]
    pub fn are_spent(&self, body: &str) -> bool {
        self.0 > MOST_STEPS && self.0 > 2 * body.len() as u64
    }
}

//! Whether the proxy has the memory for another large reply.
//!
//! A filter cannot see whether a client reads, and what it has not read stays in the proxy's heap. Envoy's overload
//! manager sees that heap. A build has it stop one internal listener, which the filter asks with a callout. Its answer
//! is some milliseconds old, so the bytes that were released since are counted too.

use toolweir_settings::names::MEMORY_CLUSTER_VARIABLE;

use crate::host::MAX_SWAPS;
use crate::http::{Target, field};
use crate::io::Io;

/// A reply of up to this size is never refused, and nothing is asked for it.
pub const LARGE_REPLY_BYTES: usize = 256 << 10;

/// What all workers know of the heap.
const SHARED_KEY: &str = "toolweir/memory";
/// The listener is asked at most this often. The overload manager looks at the heap at least as often.
const FRESH_MS: u64 = 25;
/// An older answer does not refuse anything while a new one is on its way.
const STALE_MS: u64 = 1_000;
/// If something other than replies fills the heap, a large reply still gets through after so long.
const EXCEPTION_MS: u64 = 10_000;
/// So much may be released before the overload manager has seen it.
const MAX_UNSEEN_BYTES: u64 = 256 << 20;
/// A small answer from within the process takes this long only if the worker is stuck.
const TIMEOUT_MS: u32 = 5_000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    asked_ms: u64,
    /// Since when no large reply has been released. Zero while there is room.
    short_since_ms: u64,
    /// The bytes released since the last answer, and between that and the one before.
    released: [u64; 2],
}

impl Reading {
    pub(crate) fn has_room(self, now_ms: u64) -> bool {
        self.short_since_ms == 0 || now_ms >= self.short_since_ms + EXCEPTION_MS
    }

    pub(crate) fn unseen_bytes(self) -> u64 {
        self.released[0] + self.released[1]
    }

    fn decode(bytes: &[u8]) -> Self {
        let Ok(numbers) = <[[u8; 8]; 4]>::try_from(bytes.as_chunks().0) else { return Self::default() };
        let [asked_ms, short_since_ms, released @ ..] = numbers.map(u64::from_le_bytes);
        Self { asked_ms, short_since_ms, released }
    }

    fn encode(self) -> Vec<u8> {
        [self.asked_ms, self.short_since_ms, self.released[0], self.released[1]].map(u64::to_le_bytes).concat()
    }
}

impl Io {
    /// Whether a large reply may be given to the proxy, to hold until its client has read it.
    pub async fn may_release_reply(&self, bytes: usize) -> bool {
        self.read_memory().await.is_none() || self.book_release(bytes).1
    }

    /// [`Io::may_release_reply`] for a part of a reply that cannot wait, by the last answer. Also says whether it is
    /// time to ask again.
    pub fn may_release_part(&self, bytes: usize) -> (bool, bool) {
        if self.memory_cluster().is_none() {
            return (true, false);
        }
        let (reading, has_room) = self.book_release(bytes);
        let age_ms = self.host.now_ms().abs_diff(reading.asked_ms);
        (has_room || age_ms >= STALE_MS, age_ms >= FRESH_MS)
    }

    fn book_release(&self, bytes: usize) -> (Reading, bool) {
        let now_ms = self.host.now_ms();
        self.change_reading(|reading| {
            if !reading.has_room(now_ms) || reading.unseen_bytes() > MAX_UNSEEN_BYTES {
                return false;
            }
            reading.released[0] += bytes as u64;
            if reading.short_since_ms != 0 {
                reading.short_since_ms = now_ms;
            }
            true
        })
    }

    fn memory_cluster(&self) -> Option<&str> {
        let find = || self.host.environment().into_iter().find(|(name, _)| name == MEMORY_CLUSTER_VARIABLE);
        self.memory_cluster.get_or_init(|| find().map(|(_, cluster)| cluster)).as_deref()
    }

    /// `None` on a host with no overload manager to ask.
    ///
    /// One flow asks and waits. The others go by the last answer, so that large replies never pile up in the module.
    pub(crate) async fn read_memory(&self) -> Option<Reading> {
        let cluster = self.memory_cluster()?;
        let now_ms = self.host.now_ms();
        let mut was_short_since_ms = 0;
        let (reading, must_ask) = self.change_reading(|reading| {
            let age_ms = now_ms.abs_diff(reading.asked_ms);
            if age_ms < FRESH_MS {
                return false;
            }
            was_short_since_ms = reading.short_since_ms;
            if age_ms >= STALE_MS {
                *reading = Reading::default();
            }
            reading.asked_ms = now_ms;
            true
        });
        if !must_ask {
            return Some(reading);
        }
        let is_short = self.is_overloaded(cluster).await;
        let (reading, _) = self.change_reading(|reading| {
            reading.released = [0, reading.released[0]];
            reading.short_since_ms = match reading.short_since_ms.max(was_short_since_ms) {
                _ if !is_short => 0,
                0 => now_ms,
                earlier_ms => earlier_ms,
            };
            true
        });
        Some(reading)
    }

    /// Only the overload manager's own answer says so.
    async fn is_overloaded(&self, cluster: &str) -> bool {
        let target = Target { route: None, cluster, authority: "memory", timeout_ms: TIMEOUT_MS };
        let headers = [field(":method", "GET"), field(":path", "/"), field(":authority", target.authority)];
        matches!(self.call(target, &headers, b"").await, Ok((503, ..)))
    }

    /// Applies `edit` as one step among all workers, unless it returns false. Gives the reading, and whether it did.
    fn change_reading(&self, mut edit: impl FnMut(&mut Reading) -> bool) -> (Reading, bool) {
        for _ in 0..MAX_SWAPS {
            let (bytes, version) = self.host.shared_get(SHARED_KEY).unzip();
            let mut reading = Reading::decode(&bytes.unwrap_or_default());
            if !edit(&mut reading) {
                return (reading, false);
            }
            if self.host.shared_swap(SHARED_KEY, &reading.encode(), version) {
                return (reading, true);
            }
        }
        (Reading::default(), false)
    }
}

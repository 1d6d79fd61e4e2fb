//! Whether the proxy has the memory for another large reply.
//!
//! A filter cannot see whether a client reads, and what it has not read stays in the proxy's heap. Envoy's overload
//! manager sees that heap. A build has it stop one internal listener, which the filter asks with a callout.

use toolweir_settings::names::MEMORY_CLUSTER_VARIABLE;

use super::{Io, Target, field};

/// A reply of up to this size is never refused, and nothing is asked for it.
pub const LARGE_REPLY_BYTES: usize = 256 << 10;

/// What all workers know of the heap.
const SHARED_KEY: &str = "toolweir/memory";
/// The listener is asked at most this often.
const FRESH_MS: u64 = 25;
/// An older answer does not refuse anything while a new one is on its way.
const STALE_MS: u64 = 1_000;
/// If something other than replies fills the heap, a large reply still gets through after so long.
const EXCEPTION_MS: u64 = 10_000;
/// A small answer from within the process takes this long only if the worker is stuck.
const TIMEOUT_MS: u32 = 5_000;

#[derive(Clone, Copy, Default)]
struct Reading {
    asked_ms: u64,
    /// Since when no large reply has been released. Zero while there is room.
    short_since_ms: u64,
}

impl Io {
    /// Whether a large reply may go on arriving.
    pub async fn may_collect_reply(&self) -> bool {
        let reading = self.read_memory().await;
        reading.short_since_ms == 0 || self.is_exception_due(reading)
    }

    /// Whether a large reply may be given to the proxy, to hold until its client has read it.
    pub async fn may_release_reply(&self) -> bool {
        let reading = self.read_memory().await;
        if reading.short_since_ms == 0 {
            return true;
        }
        let (latest, version) = self.last_reading();
        self.is_exception_due(latest) && self.note(Reading { short_since_ms: self.host.now_ms(), ..latest }, version)
    }

    fn is_exception_due(&self, reading: Reading) -> bool {
        self.host.now_ms() >= reading.short_since_ms + EXCEPTION_MS
    }

    /// One flow asks and waits. The others go by the last answer, so that large replies never pile up in the module.
    async fn read_memory(&self) -> Reading {
        let now_ms = self.host.now_ms();
        let (last, version) = self.last_reading();
        let age_ms = now_ms.abs_diff(last.asked_ms);
        if age_ms < FRESH_MS {
            return last;
        }
        let short_since_ms = if age_ms < STALE_MS { last.short_since_ms } else { 0 };
        let meanwhile = Reading { asked_ms: now_ms, short_since_ms };
        if !self.note(meanwhile, version) {
            return meanwhile;
        }
        let is_short = self.is_overloaded().await;
        let (latest, version) = self.last_reading();
        let short_since_ms = match latest.short_since_ms.max(last.short_since_ms) {
            _ if !is_short => 0,
            0 => now_ms,
            earlier_ms => earlier_ms,
        };
        let reading = Reading { short_since_ms, ..latest };
        self.note(reading, version);
        reading
    }

    /// Only the overload manager's own answer refuses anything. Other hosts have none to ask.
    async fn is_overloaded(&self) -> bool {
        let environment = self.host.environment();
        let Some((_, cluster)) = environment.iter().find(|(name, _)| name == MEMORY_CLUSTER_VARIABLE) else {
            return false;
        };
        let target = Target { route: None, cluster, authority: "memory", timeout_ms: TIMEOUT_MS };
        let headers = [field(":method", "GET"), field(":path", "/"), field(":authority", target.authority)];
        matches!(self.call(target, &headers, b"").await, Ok((503, ..)))
    }

    fn last_reading(&self) -> (Reading, Option<u32>) {
        let (bytes, version) = self.host.shared_get(SHARED_KEY).unzip();
        let reading = match bytes.unwrap_or_default().as_chunks().0 {
            &[asked, short_since] => {
                Reading { asked_ms: u64::from_le_bytes(asked), short_since_ms: u64::from_le_bytes(short_since) }
            }
            _ => Reading::default(),
        };
        (reading, version)
    }

    /// Fails if another worker has written since `version`.
    fn note(&self, reading: Reading, version: Option<u32>) -> bool {
        let bytes = [reading.asked_ms, reading.short_since_ms].map(u64::to_le_bytes);
        self.host.shared_swap(SHARED_KEY, bytes.as_flattened(), version)
    }
}

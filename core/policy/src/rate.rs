//! Rate limits per caller and tool, counted in a fixed number of buckets.
//!
//! A window opens with a caller's first call of a tool and lasts one period. All of a caller's windows lie in one
//! bucket, which lets each caller be held to a share of it. An open window is never dropped to make room.

use serde::{Deserialize, Serialize};
use toolweir_seal::Digest;

pub const RATE_BUCKETS: u16 = 2048;
const WINDOWS_PER_BUCKET: usize = 512;
const WINDOWS_PER_CALLER: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    pub calls: u32,
    pub period_ms: u64,
}

/// Caller, tool, the time at which it closes, and the calls so far.
type Window = [u64; 4];

impl Rate {
    /// Which bucket holds a caller's windows.
    pub fn bucket_of(caller: Digest) -> u16 {
        (u128::from_be_bytes(caller.0) >> 64) as u16 % RATE_BUCKETS
    }

    /// Counts one call, and returns the bucket's new content; or else how many milliseconds the caller must wait.
    pub fn admit(self, bucket: &[u8], caller: Digest, tool: &str, now_ms: u64) -> Result<Vec<u8>, u64> {
        let [caller, tool] = self.names(caller, tool);
        let mut open: Vec<Window> = windows(bucket).filter(|[_, _, closes, _]| now_ms < *closes).collect();
        match open.iter_mut().find(|[who, what, ..]| (*who, *what) == (caller, tool)) {
            Some([.., closes, calls]) if *calls >= u64::from(self.calls) => return Err(*closes - now_ms),
            Some([.., calls]) => *calls += 1,
            None => {
                let own = open.iter().filter(|[who, ..]| *who == caller);
                let wait = |[_, _, closes, _]: &Window| closes - now_ms;
                if own.clone().count() >= WINDOWS_PER_CALLER {
                    return Err(own.map(wait).min().unwrap_or_default());
                }
                if open.len() >= WINDOWS_PER_BUCKET {
                    return Err(open.iter().map(wait).min().unwrap_or_default());
                }
                open.push([caller, tool, now_ms.saturating_add(self.period_ms), 1]);
            }
        }
        Ok(open.into_iter().flatten().flat_map(u64::to_le_bytes).collect())
    }

    /// The bucket without a call that was counted at `counted_ms`. A window that opened since is left alone.
    pub fn give_back(self, bucket: &[u8], caller: Digest, tool: &str, counted_ms: u64) -> Vec<u8> {
        let names = self.names(caller, tool);
        let lessened = windows(bucket).map(|window @ [who, what, closes, calls]| match calls {
            _ if [who, what] != names || closes > counted_ms.saturating_add(self.period_ms) => window,
            0 | 1 => [who, what, 0, 0],
            _ => [who, what, closes, calls - 1],
        });
        lessened.flatten().flat_map(u64::to_le_bytes).collect()
    }

    /// What a window calls its caller and tool.
    fn names(self, caller: Digest, tool: &str) -> [u64; 2] {
        // A changed limit starts a new window, so that a shorter period takes effect at once.
        let tool = Digest::of(&[tool.as_bytes(), &self.period_ms.to_le_bytes()]);
        [caller, tool].map(|digest| u128::from_be_bytes(digest.0) as u64)
    }
}

fn windows(bucket: &[u8]) -> impl Iterator<Item = Window> {
    bucket.as_chunks::<8>().0.as_chunks::<4>().0.iter().map(|words| words.map(u64::from_le_bytes))
}

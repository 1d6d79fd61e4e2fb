//! Counts calls in the memory that all workers share. Requests with no caller share one allowance.

use toolweir_mcp::shown;
use toolweir_policy::Rate;
use toolweir_seal::Digest;

use super::Policy;
use crate::answer::{Barred, Failure};
use crate::request::Visit;
use crate::trail::Ending;

/// A swap fails only when another worker's has succeeded, so this many in a row means a host that cannot swap.
const MAX_SWAPS: usize = 1000;

/// A call that has been counted.
pub struct Counted<'a> {
    tool: &'a str,
    rate: Rate,
    at_ms: u64,
}

impl Policy {
    /// Counts a call, if its tool has a limit.
    pub(super) fn count_call<'a>(&self, visit: Visit<'_>, tool: &'a str) -> Result<Option<Counted<'a>>, Failure> {
        let Some(rate) = self.tools.get(tool, |policy| policy.rate) else { return Ok(None) };
        let at_ms = count(visit, tool, rate).map_err(|wait_ms| too_many("calls of", tool, wait_ms))?;
        Ok(Some(Counted { tool, rate, at_ms }))
    }

    /// Questions for a confirmation have the tool's limit, but their own count, so that a confirmed call is one call.
    pub fn count_question(&self, visit: Visit<'_>, tool: &str) -> Result<(), Failure> {
        let Some(rate) = self.tools.get(tool, |policy| policy.rate) else { return Ok(()) };
        let counted = count(visit, &[tool, "\0question"].concat(), rate);
        counted.map(drop).map_err(|wait_ms| too_many("requests to confirm", tool, wait_ms))
    }
}

impl Counted<'_> {
    /// Takes back the count of a call that stopped at its confirmation.
    pub fn give_back(self, visit: Visit<'_>) {
        let (host, caller) = (&visit.worker.io.host, visit.account().unwrap_or_default());
        let key = bucket_key(caller);
        for _ in 0..MAX_SWAPS {
            let Some((bucket, version)) = host.shared_get(&key) else { return };
            if host.shared_swap(&key, &self.rate.give_back(&bucket, caller, self.tool, self.at_ms), Some(version)) {
                return;
            }
        }
    }
}

/// When the event was counted, or else how long the caller must wait.
fn count(visit: Visit<'_>, what: &str, rate: Rate) -> Result<u64, u64> {
    let (host, caller) = (&visit.worker.io.host, visit.account().unwrap_or_default());
    let key = bucket_key(caller);
    for _ in 0..MAX_SWAPS {
        let (bucket, version) = host.shared_get(&key).unzip();
        let now_ms = host.now_ms();
        if host.shared_swap(&key, &rate.admit(&bucket.unwrap_or_default(), caller, what, now_ms)?, version) {
            return Ok(now_ms);
        }
    }
    Err(1000)
}

fn bucket_key(caller: Digest) -> String {
    format!("toolweir.rate.{}", Rate::bucket_of(caller))
}

fn too_many(what: &str, tool: &str, wait_ms: u64) -> Failure {
    let seconds = wait_ms.div_ceil(1000);
    let message = format!("Too many {what} {}: try again in {seconds} s", shown(tool));
    Barred::new(Ending::RateLimited, 429, message).with("retry-after", seconds.to_string()).into()
}

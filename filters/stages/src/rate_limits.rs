//! Limits how often a caller calls a tool.
//!
//! Calls are counted in the memory that all workers share. Requests with no caller share one allowance.

use std::rc::Rc;

use toolweir_backends::Sections;
use toolweir_mcp::{Refusal, shown};
use toolweir_policy::{Rate, ToolPolicies};
use toolweir_runtime::{Ending, Failure, HttpContext, MAX_SWAPS, Request, StartError};
use toolweir_seal::Digest;

use crate::stage::{Handled, Next, Setup, Stage};

/// A call that has been counted.
struct Counted<'a> {
    tool: &'a str,
    rate: Rate,
    at_ms: u64,
}

pub struct RateLimits(Rc<ToolPolicies>);

impl<B> Stage<B> for RateLimits {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        Ok(Self::of(setup.sections))
    }

    fn concerns(&self, request: &Request<'_>, _: &B) -> bool {
        request.message.tool().is_some_and(|tool| self.rate(tool).is_some())
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        let counted = self.count(request)?;
        let outcome = next.forward(request).await;
        let has_stopped_at_confirmation = matches!(outcome, Err(Failure::Refused(Refusal::RateLimited { .. })))
            || request.context.record().ending() == Some(Ending::Unconfirmed);
        if let Some(counted) = counted.filter(|_| has_stopped_at_confirmation) {
            counted.give_back(request.context);
        }
        outcome
    }
}

impl RateLimits {
    pub(crate) fn of(sections: &Sections) -> Option<Self> {
        sections.tool_policies().map(Self)
    }

    /// Counts a call that the gateway makes itself, behind this stage.
    pub(crate) fn count_call(&self, call: &Request<'_>) -> Result<(), Refusal> {
        self.count(call).map(drop)
    }

    /// Questions for a confirmation have the tool's limit, but their own count, so that a confirmed call is one call.
    pub(crate) fn count_question(&self, context: HttpContext<'_>, tool: &str) -> Result<(), Refusal> {
        let Some(rate) = self.rate(tool) else { return Ok(()) };
        let counted = count(context, &[tool, "\0question"].concat(), rate);
        counted.map(drop).map_err(|wait_ms| too_many("requests to confirm", tool, wait_ms))
    }

    /// Counts a call, if its tool has a limit.
    fn count<'a>(&self, call: &'a Request<'_>) -> Result<Option<Counted<'a>>, Refusal> {
        let tool = call.message.tool().unwrap_or_default();
        let Some(rate) = self.rate(tool) else { return Ok(None) };
        let at_ms = count(call.context, tool, rate).map_err(|wait_ms| too_many("calls of", tool, wait_ms))?;
        Ok(Some(Counted { tool, rate, at_ms }))
    }

    fn rate(&self, tool: &str) -> Option<Rate> {
        self.0.get(tool, |policy| policy.rate)
    }
}

impl Counted<'_> {
    /// Takes back the count of a call that stopped at its confirmation.
    fn give_back(self, context: HttpContext<'_>) {
        let host = &context.worker.io.host;
        let caller = context.account().unwrap_or_default();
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
fn count(context: HttpContext<'_>, what: &str, rate: Rate) -> Result<u64, u64> {
    let host = &context.worker.io.host;
    let caller = context.account().unwrap_or_default();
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

fn too_many(what: &str, tool: &str, wait_ms: u64) -> Refusal {
    let seconds = wait_ms.div_ceil(1000).try_into().unwrap_or(u32::MAX);
    Refusal::RateLimited { what: format!("{what} {}", shown(tool)), seconds }
}

//! What the steps of this stage work with.

use toolweir_backends::Sections;
use toolweir_catalogue::ArchivedTool;
use toolweir_runtime::ledger::AnyLedger;
use toolweir_runtime::{Ledger, StartError, Worker};
use toolweir_state::Rule;

use crate::permissions::Permissions;
use crate::rate_limits::RateLimits;
use crate::rule_set::RuleSet;

pub struct Parts {
    pub set: RuleSet,
    pub ledger: Option<AnyLedger>,
    /// These two are for what this stage asks and sends on its own account, which no earlier stage has seen.
    pub permissions: Option<Permissions>,
    pub rate_limits: Option<RateLimits>,
}

impl Parts {
    pub fn start(worker: &Worker, sections: &Sections) -> Result<Option<Self>, StartError> {
        let Some(set) = RuleSet::start(worker, sections)? else { return Ok(None) };
        let ledger = AnyLedger::start(worker)?;
        if ledger.is_none() && set.rules.any(Rule::needs_confirmation) {
            return Err(StartError::Unsuited("an irreversible tool needs a `ledger`"));
        }
        Ok(Some(Self { set, ledger, permissions: Permissions::of(sections), rate_limits: RateLimits::of(sections) }))
    }
}

/// The tool that is called.
#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub name: &'a str,
    pub rule: &'a Rule,
    /// With its position in the catalogue. Absent for a tool of an MCP server.
    pub rest: Option<(usize, &'a ArchivedTool)>,
}

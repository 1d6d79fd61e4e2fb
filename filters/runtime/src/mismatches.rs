//! What becomes of headers that disagree with their body.

use toolweir_mcp::guard::Findings;
use toolweir_mcp::{Refusal, header};
use toolweir_settings::Checks;

use crate::host::LogLevel;
use crate::worker::Worker;

/// Refuses the first mismatch or, where they are only reported, gives the changes that correct them.
#[cold]
pub(crate) fn settle_mismatches(worker: &Worker, findings: Findings) -> Result<Vec<(String, Option<String>)>, Refusal> {
    for mismatch in findings.mismatches {
        // A backend chooses the names of parameters, so they all count as one.
        let lower = mismatch.header.to_ascii_lowercase();
        let label = if lower.starts_with(header::PARAM_PREFIX) { "mcp-param" } else { &lower };
        worker.count("mismatches", &[("header", label)]);
        let refusal = Refusal::Mismatch(Box::new(mismatch));
        match worker.settings.checks {
            Checks::Enforce => return Err(refusal),
            Checks::Report => {
                worker.log(LogLevel::Warning, &format!("{refusal} (corrected, since checks are only reported)"))
            }
        }
    }
    Ok(findings.corrections)
}

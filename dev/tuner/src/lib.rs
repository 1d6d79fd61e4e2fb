//! Adds WebAssembly branch hints to a module, from a run of usual calls.
//!
//! Between two requests a proxy pushes a filter's code out of the processor's caches. With hints, V8 moves the code for
//! errors and rare features out of the way, so there is less to fetch again. Hints change no result, and an engine
//! that does not know them skips them.

mod probe;
mod training;

use anyhow::Result;
use toolweir_compiler::module::Kind;
use wasm_encoder::{BranchHint, BranchHints, RawSection};
use wasmparser::{Parser, Payload};

use self::probe::{Probe, Tally};

/// A branch that one call reaches more often than this is in a loop over data, which other data may take another way.
const MOST_PASSES: u32 = 24;

pub fn tuned(module: &[u8], kind: Kind) -> Result<Vec<u8>> {
    let probe = Probe::new(module)?;
    let calls = training::tallies(&probe, kind)?;
    let hint = |(index, branch): (usize, &probe::Branch)| {
        let likely = verdict(calls.iter().map(|call| call[index]))?;
        Some((branch.function, BranchHint { branch_func_offset: branch.offset, branch_hint_value: likely.into() }))
    };
    let found: Vec<_> = probe.branches.iter().enumerate().filter_map(hint).collect();
    let mut hints = BranchHints::new();
    for function in found.chunk_by(|a, b| a.0 == b.0) {
        hints.function_hints(function[0].0, function.iter().map(|(_, hint)| *hint));
    }

    let mut out = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if matches!(payload, Payload::CodeSectionStart { .. }) {
            out.section(&hints);
        }
        if let Some((id, range)) = payload.as_section() {
            out.section(&RawSection { id, data: &module[range] });
        }
    }
    Ok(out.finish())
}

/// The value that a branch's condition had in every call that reached it.
fn verdict(calls: impl Iterator<Item = Tally>) -> Option<bool> {
    let (mut held, mut failed) = (false, false);
    for call in calls {
        if call.held + call.failed > MOST_PASSES {
            return None;
        }
        (held, failed) = (held || call.held > 0, failed || call.failed > 0);
    }
    (held != failed).then_some(held)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_branch_that_always_went_one_way_outside_a_loop_gets_a_hint() {
        let cases: [(&[(u32, u32)], _); 5] = [
            (&[(1, 0), (0, 0), (3, 0)], Some(true)),
            (&[(0, 2)], Some(false)),
            (&[(1, 0), (0, 1)], None),
            (&[(0, 0)], None),
            (&[(0, 1), (0, 500)], None),
        ];
        for (calls, expected) in cases {
            assert_eq!(verdict(calls.iter().map(|&(held, failed)| Tally { held, failed })), expected, "{calls:?}");
        }
    }
}

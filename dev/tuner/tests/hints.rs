//! Tuning adds hints to a module, and changes nothing else.

use std::collections::BTreeMap;

use toolweir_compiler::module::{Kind, bake};
use toolweir_settings::Settings;
use toolweir_toolchain::modules::{Modules, Profile};
use wasmparser::{KnownCustom, Operator, Parser, Payload};

fn tuned(kind: Kind) {
    let original = std::fs::read(Modules::get(Profile::Dev).unwrap().path(kind.name())).unwrap();
    let tuned = toolweir_tuner::tuned(&original, kind).unwrap();
    assert_eq!(standard_sections(&tuned), standard_sections(&original));

    // V8 reads hints only if they come before the code, and baking must leave them true.
    let (mut hints, mut function, mut matched) = (BTreeMap::new(), 0, 0);
    for payload in Parser::new(0).parse_all(&bake(&tuned, &Settings::default(), &[]).unwrap()) {
        match payload.unwrap() {
            Payload::ImportSection(imports) => function = imports.count(),
            Payload::CustomSection(section) => {
                let KnownCustom::BranchHints(functions) = section.as_known() else { continue };
                for hinted in functions.into_iter().map(Result::unwrap) {
                    let own = hinted.hints.into_iter().map(Result::unwrap);
                    hints.extend(own.map(|hint| ((hinted.func, hint.func_offset as usize), hint.taken)));
                }
            }
            Payload::CodeSectionEntry(body) => {
                for (operator, at) in body.get_operators_reader().unwrap().into_iter_with_offsets().map(Result::unwrap)
                {
                    let is_branch = matches!(operator, Operator::If { .. } | Operator::BrIf { .. });
                    matched += usize::from(is_branch && hints.contains_key(&(function, at - body.range().start)));
                }
                function += 1;
            }
            _ => {}
        }
    }
    assert!(matched > 300 && matched == hints.len(), "{matched} of {} hints are at a branch", hints.len());
    assert!(hints.values().any(|&taken| taken) && hints.values().any(|&taken| !taken));
}

fn standard_sections(module: &[u8]) -> Vec<&[u8]> {
    let sections = Parser::new(0).parse_all(module).filter_map(|payload| payload.unwrap().as_section());
    sections.filter(|(id, _)| *id != 0).map(|(_, range)| &module[range]).collect()
}

#[test]
fn the_small_modules_get_hints_at_their_branches() {
    [Kind::Guard, Kind::Router, Kind::OpenApi].into_iter().for_each(tuned);
}

#[test]
fn the_gateway_gets_hints_at_its_branches() {
    tuned(Kind::Gateway);
}

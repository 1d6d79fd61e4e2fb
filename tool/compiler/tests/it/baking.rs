//! Baking. That a host runs the result is tested with the real modules, against Envoy.

use toolweir_compiler::module::{BakeError, bake};
use toolweir_settings::{Host, Settings};
use wasm_encoder::{
    ConstExpr, DataCountSection, DataSection, ExportKind, ExportSection, GlobalSection, GlobalType, MemorySection,
    MemoryType, Module, ValType,
};
use wasmparser::{DataKind, Operator, Parser, Payload};

const TABLE: usize = 1024;

fn module(table_name: &str) -> Vec<u8> {
    let memory = MemoryType { minimum: 2, maximum: None, memory64: false, shared: false, page_size_log2: None };
    let (global, table) =
        (GlobalType { val_type: ValType::I32, mutable: false, shared: false }, ConstExpr::i32_const(TABLE as i32));
    let mut module = Module::new();
    module
        .section(MemorySection::new().memory(memory))
        .section(GlobalSection::new().global(global, &table))
        .section(ExportSection::new().export(table_name, ExportKind::Global, 0).export(
            "proxy_abi_version_0_2_1",
            ExportKind::Memory,
            0,
        ))
        .section(&DataCountSection { count: 1 })
        .section(DataSection::new().active(0, &table, [0; 16].into_iter().chain(*b"own data").collect::<Vec<_>>()));
    module.finish()
}

/// The memory that a module starts with, and its exports' names.
fn instantiate(module: &[u8]) -> (Vec<u8>, Vec<&str>) {
    let (mut memory, mut names) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload.unwrap() {
            Payload::MemorySection(all) => {
                memory.resize(all.into_iter().next().unwrap().unwrap().initial as usize * 65536, 0)
            }
            Payload::ExportSection(all) => names.extend(all.into_iter().map(|export| export.unwrap().name)),
            Payload::DataSection(all) => {
                for segment in all.into_iter().map(Result::unwrap) {
                    let DataKind::Active { offset_expr, .. } = segment.kind else { panic!() };
                    let Ok(Operator::I32Const { value }) = offset_expr.get_operators_reader().read() else { panic!() };
                    memory[value as usize..][..segment.data.len()].copy_from_slice(segment.data);
                }
            }
            _ => {}
        }
    }
    (memory, names)
}

#[test]
fn the_table_leads_to_the_settings_and_the_catalogue() {
    for length in [0, 1, 65536, 200_001] {
        let catalogue: Vec<u8> = (0..length).map(|n| n as u8).collect();
        let baked = bake(&module("TOOLWEIR_BAKED"), &Settings::default(), &catalogue).unwrap();
        let (memory, names) = instantiate(&baked);
        let word = |n: usize| u32::from_le_bytes(memory[TABLE + 4 * n..][..4].try_into().unwrap()) as usize;
        assert_eq!(serde_json::from_slice::<Settings>(&memory[word(0)..][..word(1)]).unwrap(), Settings::default());
        assert_eq!(memory[word(2)..][..word(3)], catalogue);
        assert!(word(0).min(word(2)) >= 2 * 65536, "the initial memory is the module's own");
        assert_eq!((&memory[TABLE + 16..][..8], names[1]), (&b"own data"[..], "proxy_abi_version_0_2_1"));
    }
}

#[test]
fn a_module_for_higress_has_only_its_abi_marker() {
    let baked = bake(&module("TOOLWEIR_BAKED"), &Settings { host: Host::Higress, ..Settings::default() }, &[]).unwrap();
    assert_eq!(instantiate(&baked).1, ["TOOLWEIR_BAKED", "proxy_abi_version_0_2_100"]);
}

#[test]
fn another_file_is_refused() {
    assert!(matches!(bake(&module("other"), &Settings::default(), &[]), Err(BakeError::Foreign(_))));
    assert!(matches!(bake(b"not wasm", &Settings::default(), &[]), Err(BakeError::Malformed(_))));
}

//! The floor for any wasm filter that judges a request: it fetches the headers and the body, and looks at neither.

use wasm_encoder::{
    BlockType, CodeSection, EntityType, ExportKind, ExportSection, Function, FunctionSection, ImportSection,
    InstructionSink, MemorySection, MemoryType, Module, TypeSection, ValType,
};

const IMPORTS: [(&str, usize); 2] = [("proxy_get_header_map_pairs", 3), ("proxy_get_buffer_bytes", 5)];
const GET_HEADERS: u32 = 0;
const GET_BODY: u32 = 1;

const REQUEST: i32 = 0;
const CONTINUE: i32 = 0;
const PAUSE: i32 = 1;

/// Where the host writes a pointer, a length, and the bytes themselves.
const POINTER: i32 = 8;
const LENGTH: i32 = 12;
const BYTES: i32 = 16;

/// A name, the number of parameters and of results, and a body.
type Export = (&'static str, usize, usize, fn(&mut InstructionSink));

const EXPORTS: [Export; 5] = [
    ("proxy_abi_version_0_2_1", 0, 0, |_| {}),
    ("proxy_on_context_create", 2, 0, |_| {}),
    ("proxy_on_memory_allocate", 1, 1, |code| _ = code.i32_const(BYTES)),
    ("proxy_on_request_headers", 3, 1, |code| _ = code.i32_const(PAUSE)),
    ("proxy_on_request_body", 3, 1, on_request_body),
];

fn on_request_body(code: &mut InstructionSink) {
    let (size, is_last) = (1, 2);
    code.local_get(is_last).i32_eqz().if_(BlockType::Empty).i32_const(PAUSE).return_().end();
    code.i32_const(REQUEST).i32_const(POINTER).i32_const(LENGTH).call(GET_HEADERS).drop();
    code.i32_const(REQUEST).i32_const(0).local_get(size).i32_const(POINTER).i32_const(LENGTH).call(GET_BODY).drop();
    code.i32_const(CONTINUE);
}

pub fn module() -> Vec<u8> {
    let (mut types, mut imports, mut functions) = (TypeSection::new(), ImportSection::new(), FunctionSection::new());
    let (mut memories, mut exports, mut bodies) = (MemorySection::new(), ExportSection::new(), CodeSection::new());

    // Every function gets a type of its own, so the two have the same index.
    let mut declare = |parameters: usize, results: usize| {
        types.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
        types.len() - 1
    };
    for (name, parameters) in IMPORTS {
        imports.import("env", name, EntityType::Function(declare(parameters, 1)));
    }
    for (name, parameters, results, write_body) in EXPORTS {
        let index = declare(parameters, results);
        let mut body = Function::new([]);
        write_body(&mut body.instructions());
        body.instructions().end();
        functions.function(index);
        exports.export(name, ExportKind::Func, index);
        bodies.function(&body);
    }
    memories.memory(MemoryType { minimum: 16, maximum: None, memory64: false, shared: false, page_size_log2: None });
    exports.export("memory", ExportKind::Memory, 0);

    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&memories).section(&exports).section(&bodies);
    module.finish()
}

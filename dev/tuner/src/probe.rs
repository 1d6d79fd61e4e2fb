//! A copy of a module that counts how each of its branches goes.

use std::ops::Range;

use anyhow::{Context, Result};
use wasm_encoder::{CodeSection, InstructionSink, MemArg, MemorySection, MemoryType, RawSection};
use wasmparser::{FunctionBody, Operator, Parser, Payload, TypeRef};

const PAGE: usize = 64 << 10;
/// Two counters of four bytes.
const BYTES_PER_BRANCH: usize = 8;

pub struct Probe {
    pub module: Vec<u8>,
    pub branches: Vec<Branch>,
    /// Where the counters start: just past the module's own initial memory.
    counters: usize,
}

/// An `if` or a `br_if` of the original module.
pub struct Branch {
    pub function: u32,
    /// From the start of the function's body.
    pub offset: u32,
    is_if: bool,
}

/// How often a branch's condition was true, and how often false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub held: u32,
    pub failed: u32,
}

impl Probe {
    pub fn new(original: &[u8]) -> Result<Self> {
        let payloads = Parser::new(0).parse_all(original).collect::<Result<Vec<_>, _>>()?;
        let mut probe = Self { module: Vec::new(), branches: Vec::new(), counters: 0 };
        let (mut code, mut imported, mut memory) = (CodeSection::new(), 0, None);
        for payload in &payloads {
            match payload {
                Payload::ImportSection(imports) => {
                    for import in imports.clone().into_imports() {
                        imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::MemorySection(memories) => {
                    memory = memories.clone().into_iter().next().transpose()?;
                    probe.counters = memory.map_or(0, |memory| memory.initial as usize * PAGE);
                }
                Payload::CodeSectionEntry(body) => {
                    let counting = probe.counting(original, imported + code.len(), body)?;
                    code.raw(&counting);
                }
                _ => {}
            }
        }
        memory.context("the module has no memory")?;
        let minimum = probe.span().end.div_ceil(PAGE) as u64;
        let memory = MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None };
        let mut out = wasm_encoder::Module::new();
        for payload in payloads {
            match (&payload, payload.as_section()) {
                (Payload::MemorySection(_), _) => out.section(MemorySection::new().memory(memory)),
                (Payload::CodeSectionStart { .. }, _) => out.section(&code),
                (_, Some((id, range))) => out.section(&RawSection { id, data: &original[range] }),
                (_, None) => continue,
            };
        }
        Ok(Self { module: out.finish(), ..probe })
    }

    /// The tally of each branch, from the memory of an instance.
    pub fn read<'a>(&'a self, memory: &'a [u8]) -> impl Iterator<Item = Tally> + 'a {
        let counters = memory[self.span()].as_chunks().0.as_chunks().0;
        self.branches.iter().zip(counters).map(|(branch, pair)| {
            let [reached, went_on] = pair.map(u32::from_le_bytes);
            let jumped = reached - went_on;
            if branch.is_if { Tally { held: went_on, failed: jumped } } else { Tally { held: jumped, failed: went_on } }
        })
    }

    fn span(&self) -> Range<usize> {
        self.counters..self.counters + self.branches.len() * BYTES_PER_BRANCH
    }

    /// A function's body with a counter before and after each branch.
    fn counting(&mut self, module: &[u8], function: u32, body: &FunctionBody<'_>) -> Result<Vec<u8>> {
        let (mut operators, start) = (body.get_operators_reader()?, body.range().start);
        let mut out = module[start..operators.original_position()].to_vec();
        while !operators.eof() {
            let (operator, at) = operators.read_with_offset()?;
            let bytes = &module[at..operators.original_position()];
            let is_if = matches!(operator, Operator::If { .. });
            if !is_if && !matches!(operator, Operator::BrIf { .. }) {
                out.extend(bytes);
                continue;
            }
            let address = self.span().end;
            self.branches.push(Branch { function, offset: (at - start) as u32, is_if });
            increment(&mut out, address);
            out.extend(bytes);
            increment(&mut out, address + BYTES_PER_BRANCH / 2);
        }
        Ok(out)
    }
}

fn increment(code: &mut Vec<u8>, address: usize) {
    let counter = MemArg { offset: address as u64, align: 2, memory_index: 0 };
    InstructionSink::new(code).i32_const(0).i32_const(0).i32_load(counter).i32_const(1).i32_add().i32_store(counter);
}

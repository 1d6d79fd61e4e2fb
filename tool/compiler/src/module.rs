//! Bakes settings and a catalogue into a built module, so that it needs no plugin config and parses no catalogue.
//!
//! A module exports the global `TOOLWEIR_BAKED`: the address of four little-endian words, which are the offset and
//! length of its settings and of its catalogue. The data goes past the end of the initial memory, which the
//! allocator never hands out, and the memory's minimum grows to cover it.

use toolweir_settings::{Host, Settings};
use wasm_encoder::{
    ConstExpr, DataCountSection, DataSection, Encode, MemorySection, MemoryType, RawSection, SectionId,
};
use wasmparser::{BinaryReaderError, ExportSectionReader, ExternalKind, Operator, Parser, Payload};

const BAKED_EXPORT: &str = "TOOLWEIR_BAKED";
const ENVOY_ABI: &str = "proxy_abi_version_0_2_1";
const HIGRESS_ABI: &str = "proxy_abi_version_0_2_100";
const PAGE: usize = 64 << 10;
/// Envoy gives a module 1 GiB, and requests need their share.
const MAX_BAKED: usize = 512 << 20;

/// The four modules, from the smallest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Guard,
    Router,
    OpenApi,
    Gateway,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Guard, Self::Router, Self::OpenApi, Self::Gateway];

    pub fn name(self) -> &'static str {
        match self {
            Self::Guard => "guard",
            Self::Router => "router",
            Self::OpenApi => "openapi",
            Self::Gateway => "gateway",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BakeError {
    #[error("the module is not valid WebAssembly: {0}")]
    Malformed(#[from] BinaryReaderError),
    #[error("the module is not one of toolweir's: it has no {0}")]
    Foreign(&'static str),
    #[error("the catalogue takes more than {} MiB; leave out some tools", MAX_BAKED >> 20)]
    TooLarge,
}

/// The same inputs give the same bytes. Settings for Higress make the module one that only Higress loads.
pub fn bake(module: &[u8], settings: &Settings, catalogue: &[u8]) -> Result<Vec<u8>, BakeError> {
    let on_higress = settings.host == Host::Higress;
    let settings = serde_json::to_vec(settings).expect("settings have only string keys");
    if settings.len() + catalogue.len() > MAX_BAKED {
        return Err(BakeError::TooLarge);
    }
    let Layout { table, free } = Layout::read(module)?;
    let settings_at = free + catalogue.len();
    let words = [settings_at, settings.len(), free, catalogue.len()].map(|word| (word as u32).to_le_bytes());
    let segments = [(table, words.as_flattened()), (free, catalogue), (settings_at, &settings)];
    let pages = (settings_at + settings.len()).div_ceil(PAGE) as u64;

    let mut out = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::MemorySection(_) => {
                let memory =
                    MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None };
                out.section(MemorySection::new().memory(memory));
            }
            Payload::ExportSection(exports) if on_higress => {
                out.section(&RawSection { id: SectionId::Export.into(), data: &with_higress_abi(exports)? });
            }
            Payload::DataCountSection { count, .. } => {
                out.section(&DataCountSection { count: count + segments.len() as u32 });
            }
            Payload::DataSection(existing) => {
                let mut data = DataSection::new();
                for segment in existing {
                    data.raw(&module[segment?.range]);
                }
                // Segments apply in order, so these win over the zeros that the table starts with.
                for (offset, bytes) in segments {
                    data.active(0, &ConstExpr::i32_const(offset as i32), bytes.iter().copied());
                }
                out.section(&data);
            }
            other => {
                if let Some((id, range)) = other.as_section() {
                    out.section(&RawSection { id, data: &module[range] });
                }
            }
        }
    }
    Ok(out.finish())
}

/// The export section with Higress's ABI marker, under which a request with held headers still gets its body.
fn with_higress_abi(exports: ExportSectionReader) -> Result<Vec<u8>, BakeError> {
    let mut section = Vec::new();
    exports.count().encode(&mut section);
    for export in exports {
        let export = export?;
        (if export.name == ENVOY_ABI { HIGRESS_ABI } else { export.name }).encode(&mut section);
        section.push(export.kind as u8);
        export.index.encode(&mut section);
    }
    Ok(section)
}

/// Addresses in the module's memory.
struct Layout {
    table: usize,
    /// The end of the initial memory.
    free: usize,
}

impl Layout {
    fn read(module: &[u8]) -> Result<Self, BakeError> {
        let (mut pages, mut globals, mut table, mut has_data) = (None, Vec::new(), None, false);
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::MemorySection(memories) => pages = memories.into_iter().next().transpose()?.map(|m| m.initial),
                Payload::GlobalSection(section) => globals = section.into_iter().collect::<Result<_, _>>()?,
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if (export.name, export.kind) == (BAKED_EXPORT, ExternalKind::Global) {
                            table = globals.get(export.index as usize).cloned();
                        }
                    }
                }
                Payload::DataSection(_) => has_data = true,
                _ => {}
            }
        }
        let address = table.map(|global| global.init_expr.get_operators_reader().read()).transpose()?;
        let Some(Operator::I32Const { value }) = address else { return Err(BakeError::Foreign(BAKED_EXPORT)) };
        let pages = pages.filter(|_| has_data).ok_or(BakeError::Foreign("initialised memory"))?;
        Ok(Self { table: value as usize, free: pages as usize * PAGE })
    }
}

//! What a tool's definition costs a model to read.

/// A rule of thumb. Each model's tokenizer counts differently.
pub const BYTES_PER_TOKEN: usize = 4;
/// Past this, a list costs more than a few searches would.
pub const TOKENS_WORTH_A_SEARCH: usize = 20_000;

pub fn tokens(definition: &str) -> usize {
    definition.len().div_ceil(BYTES_PER_TOKEN)
}

//! The one answer for what does not exist and for what the caller may not know of.

use toolweir_mcp::Refusal;
use toolweir_policy::Kind as ItemKind;

pub fn unknown(kind: ItemKind, name: &str) -> Refusal {
    match kind {
        ItemKind::Tool => Refusal::UnknownTool(name.to_owned()),
        ItemKind::Prompt => Refusal::unknown_prompt(name),
        ItemKind::Resource => Refusal::UnknownResource(name.to_owned()),
    }
}

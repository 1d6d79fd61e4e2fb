use serde::{Deserialize, Serialize};

/// The tools that find tools. The index and the embedding table are in the catalogue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// Whether `tools/list` leaves out every tool that is not pinned.
    pub only: bool,
    /// Names or globs.
    pub pinned: Vec<String>,
    /// For the tools of MCP backends: a name or glob, and more words to find those tools by.
    pub keywords: Vec<(String, Vec<String>)>,
}

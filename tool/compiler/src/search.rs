//! The compiler's part in tool search: its config, its checks, and the index that is baked in.

use schemars::JsonSchema;
use serde::Deserialize;
use toolweir_openapi::{Diagnostic, Shaping};
use toolweir_search::{Baked, Indexer, Table, ToolText, Vector, own_tools};
use toolweir_settings as settings;
use wildmatch::WildMatch;

use crate::Project;
use crate::config::suggestion;

const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchMode {
    /// List search_tools beside the other tools.
    Add,
    /// List only search_tools, call_tool, call_read_tool and the pinned tools.
    Only,
}

/// What a model makes of some tools. The compiler runs no model itself.
#[derive(Debug)]
pub struct Embeddings {
    /// An encoded [`Table`].
    pub table: Vec<u8>,
    /// For each of [`Project::search_texts`].
    pub meanings: Vec<Vector>,
}

/// The bytes that [`Baked::open`] reads.
pub fn bake_index(texts: &[ToolText], embeddings: Option<&Embeddings>) -> Vec<u8> {
    let (table, meanings) = embeddings.map_or((&[][..], &[][..]), |given| (&given.table, &given.meanings));
    let mut indexer = Indexer::new(Table::open(table));
    for (position, text) in texts.iter().enumerate() {
        indexer.push(text, meanings.get(position));
    }
    Baked::encode(table, &indexer.finish())
}

/// The model that a `search_model` key, or the lack of one, asks for.
pub fn chosen_model(key: Option<&str>) -> Option<&str> {
    Some(key.unwrap_or(DEFAULT_MODEL)).filter(|name| !name.eq_ignore_ascii_case("none"))
}

#[derive(Debug, thiserror::Error)]
#[error("search adds a tool `{0}`; give the backend's another `name`")]
pub(crate) struct NameTaken(String);

impl Project {
    /// A hub name, or a folder relative to the config.
    pub fn search_model(&self) -> Option<&str> {
        chosen_model(self.config.search_model.as_deref())
    }

    /// What search reads of each of [`Project::tools`].
    pub fn search_texts(&self) -> Vec<ToolText> {
        let text = |tool: &toolweir_openapi::Tool| {
            let definition = toolweir_json::scan_reply(tool.definition.as_bytes(), ToolText::SCAN_DEPTH);
            let keywords = tool.keywords.iter().chain(&tool.tags).chain([&tool.path]).map(String::as_str);
            ToolText::new(&tool.name, definition.expect("the compiler wrote it").root(), keywords)
        };
        self.tools().map(text).collect()
    }

    /// Whether the config or any of its endpoints asks for search.
    pub fn has_search(&self) -> bool {
        self.config.search.is_some() || self.config.endpoints.values().any(|own| self.search_of(own).is_some())
    }

    /// The index for the catalogue, if anything asks for search.
    pub(crate) fn search_index(&self) -> Result<Vec<u8>, Diagnostic> {
        if !self.has_search() {
            return Ok(Vec::new());
        }
        if self.search_model().is_some() && self.embeddings.is_none() {
            let (file, cause) = (&self.file, "no model can be run here; set `search_model: none`");
            let mode = self.config.search.as_ref();
            return Err(mode.map_or_else(|| Diagnostic::in_file(file, cause), |mode| mode.error(file, cause)));
        }
        Ok(bake_index(&self.search_texts(), self.embeddings.as_ref()))
    }

    pub(crate) fn search_settings(&self, mode: SearchMode) -> settings::Search {
        settings::Search {
            only: mode == SearchMode::Only,
            pinned: self.config.pinned.iter().map(|name| name.value.clone()).collect(),
            keywords: self.mcp_keywords(),
        }
    }

    /// Names or globs that may match an MCP server's tools, each with the keywords that it gives them.
    pub fn mcp_keywords(&self) -> Vec<(String, Vec<String>)> {
        let shaped = self.config.tools.iter().filter(|(key, shaping)| self.adds_mcp_keywords(key, shaping));
        shaped.map(|(key, shaping)| (key.value.clone(), shaping.keywords.clone())).collect()
    }

    /// Whether an entry of `tools` may give keywords to an MCP backend's tools.
    pub(crate) fn adds_mcp_keywords(&self, key: &str, shaping: &Shaping) -> bool {
        !shaping.keywords.is_empty() && self.may_name_mcp_tool(key)
    }

    /// An MCP server's tools are not known yet, but their prefix is.
    pub(crate) fn may_name_mcp_tool(&self, glob: &str) -> bool {
        let mut prefixes = self.config.backends.values().filter(|one| one.mcp.is_some()).map(|one| one.prefix());
        prefixes.any(|prefix| may_start_with(glob, prefix))
    }

    pub(crate) fn check_search(&self) -> Result<(), Diagnostic> {
        let names = || self.tools().map(|tool| tool.name.as_str());
        for pinned in &self.config.pinned {
            let glob = WildMatch::new(pinned);
            if !self.has_search() {
                return Err(pinned.error(&self.file, "`pinned` has no effect without `search: only`"));
            }
            if !self.may_name_mcp_tool(pinned) && !names().any(|name| glob.matches(name)) {
                let hint = suggestion(pinned, names()).unwrap_or_else(|| "`toolweir tools` lists them".to_owned());
                return Err(pinned.error(&self.file, format!("`{}` matches no tool; {hint}", pinned.value)));
            }
        }
        let Some(mode) = &self.config.search else { return Ok(()) };
        self.check_search_names(mode.value).map_err(|cause| mode.error(&self.file, cause))
    }

    pub(crate) fn check_search_names(&self, mode: SearchMode) -> Result<(), NameTaken> {
        let added = own_tools::added(mode == SearchMode::Only);
        match self.tools().find(|tool| added.iter().any(|(own, _)| *own == tool.name)) {
            Some(tool) => Err(NameTaken(tool.name.clone())),
            None => Ok(()),
        }
    }
}

/// Whether a glob may match a name that starts with `prefix`.
pub(crate) fn may_start_with(glob: &str, prefix: &str) -> bool {
    let literal = glob.split(['*', '?']).next().unwrap_or_default();
    literal.starts_with(prefix) || (literal != glob && prefix.starts_with(literal))
}

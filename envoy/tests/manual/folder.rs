//! The folder in which an example runs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;
use tempfile::TempDir;
use toolweir_testkit::net::Authority;
use toolweir_testkit::net::tokens;

use super::pages::{Block, Page};

pub const CONFIG: &str = "toolweir.yaml";
pub const DOCUMENT: &str = include_str!("files/openapi.yaml");

const BACKENDS: &str = "backends: { shop: { openapi: openapi.yaml, url: 'http://localhost:3000' } }\n";
const IDENTITY: &str =
    "identity: { issuer: 'https://idp.example.com', audience: shop, jwks: keys.json, tenant: org }\n";

/// Files by their paths, before they are written.
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    /// `toolweir.yaml` is the last config of the block's section up to it, or else one for `openapi.yaml`.
    pub fn for_block(page: &Page, block: &Block) -> Self {
        let authority = Authority::new("shop");
        let fixed = [
            ("openapi.yaml", DOCUMENT),
            ("mcp-server.yaml", include_str!("files/mcp-server.yaml")),
            ("queries.jsonl", include_str!("files/queries.jsonl")),
            ("teams/support.yaml", include_str!("files/support.yaml")),
            ("keys.json", &tokens::key_set().to_string()),
            ("pki/ca.pem", &authority.pem()),
            ("pki/gateway.pem", &authority.issue("gateway").0),
        ];
        let mut files = Self(fixed.map(|(path, text)| (path.into(), text.into())).into());
        for (path, named) in page.blocks.iter().filter_map(|other| Some((other.file_name()?, other))) {
            files.add_config(path, named.text.clone());
        }
        let earlier =
            page.blocks.iter().rev().filter(|other| other.section == block.section && other.line <= block.line);
        let config = { earlier }.find(|other| other.is_config() && other.file_name().is_none());
        files.add_config(CONFIG, config.map_or(BACKENDS.into(), completed));
        files
    }

    /// Whatever a config calls its documents, each is a copy of `openapi.yaml`.
    pub fn add_config(&mut self, path: &str, config: String) {
        for found in Regex::new(r"openapi: ([\w./-]+\.(yaml|json))").unwrap().captures_iter(&config) {
            self.0
                .entry(Path::new(path).with_file_name(&found[1]).display().to_string())
                .or_insert_with(|| DOCUMENT.into());
        }
        self.0.insert(path.into(), config);
    }

    pub fn write(&self, adapt: impl Fn(&str) -> String) -> Result<TempDir> {
        let folder = TempDir::new()?;
        for (path, text) in &self.0 {
            toolweir::files::write(&folder.path().join(path), adapt(text))?;
        }
        Ok(folder)
    }
}

/// A fragment gets the keys that its page takes for granted.
fn completed(config: &Block) -> String {
    let backends = if config.has_key("backends") || config.has_key("include") { "" } else { BACKENDS };
    let identity = if config.kind.ends_with("with-identity") { IDENTITY } else { "" };
    [&config.text, backends, identity].concat()
}

//! The filter's search, over the tools that a file gives.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use toolweir_compiler::Project;
use toolweir_compiler::search::{bake_index, chosen_model};
use toolweir_json::{Kind, Value, scan_reply};
use toolweir_local_host::Embedded;
use toolweir_search::{Baked, Keywords, ToolText, rank};

use super::{embeddings, folder_of};
use crate::files::Files;
use crate::project::Source;
use crate::stdio::Servers;
use crate::{embedded, listing};

pub struct Tool {
    pub name: String,
    /// As `tools/list` gives it.
    pub definition: String,
}

pub struct Searcher {
    pub tools: Vec<Tool>,
    index: Vec<u8>,
}

impl Searcher {
    /// `model` takes the place of the config's `search_model`.
    pub fn open(source: &Source, model: Option<&str>) -> Result<Self> {
        let files = Files::default();
        let bytes = source.read(&files)?;
        if let Ok(document) = scan_reply(encoding_rs::UTF_8.decode(&bytes).0.as_bytes(), 2) {
            // The result of a `tools/list`, or just its array.
            let list = document.root().get("tools").unwrap_or(document.root());
            if list.kind() == Kind::Array {
                return Self::of_list(list, chosen_model(model));
            }
        }
        Self::of_project(source.load_from(bytes, &files, None)?, model)
    }

    fn of_project(project: Project, model: Option<&str>) -> Result<Self> {
        let (model, base) = match model {
            Some(_) => (chosen_model(model), Path::new("")),
            None => (project.search_model(), folder_of(&project)),
        };
        let mut texts = project.search_texts();
        let embeddings = model.map(|model| embeddings(model, base, &texts)).transpose()?;
        let tools = project.tools().map(|tool| Tool { name: tool.name.clone(), definition: tool.definition.clone() });
        let (mut tools, keywords) = (tools.collect::<Vec<_>>(), Keywords::new(&project.mcp_keywords()));

        let compiled: HashSet<String> = tools.iter().map(|tool| tool.name.clone()).collect();
        for definition in
            served(project).context("cannot ask the MCP servers; search their saved tools/list instead")?
        {
            let (tool, text) = read(&definition, &keywords)?;
            if !compiled.contains(&tool.name) {
                tools.push(tool);
                texts.push(text);
            }
        }
        Ok(Self { tools, index: bake_index(&texts, embeddings.as_ref()) })
    }

    /// The transformer reads none of these tools, since in a gateway it cannot read an MCP server's.
    fn of_list(list: Value<'_>, model: Option<&str>) -> Result<Self> {
        let read = |(number, tool): (usize, Value<'_>)| {
            read(tool.raw(), &Keywords::default()).with_context(|| format!("tool {number} of the list"))
        };
        let (tools, texts): (Vec<_>, Vec<_>) = (1..).zip(list.items()).map(read).collect::<Result<_>>()?;
        let embeddings = model.map(|model| embeddings(model, Path::new(""), &[])).transpose()?;
        Ok(Self { tools, index: bake_index(&texts, embeddings.as_ref()) })
    }

    /// Best first.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&Tool> {
        let Baked { table, segment } = Baked::open(&self.index).expect("it was just baked");
        rank(query, table, &[&segment]).take(limit).map(|position| &self.tools[position]).collect()
    }
}

fn read(definition: &str, keywords: &Keywords) -> Result<(Tool, ToolText)> {
    let document = scan_reply(definition.as_bytes(), ToolText::SCAN_DEPTH)?;
    let name = document.root().get("name").and_then(Value::as_str).context("a tool has no name")?.into_owned();
    let text = ToolText::new(&name, document.root(), keywords.of(&name));
    // Indentation would count as tokens.
    let definition = serde_json::from_str::<serde_json::Value>(definition)?.to_string();
    Ok((Tool { name, definition }, text))
}

/// All that the gateway would list without search, if it has an MCP server to ask.
fn served(mut project: Project) -> Result<Vec<String>> {
    if project.config.backends.values().all(|backend| backend.mcp.is_none()) {
        return Ok(Vec::new());
    }
    // The whole list is wanted, not one caller's.
    (project.config.search, project.policy) = (None, None);
    project.keep_endpoint(None)?;
    let _servers = Servers::default().start_for(&mut project)?;
    let gateway = crate::project::link_in_process(project)?;
    let host = Embedded::start(embedded::live(&gateway)?, &gateway.topology)?;
    listing::definitions(&gateway.topology.path, |request| host.send(&request))
}

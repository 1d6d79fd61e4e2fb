//! Recall and tokens saved, on queries whose right tools are known.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toolweir_openapi::{BYTES_PER_TOKEN, tokens};
use toolweir_search::own_tools::{self, Search};

use super::searcher::Searcher;
use crate::wording::printable;

#[derive(Deserialize)]
pub struct Labelled {
    query: String,
    gold: Gold,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`gold` must be a tool's name or a list of names")]
enum Gold {
    One(String),
    Many(Vec<String>),
}

impl Labelled {
    /// Reads JSON Lines, or one JSON array.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let read = || -> Result<_> {
            let bytes = std::fs::read(path)?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            let queries: Vec<Self> = if text.trim_start().starts_with('[') {
                serde_json::from_str(&text)?
            } else {
                serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?
            };
            ensure!(!queries.is_empty(), "the file has no queries");
            Ok(queries)
        };
        read()
            .with_context(|| format!(r#"cannot read {} as lines of {{"query": TEXT, "gold": [TOOL]}}"#, path.display()))
    }

    fn gold(&self) -> BTreeSet<&str> {
        match &self.gold {
            Gold::One(name) => BTreeSet::from([name.as_str()]),
            Gold::Many(names) => names.iter().map(String::as_str).collect(),
        }
    }
}

#[derive(serde::Serialize)]
pub struct Evaluation<'a> {
    queries: usize,
    tools: usize,
    recall: Vec<Recall>,
    /// Of every definition.
    list_tokens: usize,
    /// Of search's own tools, and of the definitions in one result on average.
    search_tokens: usize,
    missed: Vec<Miss<'a>>,
}

/// The share of a query's gold tools in its top `at`, averaged over queries.
#[derive(serde::Serialize)]
struct Recall {
    at: usize,
    percent: f64,
}

#[derive(serde::Serialize)]
struct Miss<'a> {
    query: &'a str,
    tool: &'a str,
}

impl<'a> Evaluation<'a> {
    pub fn new(searcher: &Searcher, queries: &'a [Labelled], limit: usize) -> Result<Self> {
        let names: HashSet<&str> = searcher.tools.iter().map(|tool| tool.name.as_str()).collect();
        let depths = [1, 5].into_iter().filter(|&at| at < limit).chain([limit]);
        let mut recall: Vec<_> = depths.map(|at| Recall { at, percent: 0.0 }).collect();
        let (mut found_tokens, mut missed) = (0, Vec::new());
        for (number, labelled) in (1..).zip(queries) {
            let (query, gold) = (labelled.query.as_str(), labelled.gold());
            Search::new(query.into(), limit).with_context(|| format!("query {number}"))?;
            ensure!(!gold.is_empty(), "query {number} has no gold tool");
            if let Some(name) = gold.iter().find(|name| !names.contains(*name)) {
                bail!("query {number} has the gold tool `{}`, but there is no such tool", name.escape_debug());
            }
            let found = searcher.search(query, limit);
            found_tokens += found.iter().map(|tool| tokens(&tool.definition)).sum::<usize>();
            for &tool in &gold {
                let Some(place) = found.iter().position(|found| found.name == tool) else {
                    missed.push(Miss { query, tool });
                    continue;
                };
                let share = 100.0 / (gold.len() * queries.len()) as f64;
                recall.iter_mut().filter(|recall| place < recall.at).for_each(|recall| recall.percent += share);
            }
        }
        let own_tokens: usize = own_tools::added(true).iter().map(|(_, definition)| tokens(definition)).sum();
        Ok(Self {
            queries: queries.len(),
            tools: searcher.tools.len(),
            recall,
            list_tokens: searcher.tools.iter().map(|tool| tokens(&tool.definition)).sum(),
            search_tokens: own_tokens + found_tokens / queries.len(),
            missed,
        })
    }
}

impl fmt::Display for Evaluation<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MISSES_SHOWN: usize = 10;
        let Self { queries, tools, list_tokens, search_tokens, .. } = *self;
        writeln!(out, "{queries} queries over {tools} tools")?;
        for Recall { at, percent } in &self.recall {
            writeln!(out, "Recall@{at:<3} {percent:5.1}%")?;
        }
        write!(
            out,
            "Tokens at {BYTES_PER_TOKEN} bytes each: {list_tokens} for the list, {search_tokens} with one search"
        )?;
        match list_tokens.checked_sub(search_tokens) {
            Some(saved) => writeln!(out, ", {:.1}% saved", 100.0 * saved as f64 / list_tokens as f64)?,
            None => writeln!(out, ", so search saves none")?,
        }
        for Miss { query, tool } in self.missed.iter().take(MISSES_SHOWN) {
            writeln!(out, "missed {tool}: {:.80}", printable(query))?;
        }
        match self.missed.len().saturating_sub(MISSES_SHOWN) {
            0 => Ok(()),
            more => writeln!(out, "and {more} more misses, which --json lists"),
        }
    }
}

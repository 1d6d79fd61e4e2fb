//! The Overlay file that `enrich` writes. It grows by one action per tool, so it is also the record of what is done.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toolweir_openapi::Tool;

const HEADER: &str = "\
# A language model wrote these actions. Review them before you use the file.
overlay: 1.0.0
info:
  title: Descriptions and keywords for tool search
  version: 1.0.0
actions:
";

pub struct Overlay {
    path: PathBuf,
    targets: HashSet<String>,
    /// What must be written before the next action.
    opening: &'static str,
}

#[derive(Deserialize)]
struct Contents {
    actions: Vec<Action>,
}

#[derive(Deserialize)]
struct Action {
    target: String,
}

impl Overlay {
    /// Creates nothing until there is an action to add.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let opening = if bytes.is_empty() { HEADER } else { "\n" };
        // The file may have been edited since, so see that one more action would land in its list.
        let grown = [&bytes, opening.as_bytes(), action("$", &json!({})).as_bytes()].concat();
        let unfit =
            || format!("{} is not an overlay that `enrich` can add to; name another with --out", path.display());
        let options = serde_saphyr::options! { budget: None };
        let Contents { actions } = serde_saphyr::from_slice_with_options(&grown, options).ok().with_context(unfit)?;
        ensure!(actions.last().is_some_and(|last| last.target == "$"), unfit());
        Ok(Self { path: path.to_owned(), targets: actions.into_iter().map(|action| action.target).collect(), opening })
    }

    pub fn covers(&self, tool: &Tool) -> bool {
        self.targets.contains(&target(tool))
    }

    /// One write, so that an interruption leaves whole actions.
    pub fn add(&mut self, tool: &Tool, update: &Value) -> Result<()> {
        let text = [std::mem::take(&mut self.opening), &action(&target(tool), update)].concat();
        let file = OpenOptions::new().create(true).append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// JSON values are YAML too, and need no thought about quoting.
fn action(target: &str, update: &Value) -> String {
    let members = update.as_object().into_iter().flatten().map(|(key, value)| format!("    {key}: {value}\n"));
    format!("- target: {}\n  update:\n{}", json!(target), members.collect::<String>()).replace(is_unprintable, " ")
}

fn is_unprintable(c: char) -> bool {
    c.is_control() && c != '\n'
}

/// A JSONPath to the operation.
fn target(tool: &Tool) -> String {
    let keys = tool.location.iter().map(|key| format!("['{}']", key.replace('\\', r"\\").replace('\'', r"\'")));
    format!("${}", keys.collect::<String>())
}

//! Tool search outside the filter: getting the model, and trying queries.

pub mod evaluation;
pub mod searcher;

use std::path::Path;

use anyhow::{Context, Result};
use toolweir_compiler::search::Embeddings;
use toolweir_compiler::{Location, Project};
use toolweir_search::ToolText;
use toolweir_search_model::{Hub, Model};

/// Runs the config's model over its tools, as linking needs when the config asks for search.
pub fn embed(project: &mut Project) -> Result<()> {
    if let Some(model) = project.search_model().filter(|_| project.has_search()) {
        project.embeddings = Some(embeddings(model, folder_of(project), &project.search_texts())?);
    }
    Ok(())
}

fn folder_of(project: &Project) -> &Path {
    match &project.file {
        Location::File(path) => path.parent().unwrap_or(path),
        Location::Url(_) => Path::new(""),
    }
}

/// `model` is a folder under `base`, or else a name on the hub.
fn embeddings(model: &str, base: &Path, texts: &[ToolText]) -> Result<Embeddings> {
    let run = || -> Result<_> {
        let (cache, local) = (toolweir_system::cache::folder()?, base.join(model));
        let folder = if local.is_dir() { local } else { Hub::from_environment().fetch(model, &cache)? };
        let model = Model::open(&folder, &cache)?;
        let meanings = model.read(&texts.iter().map(ToolText::passage).collect::<Vec<_>>())?;
        Ok(Embeddings { table: model.into_table(), meanings })
    };
    run().with_context(|| format!("cannot use the search model `{model}` (`search_model: none` searches without one)"))
}

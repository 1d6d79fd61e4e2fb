//! Merges the files that `include` names into a config.

use std::fmt::Display;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use toolweir_openapi::{Diagnostic, Location, Sources};
use wildmatch::WildMatch;

use crate::Project;
use crate::config::{Config, Located, Part, parse};

impl Config {
    /// `file` is the config's own.
    pub(crate) fn merge_included(&mut self, file: &Location, sources: &dyn Sources) -> Result<(), Diagnostic> {
        let Some(include) = self.include.take() else { return Ok(()) };
        for written in include.iter() {
            let unread = |place: &Location, cause| include.error(file, format!("`include`: {place}: {cause}"));
            let place = Location::new(written, include.folder(file));
            let paths = match &place {
                // As with the config itself, whoever writes it decides which secrets go to which host.
                Location::Url(_) => return Err(unread(&place, "only local files can be included".into())),
                Location::File(path) if is_config(path) => vec![path.clone()],
                Location::File(folder) => {
                    let mut paths = sources.list(folder).map_err(|cause| unread(&place, cause.to_string()))?;
                    paths.retain(|path| is_config(path));
                    paths.sort();
                    paths
                }
            };
            for other in paths.into_iter().map(Location::File).filter(|other| other != file) {
                let bytes = sources.read(&other).map_err(|cause| unread(&other, cause.to_string()))?;
                // A team may keep its documents beside its file.
                if other == place || !toolweir_openapi::is_document(&bytes) {
                    self.merge(file, Arc::new(other), &bytes)?;
                }
            }
        }
        Ok(())
    }

    fn merge(&mut self, file: &Location, other: Arc<Location>, bytes: &[u8]) -> Result<(), Diagnostic> {
        let Part { backends, endpoints, tools, handles } = parse::<Option<Part>>(&other, bytes)?.unwrap_or_default();
        let files = (file, &other);
        join(&mut self.backends, backends, "the backend", files)?;
        join(&mut self.endpoints, endpoints, "the endpoint", files)?;
        join(&mut self.tools, tools, "the entry of `tools`", files)?;
        join(&mut self.handles, handles, "the handle", files)
    }
}

/// Hidden files are those of editors, and of a mounted ConfigMap.
fn is_config(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let has_extension = |known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
    !is_hidden && ["yaml", "yml", "json"].into_iter().any(has_extension)
}

fn join<K: Hash + Eq + Display, V>(
    all: &mut IndexMap<Located<K>, V>,
    more: IndexMap<Located<K>, V>,
    what: &str,
    (file, other): (&Location, &Arc<Location>),
) -> Result<(), Diagnostic> {
    for (key, value) in more {
        let key = Located { included: Some(Arc::clone(other)), ..key };
        if let Some((first, _)) = all.get_key_value(&key) {
            return Err(key.error(file, format!("{what} `{}` is also defined at {}", key.value, first.place(file))));
        }
        all.insert(key, value);
    }
    Ok(())
}

impl Project {
    /// One team's glob must not change another team's tools.
    pub(crate) fn check_included_shaping(&self) -> Result<(), Diagnostic> {
        for key in self.config.tools.keys().filter(|key| key.included.is_some()) {
            let glob = WildMatch::new(key);
            let others = self.backend_tools().filter(|(backend, _)| backend.included != key.included);
            if let Some((backend, tool)) = { others }.find(|(_, tool)| glob.matches(&tool.name)) {
                let (written, owner) = (&key.value, backend.place(&self.file));
                let cause = format!("`{written}` matches `{}`, a tool of another file's backend ({owner})", tool.name);
                return Err(key.error(&self.file, cause));
            }
        }
        Ok(())
    }
}

//! A config with its OpenAPI documents compiled and its names checked.

use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use toolweir_openapi::{Diagnostic, Location, Options, Service, Sources, Tool};

use crate::Cache;
use crate::config::{Backend, Config, HttpUrl, Located, Name, position_of};
use crate::topology::Tls;

#[derive(Debug)]
pub struct Project {
    pub file: Location,
    pub config: Config,
    /// In the order of the config's backends. An MCP backend has none.
    pub services: Vec<Option<Service>>,
    /// Less what linking adds: the backends, and the name under which the proxy leaves a token's payload.
    pub policy: Option<toolweir_policy::Policy>,
    pub(crate) key_sets: Vec<crate::policy::KeySet>,
    /// In the order of the config's backends.
    pub(crate) tls: Vec<Option<Tls>>,
    pub(crate) state: toolweir_state::Settings,
    /// To be set before linking, if the config asks for search with a model.
    pub embeddings: Option<crate::search::Embeddings>,
}

impl Project {
    /// Loads the `bytes` of `file`: a config, or an OpenAPI document as the only backend of one, served at `url`.
    pub fn load(
        file: Location,
        bytes: Vec<u8>,
        url: Option<HttpUrl>,
        sources: &dyn Sources,
    ) -> Result<Self, Diagnostic> {
        Self::load_cached(file, bytes, url, sources, None)
    }

    /// As [`load`](Self::load). A document that `cache` has is compiled only if something that it depends on has changed.
    pub fn load_cached(
        file: Location,
        bytes: Vec<u8>,
        url: Option<HttpUrl>,
        sources: &dyn Sources,
        mut cache: Option<&mut Cache>,
    ) -> Result<Self, Diagnostic> {
        if toolweir_openapi::is_document(&bytes) {
            let sources = AlreadyRead { location: &file, bytes: Cell::new(Some(bytes)), others: sources };
            return Self::of_document(&file, url, &sources);
        }
        let or_stranger = |error| Config::wrong_kind_of_file(&file, &bytes).unwrap_or(error);
        let mut config = Config::parse(&file, &bytes).map_err(or_stranger)?;
        let folder = match &file {
            _ if url.is_some() => {
                return Err(Diagnostic::in_file(
                    file,
                    "--url is for an OpenAPI document; here, set the backend's `url`",
                ));
            }
            // A config decides which secrets go to which host, so it has to be one that the user can see.
            Location::Url(_) => return Err(Diagnostic::in_file(file, "a config must be a local file")),
            Location::File(path) => path.parent().unwrap_or(Path::new("")),
        };
        config.merge_included(&file, sources)?;
        check_backends(&file, &config).map_err(or_stranger)?;
        let (mut services, mut tls) = (Vec::new(), Vec::new());
        for (name, backend) in &config.backends {
            let folder = name.folder(&file);
            let compile = |written: &String| {
                let (document, options) = (Location::new(written, folder), options(&config, name, backend, folder));
                match &mut cache {
                    Some(cache) => cache.compile(name, document, options, sources),
                    None => toolweir_openapi::compile(&document, &options, sources),
                }
            };
            let place = |error| place(error, &config, name, (&file, &bytes), sources);
            services.push(backend.openapi.as_ref().map(compile).transpose().map_err(place)?);
            let own = backend.tls.as_ref().map(|written| crate::tls::compile(written, folder, sources)).transpose();
            tls.push(own.map_err(|cause| name.error(&file, format!("backend `{}`: {cause}", name.value)))?);
        }
        let folder = folder.to_owned();
        let mut project = Self {
            file,
            config,
            services,
            tls,
            policy: None,
            key_sets: Vec::new(),
            state: Default::default(),
            embeddings: None,
        };
        project.check_included_shaping()?;
        project.check_shaping()?;
        project.check_tool_names()?;
        project.check_search()?;
        project.check_toolsets()?;
        project.resolve_state()?;
        project.compile_policy(&folder, sources)?;
        Ok(project)
    }

    fn of_document(file: &Location, url: Option<HttpUrl>, sources: &dyn Sources) -> Result<Self, Diagnostic> {
        let backend = Backend { openapi: Some(file.to_string()), url, ..Backend::default() };
        let mut config = Config::default();
        let options = Options { url: backend.url.as_ref().map(HttpUrl::to_string), ..Options::default() };
        let service = toolweir_openapi::compile(file, &options, sources)?;
        let name = service.title.as_deref().and_then(Name::from_words).or_else(|| Name::from_words("api"));
        config.backends.insert(name.expect("`api` is a name").into(), backend);
        Ok(Self {
            file: file.clone(),
            config,
            services: vec![Some(service)],
            tls: vec![None],
            policy: None,
            key_sets: Vec::new(),
            state: Default::default(),
            embeddings: None,
        })
    }

    /// The tools of the OpenAPI backends, in the order of `tools/list`.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.services.iter().flatten().flat_map(|service| &service.tools)
    }

    /// Each of [`tools`](Self::tools), with the name of its backend.
    pub(crate) fn backend_tools(&self) -> impl Iterator<Item = (&Located<Name>, &Tool)> {
        let services = self.config.backends.keys().zip(&self.services);
        services.flat_map(|(name, service)| service.iter().flat_map(|own| &own.tools).map(move |tool| (name, tool)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.services.iter().flatten().flat_map(|service| &service.warnings)
    }

    fn check_tool_names(&self) -> Result<(), Diagnostic> {
        let mut owners = HashMap::new();
        for (backend, Tool { name, .. }) in self.backend_tools() {
            if let Some(owner) = owners.insert(name, backend) {
                let owner = named_beside(owner, backend, &self.file);
                let clash = format!("backends {owner} and `{}` both have a tool `{name}`", backend.value);
                return Err(backend.error(&self.file, format!("{clash}; give one of them a `prefix`")));
            }
        }
        Ok(())
    }
}

/// Gives an error that has no line in a document the line of its setting, or else of its backend.
fn place(
    error: Diagnostic,
    config: &Config,
    backend: &Located<Name>,
    (file, bytes): (&Location, &[u8]),
    sources: &dyn Sources,
) -> Diagnostic {
    let keys: Vec<_> = error.setting.iter().map(String::as_str).collect();
    let (included, keys, placed) = match keys[..] {
        [] if error.position.is_some() => return error,
        [] => return backend.error(file, format!("backend `{}`: {error}", backend.value)),
        ["tools", entry, ..] if let Some(key) = config.tools.keys().find(|key| key.value == entry) => {
            (&key.included, keys, key.error(file, &error.cause))
        }
        _ => {
            let placed = backend.error(file, format!("backend `{}`: {}", backend.value, error.cause));
            (&backend.included, [&["backends", &backend.value], &keys[..]].concat(), placed)
        }
    };
    let included = included.as_ref().map(|other| sources.read(other).unwrap_or_default());
    Diagnostic { position: position_of(included.as_deref().unwrap_or(bytes), &keys).or(placed.position), ..placed }
}

fn check_backends(file: &Location, config: &Config) -> Result<(), Diagnostic> {
    if config.backends.is_empty() {
        return Err(Diagnostic::in_file(file, "`backends` is empty or missing"));
    }
    let mut mcp_prefixes = HashMap::new();
    for (name, backend) in &config.backends {
        let fault = match (&backend.openapi, &backend.mcp, backend.openapi_only_key()) {
            (Some(_), Some(_), _) => "has both `openapi` and `mcp`; make it two backends".to_owned(),
            (None, None, _) => "needs `openapi` (a REST service's document) or `mcp` (an MCP server's URL)".to_owned(),
            (None, Some(_), Some(key)) => format!("is an MCP server, and `{key}` is for OpenAPI backends"),
            (None, Some(_), None) => match mcp_prefixes.insert(backend.prefix(), name) {
                Some(other) => {
                    format!("needs a `prefix` that tells its tools from those of {}", named_beside(other, name, file))
                }
                None => continue,
            },
            (Some(_), None, _) => continue,
        };
        return Err(name.error(file, format!("backend `{}` {fault}", &*name.value)));
    }
    Ok(())
}

/// A backend's name for an error about `other`, with its place if that is in another file.
fn named_beside(backend: &Located<Name>, other: &Located<Name>, file: &Location) -> String {
    let place = (backend.included != other.included).then(|| format!(" ({})", backend.place(file)));
    format!("`{}`{}", backend.value, place.unwrap_or_default())
}

fn options(config: &Config, name: &Located<Name>, backend: &Backend, folder: &Path) -> Options {
    let shaping = config.tools.iter().filter(|(key, _)| key.included.is_none() || key.included == name.included);
    Options {
        url: backend.url.as_ref().map(HttpUrl::to_string),
        prefix: backend.prefix().to_owned(),
        overlays: backend.overlays.iter().map(|overlay| Location::new(overlay, folder)).collect(),
        server_variables: backend.server_variables.clone(),
        include: backend.include.clone(),
        exclude: backend.exclude.clone(),
        output_schema: backend.output_schema,
        fetch_refs: backend.fetch_refs,
        credentials: backend.planned_credentials().cloned(),
        tools: shaping.map(|(key, shaping)| (key.value.clone(), shaping.clone())).collect(),
    }
}

/// Hands over a file that is already in memory, so that a pipe or a URL is read only once.
struct AlreadyRead<'a> {
    location: &'a Location,
    bytes: Cell<Option<Vec<u8>>>,
    others: &'a dyn Sources,
}

impl Sources for AlreadyRead<'_> {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let held = (location == self.location).then(|| self.bytes.take()).flatten();
        held.map_or_else(|| self.others.read(location), Ok)
    }
}

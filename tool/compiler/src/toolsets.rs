//! Compiles and checks `endpoints` and `disabled`.

use toolweir_openapi::{Diagnostic, Tool};
use toolweir_policy::Globs;
use toolweir_settings::{self as settings, Disabled};
use wildmatch::WildMatch;

use crate::Project;
use crate::config::{Endpoint, EndpointSearch, HttpUrl, hint};
use crate::policy::{PolicyError, check_scopes};
use crate::search::{NameTaken, SearchMode, may_start_with};

/// What can be wrong with an endpoint, or with `disabled`.
#[derive(Debug, thiserror::Error)]
enum ToolsetError {
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Search(#[from] NameTaken),
    #[error("`endpoints` takes the place of `path`; give one of them")]
    BesidePath,
    #[error("the identity's `resource` is the URL of one endpoint; give each endpoint its own")]
    SharedResource,
    #[error("`resource` and `scopes` need an `identity` with an `issuer`")]
    NeedsIssuer,
    #[error("`pinned` has no effect without `search: only`")]
    PinnedWithoutSearch,
}

impl Project {
    /// Leaves only the endpoint at `path`. With no path, one endpoint has every tool.
    pub fn keep_endpoint(&mut self, path: Option<&str>) -> Result<(), Diagnostic> {
        let endpoints = &mut self.config.endpoints;
        let all: Vec<_> = endpoints.keys().map(|own| own.0.clone()).collect();
        endpoints.retain(|own, _| Some(&*own.0) == path);
        let cause = match path.filter(|_| endpoints.is_empty()) {
            None => return Ok(()),
            Some(_) if all.is_empty() => "there are no `endpoints` to choose from".to_owned(),
            Some(path) => format!("`{path}` is not among `endpoints`: {}", all.join(", ")),
        };
        Err(Diagnostic::in_file(&self.file, cause))
    }

    /// The tools of OpenAPI backends that are not switched off, and that the [kept](Self::keep_endpoint) endpoint has.
    pub fn offered_tools(&self) -> impl Iterator<Item = &Tool> {
        let (endpoint, disabled) = (self.config.endpoints.values().next(), self.link_disabled());
        let chosen = endpoint.and_then(|endpoint| Some(Globs::of(endpoint.tools.as_ref()?.iter())));
        let excluded = Globs::of(endpoint.iter().flat_map(|endpoint| endpoint.exclude.iter()).chain(&disabled.tools));
        let is_offered = move |backend: &str, name: &str| {
            endpoint.is_none_or(|endpoint| allows(endpoint, backend))
                && !disabled.backends.iter().any(|off| off == backend)
                && chosen.as_ref().is_none_or(|chosen| chosen.matches(name))
                && !excluded.matches(name)
        };
        self.backend_tools().filter(move |(backend, tool)| is_offered(backend, &tool.name)).map(|(_, tool)| tool)
    }

    pub(crate) fn check_toolsets(&self) -> Result<(), Diagnostic> {
        let Self { file, config, .. } = self;
        for (path, endpoint) in &config.endpoints {
            self.check_endpoint(endpoint)
                .map_err(|cause| path.error(file, format!("endpoint `{}`: {cause}", path.0)))?;
        }
        let Some(disabled) = &config.disabled else { return Ok(()) };
        let checked = self.check_backends(&disabled.backends);
        let checked = checked.and_then(|()| self.check_globs(&disabled.tools, &Endpoint::default()));
        checked.map_err(|cause| disabled.error(file, format!("`disabled`: {cause}")))
    }

    fn check_endpoint(&self, endpoint: &Endpoint) -> Result<(), ToolsetError> {
        let (config, identity) = (&self.config, self.config.identity.as_deref());
        let has_tokens = identity.is_some_and(|identity| identity.issuer.is_some() || !identity.issuers.is_empty());
        let fault = match endpoint {
            _ if config.path.is_some() => ToolsetError::BesidePath,
            _ if config.endpoints.len() > 1 && identity.is_some_and(|identity| identity.resource.is_some()) => {
                ToolsetError::SharedResource
            }
            Endpoint { resource: Some(_), .. } | Endpoint { scopes: Some(_), .. } if !has_tokens => {
                ToolsetError::NeedsIssuer
            }
            Endpoint { pinned: Some(_), .. } if self.search_of(endpoint) != Some(SearchMode::Only) => {
                ToolsetError::PinnedWithoutSearch
            }
            _ => {
                self.check_backends(endpoint.backends.as_deref().unwrap_or_default())?;
                check_scopes(endpoint.scopes.as_deref().unwrap_or_default())?;
                for globs in endpoint.tools.iter().chain([&endpoint.exclude]).chain(&endpoint.pinned) {
                    self.check_globs(globs, endpoint)?;
                }
                return self.search_of(endpoint).map_or(Ok(()), |mode| Ok(self.check_search_names(mode)?));
            }
        };
        Err(fault)
    }

    fn check_backends(&self, names: &[String]) -> Result<(), ToolsetError> {
        let known = || self.config.backends.keys().map(|name| &*name.value);
        let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) else { return Ok(()) };
        Err(PolicyError::UnknownBackend { name: name.clone(), hint: hint(name, known()) }.into())
    }

    fn check_globs(&self, globs: &[String], endpoint: &Endpoint) -> Result<(), ToolsetError> {
        let tools = self.backend_tools().filter(|(backend, _)| allows(endpoint, backend));
        let names: Vec<_> = tools.map(|(_, tool)| tool.name.as_str()).collect();
        let is_idle = |glob: &&String| {
            let matcher = WildMatch::new(glob);
            self.servers_of(endpoint).all(|(_, prefix)| !may_start_with(glob, prefix))
                && !names.iter().any(|name| name == glob || matcher.matches(name))
        };
        let Some(glob) = globs.iter().find(is_idle) else { return Ok(()) };
        Err(PolicyError::NoMatchingTool { glob: glob.clone(), hint: hint(glob, names.iter().copied()) }.into())
    }

    /// The name and prefix of each MCP server that an endpoint's `backends` allows.
    fn servers_of<'a>(&'a self, endpoint: &'a Endpoint) -> impl Iterator<Item = (&'a str, &'a str)> {
        let servers = self.config.backends.iter().filter(|(name, one)| one.mcp.is_some() && allows(endpoint, name));
        servers.map(|(name, backend)| (&*name.value, backend.prefix()))
    }

    pub fn search_of(&self, endpoint: &Endpoint) -> Option<SearchMode> {
        match endpoint.search {
            None => self.config.search.as_deref().copied(),
            Some(EndpointSearch::Off) => None,
            Some(EndpointSearch::Add) => Some(SearchMode::Add),
            Some(EndpointSearch::Only) => Some(SearchMode::Only),
        }
    }

    pub(crate) fn link_endpoints(&self) -> Vec<settings::Endpoint> {
        let link = |path: &str, endpoint: &Endpoint| {
            let only_tools = endpoint.tools.is_some() && endpoint.backends.is_none();
            // A server that can have none of the tools is not asked, so its failure cannot slow this endpoint.
            let is_idle = |prefix| {
                only_tools
                    && !endpoint.tools.iter().flat_map(|tools| tools.iter()).any(|glob| may_start_with(glob, prefix))
            };
            let backends = self.config.backends.iter();
            let backends =
                backends.filter(|(name, one)| allows(endpoint, name) && !(one.mcp.is_some() && is_idle(one.prefix())));
            let search = self.search_of(endpoint).map(|mode| {
                let shared = self.search_settings(mode);
                settings::Search { pinned: endpoint.pinned.as_deref().map_or(shared.pinned, <[_]>::to_vec), ..shared }
            });
            settings::Endpoint {
                path: path.to_owned(),
                backends: backends.map(|(name, _)| name.value.to_string()).collect(),
                tools: endpoint.tools.as_deref().map(<[_]>::to_vec),
                exclude: endpoint.exclude.to_vec(),
                only_tools,
                instructions: endpoint.instructions.clone(),
                search,
                resource: endpoint.resource.as_ref().map(HttpUrl::to_string),
                scopes: endpoint.scopes.as_deref().map(<[_]>::to_vec),
            }
        };
        self.config.endpoints.iter().map(|(path, endpoint)| link(&path.0, endpoint)).collect()
    }

    pub(crate) fn link_disabled(&self) -> Disabled {
        let written = self.config.disabled.as_deref();
        written
            .map_or_else(Disabled::default, |own| Disabled { tools: own.tools.clone(), backends: own.backends.clone() })
    }
}

fn allows(endpoint: &Endpoint, backend: &str) -> bool {
    endpoint.backends.as_ref().is_none_or(|names| names.iter().any(|name| name == backend))
}

//! What is on offer at a request's path: an endpoint's choice of tools, less what is switched off.
//!
//! A gateway with one endpoint and nothing switched off has no toolset, and offers everything.

use toolweir_mcp::{Refusal, method};
use toolweir_policy::Globs;
use toolweir_settings::Endpoint;

use crate::answer::{Barred, Failure};
use crate::request::{Request, Visit};
use crate::runtime::LogLevel;
use crate::trail::Ending;
use crate::worker::Worker;

pub struct Toolset {
    /// Among the settings' endpoints.
    pub position: usize,
    /// Absent where the settings have no endpoints.
    pub endpoint: Option<Endpoint>,
    /// Whether it reaches each of the settings' backends.
    backends: Vec<bool>,
    tools: Option<Globs>,
    excluded: Globs,
}

impl Toolset {
    /// Gives the worker its toolsets.
    pub fn install(worker: &Worker, endpoints: Vec<Endpoint>) {
        let (backends, disabled) = (&worker.settings.backends, &worker.settings.disabled);
        // No error, since the same plugin config has to go on working when a module is rolled back.
        for name in disabled.backends.iter().filter(|name| backends.iter().all(|backend| backend.name != **name)) {
            worker.log(LogLevel::Warning, &["`disabled` names a backend that this module lacks: ", name].concat());
        }
        let toolset = |(position, endpoint): (usize, Option<Endpoint>)| {
            let reaches = |name: &String| {
                !disabled.backends.contains(name) && endpoint.as_ref().is_none_or(|own| own.backends.contains(name))
            };
            Self {
                position,
                backends: backends.iter().map(|backend| reaches(&backend.name)).collect(),
                tools: endpoint.as_ref().and_then(|own| own.tools.as_ref()).map(Globs::of),
                excluded: Globs::of(endpoint.iter().flat_map(|own| &own.exclude).chain(&disabled.tools)),
                endpoint,
            }
        };
        let whole = (endpoints.is_empty() && !disabled.is_empty()).then_some(None);
        worker.toolsets.get_or_init(|| endpoints.into_iter().map(Some).chain(whole).enumerate().map(toolset).collect());
    }

    /// The toolset of the endpoint that has exactly the request's path.
    pub fn at_path(visit: Visit<'_>) -> Option<&Self> {
        let toolsets = visit.worker.toolsets.get()?;
        let path = visit.headers().get(":path")?.split(|&byte| byte == b'?').next()?;
        toolsets.iter().find(|toolset| toolset.endpoint.as_ref().is_some_and(|own| own.path.as_bytes() == path))
    }

    /// The settings' `path` is the first endpoint's, whatever a plugin config makes it.
    #[inline]
    pub fn of(visit: Visit<'_>) -> Option<&Self> {
        let first = visit.worker.toolsets.get()?.first()?;
        Some(Self::at_path(visit).unwrap_or(first))
    }

    /// Whether a request may reach the backend at this position.
    #[inline]
    pub fn reaches(visit: Visit<'_>, backend: usize) -> bool {
        Self::of(visit).is_none_or(|toolset| toolset.has_backend(backend))
    }

    pub fn has_only_tools(visit: Visit<'_>) -> bool {
        Self::of(visit).and_then(|toolset| toolset.endpoint.as_ref()).is_some_and(|own| own.only_tools)
    }

    /// A transparent backend is the whole endpoint, so nothing can be answered while it is off.
    pub fn require_transparent(visit: Visit<'_>) -> Result<(), Failure> {
        if Self::reaches(visit, 0) {
            return Ok(());
        }
        Err(Barred::new(Ending::Denied, 503, "The server is switched off at the gateway".into()).into())
    }

    pub fn has_tool(&self, name: &str, backend: usize) -> bool {
        self.has_backend(backend)
            && self.tools.as_ref().is_none_or(|tools| tools.matches(name))
            && !self.excluded.matches(name)
    }

    /// Answers a call of a tool that is not on offer as if there were none. `owner` gives a tool's backend.
    pub fn admit(&self, request: &Request<'_>, owner: impl FnOnce(&str) -> Option<usize>) -> Result<(), Refusal> {
        if request.message.method != method::TOOLS_CALL {
            return Ok(());
        }
        let name = crate::endpoint::called_tool(request)?;
        if owner(name).is_none_or(|backend| self.has_tool(name, backend)) {
            return Ok(());
        }
        request.visit.trail().note("reason", "the tool is switched off, or not on this endpoint");
        Err(Refusal::UnknownTool(name.to_owned()))
    }

    fn has_backend(&self, position: usize) -> bool {
        self.backends.get(position) == Some(&true)
    }
}

//! Keeps a request to the tools of its endpoint, less what is switched off.

use toolweir_backends::{Backend, Listed};
use toolweir_mcp::{ListKind, Refusal, method};
use toolweir_runtime::{Failure, Request, StartError};

use crate::stage::{Handled, Next, Setup, Stage};

pub struct Toolsets;

impl<B: Backend> Stage<B> for Toolsets {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        Ok((!setup.worker.toolsets.is_empty()).then_some(Self))
    }

    fn concerns(&self, request: &Request<'_>, backend: &B) -> bool {
        request.message.method == method::TOOLS_CALL || backend.is_transparent()
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        if next.backend().is_transparent() {
            request.context.require_transparent_backend()?;
        }
        if let Some(toolset) = request.context.toolset().filter(|_| request.message.method == method::TOOLS_CALL) {
            let name = request.message.called_tool()?;
            if next.backend().owner(name).is_some_and(|owner| !toolset.has_tool(name, owner.backend)) {
                request.context.record().note("reason", "the tool is switched off, or not on this endpoint");
                return Err(Refusal::UnknownTool(name.to_owned()).into());
            }
        }
        next.forward(request).await
    }

    fn visibility<'a>(&'a self, request: &'a Request<'a>, backend: &'a B) -> Option<impl Fn(Listed<'_>) -> bool> {
        // The other lists of a transparent server need not be read.
        let applies = !backend.is_transparent() || request.message.method == method::TOOLS_LIST;
        let toolset = request.context.toolset().filter(|_| applies)?;
        Some(|listed: Listed<'_>| listed.kind != ListKind::Tools || toolset.has_tool(listed.name, listed.backend))
    }
}

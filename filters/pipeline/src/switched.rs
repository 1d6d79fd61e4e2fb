//! Switching tools and backends off in the small modules.

use toolweir_mcp::method;
use toolweir_policy::{ExactNames, Kind as ItemKind};

use crate::answer::{Answer, Failure, Outcome};
use crate::backends::{Listed, filtered};
use crate::federation::Kind;
use crate::idempotency::Tools;
use crate::lookup::{Lookup, Presence, RecentLists};
use crate::request::Request;
use crate::spelling::Spelling;
use crate::toolset::Toolset;

/// Hands a message to `next`, unless it is for something that is off, and takes such tools out of a list.
pub async fn message(
    toolset: &Toolset,
    service: &impl Tools,
    request: &Request<'_>,
    next: impl AsyncFnOnce() -> Outcome,
) -> Outcome {
    let is_transparent = request.visit.worker.settings.transparent_backend().is_some();
    if is_transparent {
        Toolset::require_transparent(request.visit)?;
    }
    let owner = |name: &str| {
        if is_transparent { Some(0) } else { service.rest_tool(name).map(|tool| tool.backend.to_native() as usize) }
    };
    toolset.admit(request, owner)?;
    let worker = request.visit.worker;
    let is_rest_tool = |name: &str| service.rest_tool(name).is_some();
    worker.spelling.get_or_init(|| Spelling::new(worker, &[], ExactNames::default(), &is_rest_tool));
    if let Some(doubt) = Spelling::doubt(request) {
        Box::pin(doubt.settle(request, &OneService(service))).await?;
    }
    let is_list = request.message.method == method::TOOLS_LIST;
    request.inspected.update(|inspected| inspected || is_list);
    let visible = |tool: Listed<'_>| owner(tool.name).is_some_and(|backend| toolset.has_tool(tool.name, backend));
    Ok(match next().await? {
        Answer::Ready(response) if is_list => Answer::Ready(filtered(request, response, Kind::Tools, &visible)),
        answer => answer,
    })
}

/// A transparent server, or the REST services of a catalogue.
struct OneService<'a, S>(&'a S);

impl<S: Tools> Lookup for OneService<'_, S> {
    async fn presence(
        &self,
        recent: &RecentLists,
        request: &Request<'_>,
        kind: ItemKind,
        name: &str,
    ) -> Result<Presence, Failure> {
        if request.visit.worker.settings.transparent_backend().is_some() {
            return recent.presence(self.0, request, kind, name).await;
        }
        Ok(Presence::of(self.0.rest_tool(name).is_some()))
    }
}

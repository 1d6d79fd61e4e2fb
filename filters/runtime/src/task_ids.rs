//! Sealing the id of a server's task together with what it takes to follow that task.

use toolweir_json::{Object, object};
use toolweir_mcp::{Refusal, tasks};
use toolweir_seal::Purpose;

use crate::http::Response;
use crate::request::Request;
use crate::results::map_result;
use crate::sealer::Sealer;
use crate::token;

/// The server decides how long a task lasts; its id only has to last as long.
const LIFETIME_MS: u64 = 30 * 24 * 3_600_000;

/// One layer of wrapping around the ids of tasks.
pub struct TaskIds<'a> {
    pub sealer: &'a Sealer,
    pub purpose: Purpose,
}

impl TaskIds<'_> {
    /// If the response starts a task, seals its id as `id`, beside the members that `note` writes.
    pub fn seal(&self, request: &Request<'_>, response: Response, note: impl FnOnce(&mut Object<'_>)) -> Response {
        let context = request.context;
        map_result(request, response, 2, |result| {
            let id = tasks::started_by(result)?;
            let task = object(|out| note(out.raw("id", id.raw())));
            let binding = token::binding(context, self.purpose, &[]);
            Some(tasks::with_id(result, &self.sealer.seal(context.worker, binding, LIFETIME_MS, task.as_bytes())))
        })
    }

    /// The JSON that the request's id was sealed from.
    pub fn open(&self, request: &Request<'_>) -> Result<Vec<u8>, Refusal> {
        tasks::require(&request.message, request.version)?;
        let sealed = request.message.name.as_deref().unwrap_or_default();
        let open = |binding| self.sealer.open(request.context.worker, binding, sealed.as_bytes());
        token::open(request.context, self.purpose, &[], open).map_err(|error| Refusal::unknown_task(&error.to_string()))
    }
}

/// The response to a request about a task, with the id that the client knows it by.
pub fn under_asked_id(request: &Request<'_>, response: Response) -> Response {
    map_result(request, response, 2, |result| {
        let id = result.get(tasks::ID).and(request.message.name.as_deref())?;
        Some(tasks::with_id(result, id))
    })
}

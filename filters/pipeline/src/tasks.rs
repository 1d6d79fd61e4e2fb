//! The Tasks extension, as far as every stage that seals a task's id needs it.

use toolweir_json::{Object, object};
use toolweir_mcp::{Era, Refusal};
use toolweir_seal::Purpose;

use crate::answer::Answer;
use crate::request::Request;
use crate::results::{has_type, map_result};
use crate::token::binding;
use crate::worker::Sealer;

pub const TASKS: &str = "io.modelcontextprotocol/tasks";
/// The server decides how long a task lasts; its id only has to last as long.
const LIFETIME_MS: u64 = 30 * 24 * 3_600_000;

pub fn takes_tasks(request: &Request<'_>) -> bool {
    let declared = request.message.meta.capabilities.filter(|_| request.era() == Era::Modern);
    declared.is_some_and(|declared| declared.path(&["extensions", TASKS]).is_some())
}

pub fn require_tasks(request: &Request<'_>) -> Result<(), Refusal> {
    let required = r#"{"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;
    if takes_tasks(request) { Ok(()) } else { Err(Refusal::MissingCapability { required }) }
}

pub fn unknown_task(why: &str) -> Refusal {
    Refusal::InvalidParams(format!("there is no such task: {why}"))
}

/// One stage's wrapping of the ids of the tasks that lie behind it.
pub struct TaskIds<'a> {
    pub sealer: &'a Sealer,
    pub purpose: Purpose,
}

impl TaskIds<'_> {
    /// If the answer is a task, seals its id as `id`, beside the members that `note` writes.
    pub fn seal(&self, request: &Request<'_>, answer: Answer, note: impl FnOnce(&mut Object<'_>)) -> Answer {
        map_result(request, answer, 2, |result| {
            let id = result.get("taskId").filter(|_| has_type(result, "task"))?;
            let (visit, task) = (request.visit, object(|out| note(out.raw("id", id.raw()))));
            let token = self.sealer.seal(visit.worker, binding(visit, self.purpose, &[]), LIFETIME_MS, task.as_bytes());
            Some(object(|out| _ = out.string("taskId", &token).copy_except(Some(result), &["taskId"])))
        })
    }

    /// The JSON that the request's id was sealed from.
    pub fn open(&self, request: &Request<'_>) -> Result<Vec<u8>, Refusal> {
        require_tasks(request)?;
        let (visit, token) = (request.visit, request.message.name.as_deref().unwrap_or_default());
        let open = |binding| self.sealer.open(visit.worker, binding, token.as_bytes());
        let task = crate::token::open(visit, self.purpose, &[], open);
        task.map_err(|error| unknown_task(&error.to_string()))
    }
}

/// The answer to a request about a task, with the id that the client knows it by.
pub fn under_asked_id(request: &Request<'_>, answer: Answer) -> Answer {
    map_result(request, answer, 2, |result| {
        let id = result.get("taskId").and(request.message.name.as_deref())?;
        Some(object(|out| _ = out.string("taskId", id).copy_except(Some(result), &["taskId"])))
    })
}

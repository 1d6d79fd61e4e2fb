//! A task may be followed only by the caller that started it, and only while it may call the tool.
//!
//! A task's id says neither, so the client gets it sealed together with both. The tasks of 2025-11-25 are not offered:
//! their ids cannot be sealed, since a server lists and announces them on streams that the gateway does not read.

use toolweir_json::{Kind as JsonKind, Value, object, scan, scan_reply};
use toolweir_mcp::{Era, Refusal, method, pick};
use toolweir_policy::Kind;
use toolweir_seal::Purpose;

use super::Policy;
use crate::answer::{Barred, Failure, Outcome};
use crate::backends::Backends;
use crate::request::Request;
use crate::results::map_result;
use crate::tasks::{TaskIds, require_tasks, takes_tasks, under_asked_id, unknown_task};
use crate::trail::Ending;
use crate::worker::Sealer;

const LISTEN: &str = "subscriptions/listen";

/// Whether a request is about a task, may start one, or may learn of legacy ones.
pub fn concerns(request: &Request<'_>) -> bool {
    match (&*request.message.method, request.era()) {
        (method::TOOLS_CALL, Era::Modern) => takes_tasks(request),
        (method::TOOLS_CALL, Era::Legacy) => request.message.param("task").is_some(),
        (method::INITIALIZE, Era::Legacy) | (LISTEN, _) => true,
        (other, _) => other.starts_with("tasks/"),
    }
}

impl Policy {
    /// Serves a request that [`concerns`] tasks.
    pub(super) async fn guard_tasks(
        &self,
        sealer: &Sealer,
        request: &Request<'_>,
        backends: &Backends,
        next: impl AsyncFn(&Request<'_>) -> Outcome,
    ) -> Outcome {
        let ids = TaskIds { sealer, purpose: Purpose::GuardedTask };
        match (&*request.message.method, request.era()) {
            (LISTEN, _) => {
                refuse_listening(request)?;
                next(request).await
            }
            (method::INITIALIZE, _) => {
                request.inspected.set(true);
                Ok(map_result(request, next(request).await?, 3, without_legacy_tasks))
            }
            // Rule: MCP 2025-11-25, Tasks. A receiver that has not declared them serves the request as any other.
            (method::TOOLS_CALL, Era::Legacy) => {
                let plain = request.rewritten(&["task"], |_| {});
                next(&request.amended(&scan(plain.as_bytes()).map_err(Refusal::from)?)?).await
            }
            (method::TOOLS_CALL, Era::Modern) => {
                request.inspected.set(true);
                let tool = request.message.name.as_deref().unwrap_or_default();
                Ok(ids.seal(request, next(request).await?, |task| _ = task.string("tool", tool)))
            }
            (_, Era::Legacy) => Err(request.message.unknown_method().into()),
            (_, Era::Modern) => self.follow(&ids.open(request)?, request, backends, next).await,
        }
    }

    /// `task` is what the request's id was sealed from.
    async fn follow(
        &self,
        task: &[u8],
        request: &Request<'_>,
        backends: &Backends,
        next: impl AsyncFn(&Request<'_>) -> Outcome,
    ) -> Outcome {
        let task = scan_reply(task, 1).map_err(|_| unknown_task("a newer gateway issued it"))?;
        let (visit, tool) = (request.visit, task.root().get("tool").map(Value::text).unwrap_or_default());
        visit.trail().tool(&tool);
        if let Some(access) = &self.access {
            let target = self.target(visit, backends, Kind::Tool, &tool);
            access.may_go_on(visit.identity(), target).map_err(|denial| self.refuse(visit, target, &denial))?;
        }
        request.inspected.set(true);
        let inner = request.rewritten(&["taskId"], |params| _ = params.value("taskId", task.root().get("id")));
        let inner = scan(inner.as_bytes()).map_err(Refusal::from)?;
        Ok(under_asked_id(request, next(&request.derived(&inner)?).await?))
    }

    /// Judges the call of a task's status or cancel tool, which the gateway makes for the method `asked`. It needs no
    /// rule that allows it, but yields to one that denies it, and to the tool's limit.
    pub fn admit_behind_task(&self, call: &Request<'_>, backends: &Backends, asked: &str) -> Result<(), Failure> {
        let (visit, tool) = (call.visit, call.message.name.as_deref().unwrap_or_default());
        if let Some(access) = &self.access {
            let target = self.target(visit, backends, Kind::Tool, tool);
            access.is_not_denied(visit.identity(), target, call.message.arguments).map_err(|denial| {
                visit.trail().note("reason", &denial.to_string());
                Barred::new(Ending::Denied, 403, format!("Forbidden: {asked} is not allowed for this task"))
            })?;
        }
        self.count_call(visit, tool).map(drop)
    }
}

/// A subscription names tasks by the server's own ids, which say nothing of their callers.
fn refuse_listening(request: &Request<'_>) -> Result<(), Refusal> {
    let [wanted] = pick(request.message.params, ["notifications"])?;
    let [tasks] = pick(wanted, ["taskIds"])?;
    let is_empty = |ids: Value<'_>| ids.is_null() || (ids.kind() == JsonKind::Array && ids.items().next().is_none());
    if tasks.is_none_or(is_empty) {
        return Ok(());
    }
    require_tasks(request)?;
    Err(Refusal::InvalidParams("tasks cannot be listened to here; poll with tasks/get".into()))
}

fn without_legacy_tasks(hello: Value<'_>) -> Option<String> {
    let offered = hello.get("capabilities").filter(|offered| offered.get("tasks").is_some())?;
    Some(object(|out| {
        out.copy_except(Some(hello), &["capabilities"]);
        out.object("capabilities", |out| _ = out.copy_except(Some(offered), &["tasks"]));
    }))
}

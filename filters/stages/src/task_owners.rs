//! A task may be followed only by the caller that started it, and only while it may call the tool.
//!
//! A task's id says neither, so the client gets it sealed together with both. The tasks of 2025-11-25 are not offered:
//! their ids cannot be sealed, since a server lists and announces them on streams that the gateway does not read.

use toolweir_backends::Backends;
use toolweir_json::{Value, scan_reply};
use toolweir_mcp::Refusal;
use toolweir_mcp::tasks::{self, Use};
use toolweir_runtime::{Failure, Outcome, Request, Sealer, StartError, TaskIds, map_result, under_asked_id};
use toolweir_seal::Purpose;

use crate::permissions::Permissions;
use crate::stage::{Handled, Next, Setup, Stage};

pub struct TaskOwners {
    permissions: Permissions,
    sealer: Sealer,
}

impl Stage<Backends> for TaskOwners {
    fn start(setup: Setup<'_, Backends>) -> Result<Option<Self>, StartError> {
        let tells_callers_apart = |permissions: &Permissions| {
            !permissions.policy().identities.is_empty() || permissions.policy().access.is_some()
        };
        let permissions = Permissions::of(setup.sections).filter(tells_callers_apart);
        // A gateway with no key has no backend that could start a task.
        let sealer = Sealer::new(setup.worker).ok();
        Ok(permissions.zip(sealer).map(|(permissions, sealer)| Self { permissions, sealer }))
    }

    fn concerns(&self, request: &Request<'_>, _: &Backends) -> bool {
        Use::of(&request.message, request.version).is_some()
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        let message = &request.message;
        match Use::of(message, request.version) {
            Some(Use::MayStart) => {
                let response = next.read(request).await?;
                let tool = message.tool().unwrap_or_default();
                Ok(self.ids().seal(request, response, |task| _ = task.string("tool", tool)).into())
            }
            Some(Use::Follows) => self.follow(request, next).await.map(Handled::from),
            // A subscription names tasks by the server's own ids, which say nothing of their callers.
            Some(Use::Listens) if tasks::are_listened_to(message)? => {
                tasks::require(message, request.version)?;
                Err(Refusal::InvalidParams("tasks cannot be listened to here; poll with tasks/get".into()).into())
            }
            Some(Use::Listens) | None => next.forward(request).await,
            Some(Use::MayLearnOfLegacy) => {
                Ok(map_result(request, next.read(request).await?, 3, tasks::without_legacy_offer).into())
            }
            // Rule: MCP 2025-11-25, Tasks. A receiver that has not declared them serves the request as any other.
            Some(Use::StartsLegacy) => {
                let text = request.rewritten(&[tasks::LEGACY_PARAMETER], |_| {});
                request.amend(Some(text), async |plain| next.forward(plain).await).await
            }
            Some(Use::FollowsLegacy) => Err(message.unknown_method().into()),
        }
    }
}

impl TaskOwners {
    async fn follow(&self, request: &Request<'_>, next: impl Next<Backends>) -> Outcome {
        let task = self.ids().open(request)?;
        let task = scan_reply(&task, 1).map_err(|_| Refusal::unknown_task("a newer gateway issued it"))?;
        let tool = task.root().get("tool").map(Value::text).unwrap_or_default();
        request.context.record().tool(&tool);
        self.permissions.require_for_task(request.context, next.backend(), &tool)?;
        let text = request.rewritten(&[tasks::ID], |params| _ = params.value(tasks::ID, task.root().get("id")));
        let response = request.derive(text, async |inner| next.read(inner).await).await?;
        Ok(under_asked_id(request, response))
    }

    fn ids(&self) -> TaskIds<'_> {
        TaskIds { sealer: &self.sealer, purpose: Purpose::GuardedTask }
    }
}

//! Sending a request to a member, and the tasks that it may start there.
//!
//! A client knows a task by a sealed id that names the server, the replica and the server's own id.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::translate::{self, for_legacy_client};
use toolweir_mcp::{Era, Refusal};
use toolweir_runtime::{Outcome, Request, Response, Sealer, TaskIds, under_asked_id};
use toolweir_seal::Purpose;

use super::links::may_have_links;
use super::member::Member;
use super::members::Federation;
use crate::bridge::{to_legacy, to_modern};
use crate::upstream::{Link, LinkOptions};

impl Federation {
    pub(super) async fn relay(&self, member: &Member, request: &Request<'_>) -> Outcome {
        let affinity = request.takes_tasks().then(|| request.context.worker.unique());
        let response = self.send(member, request, affinity.as_deref()).await?;
        let Some(affinity) = affinity else { return Ok(response) };
        Ok(self.task_ids(request)?.seal(request, response, |task| {
            task.string("backend", &member.server.name).string("affinity", &affinity);
        }))
    }

    pub(super) async fn relay_task(&self, request: &Request<'_>) -> Outcome {
        let task = self.task_ids(request)?.open(request)?;
        let task = scan_reply(&task, 1).map_err(|_| Refusal::unknown_task("a newer gateway issued it"))?;
        let text = |key| task.root().get(key).map(Value::text).unwrap_or_default();
        let member = self.members_for(request.context).into_iter().find(|member| member.server.name == text("backend"));
        let member = member.ok_or_else(|| Refusal::unknown_task("its server is gone"))?;
        let mut own = request.clone();
        own.message.name = Some(text("id"));
        Ok(under_asked_id(request, self.send(member, &own, Some(&text("affinity"))).await?))
    }

    async fn send(&self, member: &Member, request: &Request<'_>, affinity: Option<&str>) -> Outcome {
        // For a client from before links, each is turned into text. That has to wait until it is qualified.
        let version = request.version.with_links();
        let newer = (version != request.version).then(|| Request { version, ..request.clone() });
        let response = self.send_as_it_is(member, newer.as_ref().unwrap_or(request), affinity).await?;
        if !may_have_links(request, &response) {
            return Ok(response);
        }
        let response = Box::pin(self.qualify_links(member, request, response)).await;
        Ok(if newer.is_some() { with_links_as_text(request, response) } else { response })
    }

    async fn send_as_it_is(&self, member: &Member, request: &Request<'_>, affinity: Option<&str>) -> Outcome {
        let sealer = self.sealer(request)?;
        request.context.record().backend(&member.server.name);
        let work = async |link: &Link<'_>| match link.era {
            Era::Modern => to_modern::serve(&member.server, link, request, affinity).await,
            Era::Legacy => to_legacy::serve(&member.server, sealer, link, request).await,
        };
        // A server is spoken to in the client's era if it can be, since some keep state only in a legacy session.
        Box::pin(member.server.serve(request.context, LinkOptions::of(request.version.era()), work)).await
    }

    fn task_ids(&self, request: &Request<'_>) -> Result<TaskIds<'_>, Refusal> {
        Ok(TaskIds { sealer: self.sealer(request)?, purpose: Purpose::BackendTask })
    }

    fn sealer(&self, request: &Request<'_>) -> Result<&Sealer, Refusal> {
        self.sealer.as_ref().ok_or_else(|| request.message.unknown_method())
    }
}

fn with_links_as_text(request: &Request<'_>, response: Response) -> Response {
    let method = &request.message.method;
    let translated = scan_reply(&response.body, translate::depth(method)).ok().and_then(|document| {
        Some(for_legacy_client::result(request.id(), method, request.version, document.root().get("result")?))
    });
    translated.map_or(response, Response::ok)
}

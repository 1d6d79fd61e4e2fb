//! Sending a request to a member, and the tasks that it may start there.
//!
//! A client knows a task by a sealed id that names the server, the replica and the server's own id.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::translate::{self, for_legacy_client};
use toolweir_mcp::{Era, Refusal, Version};
use toolweir_seal::Purpose;

use super::links::may_have_links;
use super::{Federation, Member};
use crate::answer::{Answer, Outcome};
use crate::bridge::{to_legacy, to_modern};
use crate::request::Request;
use crate::tasks::{TaskIds, takes_tasks, under_asked_id, unknown_task};
use crate::upstream::Link;
use crate::worker::Sealer;

impl Federation {
    pub(super) async fn relay(&self, member: &Member, request: &Request<'_>) -> Outcome {
        let affinity = takes_tasks(request).then(|| request.visit.worker.unique());
        let answer = self.send(member, request, affinity.as_deref()).await?;
        let Some(affinity) = affinity else { return Ok(answer) };
        Ok(self.task_ids(request)?.seal(request, answer, |task| {
            task.string("backend", &member.server.name).string("affinity", &affinity);
        }))
    }

    pub(super) async fn relay_task(&self, request: &Request<'_>) -> Outcome {
        let task = self.task_ids(request)?.open(request)?;
        let task = scan_reply(&task, 1).map_err(|_| unknown_task("a newer gateway issued it"))?;
        let text = |key| task.root().get(key).map(Value::text).unwrap_or_default();
        let member = self.members_for(request.visit).into_iter().find(|member| member.server.name == text("backend"));
        let member = member.ok_or_else(|| unknown_task("its server is gone"))?;
        let mut own = request.clone();
        own.message.name = Some(text("id"));
        Ok(under_asked_id(request, self.send(member, &own, Some(&text("affinity"))).await?))
    }

    async fn send(&self, member: &Member, request: &Request<'_>, affinity: Option<&str>) -> Outcome {
        // For a client from before links, each is turned into text. That has to wait until it is qualified.
        let newer = (request.version < Version::V2025_06_18)
            .then(|| Request { version: Version::V2025_06_18, ..request.clone() });
        let answer = self.send_as_it_is(member, newer.as_ref().unwrap_or(request), affinity).await?;
        if !may_have_links(request, &answer) {
            return Ok(answer);
        }
        let answer = Box::pin(self.qualify_links(member, request, answer)).await;
        Ok(if newer.is_some() { with_links_as_text(request, answer) } else { answer })
    }

    async fn send_as_it_is(&self, member: &Member, request: &Request<'_>, affinity: Option<&str>) -> Outcome {
        let sealer = self.sealer(request)?;
        request.visit.trail().backend(&member.server.name);
        let work = async |link: &Link<'_>| match link.era {
            Era::Modern => to_modern::serve(&member.server, link, request, affinity).await,
            Era::Legacy => to_legacy::serve(&member.server, sealer, link, request).await,
        };
        Box::pin(member.server.serve(request.visit, member.wish(request), work)).await
    }

    fn task_ids(&self, request: &Request<'_>) -> Result<TaskIds<'_>, Refusal> {
        Ok(TaskIds { sealer: self.sealer(request)?, purpose: Purpose::BackendTask })
    }

    fn sealer(&self, request: &Request<'_>) -> Result<&Sealer, Refusal> {
        self.sealer.as_ref().ok_or_else(|| request.message.unknown_method())
    }
}

fn with_links_as_text(request: &Request<'_>, answer: Answer) -> Answer {
    let Answer::Ready(response) = &answer else { return answer };
    let method = &request.message.method;
    let translated = scan_reply(&response.body, translate::depth(method)).ok().and_then(|document| {
        Some(for_legacy_client::result(request.id(), method, request.version, document.root().get("result")?))
    });
    translated.map_or(answer, Answer::ok)
}

//! The way of one `tools/call` through the stage.

use toolweir_backends::{Backend, Backends};
use toolweir_json::Value;
use toolweir_mcp::{Refusal, rounds, tasks};
use toolweir_runtime::{Ending, Failure, Outcome, Request};
use toolweir_state::Ticket;

use super::confirm::Confirmation;
use super::handles::Handles;
use super::parts::{Parts, Tool};
use super::repeat::send_with_retry;
use super::undo::with_undo;
use crate::stage::{Handled, Next};

impl Parts {
    pub async fn call(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        let name = request.message.called_tool()?;
        if !request.message.is_request() {
            return Err(Refusal::Invalid("a call of this tool needs an id").into());
        }
        let rule = self.set.of_tool(next.backend(), name).unwrap_or_default();
        let tool = Tool { name, rule: &rule, rest: next.backend().owner(name).and_then(|owner| owner.rest) };
        if rule.reads_result() {
            return Box::pin(self.call_and_read(tool, request, next)).await.map(Handled::from);
        }
        send_with_retry(tool, request, next, async |request| next.forward(request).await).await
    }

    async fn call_and_read(&self, tool: Tool<'_>, request: &Request<'_>, next: impl Next<Backends>) -> Outcome {
        let ticket = request.ticket.cloned().transpose()?.flatten();
        let mut handles = Handles::new(&self.set, request, tool.rest.is_some());
        let revealed = match handles.reveal(tool.rule) {
            Ok(revealed) => revealed,
            Err(refusal) => return Ok(request.tool_error(Ending::BadArguments, &refusal)),
        };
        if tool.rest.is_none() && tool.rule.has_handles() {
            handles.filter_events(tool.rule);
        }
        let text = for_backend(tool, request, ticket.as_ref(), revealed.as_deref());
        let go_on = async |outgoing: &Request<'_>| {
            let send = async {
                let sending = send_with_retry(tool, outgoing, next, async |request| next.read(request).await);
                let (outcome, delivery) = request.context.exchange.tracked(None, sending).await;
                let response = outcome.map_err(|failure| handles.conceal_failure(failure))?;
                let task = self.start_task(tool, outgoing, &response, &delivery);
                Ok(task.unwrap_or_else(|| with_undo(request, tool.rule, handles.conceal(&tool.rule.seals, response))))
            };
            if !tool.rule.needs_confirmation() {
                return send.await;
            }
            let confirmation = Confirmation { parts: self, backends: next.backend(), tool, request, outgoing };
            Box::pin(confirmation.guard(ticket, send)).await
        };
        request.amend(text, go_on).await
    }
}

/// The call as its backend gets it, if that differs: with ids for handles, and without what was for the gateway.
fn for_backend(
    tool: Tool<'_>,
    request: &Request<'_>,
    ticket: Option<&Ticket>,
    revealed: Option<&str>,
) -> Option<String> {
    let confirms = tool.rule.needs_confirmation();
    // The result of a server's own task would come with raw ids.
    let hides_tasks = tool.rest.is_none() && tool.rule.has_handles() && request.takes_tasks();
    if !(confirms || hides_tasks || revealed.is_some()) {
        return None;
    }
    let resumed = ticket.and_then(Ticket::resumed);
    let mut without = vec!["arguments"];
    without.extend(confirms.then_some(rounds::STATE));
    without.extend((confirms && resumed.is_none()).then_some(rounds::ANSWERS));
    without.extend(hides_tasks.then_some("_meta"));
    Some(request.rewritten(&without, |params| {
        if hides_tasks {
            params.object("_meta", |meta| tasks::write_undeclared(meta, &request.message));
        }
        if let Some(arguments) = revealed.or(request.message.arguments.map(Value::raw)) {
            params.raw("arguments", arguments);
        }
        if let Some(state) = resumed.flatten() {
            params.raw(rounds::STATE, state);
        }
    }))
}

//! The way of one `tools/call` through the stage.

use std::borrow::Cow;

use toolweir_catalogue::{ArchivedTool, Effect};
use toolweir_json::{Object, Value, object, scan, scan_reply};
use toolweir_mapping::FIRST_TRY_MAY_HAVE_RUN;
use toolweir_mcp::{Refusal, meta_key, rpc};
use toolweir_state::Rule;
use toolweir_state::definition::TOKEN_ARGUMENT;

use super::Stage;
use super::confirm::Confirmation;
use super::handles::Handles;
use super::ticket::Ticket;
use super::undo::with_undo;
use crate::answer::{Answer, BackendFailure, Failure, Outcome};
use crate::endpoint::called_tool;
use crate::idempotency::Call;
use crate::request::Request;
use crate::results::is_error;
use crate::runtime::Response;
use crate::tasks::{TASKS, takes_tasks};
use crate::trail::Ending;

/// The tool that is called.
#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub name: &'a str,
    pub rule: &'a Rule,
    /// With its position in the catalogue. Absent for a tool of an MCP server.
    pub rest: Option<(usize, &'static ArchivedTool)>,
}

impl Stage<'_> {
    pub(super) async fn call(self, request: &Request<'_>) -> Outcome {
        let name = called_tool(request)?;
        if !request.message.is_request() {
            return Err(Refusal::Invalid("a call of this tool needs an id").into());
        }
        let rule = self.state.rule(self.backends, name).unwrap_or_else(|| Cow::Owned(Rule::default()));
        let tool = Tool { name, rule: &rule, rest: self.backends.owner(name).and_then(|owner| owner.rest) };

        let moved = rule.allows_two_step().then(|| with_token_as_state(request)).flatten();
        let document = moved.as_ref().map(|text| scan(text.as_bytes())).transpose().map_err(Refusal::from)?;
        let amended = document.as_ref().map(|document| request.amended(document)).transpose()?;
        let request = amended.as_ref().unwrap_or(request);

        let mut call = Call::new(request, tool.rest.map(|(_, tool)| tool));
        let ticket = if rule.needs_confirmation() { Ticket::open(self.state, request) } else { Ok(None) };
        if rule.needs_confirmation() {
            let resumed = ticket.as_ref().ok().and_then(|ticket| ticket.as_ref()?.resumed());
            (call.resumes, call.answers_server) = (resumed.flatten(), resumed.is_some());
        }
        call.once(self.state.ledger.as_ref(), async |request| Box::pin(self.run(tool, request, ticket.clone()?)).await)
            .await
    }

    async fn run(self, tool: Tool<'_>, request: &Request<'_>, ticket: Option<Ticket>) -> Outcome {
        let mut handles = Handles::new(self.state, request, tool.rest.is_some());
        let revealed = match handles.reveal(tool.rule) {
            Ok(revealed) => revealed,
            Err(refusal) => return Ok(request.tool_error(Ending::BadArguments, &refusal)),
        };
        let confirms = tool.rule.needs_confirmation();
        // The result of a server's own task would come with raw ids.
        let hides_tasks = tool.rest.is_none() && tool.rule.has_handles() && takes_tasks(request);
        let rewritten = (confirms || hides_tasks || revealed.is_some()).then(|| {
            let resumed = ticket.as_ref().and_then(Ticket::resumed);
            let mut without = vec!["arguments"];
            without.extend(confirms.then_some("requestState"));
            without.extend((confirms && resumed.is_none()).then_some("inputResponses"));
            without.extend(hides_tasks.then_some("_meta"));
            request.rewritten(&without, |params| {
                if hides_tasks {
                    params.object("_meta", |meta| write_without_tasks(meta, request));
                }
                let arguments = revealed.as_deref().or(request.message.arguments.map(Value::raw));
                for (key, value) in [("arguments", arguments), ("requestState", resumed.flatten())] {
                    value.iter().for_each(|value| _ = params.raw(key, value));
                }
            })
        });
        let document = rewritten.as_ref().map(|text| scan(text.as_bytes())).transpose().map_err(Refusal::from)?;
        let amended = document.as_ref().map(|document| request.amended(document)).transpose()?;
        let outgoing = amended.as_ref().unwrap_or(request);
        outgoing.inspected.update(|inspected| inspected || tool.rule.reads_result());

        if tool.rest.is_none() && tool.rule.has_handles() {
            handles.censor(tool.rule);
        }

        let send = async {
            let (outcome, delivery) = request.visit.exchange.tracked(None, self.send(tool, outgoing)).await;
            let answer = outcome.map_err(|failure| handles.conceal_failure(failure))?;
            let task = self.start_task(tool, outgoing, &answer, &delivery);
            Ok(task.unwrap_or_else(|| with_undo(request, tool.rule, handles.conceal(&tool.rule.seals, answer))))
        };
        if confirms {
            Box::pin(Confirmation { stage: self, tool, request, outgoing }.guard(ticket, send)).await
        } else {
            send.await
        }
    }

    /// An MCP server's tools share one route, so their retry is made here.
    async fn send(self, tool: Tool<'_>, request: &Request<'_>) -> Outcome {
        let repeatable = tool.rest.is_none() && matches!(tool.rule.effect, Some(Effect::Read | Effect::Idempotent));
        let again = repeatable.then(|| request.clone());
        match (self.next(request).await, again) {
            (Err(Failure::Backend(first)), Some(again)) if first.fault.is_passing() => {
                let may_have_written = first.may_have_run && tool.rule.effect != Some(Effect::Read);
                again.inspected.update(|inspected| inspected || may_have_written);
                let second = self.next(&again).await;
                if may_have_written { after_unknown(request, first, second) } else { second }
            }
            (outcome, _) => outcome,
        }
    }
}

/// The outcome of a write's second try, where the first may have run. No failure may then claim that nothing did.
#[cold]
fn after_unknown(request: &Request<'_>, first: Box<BackendFailure>, second: Outcome) -> Outcome {
    match second {
        Ok(answer) => Ok(with_first_try(request, answer)),
        Err(Failure::Backend(mut failure)) => {
            // The server's own error would not say so.
            failure.verbatim.take_if(|_| !failure.may_have_run);
            failure.may_have_run = true;
            Err(Failure::Backend(failure))
        }
        Err(Failure::ClientGone) => Err(Failure::ClientGone),
        Err(Failure::Refused(_) | Failure::Barred(_)) => Err(Failure::Backend(first)),
    }
}

/// Adds to a tool error or a JSON-RPC error that the first try may have run.
fn with_first_try(request: &Request<'_>, answer: Answer) -> Answer {
    let Answer::Ready(response) = answer else { return answer };
    let amended = scan_reply(&response.body, 3).ok().and_then(|document| {
        if let Some(error) = document.root().get("error") {
            let message = format!("{} {FIRST_TRY_MAY_HAVE_RUN}", error.get("message")?.text());
            return Some(object(|out| {
                out.copy_except(Some(document.root()), &["error"]);
                out.object("error", |out| _ = out.copy_except(Some(error), &["message"]).string("message", &message));
            }));
        }
        let result = document.root().get("result").filter(|result| is_error(*result))?;
        let note = object(|block| _ = block.string("type", "text").string("text", FIRST_TRY_MAY_HAVE_RUN));
        let blocks = result.get("content").into_iter().flat_map(Value::items).map(Value::raw);
        Some(rpc::result(request.id(), |out| {
            out.copy_except(Some(result), &["content"]).array("content", blocks.chain([&*note]), String::push_str);
        }))
    });
    Answer::Ready(Response { body: amended.map_or(response.body, String::into_bytes), ..response })
}

/// The request's `_meta`, as from a client that does not declare the Tasks extension.
fn write_without_tasks(out: &mut Object<'_>, request: &Request<'_>) {
    let (meta, declared) = (request.message.meta.object, request.message.meta.capabilities);
    out.copy_except(meta, &[meta_key::CAPABILITIES]).object(meta_key::CAPABILITIES, |out| {
        let extensions = declared.and_then(|declared| declared.get("extensions"));
        out.copy_except(declared, &["extensions"])
            .object("extensions", |out| _ = out.copy_except(extensions, &[TASKS]));
    });
}

/// The call with its two-step token where any other confirmation is, so that both have the same arguments.
fn with_token_as_state(request: &Request<'_>) -> Option<String> {
    let token = request.message.arguments?.get(TOKEN_ARGUMENT)?;
    // Models fill an optional argument with null or "". A server's own state, on a later round, comes first.
    let state =
        request.message.param("requestState").or(Some(token).filter(|token| !token.is_null() && !token.is_text("")));
    Some(request.rewritten(&["arguments", "requestState"], |params| {
        params.object("arguments", |out| _ = out.copy_except(request.message.arguments, &[TOKEN_ARGUMENT]));
        params.value("requestState", state);
    }))
}

//! A REST operation that answers 202, served as a task. The id is a token that holds all it takes to ask the service.
//!
//! Rule: the Tasks extension of MCP 2026-07-28. Only a client that declares it gets a task, an id that is not known is
//! -32602, and `failed` is for JSON-RPC errors alone: work that went wrong is `completed`, with `isError` in its
//! result.

use std::time::{Duration, UNIX_EPOCH};

use toolweir_json::{Document, Object, Value, object, scan, scan_reply};
use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Refusal, method, rpc, shown};
use toolweir_policy::Globs;
use toolweir_seal::Purpose;
use toolweir_state::Rule;
use toolweir_state::task::{Accepted, Progress, Task};

use super::call::Tool;
use super::handles::Handles;
use super::undo::with_undo;
use super::{Stage, State};
use crate::answer::{Answer, Barred, Failure, Outcome};
use crate::request::Request;
use crate::results::{is_error, map_result};
use crate::runtime::{Delivery, LogLevel};
use crate::tasks::{TASKS, require_tasks, takes_tasks, unknown_task};
use crate::token::{binding, fingerprint};
use crate::trail::Ending;

/// Tells these ids from those of MCP servers' tasks, in which no dot occurs.
const PREFIX: &str = "rest.";

/// What a task's id stands for.
struct Started<'a> {
    id: &'a str,
    rule: &'a Rule,
    task: &'a Task,
    /// For the status tool.
    arguments: Value<'a>,
    created_ms: u64,
}

impl State {
    /// What a task's id holds, if the request is about one of this stage's tasks.
    fn open_task(&self, request: &Request<'_>) -> Option<Result<Vec<u8>, Refusal>> {
        let token = request.message.name.as_deref()?.strip_prefix(PREFIX)?;
        let opened =
            crate::token::open(request.visit, Purpose::Task, &[], |binding| self.open(request, binding, token));
        Some(opened.map_err(|error| unknown_task(&error.to_string())))
    }
}

impl Stage<'_> {
    pub(super) async fn discover(self, request: &Request<'_>) -> Outcome {
        Ok(map_result(request, self.next(request).await?, 4, |result| {
            let (offered, extensions) = (result.get("capabilities"), result.path(&["capabilities", "extensions"]));
            Some(object(|out| {
                out.copy_except(Some(result), &["capabilities"]).object("capabilities", |out| {
                    out.copy_except(offered, &["extensions"]);
                    out.object("extensions", |out| _ = out.copy_except(extensions, &[TASKS]).raw(TASKS, "{}"));
                });
            }))
        }))
    }

    /// The task that takes the place of a call's answer, if there should be one.
    pub(super) fn start_task(
        self,
        tool: Tool<'_>,
        request: &Request<'_>,
        answer: &Answer,
        delivery: &Delivery,
    ) -> Option<Answer> {
        let task = tool.rule.task.as_ref().filter(|_| delivery.status == Some(202) && takes_tasks(request))?;
        let (Answer::Ready(response), worker) = (answer, request.visit.worker) else { return None };
        let document = scan_reply(&response.body, usize::MAX).ok();
        let body = document.as_ref().and_then(|document| document.root().path(&["result", "structuredContent"]));
        let accepted = Accepted { arguments: request.message.arguments, location: delivery.location.as_deref(), body };
        let complain = |name: &&str| {
            let cause = format!("The 202 of {} does not say what {} takes as {}", tool.name, task.status, shown(name));
            worker.log(LogLevel::Warning, &format!("{cause}, so the client gets the reply and no task."));
        };
        let (arguments, created_ms) = (task.status_arguments(accepted).inspect_err(complain).ok()?, worker.now_ms());
        let payload = object(|out| {
            out.string("tool", tool.name).raw("arguments", &arguments).raw("created", &created_ms.to_string());
        });
        let id = [PREFIX, &self.state.seal(request, binding(request.visit, Purpose::Task, &[]), task.ttl_ms, &payload)]
            .concat();
        request.visit.trail().note("task", &fingerprint(&id));
        Some(Answer::ok(rpc::result(request.id(), |out| {
            describe(out.string("resultType", "task"), &id, task, [created_ms; 2]).string("status", "working");
        })))
    }

    pub(super) async fn task_request(self, request: &Request<'_>) -> Outcome {
        let (id, asked) = (request.message.name.as_deref().unwrap_or_default(), &*request.message.method);
        if !request.message.is_request() || method::known(asked).is_none() {
            return self.next(request).await;
        }
        require_tasks(request)?;
        let Some(payload) = self.state.open_task(request) else {
            return match self.next(request).await {
                Err(Failure::Refused(Refusal::UnknownMethod(_))) => {
                    request
                        .visit
                        .worker
                        .count("token_errors", &[("purpose", Purpose::Task.name()), ("cause", "altered")]);
                    Err(unknown_task("this gateway did not issue the id").into())
                }
                outcome => outcome,
            };
        };
        request.visit.trail().note("task", &fingerprint(id));
        let payload = payload?;
        let document = scan_reply(&payload, usize::MAX).ok();
        let started = document.as_ref().and_then(|document| {
            let held = document.root();
            let rule = self.state.rules.of_rest_tool(&held.get("tool")?.text())?;
            let (arguments, created_ms) = (held.get("arguments")?, held.get("created")?.raw().parse().ok()?);
            Some(Started { id, rule, task: rule.task.as_ref()?, arguments, created_ms })
        });
        let started = started.ok_or_else(|| unknown_task("its tool starts no tasks any more"))?;
        match (asked, &started.task.cancel) {
            ("tasks/get", _) => Box::pin(self.poll(request, &started)).await,
            ("tasks/cancel", Some(cancel)) => Box::pin(self.cancel(request, &started, cancel)).await,
            // These tasks never ask for input, and a request to cancel only has to be acknowledged.
            _ => Ok(acknowledgement(request)),
        }
    }

    async fn poll(self, request: &Request<'_>, started: &Started<'_>) -> Outcome {
        let Started { task, rule, .. } = *started;
        let (answer, status) = self.ask_service(request, &task.status, started.arguments.raw()).await?;
        let (progress, word) = match (status, scanned(&answer, usize::MAX)) {
            (Some(404 | 410), _) => return Err(unknown_task("the service no longer knows it").into()),
            // "See Other" is how a service says that the work is done and lies elsewhere.
            (Some(303), _) => (Progress::Completed, None),
            (Some(status @ 200..300), Some(document)) if !document.root().get("result").is_some_and(is_error) => {
                let (progress, word) = task.progress(status, document.root().path(&["result", "structuredContent"]));
                (progress, word.map(|word| word.text().into_owned()))
            }
            _ => return Ok(failure(request, &self.concealed(request, started, &task.status, answer))),
        };
        let answer = match progress {
            Progress::Working | Progress::Cancelled => answer,
            Progress::Completed | Progress::Failed => {
                let failed = if progress == Progress::Failed { "true" } else { "false" };
                let answer = map_result(request, self.concealed(request, started, &task.status, answer), 2, |result| {
                    Some(object(|out| _ = out.copy_except(Some(result), &["isError"]).raw("isError", failed)))
                });
                with_undo(request, rule, answer)
            }
        };
        Ok(map_result(request, answer, 1, |result| {
            Some(object(|out| {
                let times = [started.created_ms, request.visit.worker.now_ms().max(started.created_ms)];
                describe(out.string("resultType", "complete"), started.id, task, times);
                word.iter().for_each(|word| _ = out.string("statusMessage", word));
                match progress {
                    Progress::Working => out.string("status", "working"),
                    Progress::Cancelled => out.string("status", "cancelled"),
                    Progress::Completed | Progress::Failed => {
                        out.string("status", "completed").raw("result", result.raw())
                    }
                };
            }))
        }))
    }

    async fn cancel(self, request: &Request<'_>, started: &Started<'_>, tool: &str) -> Outcome {
        Ok(match self.ask_service(request, tool, &started.task.cancel_arguments(started.arguments)).await? {
            // Work that is over or gone has been asked to stop as well as it can be.
            (_, Some(200..300 | 404 | 409 | 410)) => acknowledgement(request),
            (answer, _) => failure(request, &self.concealed(request, started, tool, answer)),
        })
    }

    /// Calls a REST tool on the gateway's own account, and gives its answer with the service's status.
    async fn ask_service(
        self,
        request: &Request<'_>,
        tool: &str,
        arguments: &str,
    ) -> Result<(Answer, Option<u16>), Failure> {
        if Globs::of(&request.visit.worker.settings.disabled.tools).matches(tool) {
            let message = format!("The tool behind {} is switched off at the gateway", request.message.method);
            return Err(Barred::new(Ending::Denied, 503, message).into());
        }
        // The client's key is not scoped to its caller, so it could collide with another's at the service.
        request.visit.exchange.amend(IDEMPOTENCY_KEY, None);
        let text = rpc::request(Some(request.id()), method::TOOLS_CALL, |params| {
            params.string("name", tool).raw("arguments", arguments).value("_meta", request.message.meta.object);
        });
        let document = scan(text.as_bytes()).map_err(Refusal::from)?;
        let call = request.derived(&document)?;
        if let Some(policy) = self.policy {
            policy.admit_behind_task(&call, self.backends, &request.message.method)?;
        }
        let (outcome, delivery) = request.visit.exchange.tracked(None, self.next(&call)).await;
        Ok((outcome?, delivery.status))
    }

    /// A tool's answer with the handles that it would have had, had the client called the tool itself.
    fn concealed(self, request: &Request<'_>, started: &Started<'_>, tool: &str, answer: Answer) -> Answer {
        let Some(rule) = self.state.rules.of_rest_tool(tool) else { return answer };
        let mut handles = Handles::new(self.state, request, true);
        handles.adopt(started.arguments, &rule.opens);
        handles.conceal(&rule.seals, answer)
    }
}

fn describe<'a, 'b>(out: &'a mut Object<'b>, id: &str, task: &Task, times_ms: [u64; 2]) -> &'a mut Object<'b> {
    let [created, updated] =
        times_ms.map(|ms| humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms)).to_string());
    out.string("taskId", id).string("createdAt", &created).string("lastUpdatedAt", &updated);
    out.raw("ttlMs", &task.ttl_ms.to_string()).raw("pollIntervalMs", &task.poll_ms.to_string())
}

fn acknowledgement(request: &Request<'_>) -> Answer {
    Answer::ok(rpc::result(request.id(), |out| _ = out.string("resultType", "complete")))
}

/// A request about a task that failed says nothing of the task, so it is an error of the request's own.
fn failure(request: &Request<'_>, tool_error: &Answer) -> Answer {
    let document = scanned(tool_error, 5);
    let content = document.as_ref().and_then(|document| document.root().path(&["result", "content"]));
    let texts = content.into_iter().flat_map(Value::items).filter_map(|block| block.get("text"));
    let cause = texts.map(Value::text).collect::<Vec<_>>().join("\n");
    let message = format!("The service could not be asked about the task; try again. {cause}");
    Answer::ok(rpc::error(Some(request.id()), rpc::code::INTERNAL_ERROR, &message, None))
}

fn scanned(answer: &Answer, depth: usize) -> Option<Document<'_>> {
    let Answer::Ready(response) = answer else { return None };
    scan_reply(&response.body, depth).ok()
}

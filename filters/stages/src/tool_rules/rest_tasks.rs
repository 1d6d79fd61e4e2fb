//! A REST operation that answers 202, served as a task. The id is a token that holds all it takes to ask the service.
//!
//! Rule: the Tasks extension of MCP 2026-07-28. Only a client that declares it gets a task, an id that is not known is
//! -32602, and `failed` is for JSON-RPC errors alone: work that went wrong is `completed`, with `isError` in its
//! result.

use std::time::{Duration, UNIX_EPOCH};

use toolweir_backends::Backends;
use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Refusal, method, results, rpc, shown, tasks};
use toolweir_policy::Globs;
use toolweir_runtime::{Delivery, Failure, LogLevel, Outcome, Request, Response, map_result, token};
use toolweir_seal::Purpose;
use toolweir_state::Rule;
use toolweir_state::task::{Accepted, Progress, Task};

use super::handles::Handles;
use super::parts::{Parts, Tool};
use super::undo::with_undo;
use crate::stage::{Handled, Next};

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

impl Parts {
    /// What a task's id holds, if the request is about one of this stage's tasks.
    fn open_task(&self, request: &Request<'_>) -> Option<Result<Vec<u8>, Refusal>> {
        let sealed = request.message.name.as_deref()?.strip_prefix(PREFIX)?;
        let opened =
            token::open(request.context, Purpose::Task, &[], |binding| self.set.open(request, binding, sealed));
        Some(opened.map_err(|error| Refusal::unknown_task(&error.to_string())))
    }

    /// The task that takes the place of a call's answer, if there should be one.
    pub fn start_task(
        &self,
        tool: Tool<'_>,
        request: &Request<'_>,
        response: &Response,
        delivery: &Delivery,
    ) -> Option<Response> {
        let task = tool.rule.task.as_ref().filter(|_| delivery.status == Some(202) && request.takes_tasks())?;
        let worker = request.context.worker;
        let document = scan_reply(&response.body, usize::MAX).ok();
        let body = document.as_ref().and_then(|document| document.root().path(&["result", "structuredContent"]));
        let accepted = Accepted { arguments: request.message.arguments, location: delivery.location.as_deref(), body };
        let complain = |name: &&str| {
            let cause = format!("The 202 of {} does not say what {} takes as {}", tool.name, task.status, shown(name));
            worker.log(LogLevel::Warning, &format!("{cause}, so the client gets the reply and no task."));
        };
        let arguments = task.status_arguments(accepted).inspect_err(complain).ok()?;
        let created_ms = worker.now_ms();
        let payload = object(|out| {
            out.string("tool", tool.name).raw("arguments", &arguments).raw("created", &created_ms.to_string());
        });
        let binding = token::binding(request.context, Purpose::Task, &[]);
        let id = [PREFIX, &self.set.seal(request, binding, task.ttl_ms, &payload)].concat();
        request.context.record().note("task", &token::fingerprint(&id));
        Some(Response::ok(rpc::with_result(request.id(), &describe(&id, task, created_ms, created_ms).started())))
    }

    pub async fn task_request(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        let id = request.message.name.as_deref().unwrap_or_default();
        let asked = &*request.message.method;
        if !request.message.is_request() || method::known(asked).is_none() {
            return next.forward(request).await;
        }
        tasks::require(&request.message, request.version)?;
        let Some(payload) = self.open_task(request) else {
            return match next.forward(request).await {
                Err(Failure::Refused(Refusal::UnknownMethod(_))) => {
                    request
                        .context
                        .worker
                        .count("token_errors", &[("purpose", Purpose::Task.name()), ("cause", "altered")]);
                    Err(Refusal::unknown_task("this gateway did not issue the id").into())
                }
                outcome => outcome,
            };
        };
        request.context.record().note("task", &token::fingerprint(id));
        let payload = payload?;
        let document = scan_reply(&payload, usize::MAX).ok();
        let started = document.as_ref().and_then(|document| {
            let held = document.root();
            let rule = self.set.rules.of_rest_tool(&held.get("tool")?.text())?;
            let arguments = held.get("arguments")?;
            let created_ms = held.get("created")?.raw().parse().ok()?;
            Some(Started { id, rule, task: rule.task.as_ref()?, arguments, created_ms })
        });
        let started = started.ok_or_else(|| Refusal::unknown_task("its tool starts no tasks any more"))?;
        let response = match (asked, &started.task.cancel) {
            (method::TASKS_GET, _) => Box::pin(self.poll(request, &started, next)).await?,
            (method::TASKS_CANCEL, Some(cancel)) => Box::pin(self.cancel(request, &started, cancel, next)).await?,
            // These tasks never ask for input, and a request to cancel only has to be acknowledged.
            _ => acknowledgement(request),
        };
        Ok(response.into())
    }

    async fn poll(&self, request: &Request<'_>, started: &Started<'_>, next: impl Next<Backends>) -> Outcome {
        let Started { task, rule, .. } = *started;
        let (answer, status) = self.ask_service(request, &task.status, started.arguments.raw(), next).await?;
        let (progress, word) = match (status, scan_reply(&answer.body, usize::MAX).ok()) {
            (Some(404 | 410), _) => return Err(Refusal::unknown_task("the service no longer knows it").into()),
            // "See Other" is how a service says that the work is done and lies elsewhere.
            (Some(303), _) => (Progress::Completed, None),
            (Some(status @ 200..300), Some(document))
                if !document.root().get("result").is_some_and(results::is_error) =>
            {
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
            let status = match progress {
                Progress::Working => tasks::Status::Working,
                Progress::Cancelled => tasks::Status::Cancelled,
                Progress::Completed | Progress::Failed => tasks::Status::Completed(result),
            };
            let updated_ms = request.context.worker.now_ms().max(started.created_ms);
            Some(describe(started.id, task, started.created_ms, updated_ms).polled(status, word.as_deref()))
        }))
    }

    async fn cancel(
        &self,
        request: &Request<'_>,
        started: &Started<'_>,
        tool: &str,
        next: impl Next<Backends>,
    ) -> Outcome {
        let arguments = started.task.cancel_arguments(started.arguments);
        Ok(match self.ask_service(request, tool, &arguments, next).await? {
            // Work that is over or gone has been asked to stop as well as it can be.
            (_, Some(200..300 | 404 | 409 | 410)) => acknowledgement(request),
            (answer, _) => failure(request, &self.concealed(request, started, tool, answer)),
        })
    }

    /// Calls a REST tool on the gateway's own account, and gives its answer with the service's status.
    async fn ask_service(
        &self,
        request: &Request<'_>,
        tool: &str,
        arguments: &str,
        next: impl Next<Backends>,
    ) -> Result<(Response, Option<u16>), Failure> {
        if Globs::of(&request.context.worker.settings.disabled.tools).matches(tool) {
            return Err(Refusal::SwitchedOff(format!("The tool behind {}", request.message.method)).into());
        }
        // The client's key is not scoped to its caller, so it could collide with another's at the service.
        request.context.exchange.amend(IDEMPOTENCY_KEY, None);
        let text = rpc::request(Some(request.id()), method::TOOLS_CALL, |params| {
            params.string("name", tool).raw("arguments", arguments).value("_meta", request.message.meta.object);
        });
        let send = async |call: &Request<'_>| {
            if let Some(permissions) = &self.permissions {
                permissions.admit_behind_task(call, next.backend(), &request.message.method)?;
            }
            if let Some(limits) = &self.rate_limits {
                limits.count_call(call)?;
            }
            let (outcome, delivery) = request.context.exchange.tracked(None, next.read(call)).await;
            Ok((outcome?, delivery.status))
        };
        request.derive(text, send).await
    }

    /// A tool's answer with the handles that it would have had, had the client called the tool itself.
    fn concealed(&self, request: &Request<'_>, started: &Started<'_>, tool: &str, answer: Response) -> Response {
        let Some(rule) = self.set.rules.of_rest_tool(tool) else { return answer };
        let mut handles = Handles::new(&self.set, request, true);
        handles.adopt(started.arguments, &rule.opens);
        handles.conceal(&rule.seals, answer)
    }
}

fn describe<'a>(id: &'a str, task: &Task, created_ms: u64, updated_ms: u64) -> tasks::Description<'a> {
    let time = |ms| humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms)).to_string();
    tasks::Description {
        id,
        created_at: time(created_ms),
        updated_at: time(updated_ms),
        ttl_ms: task.ttl_ms,
        poll_ms: task.poll_ms,
    }
}

fn acknowledgement(request: &Request<'_>) -> Response {
    Response::ok(rpc::result(request.id(), |result| results::mark_complete(result, request.version)))
}

/// A request about a task that failed says nothing of the task, so it is an error of the request's own.
fn failure(request: &Request<'_>, tool_error: &Response) -> Response {
    let document = scan_reply(&tool_error.body, 5).ok();
    let content = document.as_ref().and_then(|document| document.root().path(&["result", "content"]));
    let texts = content.into_iter().flat_map(Value::items).filter_map(|block| block.get("text"));
    let cause = texts.map(Value::text).collect::<Vec<_>>().join("\n");
    let message = format!("The service could not be asked about the task; try again. {cause}");
    Response::ok(rpc::error(Some(request.id()), rpc::code::INTERNAL_ERROR, &message, None))
}

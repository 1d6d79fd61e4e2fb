//! What a config says of single tools: confirmation, handles, tasks, `undo` and retries.
//!
//! A call's handles are opened first, then it is confirmed, and only then sent.

mod call;
mod confirm;
mod handles;
mod parts;
mod repeat;
mod rest_tasks;
mod subject;
mod undo;

use toolweir_backends::{Backend, Backends, adapted};
use toolweir_json::{Value, object};
use toolweir_mcp::{method, tasks};
use toolweir_runtime::{Failure, Request, Response, StartError, map_result};
use toolweir_state::Rule;

use self::parts::Parts;
use crate::stage::{Handled, Next, Setup, Stage};

pub struct ToolRules {
    parts: Parts,
    has_tasks: bool,
    /// A federation adapts its servers' lists as it fetches them, which leaves those of a transparent server.
    adapts_lists: bool,
}

impl Stage<Backends> for ToolRules {
    fn start(Setup { worker, sections, backend }: Setup<'_, Backends>) -> Result<Option<Self>, StartError> {
        Ok(Parts::start(worker, sections)?.map(|parts| Self {
            has_tasks: parts.set.rules.any(|rule| rule.task.is_some()),
            adapts_lists: backend.is_transparent() && parts.set.rules.any(Rule::changes_definition),
            parts,
        }))
    }

    fn concerns(&self, request: &Request<'_>, backends: &Backends) -> bool {
        match &*request.message.method {
            method::TOOLS_CALL => {
                request.message.tool().is_some_and(|tool| self.parts.set.of_tool(backends, tool).is_some())
            }
            method::TOOLS_LIST => self.adapts_lists,
            other => {
                self.has_tasks
                    && request.version.has_task_extension()
                    && (other == method::DISCOVER || method::is_about_tasks(other))
            }
        }
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        match &*request.message.method {
            method::TOOLS_CALL => self.parts.call(request, next).await,
            method::TOOLS_LIST => Ok(self.adapted_page(request, next.read(request).await?).into()),
            method::DISCOVER => {
                Ok(map_result(request, next.read(request).await?, 4, |result| Some(tasks::with_offer(result))).into())
            }
            _ => self.parts.task_request(request, next).await,
        }
    }
}

impl ToolRules {
    fn adapted_page(&self, request: &Request<'_>, page: Response) -> Response {
        let write = |out: &mut String, tool: Value<'_>| {
            let changed = tool.get("name").and_then(|name| adapted(&self.parts.set.rules, &name.text(), tool.raw()));
            out.push_str(changed.as_deref().unwrap_or(tool.raw()));
        };
        map_result(request, page, 4, |result| {
            let tools = result.get("tools")?.items();
            Some(object(|out| _ = out.copy_except(Some(result), &["tools"]).array("tools", tools, write)))
        })
    }
}

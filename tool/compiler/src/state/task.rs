//! One tool's `task`.

use std::time::Duration;

use toolweir_catalogue::{Parameter, PathPiece, Source};
use toolweir_openapi::{Effect, TaskShaping, Tool};
use toolweir_state::task::{Argument, States, Task};

use super::error::StateError;
use super::{Resolver, argument_type, milliseconds, named, no_such_argument, pointer};

const DEFAULT_POLL: Duration = Duration::from_secs(2);
const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);
const COMPLETED: &[&str] = &["completed", "complete", "succeeded", "success", "done", "finished", "true"];
const FAILED: &[&str] = &["failed", "failure", "error", "errored"];
const CANCELLED: &[&str] = &["cancelled", "canceled", "aborted"];

impl Resolver<'_> {
    pub(super) fn task(&self, task: &TaskShaping) -> Result<Task, StateError> {
        let status = self.rest_tool(&task.status)?;
        let cancel = task.cancel.as_deref().map(|name| self.rest_tool(name)).transpose()?;
        if let Some(tool) = cancel.into_iter().chain([status]).find(|tool| tool.effect == Effect::Irreversible) {
            return Err(StateError::IrreversibleInTask(tool.name.clone()));
        }
        if let Some(name) = task.arguments.keys().find(|name| argument_type(status, &named(name)).is_none()) {
            return Err(no_such_argument(status, name));
        }
        let argument = |(position, argument): (u32, &toolweir_catalogue::Argument)| {
            let in_query = status.plan.query.iter().find(|parameter| parameter.source == Source::Argument(position));
            Ok(Argument {
                name: argument.name.clone(),
                scalar: argument_type(status, &named(&argument.name)).unwrap_or_default(),
                required: is_needed(argument),
                in_body: task.arguments.get(&argument.name).map(|text| pointer(text)).transpose()?,
                in_query: in_query.map(|parameter| parameter.name.clone()),
                to_cancel: cancel.and_then(|cancel| argument_type(cancel, &named(&argument.name))),
            })
        };
        let arguments: Vec<_> =
            (0..).zip(status.plan.arguments.entries()).map(argument).collect::<Result<_, StateError>>()?;
        let mut needed = cancel.iter().flat_map(|cancel| cancel.plan.arguments.entries()).filter(|one| is_needed(one));
        if let Some(lacking) = needed.find(|needed| arguments.iter().all(|known| known.name != needed.name)) {
            return Err(StateError::CancelArgument { argument: lacking.name.clone(), status: status.name.clone() });
        }
        Ok(Task {
            status: task.status.clone(),
            cancel: task.cancel.clone(),
            path: own_path(status),
            arguments,
            state: states(task)?,
            poll_ms: milliseconds("poll", task.poll, DEFAULT_POLL)?,
            ttl_ms: milliseconds("ttl", task.ttl, DEFAULT_TTL)?,
        })
    }
}

fn is_needed(argument: &toolweir_catalogue::Argument) -> bool {
    argument.required && argument.default.is_none()
}

fn states(task: &TaskShaping) -> Result<Option<States>, StateError> {
    let words = |given: &Option<Vec<String>>, usual: &[&str]| {
        given.clone().unwrap_or_else(|| usual.iter().map(ToString::to_string).collect())
    };
    match &task.state {
        None if [&task.completed, &task.failed, &task.cancelled].iter().any(|words| words.is_some()) => {
            Err(StateError::WordsWithoutState)
        }
        None => Ok(None),
        Some(text) => Ok(Some(States {
            at: pointer(text)?,
            completed: words(&task.completed, COMPLETED),
            failed: words(&task.failed, FAILED),
            cancelled: words(&task.cancelled, CANCELLED),
        })),
    }
}

/// The operation's path without the server's base path, with `{N}` for its Nth argument and `{}` for any other value.
fn own_path(tool: &Tool) -> String {
    let pieces = tool.plan.path.iter().map(|piece| match piece {
        PathPiece::Literal(text) => text.clone(),
        PathPiece::Parameter(Parameter { source: Source::Argument(position), .. }) => format!("{{{position}}}"),
        PathPiece::Parameter(_) => "{}".into(),
    });
    let segments = |path: &str| -> Vec<String> {
        let path = path.split(['?', '#']).next().unwrap_or_default();
        path.split('/').filter(|segment| !segment.is_empty()).map(Into::into).collect()
    };
    let whole = segments(&pieces.collect::<String>());
    whole[whole.len().saturating_sub(segments(&tool.path).len())..].join("/")
}

//! Fills arguments of MCP tools from the caller's claims. For a REST tool, its plan does this.

use std::rc::Rc;

use toolweir_backends::Backend;
use toolweir_json::Value;
use toolweir_mcp::{same_but_for_case, shown};
use toolweir_policy::ToolPolicies;
use toolweir_runtime::{Ending, Failure, Request, StartError};

use crate::stage::{Handled, Next, Setup, Stage};

pub struct Claims(Rc<ToolPolicies>);

impl<B: Backend> Stage<B> for Claims {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        Ok(setup.sections.tool_policies().filter(|tools| tools.has_claimed()).map(Self))
    }

    fn concerns(&self, request: &Request<'_>, backend: &B) -> bool {
        request.message.tool().is_some_and(|tool| {
            backend.owner(tool).is_some_and(|owner| owner.rest.is_none()) && !self.0.claimed(tool).is_empty()
        })
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        let given = request.message.arguments;
        let mut filled = Vec::new();
        for (name, claim) in self.0.claimed(request.message.called_tool()?) {
            if given.into_iter().flat_map(Value::members).any(|(key, _)| same_but_for_case(&key.text(), name)) {
                let text = format!("Unknown argument {}.", shown(name));
                return Ok(request.tool_error(Ending::BadArguments, &text).into());
            }
            let caller = request.context.identity();
            let Some(value) = caller.and_then(|caller| caller.claim(claim, |value| value.raw().to_owned())) else {
                let text = format!("This needs the caller's claim {}.", shown(claim));
                return Ok(request.tool_error(Ending::Denied, &text).into());
            };
            filled.push((name, value));
        }
        let text = request.rewritten(&["arguments"], |params| {
            params.object("arguments", |out| {
                out.copy_except(given, &[]);
                for (name, value) in &filled {
                    out.raw(name, value);
                }
            });
        });
        request.derive(text, async |filled| next.forward(filled).await).await
    }
}

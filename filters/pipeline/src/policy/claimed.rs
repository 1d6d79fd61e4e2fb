//! Arguments of MCP tools that the caller's claims fill. For a REST tool, its plan does this.

use std::collections::BTreeMap;

use toolweir_json::{Value, object, scan, scan_reply};
use toolweir_mcp::{Refusal, same_but_for_case, shown};

use crate::answer::Outcome;
use crate::endpoint::called_tool;
use crate::request::Request;
use crate::trail::Ending;
use crate::worker::Worker;

/// Hands `next` the call with a claim for each argument in `claimed`.
pub async fn fill(
    request: &Request<'_>,
    claimed: BTreeMap<&str, &str>,
    next: impl AsyncFn(&Request<'_>) -> Outcome,
) -> Outcome {
    called_tool(request)?;
    let given = request.message.arguments;
    let mut filled = Vec::new();
    for (name, claim) in claimed {
        if given.into_iter().flat_map(Value::members).any(|(key, _)| same_but_for_case(&key.text(), name)) {
            return Ok(request.tool_error(Ending::BadArguments, &format!("Unknown argument {}.", shown(name))));
        }
        match request.visit.identity().and_then(|caller| caller.claim(claim, |value| value.raw().to_owned())) {
            Some(value) => filled.push((name, value)),
            None => {
                return Ok(
                    request.tool_error(Ending::Denied, &format!("This needs the caller's claim {}.", shown(claim)))
                );
            }
        }
    }
    let text = request.rewritten(&["arguments"], |params| {
        params.object("arguments", |out| {
            out.copy_except(given, &[]);
            filled.iter().for_each(|(name, value)| _ = out.raw(name, value));
        });
    });
    let document = scan(text.as_bytes()).map_err(Refusal::from)?;
    next(&request.derived(&document)?).await
}

/// A tool's definition less the arguments that claims fill, if there are any.
pub fn without_claimed(worker: &Worker, tool: &str, definition: &str) -> Option<String> {
    let hidden: Vec<_> = worker.tool_policies.get()?.claimed(tool).into_keys().collect();
    let document = (!hidden.is_empty()).then(|| scan_reply(definition.as_bytes(), 3).ok())??;
    let schema = document.root().get("inputSchema")?;
    let required = schema.get("required").into_iter().flat_map(Value::items);
    let required = required.filter(|name| !hidden.contains(&&*name.text()));
    Some(object(|out| {
        out.copy_except(Some(document.root()), &["inputSchema"]).object("inputSchema", |out| {
            out.copy_except(Some(schema), &["properties", "required"])
                .object("properties", |out| _ = out.copy_except(schema.get("properties"), &hidden))
                .array("required", required, |out, name| out.push_str(name.raw()));
        });
    }))
}

//! The definitions of MCP servers' tools, which are known only at run time.

use toolweir_json::{Value, object, scan_reply};
use toolweir_state::{Rules, definition};

use super::Stage;
use crate::answer::Outcome;
use crate::request::Request;
use crate::results::map_result;

/// The definition of an MCP server's tool as clients see it, if a rule changes it.
pub fn adapted(rules: &Rules, name: &str, tool: &str) -> Option<String> {
    let rule = rules.of_mcp_tool(name).filter(|rule| rule.changes_definition())?;
    definition::adapt(scan_reply(tool.as_bytes(), usize::MAX).ok()?.root(), &rule, &rules.handles)
}

impl Stage<'_> {
    /// A page of a transparent backend's list. A federation adapts its lists as it fetches them.
    pub(super) async fn list(self, request: &Request<'_>) -> Outcome {
        request.inspected.set(true);
        let write = |out: &mut String, tool: Value<'_>| {
            let changed = tool.get("name").and_then(|name| adapted(&self.state.rules, &name.text(), tool.raw()));
            out.push_str(changed.as_deref().unwrap_or(tool.raw()));
        };
        Ok(map_result(request, self.next(request).await?, 4, |result| {
            let tools = result.get("tools")?.items();
            Some(object(|out| _ = out.copy_except(Some(result), &["tools"]).array("tools", tools, write)))
        }))
    }
}

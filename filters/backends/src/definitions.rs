//! What the config changes in the definitions of MCP servers' tools, which are known only at run time.

use toolweir_json::{Value, object, scan_reply};
use toolweir_policy::ToolPolicies;
use toolweir_state::{Rules, definition};

/// The definition of an MCP server's tool as clients see it, if a rule changes it.
pub fn adapted(rules: &Rules, name: &str, tool: &str) -> Option<String> {
    let rule = rules.of_mcp_tool(name).filter(|rule| rule.changes_definition())?;
    definition::adapt(scan_reply(tool.as_bytes(), usize::MAX).ok()?.root(), &rule, &rules.handles)
}

/// A tool's definition less the arguments that claims fill, if there are any.
pub fn without_claimed(policies: &ToolPolicies, tool: &str, definition: &str) -> Option<String> {
    let hidden: Vec<_> = policies.claimed(tool).into_keys().collect();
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

//! Checks that each entry of `tools` changes something. One that does not may have been meant to close a door.

use std::collections::HashSet;

use toolweir_openapi::Diagnostic;

use crate::Project;
use crate::config::suggestion;

impl Project {
    pub(crate) fn check_shaping(&self) -> Result<(), Diagnostic> {
        let services = || self.services.iter().flatten();
        let matched: HashSet<_> = services().flat_map(|service| &service.shaped).collect();
        let arguments: HashSet<_> = services().flat_map(|service| &service.shaped_arguments).collect();
        let names: HashSet<_> = self.tools().map(|tool| &tool.name).collect();
        for (key, shaping) in &self.config.tools {
            let (written, is_matched) = (&key.value, matched.contains(&key.value));
            let is_for_mcp = || {
                self.adds_mcp_keywords(key, shaping)
                    || self.sets_mcp_conduct(key, shaping)
                    || self.limits_mcp_calls(key, shaping)
            };
            let idle_argument = shaping.arguments.iter().find(|&(name, change)| {
                let may_be_of_mcp = change.claim.is_some() && self.may_name_mcp_tool(key);
                !may_be_of_mcp && !arguments.contains(&(written.clone(), name.clone()))
            });
            let cause = if !is_matched && names.contains(written) {
                format!("`{written}` is a tool's new name; put these keys beside that `name`")
            } else if !is_matched && !is_for_mcp() {
                let hint = suggestion(key, self.tools().map(|tool| tool.name.as_str()));
                let hint = hint.as_deref().unwrap_or("`toolweir tools` lists them");
                format!("`{written}` matches no tool of an OpenAPI backend; {hint}")
            } else if let Some((name, _)) = idle_argument {
                format!("no tool of an OpenAPI backend that `{written}` matches has the argument `{name}`")
            } else {
                continue;
            };
            return Err(key.error(&self.file, cause));
        }
        Ok(())
    }
}

//! What the access log is told of a call before it is judged.

use toolweir_json::{Kind, Value, object};
use toolweir_mcp::Refusal;

use super::{Policy, backend_name};
use crate::backends::Backends;
use crate::request::Request;
use crate::tailor::Tailor;
use crate::trail::Ending;

/// The most bytes of one argument that go into the access log.
const MAX_AUDITED: usize = 1024;

impl Policy {
    /// Tells the trail of a call, refused or not. A tool that this caller has no backend for ends here.
    pub(super) fn describe_call(&self, request: &Request<'_>, backends: &Backends, tool: &str) -> Result<(), Refusal> {
        let (visit, trail) = (request.visit, request.visit.trail());
        let unknown = || Refusal::UnknownTool(tool.to_owned());
        let owner = backends.owner(tool).ok_or_else(unknown)?;
        let backend = backend_name(visit, owner.backend).unwrap_or_default();
        trail.backend(backend);
        if owner.rest.is_some() {
            trail.tool_is_listed();
        }
        if let Some(names) = self.tools.get(tool, |policy| policy.audit.as_deref()) {
            trail.note_json("arguments", &audited(names, request.message.arguments));
        }
        if Tailor::serves(visit, backend) {
            return Ok(());
        }
        trail.note("reason", "the backend does not serve the caller's tenant");
        trail.end(Ending::Denied);
        Err(unknown())
    }
}

/// The named arguments as an object on one line.
fn audited(names: &[String], arguments: Option<Value<'_>>) -> String {
    object(|out| {
        for (name, value) in names.iter().filter_map(|name| Some((name, arguments?.get(name)?))) {
            match (value.raw(), value.kind()) {
                (raw, _) if raw.len() > MAX_AUDITED => out.string(name, &format!("({} bytes)", raw.len())),
                // In JSON text a line break can only be white space.
                (raw, Kind::Array | Kind::Object) => out.raw(name, &raw.replace(['\n', '\r'], " ")),
                (raw, _) => out.raw(name, raw),
            };
        }
    })
}

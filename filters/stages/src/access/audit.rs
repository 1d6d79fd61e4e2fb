//! What the access log is told of a call before it is judged.

use toolweir_backends::{Backend, Backends, PolicySection};
use toolweir_json::{Kind, Value, object};
use toolweir_mcp::Refusal;
use toolweir_runtime::{Ending, Request};

/// The most bytes of one argument that go into the access log.
const MAX_AUDITED: usize = 1024;

/// Tells the access record of a call, refused or not. A tool that this caller has no backend for ends here.
pub fn describe_call(
    policy: &PolicySection,
    request: &Request<'_>,
    backends: &Backends,
    tool: &str,
) -> Result<(), Refusal> {
    let context = request.context;
    let record = request.context.record();
    let unknown = || Refusal::UnknownTool(tool.to_owned());
    let owner = backends.owner(tool).ok_or_else(unknown)?;
    let backend = context.backend_name(owner.backend).unwrap_or_default();
    record.backend(backend);
    if owner.rest.is_some() {
        record.tool_is_listed();
    }
    if let Some(names) = policy.tools.get(tool, |own| own.audit.as_deref()) {
        record.note_json("arguments", &audited(names, request.message.arguments));
    }
    if policy.serves(context, backend) {
        return Ok(());
    }
    record.note("reason", "the backend does not serve the caller's tenant");
    record.end(Ending::Denied);
    Err(unknown())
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

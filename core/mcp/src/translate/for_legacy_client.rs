//! A modern server's answers rewritten for a legacy client.

use toolweir_json::{Object, Value};

use super::{Error, bridged_capabilities, brief_info};
use crate::rpc::{self, code};
use crate::{Version, meta_key, method, mirror};

/// The answer to `initialize`, from the result of `server/discover` or of a handshake whose session will not last.
pub fn initialize(id: &str, version: Version, discovered: Value<'_>) -> String {
    rpc::result(id, |result| {
        result.string("protocolVersion", version.as_str());
        // The log level would have to be remembered between requests.
        bridged_capabilities(result, discovered.get("capabilities"), &["logging"]);
        match discovered.path(&["_meta", meta_key::SERVER_INFO]).or(discovered.get("serverInfo")) {
            Some(info) => result.raw("serverInfo", info.raw()),
            None => result.raw("serverInfo", &brief_info(None)),
        };
        result.value("instructions", discovered.get("instructions"));
    })
}

/// A complete result. `resultType` and the caching fields stay: legacy results may have extras.
pub fn result(id: &str, method: &str, version: Version, result: Value<'_>) -> String {
    rpc::result(id, |out| match method {
        method::TOOLS_CALL => call_result(out, result, version),
        method::TOOLS_LIST => {
            let tools = items(result, "tools").filter(|tool| mirror::is_valid(*tool));
            out.copy_except(Some(result), &["tools"]).array("tools", tools, tool);
        }
        method::PROMPTS_GET if !has_resource_links(version) => {
            out.copy_except(Some(result), &["messages"]).array(
                "messages",
                items(result, "messages"),
                |out, message| {
                    Object::write(out, |out| {
                        out.copy_except(Some(message), &["content"]);
                        message
                            .get("content")
                            .into_iter()
                            .for_each(|content| block(out.key("content"), content, version));
                    });
                },
            );
        }
        _ => _ = out.copy_except(Some(result), &[]),
    })
}

pub fn error(id: &str, method: &str, error: Error<'_>) -> String {
    let names_resource = method == method::RESOURCES_READ && error.data().is_some_and(|data| data.get("uri").is_some());
    match error.code() {
        // The gateway wrote the headers and the version, so these are no fault of the client's.
        code::HEADER_MISMATCH | code::UNSUPPORTED_VERSION => error.rewritten(id, code::INTERNAL_ERROR),
        code::MISSING_CAPABILITY => {
            let required = error.data().and_then(|data| data.get("requiredCapabilities"));
            needs_input(id, required.into_iter().flat_map(Value::members).map(|(name, _)| name))
        }
        code::INVALID_PARAMS if names_resource => error.rewritten(id, code::RESOURCE_NOT_FOUND),
        other => error.rewritten(id, other),
    }
}

/// The error for a server that wants something of the client, which a legacy one cannot give here.
pub fn needs_input<'a>(id: &str, wanted: impl Iterator<Item = Value<'a>>) -> String {
    let wanted = wanted.take(8).map(|name| crate::shown(&name.text())).collect::<Vec<_>>().join(", ");
    let message = format!("The server needs {wanted} from the client, which works only with a 2026-07-28 client");
    rpc::error(Some(id), code::INTERNAL_ERROR, &message, None)
}

/// Appends a tool's definition. Legacy allows only objects as output and as the schema of a property,
/// and some clients drop the whole list over one that is not.
pub fn tool(out: &mut String, tool: Value<'_>) {
    Object::write(out, |out| {
        out.copy_except(Some(tool), &["inputSchema", "outputSchema"]);
        let output = tool.get("outputSchema").filter(|schema| describes_object(*schema));
        for (key, found) in [("inputSchema", tool.get("inputSchema")), ("outputSchema", output)] {
            if let Some(found) = found {
                out.object(key, |out| schema(out, found));
            }
        }
    });
}

/// Whether [`tool`] would leave this definition as it is.
pub fn accepts_tool(tool: Value<'_>) -> bool {
    let properties = |key| tool.path(&[key, "properties"]).into_iter().flat_map(Value::members);
    tool.get("outputSchema").is_none_or(describes_object)
        && properties("inputSchema").chain(properties("outputSchema")).all(|(_, property)| property.as_bool().is_none())
}

fn describes_object(schema: Value<'_>) -> bool {
    schema.get("type").is_some_and(|kind| kind.is_text("object"))
}

fn schema(out: &mut Object<'_>, schema: Value<'_>) {
    let Some(properties) = schema.get("properties") else {
        out.copy_except(Some(schema), &[]);
        return;
    };
    out.copy_except(Some(schema), &["properties"]).object("properties", |out| {
        for (name, property) in properties.members() {
            let as_object = property.as_bool().map(|anything| if anything { "{}" } else { r#"{"not":{}}"# });
            out.raw(&name.text(), as_object.unwrap_or(property.raw()));
        }
    });
}

fn call_result(out: &mut Object<'_>, result: Value<'_>, version: Version) {
    let unfit = result.get("structuredContent").filter(|content| !content.is_object());
    let said = |content: Value<'_>| {
        items(result, "content").any(|block| block.get("text").is_some_and(|text| says(text, content)))
    };
    let blocks =
        items(result, "content").map(Ok).chain(unfit.filter(|content| !content.is_null() && !said(*content)).map(Err));
    out.copy_except(Some(result), if unfit.is_some() { &["content", "structuredContent"] } else { &["content"] });
    out.array("content", blocks, |out, content| match content {
        Ok(content) => block(out, content, version),
        Err(structured) => text_block(out, structured.raw()),
    });
}

/// Whether a text block holds this value, give or take white space.
fn says(text: Value<'_>, value: Value<'_>) -> bool {
    let text = text.text();
    let value = value.text();
    let ink = |byte: &u8| !byte.is_ascii_whitespace();
    text.bytes().filter(ink).eq(value.bytes().filter(ink))
}

fn block(out: &mut String, block: Value<'_>, version: Version) {
    if has_resource_links(version) || !block.get("type").is_some_and(|kind| kind.is_text("resource_link")) {
        return out.push_str(block.raw());
    }
    let parts: Vec<_> = ["name", "uri", "description"].iter().filter_map(|key| block.get(key)?.as_str()).collect();
    text_block(out, &format!("Resource: {}", parts.join(" - ")));
}

fn text_block(out: &mut String, text: &str) {
    Object::write(out, |block| _ = block.string("type", "text").string("text", text));
}

fn has_resource_links(version: Version) -> bool {
    version >= Version::V2025_06_18
}

fn items<'a>(result: Value<'a>, key: &str) -> impl Iterator<Item = Value<'a>> + use<'a> {
    result.get(key).into_iter().flat_map(Value::items)
}

//! The guard's verdict on a request, and where that request disagrees with itself.

use serde_json::{Value, json};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::{Era, Headers, Message, Mismatch, header, method, mirror};
use toolweir_pipeline::{Guard, Side};
use toolweir_settings::{LOOPBACK_ORIGINS, Settings};

use crate::document::{Document, Tool};
use crate::http::Http;
use crate::proxy::Proxy;
use crate::view::{Marks, View};

/// Runs the `guard` module in front of a server that has the document's tools.
pub fn verdict(request: &Http, document: &Document) -> Result<Value, String> {
    let settings = Settings { origins: LOOPBACK_ORIGINS.map(String::from).into(), ..Settings::default() };
    let mut guard = Proxy::<Guard>::start(settings, None)?;
    guard.receive(Side::Request, request.clone());
    guard.serve_callouts(|callout| {
        let mut server = document.gateway()?;
        server.receive(Side::Request, callout);
        server.answer()
    })?;
    let body = toolweir_json::scan(&request.body).ok();
    let message = body.as_ref().and_then(|body| Message::read(body.root()).ok());
    let call = message.as_ref().filter(|message| message.method == method::TOOLS_CALL);
    let tool = call.and_then(|call| document.tool(call.name.as_deref()?).ok());
    if let Some(forwarded) = guard.forwarded() {
        return Ok(json!({
            "request": View::of(request),
            "outcome": View::of(&forwarded),
            "unknownTool": call.is_some() && tool.is_none(),
            "refusal": null,
        }));
    }
    let answer = guard.answer()?;
    let error = &serde_json::from_slice::<Value>(&answer.body).unwrap_or_default()["error"];
    let marks = message.as_ref().map(|message| marks(&request.indexed_headers(), message, tool));
    Ok(json!({
        "request": View::marked(request, &marks.unwrap_or_default()),
        "outcome": View::of(&answer),
        "refusal": { "status": answer.header(":status"), "code": error["code"], "message": error["message"] },
    }))
}

/// A refusal names only the first mismatch. This finds all of them.
fn marks(headers: &Headers, message: &Message<'_>, tool: Option<&Tool>) -> Marks {
    let mut marks = Marks::default();
    let mut mark = |mismatch: Mismatch, value: Option<toolweir_json::Value<'_>>| {
        marks.headers.push(mismatch.header);
        marks.values.extend(value.map(toolweir_json::Value::span));
    };

    let mut findings = Findings::default();
    let version = findings.check_message(headers, message);
    for mismatch in findings.mismatches {
        let value = match mismatch.header.to_ascii_lowercase().as_str() {
            header::VERSION => message.meta.version,
            header::METHOD => message.root.get("method"),
            _ => method::name_parameter(&message.method).and_then(|key| message.param(key)),
        };
        mark(mismatch, value);
    }

    let required = version.is_ok_and(|version| version.era() == Era::Modern) && message.is_request();
    let definition = tool.and_then(|tool| toolweir_json::scan(tool.definition.as_bytes()).ok());
    for mirror in definition.iter().filter_map(|tool| tool.root().get("inputSchema")).flat_map(mirror::of_schema) {
        let Ok(argument) = mirror.argument(message.arguments) else { continue };
        let mut findings = Findings::default();
        findings.check_param(headers, &mirror.name, argument, required);
        findings.mismatches.into_iter().for_each(|mismatch| mark(mismatch, argument));
    }
    marks
}

//! One tool call: the MCP request, the REST request that it becomes, and the result for a given reply.

use serde::Deserialize;
use serde_json::{Value, json};
use toolweir_mcp::{Version, client};
use toolweir_pipeline::Side;
use toolweir_sample::{Fill, arguments};
use toolweir_settings::names::ROUTE_HEADER;

use crate::document::{Document, Tool};
use crate::http::Http;
use crate::view::View;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    tool: String,
    legacy: bool,
    arguments: String,
    status: String,
    content_type: String,
    reply: String,
}

/// A tool, with made-up arguments and a made-up reply to start from.
pub fn draft(tool: &Tool) -> Value {
    let definition: Value = serde_json::from_str(&tool.definition).unwrap_or_default();
    let filled = |fill| format!("{:#}", arguments(&definition["inputSchema"], fill));
    let reply = match &tool.reply_schema {
        None => json!({ "ok": true }),
        Some(schema) if schema["type"] == "object" => arguments(schema, Fill::All),
        Some(schema) => {
            let wrapped = json!({ "type": "object", "properties": { "reply": schema }, "$defs": schema["$defs"] });
            arguments(&wrapped, Fill::All)["reply"].take()
        }
    };
    json!({
        "description": definition["description"].as_str().and_then(|text| text.lines().next()).unwrap_or_default(),
        "definition": View::of_json(&tool.definition),
        "requiredArguments": filled(Fill::Required),
        "allArguments": filled(Fill::All),
        "reply": format!("{reply:#}"),
    })
}

impl Call {
    pub fn run(self, document: &Document) -> Result<Value, String> {
        let tool = document.tool(&self.tool)?;
        let request = self.request(tool)?;
        let status = self.status.trim().parse().ok().filter(|status| (200..600).contains(status));
        let status = status.ok_or("The status must be a number from 200 to 599.")?;

        let mut gateway = document.gateway()?;
        gateway.receive(Side::Request, request.clone());
        let forwarded = gateway.forwarded().map(|rest| View::of(&as_routed(rest, &tool.origin)));
        if forwarded.is_some() {
            let reply = Http { body: self.reply.into(), ..Http::response(status) };
            gateway.receive(Side::Response, reply.with("content-type", &self.content_type));
        }
        Ok(json!({ "request": View::of(&request), "rest": forwarded, "result": View::of(&gateway.answer()?) }))
    }

    fn request(&self, tool: &Tool) -> Result<Http, String> {
        let arguments = toolweir_json::scan(self.arguments.as_bytes());
        let arguments = arguments.map_err(|error| format!("The arguments are not valid JSON: {error}."))?;
        if !arguments.root().is_object() {
            return Err(r#"The arguments must be a JSON object, such as {"id": 7}."#.into());
        }
        let version = if self.legacy { Version::NEWEST_LEGACY } else { Version::MODERN };
        let definition = toolweir_json::scan(tool.definition.as_bytes()).map_err(|error| error.to_string())?;
        let call = client::call(version, &tool.name, definition.root(), arguments.root());
        Ok(Http { headers: call.headers, body: call.body.into() }.with(":method", "POST").with(":path", "/mcp"))
    }
}

/// A proxy's route picks the server, and drops the header that picked the route.
fn as_routed(mut request: Http, origin: &str) -> Http {
    let url = [origin, request.header(":path").unwrap_or_default()].concat();
    request.remove(ROUTE_HEADER.as_bytes());
    request.remove(b":path");
    request.with(":path", &url)
}

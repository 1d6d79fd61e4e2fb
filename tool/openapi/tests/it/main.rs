//! Documents go in; the tests look at what a client is shown and at what the service is sent.

mod bodies;
mod diff;
mod documents;
mod limits;
mod oracle;
mod overlays;
mod parameters;
mod schemas;
mod servers;
mod shaping;

use std::collections::BTreeMap;

use serde_json::Value;
use toolweir_catalogue::{Catalogue, Draft};
use toolweir_mapping::Inputs;
use toolweir_openapi::{Location, Options, Service, compile};

/// A compiled document.
struct Api {
    tools: Vec<Value>,
    texts: Vec<String>,
    origins: Vec<Option<String>>,
    warnings: Vec<String>,
    catalogue: Vec<u8>,
}

/// Compiles the first of `files`, which are pairs of a name and a text.
fn service(files: &[(&str, &str)], options: &Options) -> Result<Service, String> {
    let sources: BTreeMap<_, _> = files.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
    compile(&Location::new(files[0].0, "".as_ref()), options, &sources).map_err(|error| error.to_string())
}

/// An OpenAPI 3.0 document with these paths and schemas, each given as the inside of a YAML flow mapping.
fn document(paths: &str, schemas: &str) -> String {
    format!("openapi: 3.0.4\npaths: {{ {paths} }}\ncomponents: {{ schemas: {{ {schemas} }} }}\n")
}

/// A document whose one operation, `call`, takes a required JSON body of this schema.
fn posting(schema: &str, schemas: &str) -> String {
    let body = format!("{{ required: true, content: {{ application/json: {{ schema: {schema} }} }} }}");
    document(&format!("/x: {{ post: {{ operationId: call, requestBody: {body} }} }}"), schemas)
}

impl Api {
    fn of(document: &str) -> Self {
        Self::with(&[("api.yaml", document)], &Options::default())
    }

    fn with(files: &[(&str, &str)], options: &Options) -> Self {
        let service = service(files, options).unwrap();
        let texts: Vec<_> = service.tools.iter().map(|tool| tool.definition.clone()).collect();
        let tools: Vec<Value> = texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        for schema in
            tools.iter().take(50).flat_map(|tool| [tool.get("inputSchema"), tool.get("outputSchema")]).flatten()
        {
            assert!(jsonschema::draft202012::meta::is_valid(schema), "not JSON Schema 2020-12: {schema}");
        }
        let origins = service.tools.iter().map(|tool| tool.origin.clone()).collect();
        let entries = service.tools.into_iter().map(|tool| tool.into_entry(0, "".into(), "".into(), "".into()));
        let draft = Draft { tools: entries.collect(), checks: [(0, service.checks)].into(), ..Draft::default() };
        let warnings = service.warnings.iter().map(ToString::to_string).collect();
        Self { tools, texts, origins, warnings, catalogue: draft.encode().unwrap() }
    }

    fn names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    /// The first tool's input schema.
    fn input(&self) -> &Value {
        &self.tools[0]["inputSchema"]
    }

    fn arguments(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.input()["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The request that a call of the first tool makes, or the error that the caller gets.
    fn call(&self, arguments: &str) -> Result<String, String> {
        self.call_tool(0, arguments)
    }

    /// A request is written as its first line, a line for each header, and its body.
    fn call_tool(&self, position: usize, arguments: &str) -> Result<String, String> {
        let catalogue = Catalogue::open(&self.catalogue).unwrap();
        let arguments = toolweir_json::scan(arguments.as_bytes()).unwrap();
        let request =
            toolweir_mapping::request(catalogue, &catalogue.tools()[position], Some(arguments.root()), &World);
        let request = request.map_err(|error| error.to_string())?;
        let headers = request.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect::<String>();
        let body = String::from_utf8_lossy(&request.body);
        Ok(format!("{} {}{headers}\n{body}", request.method, request.path).trim_end().to_owned())
    }

    /// The last line of the request, which is a JSON or form body.
    fn body(&self, arguments: &str) -> String {
        self.call(arguments).unwrap().lines().last().unwrap().to_owned()
    }
}

struct World;

impl Inputs for World {
    fn secret(&self, name: &str) -> Option<&str> {
        [("KEY", "k3y"), ("USER", "me")].into_iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn oauth_token(&self) -> Option<&str> {
        Some("t0ken")
    }

    fn random(&self) -> [u8; 16] {
        [0; 16]
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

//! One compiled operation, to call in tests.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolweir_catalogue::{Catalogue, Draft};
use toolweir_mapping::{Inputs, Outcome, Reply, RequestError, RestRequest, ResultOptions};
use toolweir_openapi::{Location, Options, compile};

pub const SECRET: &str = "s3/cr+t";
/// What the UUID and the multipart boundary are made from.
const RANDOM: [u8; 16] = [0xab; 16];
pub const REPLY_LIMIT: usize = 100_000;

struct World;

impl Inputs for World {
    fn secret(&self, name: &str) -> Option<&str> {
        match name {
            "KEY" => Some(SECRET),
            "LONG" => Some("0123456789/abcdef"),
            "DIGITS" => Some("123456789012"),
            "MAIL" => Some("ada@example.com"),
            "USER" => Some("ada"),
            "FROM_FILE" => Some("token\n"),
            "TWO_LINES" => Some("first\nsecond"),
            _ => None,
        }
    }

    fn oauth_token(&self) -> Option<&str> {
        Some("issued-token")
    }

    fn claim(&self, name: &str) -> Option<String> {
        (name == "no_teams").then(|| "[]".to_owned())
    }

    fn random(&self) -> [u8; 16] {
        RANDOM
    }
}

pub struct Tool {
    catalogue: Vec<u8>,
}

/// An operation with its config, as JSON.
pub struct Operation {
    path: &'static str,
    fields: Value,
    schemas: Value,
    options: Options,
}

pub fn operation(path: &'static str, fields: Value) -> Operation {
    Operation { path, fields, schemas: json!({}), options: Options::default() }
}

pub fn with_parameters(path: &'static str, parameters: Value) -> Operation {
    operation(path, json!({ "parameters": parameters }))
}

pub fn with_body(media_type: &str, media: Value) -> Operation {
    operation("/t", json!({ "requestBody": { "required": true, "content": { media_type: media } } }))
}

pub fn with_json_body(schema: Value) -> Operation {
    with_body("application/json", json!({ "schema": schema }))
}

impl Operation {
    pub fn schemas(self, schemas: Value) -> Self {
        Self { schemas, ..self }
    }

    pub fn shaped(mut self, shaping: Value) -> Self {
        self.options.tools.push(("t".into(), serde_json::from_value(shaping).unwrap()));
        self
    }

    pub fn credentials(mut self, credentials: Value) -> Self {
        self.options.credentials = Some(serde_json::from_value(credentials).unwrap());
        self
    }

    pub fn output_schema(mut self) -> Self {
        self.options.output_schema = true;
        self
    }

    pub fn compile(mut self) -> Tool {
        self.fields["operationId"] = "t".into();
        let paths = json!({ self.path: { "post": self.fields } });
        let document = json!({ "openapi": "3.1.0", "paths": paths, "components": { "schemas": self.schemas } });
        let files = BTreeMap::from([("api.json".to_owned(), document.to_string())]);
        let mut service = compile(&Location::File("api.json".into()), &self.options, &files).unwrap();
        let entry = service.tools.remove(0).into_entry(0, String::new(), String::new(), String::new());
        let draft = Draft { tools: vec![entry], checks: [(0, service.checks)].into(), ..Draft::default() };
        Tool { catalogue: draft.encode().unwrap() }
    }
}

impl Tool {
    /// `arguments` is a JSON value or its text.
    pub fn call(&self, arguments: impl ToString) -> Result<RestRequest<'_>, RequestError> {
        let catalogue = Catalogue::open(&self.catalogue).unwrap();
        let arguments = arguments.to_string();
        let document = toolweir_json::scan(arguments.as_bytes()).unwrap();
        toolweir_mapping::request(catalogue, &catalogue.tools()[0], Some(document.root()), &World)
    }

    #[track_caller]
    pub fn path(&self, arguments: impl ToString) -> String {
        self.call(arguments).unwrap().path
    }

    #[track_caller]
    pub fn header(&self, arguments: impl ToString, name: &str) -> Option<String> {
        let headers = self.call(arguments).unwrap().headers;
        headers.into_iter().find(|(sent, _)| *sent == name).map(|(_, value)| value.into_owned())
    }

    #[track_caller]
    pub fn body(&self, arguments: impl ToString) -> String {
        String::from_utf8(self.call(arguments).unwrap().body).unwrap()
    }

    #[track_caller]
    pub fn refusal(&self, arguments: impl ToString) -> String {
        self.call(arguments).unwrap_err().to_string()
    }

    pub fn result_text(&self, reply: &Reply<'_>, legacy: bool) -> String {
        let catalogue = Catalogue::open(&self.catalogue).unwrap();
        let options = ResultOptions { legacy, limit: REPLY_LIMIT, inputs: &World };
        let mut out = String::from("{");
        let outcome = toolweir_mapping::result(catalogue, &catalogue.tools()[0], reply, &options, &mut out);
        assert_eq!(outcome == Outcome::Failure, out.ends_with(r#"}],"isError":true"#));
        out + "}"
    }

    pub fn result(&self, reply: &Reply<'_>) -> Value {
        serde_json::from_str(&self.result_text(reply, false)).unwrap()
    }

    #[track_caller]
    pub fn error(&self, reply: &Reply<'_>) -> String {
        let result = self.result(reply);
        assert_eq!((&result["isError"], &result["structuredContent"]), (&json!(true), &Value::Null), "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

pub fn ok<'a>(content_type: &'a str, body: &'a (impl AsRef<[u8]> + ?Sized)) -> Reply<'a> {
    Reply { status: 200, content_type: Some(content_type), body: body.as_ref(), ..Reply::default() }
}

//! Files, versions, references and names.

use std::io;

use serde_json::json;
use toolweir_openapi::{Location, Options, Sources, compile, is_document};

use crate::{Api, assert_has, document, posting};

const PETS: &str = "\
openapi: 3.0.4
paths:
  /pets:
    get:
      operationId: listPets
      summary: Lists pets in Zürich
      parameters:
        - { name: limit, in: query, required: true, schema: { type: integer, maximum: 50 } }
";

struct Bytes(Vec<u8>);

impl Sources for Bytes {
    fn read(&self, _: &Location) -> io::Result<Vec<u8>> {
        Ok(self.0.clone())
    }
}

fn definition(bytes: Vec<u8>) -> Result<String, String> {
    let service = compile(&Location::File("api".into()), &Options::default(), &Bytes(bytes));
    service.map(|service| service.tools[0].definition.clone()).map_err(|error| error.to_string())
}

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let json = json!({ "openapi": "3.0.4", "paths": { "/pets": { "get": {
        "operationId": "listPets", "summary": "Lists pets in Zürich",
        "parameters": [{ "name": "limit", "in": "query", "required": true, "schema": { "type": "integer", "maximum": 50 } }],
    }}}});
    let cases = [
        ("JSON", json.to_string().into_bytes()),
        ("JSON with a byte order mark", format!("\u{feff}{json:#}").into_bytes()),
        ("CRLF", PETS.replace('\n', "\r\n").into_bytes()),
        ("UTF-16", format!("\u{feff}{PETS}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("document markers", format!("---\n{PETS}---\n").into_bytes()),
        ("an unquoted version", PETS.replace("3.0.4", "3.0").into_bytes()),
        ("a quoted number", PETS.replace("50", "'50'").into_bytes()),
        ("a YAML number", PETS.replace("50", "+050.").into_bytes()),
        ("a YAML 1.1 boolean", PETS.replace("true", "Yes").into_bytes()),
        (
            "letter case",
            PETS.replace("get:", "GET:").replace("query", "Query").replace("integer", "Integer").into_bytes(),
        ),
        ("a merge key", PETS.replace("type: integer", "<<: { type: integer, maximum: 1 }").into_bytes()),
    ];
    let expected = definition(PETS.into());
    for (how, bytes) in cases {
        assert!(is_document(&bytes), "{how}");
        assert_eq!(definition(bytes), expected, "{how}");
    }
}

#[test]
fn a_config_is_not_taken_for_a_document() {
    assert!(!is_document(b"backends:\n  pets:\n    openapi: pets.yaml\n"));
    assert!(!is_document(br#"{"backends": {"pets": {"openapi": "pets.yaml"}}}"#));
}

#[test]
fn a_bad_file_gets_its_line_and_cause() {
    let cases: [(&[u8], &str); 7] = [
        (b"", "api:1:1: this is not an OpenAPI document"),
        (b"<html></html>", "api:1:1: this is not an OpenAPI document"),
        (b"info: {}\nopenapi: 4.0.0", "api:2:10: version \"4.0.0\" is not"),
        (b"{\"openapi\": \"3.1.0\",\n \"paths\": {]}", "api:2:12: invalid JSON"),
        (b"openapi: 3.1.0\npaths:\n  a: b: c", "api:3:7: invalid YAML"),
        (b"openapi: 3.1.0\ninfo: caf\xe9", "api:2:10: this is not UTF-8"),
        (b"openapi: 3.1.0\n---\nopenapi: 3.1.0", "api:3:1: a second YAML document"),
    ];
    for (bytes, expected) in cases {
        assert_has(&definition(bytes.into()).unwrap_err(), expected);
    }
}

#[test]
fn references_are_relative_to_the_file_that_holds_them() {
    let files = [
        ("spec/api.yaml", "openapi: 3.1.0\npaths: { /pets: { $ref: 'paths/pets%20all.yaml' } }"),
        ("spec/paths/pets all.yaml", "get: { parameters: [ { $ref: '../../common.json#/a~1b/0' } ] }"),
        (
            "common.json",
            r##"{"a/b": [{"name": "n", "in": "query", "schema": {"$ref": "#n"}}], "x": {"$anchor": "n", "type": "integer"}}"##,
        ),
    ];
    let api = Api::with(&files, &Options::default());
    assert_eq!(api.input()["properties"], json!({ "n": { "type": "integer" } }));
    assert_eq!(api.warnings, [""; 0]);
}

#[test]
fn a_reference_to_a_url_is_fetched_only_when_asked() {
    let main = posting("{ properties: { n: { $ref: 'https://types.test/n.json' } } }", "");
    let files = [("api.yaml", main.as_str()), ("https://types.test/n.json", r#"{"type": "integer"}"#)];

    let unasked = Api::with(&files, &Options::default());
    assert_eq!(unasked.input()["properties"]["n"], json!({}));
    assert_has(&unasked.warnings[0], "fetch_refs");

    let asked = Api::with(&files, &Options { fetch_refs: true, ..Options::default() });
    assert_eq!(asked.input()["properties"]["n"], json!({ "type": "integer" }));
}

#[test]
fn a_document_from_a_url_finds_its_parts_and_server_there_and_reads_no_local_file() {
    let schema = "{ properties: { near: { $ref: n.json }, local: { $ref: 'file:///n.json' } } }";
    let main = posting(schema, "") + "servers: [ { url: /v2 } ]";
    let files = [("http://docs.test/spec/api.yaml", main.as_str()), ("http://docs.test/spec/n.json", "type: integer")];
    let api = Api::with(&files, &Options::default());
    assert_eq!(api.input()["properties"], json!({ "near": { "type": "integer" }, "local": {} }));
    assert_has(&api.warnings[0], "not an http or https URL");
    assert_eq!(api.origins[0].as_deref(), Some("http://docs.test"));
    assert_has(&api.call("{}").unwrap(), "POST /v2/x");
}

#[test]
fn a_flaw_in_one_operation_is_located_and_costs_no_other() {
    let api = Api::of(
        "openapi: 3.2.0
paths:
  /a:
    get: oops
    query:
      parameters:
        - $ref: '#/nowhere'
    additionalOperations: { PURGE: {} }",
    );
    assert_eq!(api.names(), ["query_a", "purge_a"]);
    assert_eq!(api.call_tool(1, "{}").unwrap(), "PURGE /a");
    let expected = [
        "api.yaml:4:10: GET /a is left out: it is not an operation",
        "api.yaml:7:17: `$ref: #/nowhere` is ignored: nothing is there",
    ];
    assert_eq!(api.warnings, expected);
}

#[test]
fn names_fit_are_unique_and_stay_when_operations_are_added() {
    let long = "x".repeat(70);
    let paths = format!(
        "/a: {{ get: {{ operationId: find pet }}, put: {{ operationId: find_pet }}, post: {{ operationId: find_pet }} }},
         '/pets/{{id}}': {{ get: {{}}, put: {{ operationId: größe }}, post: {{ operationId: {long} }}, patch: {{ operationId: 查询 }} }}"
    );
    let api = Api::of(&document(&paths, ""));
    let names = api.names();
    assert_eq!([names[1], names[3], names[4], names[6]], ["find_pet", "get_pets_by_id", "grosse", "Cha_Xun"]);
    assert!(names[0].starts_with("find_pet_") && names[2].starts_with("find_pet_") && names[0] != names[2]);
    assert_eq!(names[5].len(), 64);

    let more = Api::of(&document(&format!("/new: {{ get: {{ operationId: find.pet }} }}, {paths}"), ""));
    assert_eq!(more.names()[1..], names);
}

#[test]
fn c1_controls_in_yaml_are_kept() {
    let text = "a\u{80}\u{9f}\u{7e0}b";
    for written in [text.to_owned(), format!("'{text}'"), format!("\"{text}\"")] {
        let api = Api::of(&document(&format!("/a: {{ get: {{ description: {written} }} }}"), ""));
        assert_eq!(api.tools[0]["description"], text);
    }
}

#[test]
fn a_key_that_is_lost_is_warned_of() {
    let api = Api::of("openapi: 3.1.0\nx: 1\nx: 1\npaths:\n  /a: { get: {} }\n  /a: { put: { summary: {{name}} } }");
    assert_eq!(api.names(), ["put_a"]);
    assert_eq!(api.warnings.len(), 2);
    assert_has(&api.warnings[0], "api.yaml:6:3: the key `/a` is repeated");
    assert_has(&api.warnings[1], "a key that is not text");
    assert_has(
        &Api::of(r#"{"openapi": "3.1.0", "paths": {"/a": {"get": {}}, "/a": {}}}"#).warnings[0],
        "1:51: the key",
    );
}

#[test]
fn a_path_items_reference_and_its_own_fields_both_apply() {
    let api = Api::of(
        "openapi: 3.1.0
paths:
  /a/{id}:
    $ref: '#/components/pathItems/A'
    servers: [ { url: 'http://a.test/v2' } ]
    parameters: [ { $ref: '#/components/parameters/Id', description: Which one. } ]
    put: {}
components:
  parameters: { Id: { name: id, in: path, description: An id., schema: { type: integer } } }
  pathItems: { A: { parameters: [ { name: q, in: query } ], get: {} } }",
    );
    assert_eq!(
        [0, 1].map(|tool| api.call_tool(tool, r#"{"id":1,"q":2}"#).unwrap()),
        ["PUT /v2/a/1?q=2", "GET /v2/a/1?q=2"]
    );
    assert_eq!(api.input()["properties"]["id"], json!({ "type": "integer", "description": "Which one." }));
}

#[test]
fn a_reference_is_relative_to_the_nearest_id() {
    let references = ["#/$defs/n", "flag", "#/components/schemas/Text", "https://a.test/api#/components/schemas/Text"];
    let properties = references.iter().zip('a'..).map(|(to, name)| format!("{name}: {{ $ref: '{to}' }},"));
    let schemas = format!(
        "Order: {{ $id: schemas/order, $defs: {{ n: {{ type: integer }} }}, properties: {{ {} }} }},
         Flag: {{ $id: 'https://a.test/schemas/flag', type: boolean }}, Text: {{ type: string }}",
        properties.collect::<String>()
    );
    let api = Api::of(&(posting("{ $ref: schemas/order }", &schemas) + "$self: https://a.test/api"));
    assert_eq!(api.warnings, [""; 0]);
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| &api.input()["properties"][name]["type"]),
        ["integer", "boolean", "string", "string"]
    );
}

//! The definitions that clients are shown.

use serde_json::{Value, json};
use toolweir_openapi::Options;

use crate::{Api, assert_has, document, posting, service};

fn converted(schema: &str, schemas: &str) -> Value {
    Api::of(&posting(&format!("{{ properties: {{ v: {schema} }} }}"), schemas)).input()["properties"]["v"].clone()
}

#[test]
fn every_dialect_becomes_2020_12() {
    let cases = [
        ("{ type: string, nullable: true, enum: [a] }", json!({ "type": ["string", "null"], "enum": ["a", null] })),
        ("{ anyOf: [ { type: integer }, { type: 'null' } ], title: V }", json!({ "type": ["integer", "null"] })),
        ("{ minimum: 1, exclusiveMinimum: true, exclusiveMaximum: false }", json!({ "exclusiveMinimum": 1 })),
        (
            "{ type: string, enum: [1, NO, 007], default: 1 }",
            json!({ "type": "string", "enum": ["1", "NO", "007"], "default": "1" }),
        ),
        ("{ type: integer, enum: ['1', 1], default: none }", json!({ "type": "integer", "enum": [1] })),
        ("{ type: array }", json!({ "type": "array", "items": {} })),
        (
            "{ items: [ { type: int } ], additionalItems: false }",
            json!({ "prefixItems": [{ "type": "integer" }], "items": false }),
        ),
        ("{ properties: { a: { required: true } } }", json!({ "properties": { "a": {} }, "required": ["a"] })),
        ("{ type: text, minLength: -1, xml: {}, x-go: 1, description: }", json!({})),
        ("{ pattern: '^(?=a)' }", json!({ "description": "Must match `^(?=a)`." })),
        (
            "{ allOf: [ { type: number, maximum: 9 }, { type: integer, maximum: 5 } ] }",
            json!({ "type": "integer", "maximum": 5 }),
        ),
        ("{ $ref: '#/components/schemas/Id', description: Own }", json!({ "type": "string", "description": "Own" })),
    ];
    for (schema, expected) in cases {
        assert_eq!(converted(schema, "Id: { type: string, description: Shared }"), expected, "{schema}");
    }
}

#[test]
fn numbers_keep_every_digit() {
    let api = Api::of(&posting("{ properties: { n: { maximum: 9007199254740993.10, default: 1.50 } } }", ""));
    assert_has(&api.texts[0], r#"{"default":1.50,"maximum":9007199254740993.10}"#);
    assert!(api.call(r#"{"n":9007199254740993.1}"#).is_ok());
    assert!(api.call(r#"{"n":9007199254740993.11}"#).is_err());
}

#[test]
fn a_read_only_property_is_neither_shown_nor_required_at_any_depth() {
    let schemas = "Id: { readOnly: true }, Base: { properties: { id: { $ref: '#/components/schemas/Id' }, name: {} } }";
    let schema = "{ allOf: [ { $ref: '#/components/schemas/Base' }, { required: [id, name] } ] }";
    assert_eq!(converted(schema, schemas), json!({ "properties": { "name": {} }, "required": ["name"] }));
}

#[test]
fn a_recursive_schema_is_defined_once_and_checked_to_any_depth() {
    let node = "{ $ref: '#/components/schemas/Tree%20Node' }";
    let api =
        Api::of(&posting(node, &format!("Tree Node: {{ properties: {{ n: {{ type: integer }}, next: {node} }} }}")));
    assert_eq!(api.input()["properties"]["next"], json!({ "$ref": "#/$defs/Tree_Node" }));
    assert_eq!(api.input()["$defs"]["Tree_Node"]["properties"]["next"], json!({ "$ref": "#/$defs/Tree_Node" }));
    assert!(api.call(r#"{"next":{"next":{"n":1}}}"#).is_ok());
    assert_has(&api.call(r#"{"next":{"next":{"n":"1"}}}"#).unwrap_err(), "next.next.n");
}

#[test]
fn references_that_lead_in_a_circle_allow_anything() {
    let [a, b] = ["A", "B"].map(|name| format!("{{ $ref: '#/components/schemas/{name}' }}"));
    let cases = [
        format!("A: {b}, B: {a}"),
        format!("A: {{ allOf: [{b}, {a}] }}, B: {{ allOf: [{a}, {{}}] }}"),
        format!("A: {{ anyOf: [{b}, {{ type: string }}] }}, B: {{ anyOf: [{a}, {{ type: array }}] }}"),
    ];
    for schemas in cases {
        let api = Api::of(&posting(&format!("{{ properties: {{ v: {a} }} }}"), &schemas));
        assert!(api.call(r#"{"v":1}"#).is_ok(), "{schemas}");
        assert!(jsonschema::is_valid(api.input(), &json!({ "v": 1 })), "{schemas}");
    }
}

#[test]
fn a_tool_has_a_title_a_description_and_hints() {
    let api = Api::of(&document(
        "/x: { get: { summary: List, description: All of them. }, post: {}, delete: { deprecated: true } }",
        "",
    ));
    let shown = |tool: usize| ["title", "description", "annotations"].map(|key| api.tools[tool][key].clone());
    let read = json!({ "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true });
    assert_eq!(shown(0), [json!("List"), json!("List\n\nAll of them."), read]);
    assert_eq!(
        shown(1),
        [json!("POST /x"), json!("POST /x"), json!({ "readOnlyHint": false, "idempotentHint": false })]
    );
    let delete = json!({ "readOnlyHint": false, "destructiveHint": true, "idempotentHint": true });
    assert_eq!(shown(2), [json!("DELETE /x"), json!("Deprecated. DELETE /x"), delete]);
}

#[test]
fn an_output_schema_is_given_on_request_when_every_success_has_one() {
    let reply = |schema: &str| format!("{{ content: {{ application/json: {{ schema: {schema} }} }} }}");
    let (object, array) = (
        reply("{ type: object, properties: { id: { readOnly: true }, pin: { writeOnly: true } } }"),
        reply("{ type: array }"),
    );
    let paths = format!(
        "/x: {{ get: {{ responses: {{ 200: {object}, 404: {{}} }} }}, put: {{ responses: {{ 200: {array} }} }},
                post: {{ responses: {{ 200: {object}, 204: {{}} }} }} }}"
    );
    let (text, options) = (document(&paths, ""), Options { output_schema: true, ..Options::default() });
    assert_eq!(Api::of(&text).tools[0].get("outputSchema"), None);

    let api = Api::with(&[("api.yaml", &text)], &options);
    assert_eq!(api.tools[0]["outputSchema"], json!({ "type": "object", "properties": { "id": {} } }));
    assert_eq!(api.tools[2].get("outputSchema"), None);

    let tools = service(&[("api.yaml", &text)], &options).unwrap().tools;
    assert_eq!(tools[0].legacy_definition, None);
    assert!(
        tools[1].definition.contains("outputSchema")
            && !tools[1].legacy_definition.as_ref().unwrap().contains("outputSchema")
    );
}

#[test]
fn a_constraint_that_is_not_checked_is_named() {
    let rows = [
        (r"{ pattern: '(a)\1' }", "it has a back-reference"),
        ("{ pattern: 'a(?!b)' }", "a look-ahead that is not right at its start"),
        ("{ pattern: '^(?!b)a|c' }", "a look-ahead that is not right at its start"),
        ("{ pattern: '[[:alpha:]]' }", "engines read it in different ways"),
        ("{ pattern: 'a++' }", "engines read it in different ways"),
        ("{ pattern: 'a{,3}' }", "engines read it in different ways"),
        ("{ pattern: '(a{1000}){1000}' }", "it is too large"),
        ("{ propertyNames: { maxLength: 3 } }", "`propertyNames` is left to the service"),
        ("{ patternProperties: { ^a: {} } }", "`patternProperties` is left to the service"),
        ("{ not: { const: 1 } }", "`not` is left to the service"),
    ];
    for (schema, expected) in rows {
        let api = Api::of(&posting(&format!("{{ properties: {{ v: {schema} }} }}"), ""));
        assert!(api.warnings.concat().contains(expected), "{schema}: {:?}", api.warnings);
    }
}

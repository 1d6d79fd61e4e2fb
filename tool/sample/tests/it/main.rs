use serde_json::{Value, json};
use toolweir_sample::{Fill, arguments};

fn requiring(schema: &Value) -> Value {
    let node = json!({ "anyOf": [
        { "type": "object", "required": ["next"], "properties": { "next": { "$ref": "#/$defs/node" } } },
        { "type": "integer" },
    ] });
    json!({ "type": "object", "required": ["a"], "properties": { "a": schema }, "$defs": { "node": node } })
}

#[test]
fn samples_fit_their_schemas() {
    let schemas = [
        json!({}),
        json!({ "type": "integer", "exclusiveMinimum": 100, "multipleOf": 7 }),
        json!({ "type": "integer", "maximum": -3, "default": 5 }),
        json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }),
        json!({ "type": "string", "minLength": 20, "maxLength": 20, "examples": ["short"] }),
        json!({ "type": "string", "maxLength": 2, "format": "uuid" }),
        json!({ "type": "string", "pattern": "^VA[0-9a-fA-F]{32}$", "minLength": 34 }),
        json!({ "type": "string", "pattern": r"^(\+\d+|[A-Z]+)$", "minLength": 5 }),
        json!({ "type": "string", "enum": [null, 1, "a"] }),
        json!({ "type": "array", "minItems": 3, "uniqueItems": true, "items": { "type": "integer", "maximum": 2 } }),
        json!({ "type": "array", "minItems": 2, "prefixItems": [{ "const": 4 }], "items": { "type": "boolean" } }),
        json!({ "type": "object", "minProperties": 2, "additionalProperties": { "type": "null" } }),
        json!({ "type": "object", "maxProperties": 1, "properties": { "x": {}, "y": {}, "z": false } }),
        json!({ "allOf": [{ "type": ["string", "number"] }, { "type": "integer", "minimum": 9 }] }),
        json!({ "oneOf": [false, { "type": "null" }, { "type": "boolean" }] }),
        json!({ "$ref": "#/$defs/node" }),
    ];
    for (schema, fill) in schemas.iter().flat_map(|schema| [(schema, Fill::Required), (schema, Fill::All)]) {
        let sample = arguments(&requiring(schema), fill);
        assert!(jsonschema::is_valid(&requiring(schema), &sample), "{sample} does not fit {schema}");
    }
}

#[test]
fn an_example_that_fits_is_used() {
    let schema = requiring(&json!({ "type": "string", "maxLength": 5, "examples": ["too long", "Ghent"] }));
    assert_eq!(arguments(&schema, Fill::Required), json!({ "a": "Ghent" }));
}

#[test]
fn a_schema_that_nothing_fits_gives_no_arguments() {
    let endless = json!({ "type": "object", "required": ["a", "b"], "additionalProperties": { "$ref": "#" } });
    assert_eq!(arguments(&endless, Fill::All), json!({}));
}

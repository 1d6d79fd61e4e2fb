//! Random schemas and damaged documents, with the `jsonschema` crate as the judge.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use toolweir_openapi::Options;

use crate::{Api, posting, service};

fn key() -> impl Strategy<Value = String> {
    "[a-c]"
}

fn value() -> impl Strategy<Value = Value> {
    let scalars = [json!(null), json!(true), json!(0), json!(2), json!(2.5), json!(""), json!("ab"), json!("2")];
    prop::sample::select(scalars.to_vec()).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(key(), inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

fn schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        {}, true, false, { "type": "null" }, { "type": "boolean" }, { "type": "integer", "minimum": 1 },
        { "type": ["number", "null"], "exclusiveMaximum": 2.5 }, { "type": "string", "minLength": 1 },
        { "pattern": "^a" }, { "enum": [2, "ab", null] }, { "const": 2 }, { "type": "object" }, { "maxItems": 1 },
        { "uniqueItems": true }, { "required": ["a"] }, { "minProperties": 1 }, { "not": { "type": "string" } },
        { "items": { "$ref": "#/components/schemas/S" } },
    ]);
    prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(3, 12, 3, |inner| {
        let properties = || prop::collection::btree_map(key(), inner.clone(), 1..3);
        prop_oneof![
            (properties(), prop::collection::btree_set(key(), 0..2))
                .prop_map(|(p, r)| json!({ "properties": p, "required": r })),
            (properties(), inner.clone())
                .prop_map(|(p, others)| json!({ "type": "object", "properties": p, "additionalProperties": others })),
            (inner.clone(), inner.clone()).prop_map(|(first, rest)| json!({ "prefixItems": [first], "items": rest })),
            ("(all|any|one)Of", prop::collection::vec(inner.clone(), 1..4))
                .prop_map(|(how, list)| json!({ how: list })),
            (properties(), prop::collection::vec(inner, 1..3))
                .prop_map(|(p, list)| json!({ "properties": p, "anyOf": list })),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn checks_agree_with_the_definition_and_accept_what_the_document_does(
        schema in schema(),
        values in prop::collection::vec(value(), 24),
    ) {
        let root = json!({ "properties": { "v": { "$ref": "#/components/schemas/S" } }, "components": { "schemas": { "S": schema } } });
        let api = Api::of(&posting(&root.to_string(), &format!("S: {schema}")));
        let [written, shown] = [&root, api.input()].map(|schema| jsonschema::draft202012::new(schema).unwrap());
        for value in values {
            let arguments = json!({ "v": value });
            let accepted = api.call(&arguments.to_string()).is_ok();
            prop_assert_eq!(accepted, shown.is_valid(&arguments), "{} against {}", arguments, api.input());
            prop_assert!(accepted || !written.is_valid(&arguments), "{} against {}", arguments, api.input());
        }
    }

    #[test]
    fn any_body_gives_an_object_with_no_choice_at_its_root(schema in schema()) {
        let api = Api::of(&posting(&schema.to_string(), &format!("S: {schema}")));
        prop_assert_eq!(&api.input()["type"], "object");
        prop_assert!(["oneOf", "anyOf", "allOf"].iter().all(|key| api.input().get(key).is_none()));
    }

    #[test]
    fn a_damaged_document_gives_tools_or_a_located_error(edits in prop::collection::vec((0..400usize, 0..12usize, "[]\\[{}:,&*'#é\n a-z-]{0,3}"), 1..4)) {
        let schema = "{ allOf: [ &a { $ref: '#/components/schemas/A' }, { properties: { b: *a, c: { enum: [1], pattern: 'a{2}' } } } ] }";
        let text = posting(schema, "A: { oneOf: [ { type: object }, { required: [b] } ] }").replace("/x:", "'/x/{id}?a={b}':");
        let mut characters: Vec<_> = text.chars().collect();
        for (at, removed, added) in edits {
            let start = at.min(characters.len());
            characters.splice(start..(start + removed).min(characters.len()), added.chars());
        }
        let text = String::from_iter(characters);
        match service(&[("api.yaml", &text)], &Options::default()) {
            Ok(service) => prop_assert_eq!(Api::of(&text).tools.len(), service.tools.len()),
            Err(error) => prop_assert!(error.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{}", error),
        }
    }
}

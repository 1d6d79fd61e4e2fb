//! Random schemas and values, judged by the `jsonschema` crate and by the compiled checks.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Map, Value, json};

use crate::tool::with_json_body;

const NAMES: [&str; 3] = ["a", "b", "é"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

pub fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

fn number() -> impl Strategy<Value = Value> {
    prop_oneof![(-2..4).prop_map(Value::from), (-4..8).prop_map(|halves| (f64::from(halves) / 2.0).into())]
}

/// Few and small, so that they often meet a schema's bounds and each other.
fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        number(),
        "[ab\n😀]{0,3}".prop_map(Value::from)
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(select(&NAMES[..]), inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

fn keyword(
    names: &'static [&'static str],
    value: impl Strategy<Value = Value> + 'static,
) -> BoxedStrategy<(String, Value)> {
    (select(names).prop_map(str::to_owned), value).boxed()
}

/// With `exact`, only of keywords that the checks enforce in full.
fn schema(exact: bool) -> impl Strategy<Value = Value> {
    const SIZES: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
    let plain = prop_oneof![
        3 => keyword(&["type"], subsequence(&TYPES[..], 1..4).prop_map(Value::from)),
        1 => keyword(&["enum"], vec(value(), 1..5).prop_map(Value::from)),
        2 => keyword(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number()),
        2 => keyword(&SIZES, (0..3).prop_map(Value::from)),
        1 => keyword(&["uniqueItems"], Just(true.into())),
        1 => keyword(&["pattern"], select(&["^a", "b$", "^[ab]*$"][..]).prop_map(Value::from)),
        1 => keyword(&["required"], subsequence(&NAMES[..], 1..3).prop_map(Value::from)),
    ];
    let object = move |keywords: Vec<(String, Value)>| {
        let mut schema = Map::from_iter(keywords);
        // The compiler takes an `enum` that contradicts its `type` for a slip, and forgives it.
        if exact && schema.contains_key("enum") {
            schema.remove("type");
        }
        Value::Object(schema)
    };
    let leaf = prop_oneof![9 => vec(plain.clone(), 0..3).prop_map(object), 1 => any::<bool>().prop_map(Value::from)];
    leaf.prop_recursive(3, 16, 3, move |inner| {
        let one = if exact {
            &["items", "additionalProperties"][..]
        } else {
            &["items", "additionalProperties", "not", "contains"]
        };
        let many = if exact { &["prefixItems", "anyOf"][..] } else { &["prefixItems", "anyOf", "allOf", "oneOf"] };
        let named = if exact { &["properties"][..] } else { &["properties", "patternProperties"] };
        let any = prop_oneof![
            plain.clone(),
            keyword(one, inner.clone()),
            keyword(many, vec(inner.clone(), 1..4).prop_map(Value::from)),
            keyword(named, btree_map(select(&NAMES[..]), inner, 1..3).prop_map(|members| json!(members))),
        ];
        vec(any, 1..4).prop_map(object)
    })
}

/// Calls `judge` with the oracle's verdict and ours, and returns how many values we accepted and refused.
fn compare(exact: bool, judge: impl Fn(bool, bool) -> bool) -> [usize; 2] {
    let (mut runner, schemas, values) = (seeded(0), schema(exact), value());
    let values: Vec<_> = (0..120).map(|_| values.new_tree(&mut runner).unwrap().current()).collect();
    let mut verdicts = [0, 0];
    for _ in 0..400 {
        let schema = schemas.new_tree(&mut runner).unwrap().current();
        let oracle = jsonschema::draft202012::new(&schema).unwrap();
        let tool = with_json_body(json!({ "type": "object", "properties": { "v": schema } })).compile();
        for value in &values {
            let ours = tool.call(json!({ "v": value })).err();
            assert!(judge(oracle.is_valid(value), ours.is_none()), "{value} against {schema}: {ours:?}");
            verdicts[usize::from(ours.is_some())] += 1;
        }
    }
    verdicts
}

#[test]
fn no_valid_value_is_refused() {
    let [accepted, refused] = compare(false, |valid, accepted| accepted || !valid);
    assert!(accepted > 5000 && refused > 5000, "{accepted} accepted, {refused} refused");
}

#[test]
fn the_enforced_keywords_give_the_oracles_verdict() {
    let [accepted, refused] = compare(true, |valid, accepted| accepted == valid);
    assert!(accepted > 5000 && refused > 5000, "{accepted} accepted, {refused} refused");
}

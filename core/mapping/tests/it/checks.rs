use serde_json::{Value, json};

use crate::tool::{Tool, with_json_body, with_parameters};

fn argument(schema: Value) -> Tool {
    with_json_body(json!({ "type": "object", "properties": { "v": schema } })).compile()
}

#[test]
fn an_error_names_the_argument_what_was_expected_and_what_came() {
    let rows = [
        (json!({ "type": "integer" }), r#""5""#, r#"'v': expected an integer, got the string "5""#),
        (json!({ "type": "integer" }), "1.5", "'v': expected an integer, got the number 1.5"),
        (json!({ "type": ["string", "null"] }), "[]", "'v': expected a string or null, got the array []"),
        (json!({ "type": "string" }), "null", "'v': expected a string, got null"),
        (json!({ "enum": ["a", 1] }), r#""A""#, r#"'v': expected one of "a", 1, got "A""#),
        (json!({ "minimum": 0.1 }), "0.09999999999999999999", "'v': expected at least 0.1, got 0.09999999999999999999"),
        (json!({ "exclusiveMaximum": 10 }), "1e1", "'v': expected less than 10, got 1e1"),
        (json!({ "maxLength": 1 }), r#""é😀""#, r#"'v': expected at most 1 character, got 2 in "é😀""#),
        (json!({ "minItems": 2 }), "[1]", "'v': expected at least 2 items, got 1 in [1]"),
        (json!({ "uniqueItems": true }), "[1,1.0]", "'v': expected items that all differ, got [1,1.0]"),
        (
            json!({ "uniqueItems": true }),
            r#"[{"a":-0,"é":[1e1]},{"\u00e9":[10],"a":0}]"#,
            r#"'v': expected items that all differ, got [{"a":-0,"é":[1e1]},{"\u00e9":[10],"a":0}]"#,
        ),
        (json!({ "minimum": 0 }), "-0.5", "'v': expected at least 0, got -0.5"),
        (json!({ "maximum": 2 }), "1.5e1", "'v': expected at most 2, got 1.5e1"),
        (json!({ "pattern": "^a+$" }), r#""ab""#, r#"'v': expected a string that matches ^a+$, got "ab""#),
        (
            json!({ "items": { "properties": { "n": { "type": "number" } } } }),
            r#"[{"n":1},{"m":[],"n":true}]"#,
            "'v[1].n': expected a number, got the boolean true",
        ),
        (
            json!({ "anyOf": [{ "type": "string", "minLength": 1 }, { "type": "array" }] }),
            "7",
            "'v': expected a string or an array, got the number 7",
        ),
    ];
    for (schema, value, expected) in rows {
        assert_eq!(argument(schema).refusal(format!(r#"{{"v":{value}}}"#)), format!("Invalid argument {expected}."));
    }
}

#[test]
fn values_are_compared_by_meaning() {
    let rows = [
        (json!({ "type": "integer" }), "1.0e2"),
        (json!({ "type": "integer", "maximum": 18446744073709551615_u64 }), "18446744073709551615"),
        (json!({ "enum": ["é"] }), r#""\u00e9""#),
        (json!({ "enum": [10] }), "1e1"),
        (json!({ "enum": ["a", 10.0] }), "10"),
        (json!({ "enum": ["\u{8}/\u{1f}\u{7f}\u{2028}"] }), r#""\u0008\/\u001F\u007f\u2028""#),
        (json!({ "const": { "a": 1, "b": [2] } }), r#"{ "b": [2.0], "a": 1 }"#),
        (json!({ "maxLength": 1 }), r#""\ud83d\ude00""#),
        (json!({ "uniqueItems": true }), r#"[9007199254740993, 9007199254740992, "1", 1, true]"#),
    ];
    for (schema, value) in rows {
        assert_eq!(argument(schema).call(format!(r#"{{"v":{value}}}"#)).err(), None);
    }
}

#[test]
fn every_missing_argument_is_named_at_once() {
    let nested = json!({ "type": "object", "required": ["x"] });
    let tool =
        with_json_body(json!({ "properties": { "a": {}, "b": {}, "c": nested }, "required": ["a", "b"] })).compile();
    assert_eq!(tool.refusal("null"), "Missing required arguments 'a', 'b'.");
    assert_eq!(tool.refusal(json!({ "a": 1 })), "Missing required argument 'b'.");
    assert_eq!(tool.refusal(json!({ "a": 1, "b": 1, "c": {} })), "Missing required argument 'c.x'.");
    assert_eq!(tool.refusal("[1]"), "Invalid arguments: expected an object, got [1].");
}

#[test]
fn an_unknown_argument_is_refused_with_the_nearest_name() {
    let parameters = ["q", "petId", "page_size", "limit"].map(|name| json!({ "name": name, "in": "query" }));
    let tool = with_parameters("/t", json!(parameters)).compile();
    for (unknown, nearest) in [("limti", "limit"), ("pageSize", "page_size"), ("id", "petId"), ("Q", "q")] {
        let expected =
            format!("Unknown argument '{unknown}'. Did you mean '{nearest}'? Allowed: q, petId, page_size, limit.");
        assert_eq!(tool.refusal(json!({ unknown: 1 })), expected);
    }
    assert_eq!(
        with_parameters("/t", json!([])).compile().refusal(json!({ "a": 1 })),
        "Unknown argument 'a'. None is allowed."
    );
    assert!(tool.refusal(json!({ "x".repeat(1 << 20): 1 })).len() < 300);
}

#[test]
fn an_open_body_takes_undeclared_arguments_that_fit() {
    assert_eq!(with_json_body(json!({ "type": "object" })).compile().body(json!({ "x": 1 })), r#"{"x":1}"#);
    let typed =
        with_json_body(json!({ "properties": { "a": {} }, "additionalProperties": { "type": "string" } })).compile();
    assert_eq!(typed.refusal(json!({ "x": 1 })), "Invalid argument 'x': expected a string, got the number 1.");
}

#[test]
fn null_leaves_out_an_optional_parameter_but_not_a_required_one() {
    let parameter =
        |name, required| json!({ "name": name, "in": "query", "required": required, "schema": { "type": "string" } });
    let tool = with_parameters("/t", json!([parameter("a", true), parameter("b", false)])).compile();
    assert_eq!(tool.path(json!({ "a": "x", "b": null })), "/t?a=x");
    assert_eq!(tool.refusal(json!({ "a": null })), "Invalid argument 'a': expected a string, got null.");
}

#[test]
fn the_error_of_a_union_is_that_of_the_branch_meant() {
    let branch = |via: &str, needs: &str| json!({ "properties": { "via": { "const": via }, needs: { "type": "string" } }, "required": [needs] });
    let tool = argument(json!({ "oneOf": [branch("mail", "to"), branch("post", "street"), branch("fax", "number")] }));
    assert_eq!(tool.refusal(json!({ "v": { "via": "post" } })), "Missing required argument 'v.street'.");
    assert_eq!(
        tool.refusal(r#"{"v":{"street":1,"via":"post"}}"#),
        "Invalid argument 'v.street': expected a string, got the number 1."
    );
    assert_eq!(
        tool.refusal(json!({ "v": { "via": "dove" } })),
        r#"Invalid argument 'v.via': expected "mail" or what another of its alternatives allows, got "dove"."#
    );
}

#[test]
fn a_recursive_union_is_checked_to_the_deepest_nesting_allowed() {
    let node = json!({ "$ref": "#/components/schemas/Node" });
    let branch = |op: &str| json!({ "type": "object", "properties": { "of": node, "op": { "const": op } } });
    let schemas = json!({ "Node": { "anyOf": [branch("a"), branch("b"), branch("c"), { "type": "integer" }] } });
    let tool = with_json_body(json!({ "properties": { "v": node } })).schemas(schemas).compile();
    // Each level fails two branches only after reading all below it: 3^120 steps, if nothing were remembered.
    let nested = |leaf| format!(r#"{{"v":{}{leaf}{}}}"#, r#"{"of":"#.repeat(120), r#","op":"c"}"#.repeat(120));
    assert!(tool.call(nested("1")).is_ok());
    assert!(tool.refusal(nested("true")).ends_with("got the boolean true."));
}

#[test]
fn a_schema_that_is_its_own_branch_ends() {
    let own = json!({ "$ref": "#/components/schemas/Own" });
    let schemas = json!({ "Own": { "anyOf": [own, own, { "type": "integer" }] } });
    assert!(
        with_json_body(json!({ "properties": { "v": own } }))
            .schemas(schemas)
            .compile()
            .call(json!({ "v": 1 }))
            .is_ok()
    );
}

/// An array whose items are any of 500 branches.
fn wide_union(branch: impl Fn(usize) -> Value) -> Tool {
    argument(json!({ "items": { "oneOf": Vec::from_iter((0..500).map(branch)) } }))
}

#[test]
fn a_tag_or_a_constant_picks_its_branch_at_once() {
    // Trying the branches in turn would run past the limit on steps.
    let tagged =
        wide_union(|n| json!({ "properties": { "n": { "maximum": n }, "kind": { "const": format!("k{n}") } } }));
    assert!(tagged.call(json!({ "v": vec![json!({ "n": 499, "kind": "k499" }); 30_000] })).is_ok());
    assert!(tagged.call(r#"{"v":[{"kind":"\u006b7"},{"n":499}]}"#).is_ok());
    assert_eq!(
        tagged.refusal(json!({ "v": [{ "n": 8, "kind": "k7" }] })),
        "Invalid argument 'v[0].n': expected at most 7, got 8."
    );
    let constants = wide_union(|n| json!({ "const": n, "title": format!("Number {n}") }));
    assert!(constants.call(json!({ "v": vec![499; 100_000] })).is_ok());
    assert!(constants.refusal(json!({ "v": [500] })).contains("expected one of 0, 1, 2"));
}

#[test]
fn a_branch_without_the_tag_is_still_tried() {
    let branch = |kind: &str| json!({ "properties": { "kind": { "const": kind } }, "required": [kind] });
    let tool = argument(json!({ "anyOf": [branch("a"), branch("b"), { "required": ["other"] }] }));
    assert!(tool.call(json!({ "v": { "kind": "a", "other": 1 } })).is_ok());
    assert!(tool.call(json!({ "v": { "kind": "a", "b": 1 } })).is_err());
}

#[test]
fn branches_read_what_they_share_once() {
    let list = json!({ "$ref": "#/components/schemas/List" });
    let branches =
        Vec::from_iter((0..500).map(|n| json!({ "properties": { "list": list }, "required": [format!("p{n}")] })));
    let tool = with_json_body(json!({ "properties": { "v": { "oneOf": branches } } }))
        .schemas(json!({ "List": { "items": { "type": "integer" } } }))
        .compile();
    assert!(tool.call(json!({ "v": { "list": vec![1; 100_000], "p499": 1 } })).is_ok());
}

#[test]
fn a_check_that_would_take_too_long_refuses() {
    let tool = wide_union(|n| json!({ "required": [format!("p{n}")] }));
    let items = |count| json!({ "v": vec![json!({ "p499": 1 }); count] });
    assert!(tool.call(items(1000)).is_ok());
    assert!(tool.refusal(items(100_000)).starts_with("Could not check argument 'v["));
}

#[test]
fn choices_nested_past_the_limit_refuse() {
    let link = |n: usize| json!({ "$ref": format!("#/components/schemas/S{n}") });
    let schemas = (0..600).map(|n| (format!("S{n}"), json!({ "anyOf": [link(n + 1), { "type": "boolean" }] })));
    let schemas = Value::Object(schemas.chain([("S600".to_owned(), json!({ "type": "integer" }))]).collect());
    let tool = with_json_body(json!({ "properties": { "v": link(0) } })).schemas(schemas).compile();
    assert!(tool.refusal(json!({ "v": "text" })).starts_with("Could not check argument 'v'"));
}

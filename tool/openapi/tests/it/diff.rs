//! Which changes break callers.

use serde_json::{Value, json};
use toolweir_openapi::diff;

/// Each change, with `!` before one that breaks callers.
fn changes(old: &[Value], new: &[Value]) -> String {
    let lines = diff(old, new).into_iter().map(|change| format!("{}{change}", if change.breaking { "!" } else { "" }));
    lines.collect::<Vec<_>>().join("; ")
}

fn schema_changes(key: &str, old: &Value, new: &Value) -> String {
    let [old, new] = [old, new].map(|schema| json!({ "name": "t", key: schema }));
    changes(&[old], &[new])
}

#[test]
fn tools_are_added_removed_and_changed() {
    let tool = |name: &str, description: &str| json!({ "name": name, "description": description });
    let (old, new) = ([tool("a", ""), tool("b", ""), tool("c", "")], [tool("d", ""), tool("c", ""), tool("b", "new")]);
    assert_eq!(changes(&old, &new), "!a: removed; b: description changed; d: added");
    let safe = json!({ "name": "a", "annotations": { "readOnlyHint": true } });
    assert_eq!(changes(&[safe], &[json!({ "name": "a" })]), "!a: readOnlyHint is no longer true");
}

#[test]
fn narrower_arguments_break_callers_and_so_do_wider_results() {
    let wider_and_narrower = [
        (json!({ "type": "number" }), json!({ "type": "integer" })),
        (json!({ "type": ["string", "null"] }), json!({ "type": "string" })),
        (json!({ "enum": [1, 2] }), json!({ "const": 1 })),
        (json!({}), json!({ "pattern": "^a" })),
        (json!({ "maximum": 10 }), json!({ "maximum": 9.5 })),
        (json!({ "items": { "minLength": 1 } }), json!({ "items": { "minLength": 2 } })),
        (json!({ "properties": { "a": {} } }), json!({ "properties": { "a": {} }, "required": ["a"] })),
        (json!({}), json!({ "additionalProperties": false })),
        (json!({ "anyOf": [{ "type": "array" }, { "type": "string" }] }), json!({ "type": "string" })),
    ];
    for (wide, narrow) in wider_and_narrower {
        let breaks = |key, old, new| schema_changes(key, old, new).contains('!');
        let verdicts =
            ["inputSchema", "outputSchema"].map(|key| [breaks(key, &wide, &narrow), breaks(key, &narrow, &wide)]);
        assert_eq!(verdicts, [[true, false], [false, true]], "{wide} to {narrow}");
    }
}

#[test]
fn a_change_names_its_argument() {
    let old = json!({ "properties": { "gone": {}, "list": { "items": { "enum": ["a", "b"] } } } });
    let new = json!({ "properties": { "list": { "items": { "enum": ["a"] } }, "may": {}, "must": {} }, "required": ["must"] });
    let expected = "!t: argument `gone` was removed; !t: argument `list[]` lost the value \"b\"; \
                    t: argument `may` was added; !t: argument `must` was added, and is required";
    assert_eq!(schema_changes("inputSchema", &old, &new), expected);
}

#[test]
fn references_are_followed_whatever_their_names() {
    let tree = |name: &str, leaf: &str| {
        let node = json!({ "$ref": format!("#/$defs/{name}") });
        json!({ "properties": { "root": node }, "$defs": { name: { "properties": { "n": { "type": leaf }, "next": node } } } })
    };
    assert_eq!(schema_changes("inputSchema", &tree("A", "string"), &tree("B", "string")), "t: inputSchema changed");
    assert!(
        schema_changes("inputSchema", &tree("A", "string"), &tree("A", "array"))
            .starts_with("!t: argument `root.n` lost")
    );
}

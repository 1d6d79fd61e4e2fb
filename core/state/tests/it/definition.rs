use serde_json::{Value, json};
use toolweir_catalogue::Effect;
use toolweir_state::definition::{adapt, scalar_at};
use toolweir_state::{Handle, Rule, Rules, Scalar, Settings};

use crate::{parsed, scanned, spot};

const NOTE: &str = "A `job` handle, exactly as start gave it.";

fn adapted(definition: Value, rule: &Rule) -> Value {
    let handle = Handle { name: "job".into(), version: String::new(), ttl_ms: 1, issuers: "start".into() };
    parsed(&scanned(&definition, |definition| adapt(definition, rule, &[handle])).unwrap())
}

#[test]
fn the_schema_of_a_handle_is_a_string_whatever_the_id_was() {
    let handle = json!({ "type": "string", "description": NOTE });
    let cases = [
        ("constraints go", json!({ "type": "integer", "minimum": 1 }), handle.clone()),
        ("anything", json!(true), handle.clone()),
        ("a list", json!({ "type": "array", "items": { "enum": [1] } }), json!({ "type": "array", "items": handle })),
        (
            "an optional id",
            json!({ "oneOf": [{ "type": "integer" }, { "type": "null" }], "default": 1 }),
            json!({ "anyOf": [handle, { "type": "null" }] }),
        ),
        (
            "the description and the header stay",
            json!({ "type": ["integer", "null"], "description": "Which.", "x-mcp-header": "Job" }),
            json!({ "type": ["string", "null"], "description": format!("Which. {NOTE}"), "x-mcp-header": "Job" }),
        ),
    ];
    for (why, id, expected) in cases {
        let rule = Rule { opens: vec![spot("/job")], ..Rule::default() };
        let tool = adapted(json!({ "inputSchema": { "properties": { "job": id } } }), &rule);
        assert_eq!(tool["inputSchema"]["properties"]["job"], expected, "{why}");
    }
}

#[test]
fn a_shared_schema_changes_only_where_the_handle_is() {
    let (job, reference) = (json!({ "properties": { "id": { "type": "integer" } } }), json!({ "$ref": "#/$defs/Job" }));
    let schema = json!({ "properties": { "all": { "items": reference }, "last": reference }, "$defs": { "Job": job } });
    assert_eq!(scanned(&schema, |schema| scalar_at(schema, &spot("/all/*/id").at)), Some(Scalar::Number));
    assert_eq!(scanned(&schema, |schema| scalar_at(schema, &spot("/all/*/name").at)), None);

    let tool = adapted(json!({ "outputSchema": schema }), &Rule { seals: vec![spot("/all/*/id")], ..Rule::default() });

    let schema = &tool["outputSchema"];
    assert_eq!(schema["properties"]["all"]["items"]["properties"]["id"]["type"], "string");
    assert_eq!(schema["properties"]["last"], reference);
    assert_eq!(schema["$defs"]["Job"]["properties"]["id"]["anyOf"][0], job["properties"]["id"]);
}

#[test]
fn a_result_may_have_a_handle_wherever_it_repeats_an_id() {
    let (number, uuid) = (json!({ "type": "integer" }), json!({ "type": "string", "format": "uuid" }));
    let schema =
        json!({ "properties": { "job": number, "rows": number, "parent": { "properties": { "jobId": uuid } } } });

    let tool = adapted(json!({ "outputSchema": schema }), &Rule { opens: vec![spot("/job")], ..Rule::default() });

    let or_handle = |own: &Value| json!({ "anyOf": [own, { "type": "string" }] });
    let parent = json!({ "properties": { "jobId": or_handle(&uuid) } });
    assert_eq!(
        tool["outputSchema"]["properties"],
        json!({ "job": or_handle(&number), "rows": number, "parent": parent })
    );
}

#[test]
fn a_schema_that_refers_to_itself_is_still_adapted() {
    let endless = json!({ "anyOf": [{ "$ref": "#/$defs/a" }, { "$ref": "#/$defs/a" }] });
    let schema = json!({ "properties": { "job": { "$ref": "#/$defs/a" } }, "$defs": { "a": endless } });

    let tool = adapted(json!({ "inputSchema": schema }), &Rule { opens: vec![spot("/job")], ..Rule::default() });

    assert!(tool["inputSchema"]["properties"]["job"].to_string().contains(NOTE));
}

#[test]
fn a_two_step_tool_takes_its_token_and_says_that_it_destroys() {
    let rule = Rule { effect: Some(Effect::Irreversible), two_step: Some(true), ..Rule::default() };
    let said = json!({ "title": "Wipe", "readOnlyHint": true });

    let tool = adapted(json!({ "inputSchema": { "type": "object" }, "annotations": said }), &rule);

    assert_eq!(tool["inputSchema"]["properties"]["confirmationToken"]["type"], "string");
    let hints = json!({ "title": "Wipe", "readOnlyHint": false, "destructiveHint": true, "idempotentHint": false });
    assert_eq!(tool["annotations"], hints);
}

#[test]
fn an_exact_name_lies_over_globs_and_a_later_glob_over_an_earlier() {
    let effect = |effect| Rule { effect: Some(effect), ..Rule::default() };
    let rules = Rules::new(Settings {
        tools: [("drop_one".into(), Rule { undo: Some("restore".into()), ..Rule::default() })].into(),
        mcp_globs: vec![("*".into(), effect(Effect::Read)), ("drop_*".into(), effect(Effect::Irreversible))],
        handles: Vec::new(),
    });

    assert_eq!(*rules.of_mcp_tool("list").unwrap(), effect(Effect::Read));
    assert_eq!(
        *rules.of_mcp_tool("drop_one").unwrap(),
        Rule { undo: Some("restore".into()), ..effect(Effect::Irreversible) }
    );
}

//! A required parameter is sent, or the call is refused.

use serde_json::{Value, json};

use crate::tool::{with_body, with_json_body, with_parameters};

const REFUSAL: &str = "Invalid argument 'ids': expected a value that is not empty";

fn empties() -> [Value; 8] {
    [
        json!(null),
        json!([]),
        json!({}),
        json!([null]),
        json!([""]),
        json!([[]]),
        json!({ "a": null }),
        json!({ "a": [{}] }),
    ]
}

#[test]
fn an_empty_value_is_refused_in_every_style() {
    let styles = [
        ("query", "form"),
        ("query", "pipeDelimited"),
        ("query", "deepObject"),
        ("header", "simple"),
        ("cookie", "form"),
        ("path", "matrix"),
    ];
    for ((place, style), explode) in styles.into_iter().flat_map(|style| [(style, true), (style, false)]) {
        let schema = json!({ "type": ["array", "object", "null"], "additionalProperties": true });
        let parameter = json!({ "name": "ids", "in": place, "required": true, "style": style, "explode": explode, "schema": schema });
        let tool = with_parameters(if place == "path" { "/t{ids}" } else { "/t" }, json!([parameter])).compile();
        for empty in empties() {
            assert!(tool.refusal(json!({ "ids": empty })).starts_with(REFUSAL), "{parameter} {empty}");
        }
        assert!(tool.call(json!({ "ids": [null, 0] })).is_ok(), "{parameter}");
    }
}

#[test]
fn a_default_does_not_make_a_required_parameter_optional() {
    let parameter = json!({ "name": "ids", "in": "query", "required": true, "schema": { "type": ["array", "null"] } });
    let shaping = json!({ "arguments": { "ids": { "default": [1] } } });
    let tool = with_parameters("/t", json!([parameter])).shaped(shaping).compile();
    assert!(tool.refusal(json!({ "ids": [] })).starts_with(REFUSAL));
    assert_eq!(tool.path(json!({ "ids": null })), "/t?ids=1");
}

#[test]
fn a_required_member_of_an_exploded_object_cannot_be_empty() {
    let schema = json!({ "type": "object", "properties": { "ids": {}, "tags": {} }, "required": ["ids"] });
    for style in ["form", "deepObject"] {
        let parameter = json!({ "name": "filter", "in": "query", "style": style, "schema": schema });
        let tool = with_parameters("/t", json!([parameter])).compile();
        let refusal = tool.refusal(json!({ "filter": { "ids": [], "tags": [1] } }));
        assert!(refusal.starts_with("Invalid argument 'filter.ids': expected a value that is not empty"), "{style}");
        assert!(tool.call(json!({ "filter": { "ids": [1], "tags": [] } })).is_ok(), "{style}");
    }
}

#[test]
fn a_required_member_cannot_be_empty_at_any_depth() {
    let inner = json!({ "type": "object", "properties": { "ids": {}, "tags": {} }, "required": ["ids"] });
    let outer = json!({ "type": "object", "properties": { "where": inner } });
    let deep = json!({ "name": "filter", "in": "query", "style": "deepObject", "schema": outer });
    let tool = with_parameters("/t", json!([deep])).compile();
    let refusal = tool.refusal(json!({ "filter": { "where": { "ids": [], "tags": [1] } } }));
    assert!(refusal.starts_with("Invalid argument 'filter.where.ids': expected a value that is not"), "{refusal}");

    let joined = json!({ "name": "filter", "in": "query", "explode": false, "schema": inner });
    let tool = with_parameters("/t", json!([joined])).compile();
    let refusal = tool.refusal(json!({ "filter": { "ids": null, "tags": 1 } }));
    assert!(refusal.starts_with("Invalid argument 'filter.ids': expected a value that is not"), "{refusal}");
}

#[test]
fn a_whole_query_cannot_be_empty() {
    for (media_type, empty) in [("text/plain", json!("")), ("application/x-www-form-urlencoded", json!({}))] {
        let content = json!({ media_type: { "schema": { "type": ["string", "object"], "properties": { "a": {} } } } });
        let parameter = json!({ "name": "ids", "in": "querystring", "required": true, "content": content });
        let tool = with_parameters("/t", json!([parameter])).compile();
        assert!(tool.refusal(json!({ "ids": empty })).starts_with(REFUSAL), "{media_type}");
    }
}

#[test]
fn a_required_field_of_a_form_cannot_be_empty() {
    let schema = json!({ "properties": { "ids": {} }, "required": ["ids"] });
    for media_type in ["application/x-www-form-urlencoded", "multipart/form-data"] {
        let plain = with_body(media_type, json!({ "schema": schema })).compile();
        for empty in [json!(null), json!([]), json!([null])] {
            assert!(plain.refusal(json!({ "ids": empty })).starts_with(REFUSAL), "{media_type} {empty}");
        }
        let encoding = json!({ "ids": { "style": "deepObject" } });
        let deep = with_body(media_type, json!({ "schema": schema, "encoding": encoding })).compile();
        for empty in empties() {
            assert!(deep.refusal(json!({ "ids": empty })).starts_with(REFUSAL), "{media_type} {empty}");
        }
    }
}

#[test]
fn an_empty_value_that_is_sent_or_is_optional_passes() {
    let json = json!({ "application/json": { "schema": {} } });
    let parameters = json!([
        { "name": "a", "in": "query", "required": true, "content": json },
        { "name": "b", "in": "query", "required": true, "schema": { "type": "string" } },
        { "name": "c", "in": "query", "schema": { "type": "array" } },
    ]);
    let tool = with_parameters("/t", parameters).compile();
    assert_eq!(tool.path(json!({ "a": [], "b": "", "c": [] })), "/t?a=%5B%5D&b=");
    let tool = with_json_body(json!({ "properties": { "ids": {} }, "required": ["ids"] })).compile();
    assert_eq!(tool.body(json!({ "ids": [] })), r#"{"ids":[]}"#);
}

#[test]
fn a_request_does_not_go_without_the_claim_that_confines_it() {
    let shaping = json!({ "arguments": { "team": { "claim": "no_teams" } } });
    let in_query = with_parameters("/t", json!([{ "name": "team", "in": "query" }]));
    let in_form = with_body("multipart/form-data", json!({ "schema": { "properties": { "team": {} } } }));
    for operation in [in_query, in_form] {
        let refusal = operation.shaped(shaping.clone()).compile().refusal(json!({}));
        assert!(refusal.contains("the caller's claim for 'team' is empty"), "{refusal}");
    }
}

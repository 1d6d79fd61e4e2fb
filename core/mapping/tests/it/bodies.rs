use serde_json::json;

use crate::tool::{operation, with_body, with_json_body};

const BOUNDARY: &str = "abababab-abab-abab-abab-abababababab";

#[test]
fn members_are_copied_as_written_around_the_parameters() {
    let schema = json!({ "type": "object", "properties": { "a": {} }, "additionalProperties": true });
    let fields = json!({
        "parameters": [{ "name": "id", "in": "path" }, { "name": "q", "in": "query" }],
        "requestBody": { "content": { "application/json": { "schema": schema } } },
    });
    let tool = operation("/t/{id}", fields).compile();
    let arguments = r#"{ "\u0061": 1.10e2 , "\u0069d": 7, "b": [ 1 ], "c": "\u00e9", "q": 1 }"#;
    assert_eq!(tool.body(arguments), r#"{"\u0061": 1.10e2,"b": [ 1 ], "c": "\u00e9"}"#);
    assert_eq!(tool.path(arguments), "/t/7?q=1");

    let bodiless = tool.call(json!({ "id": 7 })).unwrap();
    assert_eq!((bodiless.body, bodiless.headers), (vec![], vec![]));
}

#[test]
fn an_optional_body_needs_its_required_members_only_if_it_is_sent() {
    let schema = json!({ "type": "object", "properties": { "a": {}, "b": {} }, "required": ["a"] });
    let tool = operation("/t", json!({ "requestBody": { "content": { "application/json": { "schema": schema } } } }));
    let tool = tool.compile();
    assert_eq!(tool.body(json!({})), "");
    assert_eq!(tool.body(json!({ "a": 1 })), r#"{"a":1}"#);
    assert_eq!(tool.refusal(json!({ "b": 1 })), "Missing required argument 'a'.");
}

#[test]
fn a_scalar_body_is_json_of_its_own() {
    let tool = with_json_body(json!({ "type": ["string", "number", "null"] })).compile();
    for body in [r#""a\n""#, "0.10000000000000000001", "null"] {
        assert_eq!(tool.body(format!(r#"{{"body":{body}}}"#)), body);
    }
}

#[test]
fn a_form_follows_each_fields_encoding() {
    let (list, object) = (json!({ "type": "array" }), json!({ "type": "object" }));
    let media = json!({
        "schema": { "properties": { "csv": list, "deep": object, "json": object, "many": list, "none": {} } },
        "encoding": { "csv": { "explode": false }, "deep": { "style": "deepObject" } },
    });
    let tool = with_body("application/x-www-form-urlencoded", media).compile();
    let arguments = r#"{"csv":["a,b","c"],"deep":{"k":"é"},"json":{"k": 1},"many":[1e3,true],"none":null}"#;
    assert_eq!(tool.body(arguments), "csv=a%2Cb,c&deep%5Bk%5D=%C3%A9&json=%7B%22k%22%3A1%7D&many=1000&many=true");
    assert_eq!(tool.header(json!({}), "content-type").unwrap(), "application/x-www-form-urlencoded");
}

#[test]
fn multipart_has_a_part_for_each_value_and_decodes_files() {
    let file = json!({ "type": "string", "format": "binary" });
    let media = json!({
        "schema": {
            "properties": { "cover": file, "pages": { "type": "array", "items": file }, "tags": { "type": "array" } },
            "additionalProperties": true,
        },
        "encoding": { "cover": { "contentType": "image/png" } },
    });
    let tool = with_body("multipart/form-data", media).compile();
    let arguments = r#"{"cover":"UE5H","pages":["YQ==","Y\ng"],"tags":["x",{"k": 1}],"a\"\r\nb":1}"#;
    let parts = [
        "name=\"cover\"; filename=\"cover\"\r\nContent-Type: image/png\r\n\r\nPNG",
        "name=\"pages\"; filename=\"pages\"\r\nContent-Type: application/octet-stream\r\n\r\na",
        "name=\"pages\"; filename=\"pages\"\r\nContent-Type: application/octet-stream\r\n\r\nb",
        "name=\"tags\"\r\n\r\nx",
        "name=\"tags\"\r\nContent-Type: application/json\r\n\r\n{\"k\":1}",
        "name=\"a%22%0D%0Ab\"\r\n\r\n1",
    ];
    let parts = parts.map(|part| format!("--{BOUNDARY}\r\nContent-Disposition: form-data; {part}\r\n")).concat();
    assert_eq!(tool.body(arguments), format!("{parts}--{BOUNDARY}--\r\n"));
    assert_eq!(tool.header(arguments, "content-type").unwrap(), format!("multipart/form-data; boundary={BOUNDARY}"));

    assert_eq!(
        tool.refusal(json!({ "cover": "cover.png" })),
        r#"Invalid argument 'cover': expected a file's content in base64, got "cover.png"."#
    );
    assert!(tool.refusal(json!({ "tags": [format!("\r\n--{BOUNDARY}")] })).contains("boundary"));
}

#[test]
fn a_binary_body_is_decoded() {
    let tool = with_body("application/octet-stream", json!({})).compile();
    assert_eq!(tool.call(json!({ "body": "AP/+" })).unwrap().body, [0, 0xff, 0xfe]);
    assert!(tool.refusal(json!({ "body": "???" })).starts_with("Invalid argument 'body': expected a file's content"));
}

#[test]
fn xml_is_sent_as_the_text_given() {
    let tool = with_body("application/xml", json!({ "schema": { "type": "object" } })).compile();
    assert_eq!(tool.body(json!({ "body": "<a b=\"é\"/>\n" })), "<a b=\"é\"/>\n");
}

#[test]
fn text_is_never_labelled_with_a_charset_that_it_is_not_in() {
    let tool = with_body("text/plain; charset=iso-8859-1", json!({ "schema": { "type": "string" } })).compile();
    assert_eq!(tool.header(json!({ "body": "e" }), "content-type").unwrap(), "text/plain; charset=iso-8859-1");
    assert_eq!(tool.header(json!({ "body": "é" }), "content-type").unwrap(), "text/plain; charset=utf-8");
}

#[test]
fn json_lines_has_a_line_for_each_item() {
    let tool = with_body("application/x-ndjson", json!({})).compile();
    assert_eq!(tool.body("{\"body\":[{\n\"a\": \"b c\"}, 2]}"), "{\"a\":\"b c\"}\n2\n");
}

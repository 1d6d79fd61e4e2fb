use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use proptest::prelude::*;
use serde_json::json;
use toolweir_mapping::Reply;

use crate::oracle::seeded;
use crate::tool::{Operation, REPLY_LIMIT, Tool, ok, operation};

const JSON: &str = "application/json";

fn plain() -> Tool {
    operation("/t", json!({})).compile()
}

fn returning(schema: serde_json::Value) -> Operation {
    operation("/t", json!({ "responses": { "200": { "content": { JSON: { "schema": schema } } } } })).output_schema()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn coded<'a>(coding: &'a str, body: &'a [u8]) -> Reply<'a> {
    Reply { content_encoding: Some(coding), ..ok("text/plain", body) }
}

#[test]
fn json_is_both_text_and_structured_with_every_digit() {
    assert_eq!(
        plain().result_text(
            &ok("Application/Problem+JSON; charset=UTF-8", "\u{feff} {\"n\":1.000000000000000000010}\n"),
            true
        ),
        r#"{"content":[{"type":"text","text":"{\"n\":1.000000000000000000010}"}],"structuredContent":{"n":1.000000000000000000010}}"#
    );
}

#[test]
fn a_legacy_client_gets_only_objects_as_structured_content() {
    assert_eq!(plain().result(&ok(JSON, "[1]"))["structuredContent"], json!([1]));
    assert_eq!(plain().result_text(&ok(JSON, "[1]"), true), r#"{"content":[{"type":"text","text":"[1]"}]}"#);
}

#[test]
fn text_is_read_in_its_charset() {
    let rows: [(&str, &[u8], &str); 11] = [
        ("text/plain", b"{}", "{}"),
        (JSON, b"{\"cut\":", "{\"cut\":"),
        (JSON, b"1,\"isError\":true", "1,\"isError\":true"),
        ("text/plain; charset=\"Shift_JIS\"", b"\x93\xfa\x96\x7b", "日本"),
        ("text/html;CHARSET=gbk", b"\xd6\xd0", "中"),
        ("text/csv; charset=utf-16", b"\xfe\xff\0a", "a"),
        ("text/plain; charset=unheard-of", b"a\xff", "a\u{fffd}"),
        ("text/event-stream", b"data: 1\n\ndata: 2\n\n", "data: 1\n\ndata: 2\n\n"),
        ("application/x-ndjson", b"{}\n{}\n", "{}\n{}\n"),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
        ("", b"no type", "no type"),
    ];
    let tool = plain();
    for (content_type, body, text) in rows {
        assert_eq!(tool.result(&ok(content_type, body)), json!({ "content": [{ "type": "text", "text": text }] }));
    }
    assert_eq!(tool.result(&ok("application/json; charset=latin1", b"\"\xe9\""))["structuredContent"], "é");
    assert_eq!(tool.result(&Reply { content_type: None, ..ok("", "{}") })["structuredContent"], json!({}));
}

#[test]
fn binary_is_an_image_audio_or_a_resource() {
    let block = |content_type| plain().result(&ok(content_type, b"\0\xff"))["content"][0].take();
    assert_eq!(block("Image/PNG; q=1"), json!({ "type": "image", "mimeType": "image/png", "data": "AP8=" }));
    assert_eq!(block("audio/wav"), json!({ "type": "audio", "mimeType": "audio/wav", "data": "AP8=" }));
    let file = json!({ "uri": "toolweir://reply/t", "mimeType": "application/zip", "blob": "AP8=" });
    assert_eq!(block("application/zip"), json!({ "type": "resource", "resource": file }));
    assert_eq!(block("")["resource"]["mimeType"], "application/octet-stream");
}

#[test]
fn an_empty_reply_says_that_the_call_succeeded() {
    let headers = [("location", "/t/7")].into_iter().collect();
    let created = Reply { status: 201, headers: Some(&headers), content_encoding: Some("gzip"), ..ok(JSON, "") };
    let text = "HTTP 201: the call succeeded, with no content.\nLocation: /t/7";
    assert_eq!(plain().result(&created), json!({ "content": [{ "type": "text", "text": text }] }));
}

#[test]
fn a_failure_has_its_status_and_body() {
    let error = |status, content_type, body: &[u8]| plain().error(&Reply { status, ..ok(content_type, body) });
    assert_eq!(error(422, JSON, br#"{"why":"no"}"#), "The service answered HTTP 422.\n{\"why\":\"no\"}");
    assert_eq!(error(500, "image/png", b"abc"), "The service answered HTTP 500. Its body is 3 bytes of binary data.");
    let page = error(502, "text/html", "日".repeat(30_000).as_bytes());
    assert!(page.len() < 17_000 && page.ends_with("日… (cut short)"));
    let headers = [("location", "https://example.com/x")].into_iter().collect();
    assert_eq!(
        plain().error(&Reply { status: 301, headers: Some(&headers), ..Reply::default() }),
        "The service answered HTTP 301, a redirect, which was not followed.\nLocation: https://example.com/x"
    );
}

#[test]
fn compressed_replies_are_read() {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(b"ab").unwrap();
    let rows = [
        ("GZIP", gzip(b"ab")),
        ("gzip", [gzip(b"a"), gzip(b"b")].concat()),
        ("gzip, identity, gzip", gzip(&gzip(b"ab"))),
        ("deflate", zlib.finish().unwrap()),
    ];
    for (coding, body) in rows {
        assert_eq!(plain().result(&coded(coding, &body))["content"][0]["text"], "ab", "{coding}");
    }
    assert!(
        plain()
            .error(&coded("gzip", &gzip(b"ab")[..14]))
            .starts_with("The call did run, but its compressed reply is damaged")
    );
    assert!(plain().error(&coded("br", b"x")).contains("content-encoding 'br'"));
}

#[test]
fn a_reply_past_the_limit_says_that_the_call_did_run() {
    let (fits, over) = (vec![b'a'; REPLY_LIMIT], vec![b'a'; REPLY_LIMIT + 1]);
    let tool = plain();
    for (coding, fits, over) in [("gzip", gzip(&fits), gzip(&over)), ("identity", fits, over)] {
        assert_eq!(tool.result(&coded(coding, &fits)).get("isError"), None);
        let error = tool.error(&coded(coding, &over));
        assert!(error.starts_with("The call did run, but") && error.contains("100000 bytes (limits.reply)"), "{error}");
    }
}

#[test]
fn an_output_schema_is_enforced() {
    let schema = json!({ "type": "object", "properties": { "ids": { "items": { "type": "integer" } }, "b": {} }, "required": ["ids", "b"] });
    let tool = returning(schema).compile();
    assert_eq!(tool.result(&ok("text/plain", r#"{"ids":[1],"b":2}"#))["structuredContent"]["b"], 2);
    let rows = [
        (r#"{"ids":[1,"2"]}"#, r#"Invalid field 'ids[1]': expected an integer, got the string "2"."#),
        (r#"{"b":1,"b":2}"#, "Missing required field 'ids'."),
        ("[]", "Invalid reply: expected an object, got the array []."),
        ("<html>", "is not the JSON that"),
        ("", "is not the JSON that"),
    ];
    for (body, cause) in rows {
        let error = tool.error(&ok(JSON, body));
        assert!(error.starts_with("The call did run, but") && error.contains(cause), "{error}");
    }
}

#[test]
fn select_trims_a_reply_and_keeps_every_digit() {
    let reply = r#"{"items":[{"id":123456789012345678901234,"price":1.10,"z":{"b":1,"a":1e400}},{"id":9007199254740993,"price":20}]}"#;
    let rows = [
        ("items[].id", "[123456789012345678901234,9007199254740993]"),
        ("items[0].z", r#"{"b":1,"a":1e400}"#),
        ("items[?price < `2`].{p: price}", r#"[{"p":1.10}]"#),
        ("sort_by(items, &price)[-1].id", "9007199254740993"),
        ("items[?z].id | length(@)", "1"),
        ("items[0].z.*", "[1e400,1]"),
        ("absent", "null"),
    ];
    for (select, expected) in rows {
        let tool = operation("/t", json!({})).shaped(json!({ "select": select })).compile();
        let result = tool.result_text(&ok(JSON, reply), false);
        assert!(result.ends_with(&format!(r#""structuredContent":{expected}}}"#)), "{select}: {result}");
    }
}

#[test]
fn select_gives_what_the_library_gives_on_the_whole_reply() {
    let reply =
        r#"{"a":{"x":1,"y":2},"b":{"x":1,"y":3},"c":{},"":7,"all":[{"k":{"p":1},"n":2},{"k":{},"n":1},{"z":0}]}"#;
    let expressions = [
        "a",
        "[a.x, b]",
        "a == b",
        "a != b && a.x",
        "a == `{\"x\":1}`",
        "[a] == [b]",
        "a.x == `1`",
        "!a",
        "!c",
        "c || b",
        "a || c",
        "all[?k]",
        "all[?k].n",
        "a.*",
        "keys(a)",
        "values(b)",
        "length(a)",
        "merge(c, a)",
        "to_string(a)",
        "contains([a], b)",
        "sort_by(all[?n], &n)",
        "map(&k, all)",
        "not_null(z, a)",
        "type(a)",
        r#"["", a.""]"#,
    ];
    for select in expressions {
        let expected =
            jmespath::compile(select).unwrap().search(jmespath::Variable::from_json(reply).unwrap()).unwrap();
        let tool = operation("/t", json!({})).shaped(json!({ "select": select })).compile();
        assert_eq!(tool.result(&ok(JSON, reply))["structuredContent"], json!(*expected), "{select}");
    }
}

#[test]
fn select_leaves_errors_and_other_types_alone() {
    let tool = operation("/t", json!({})).shaped(json!({ "select": "length(a)" })).compile();
    assert!(tool.error(&Reply { status: 404, ..ok(JSON, r#"{"why":1}"#) }).ends_with(r#"{"why":1}"#));
    assert_eq!(tool.result(&ok("text/plain", "hello"))["content"][0]["text"], "hello");
    assert!(tool.error(&ok(JSON, r#"{"a":1}"#)).starts_with("The call did run, but its reply does not fit"));
}

#[test]
fn json_never_passes_a_select_whole() {
    let tool = operation("/t", json!({})).shaped(json!({ "select": "a" })).compile();
    let mislabelled = ok("application/octet-stream", r#"{"a":1,"private":2}"#);
    assert_eq!(tool.result(&mislabelled)["content"][0]["text"], "1");
    for media_type in [JSON, "text/plain"] {
        let error = tool.error(&ok(media_type, r#"{"a":NaN,"private":2}"#));
        assert!(error.starts_with("The call did run, but its reply is not valid JSON"), "{error}");
    }
}

#[test]
fn any_reply_gives_a_well_formed_result() {
    let tool = plain();
    let types = prop_oneof![Just(JSON.to_owned()), "(text/|image/|é|;charset=|utf-16|\\+json|\"){0,4}"];
    let bodies = prop_oneof![any::<Vec<u8>>(), "[\\[\\]{}\":,1\\\\ \n]{0,8}".prop_map(String::into_bytes)];
    let replies = (prop_oneof![Just(200), any::<u16>()], types, bodies);
    seeded(1000)
        .run(&replies, |(status, content_type, body)| {
            let result = tool.result(&Reply { status, ..ok(&content_type, &body) });
            prop_assert!(result["content"][0]["type"].is_string());
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_lone_surrogate_is_replaced_in_structured_content() {
    let body = r#"{"\udc00":["\ud83d\ud83d\ude00","\\ud83d"]}"#;
    let result = plain().result(&ok(JSON, body));
    assert_eq!(result["structuredContent"], json!({ "\u{fffd}": ["\u{fffd}😀", "\\ud83d"] }));
    assert_eq!(result["content"][0]["text"], body);
}

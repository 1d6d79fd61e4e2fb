use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::oracle::seeded;
use crate::tool::{Tool, with_parameters};

fn color(place: &str, style: &str, explode: bool) -> Tool {
    let schema = json!({ "type": ["string", "number", "array", "object"], "additionalProperties": true });
    let parameter = json!({ "name": "color", "in": place, "style": style, "explode": explode, "schema": schema });
    with_parameters(if place == "path" { "/t/{color}" } else { "/t" }, json!([parameter])).compile()
}

fn one(path: &'static str, place: &str, schema: Value) -> Tool {
    with_parameters(path, json!([{ "name": "v", "in": place, "schema": schema }])).compile()
}

#[test]
fn every_style_is_written_as_the_specification_shows() {
    let values = [r#""blue""#, r#"["blue","black"]"#, r#"{"R":100,"G":200}"#];
    let rows = [
        ("path", "simple", false, ["/blue", "/blue,black", "/R,100,G,200"]),
        ("path", "simple", true, ["/blue", "/blue,black", "/R=100,G=200"]),
        ("path", "label", false, ["/.blue", "/.blue,black", "/.R,100,G,200"]),
        ("path", "label", true, ["/.blue", "/.blue.black", "/.R=100.G=200"]),
        ("path", "matrix", false, ["/;color=blue", "/;color=blue,black", "/;color=R,100,G,200"]),
        ("path", "matrix", true, ["/;color=blue", "/;color=blue;color=black", "/;R=100;G=200"]),
        ("query", "form", false, ["?color=blue", "?color=blue,black", "?color=R,100,G,200"]),
        ("query", "form", true, ["?color=blue", "?color=blue&color=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", false, ["?color=blue", "?color=blue%20black", "?color=R%20100%20G%20200"]),
        ("query", "pipeDelimited", false, ["?color=blue", "?color=blue%7Cblack", "?color=R%7C100%7CG%7C200"]),
        ("query", "pipeDelimited", true, ["?color=blue", "?color=blue&color=black", "?R=100&G=200"]),
        (
            "query",
            "deepObject",
            true,
            ["?color=blue", "?color%5B0%5D=blue&color%5B1%5D=black", "?color%5BR%5D=100&color%5BG%5D=200"],
        ),
        ("header", "simple", false, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", true, ["blue", "blue,black", "R=100,G=200"]),
        ("cookie", "form", false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
        ("cookie", "form", true, ["color=blue", "color=blue; color=black", "R=100; G=200"]),
    ];
    for (place, style, explode, expected) in rows {
        let tool = color(place, style, explode);
        let sent = values.map(|value| format!(r#"{{"color":{value}}}"#)).map(|arguments| match place {
            "header" => tool.header(arguments, "color").unwrap(),
            "cookie" => tool.header(arguments, "cookie").unwrap(),
            _ => tool.path(arguments)["/t".len()..].to_owned(),
        });
        assert_eq!(sent, expected, "{style} in {place}, explode {explode}");
    }
}

#[test]
fn odd_values_in_a_query() {
    let tool = color("query", "form", true);
    let rows = [
        ("an empty string is sent", r#""""#, "/t?color="),
        ("null is left out", "null", "/t"),
        ("so is an empty array", "[]", "/t"),
        ("and a null item", r#"[null,"a"]"#, "/t?color=a"),
        ("escapes are decoded first", r#""\u00e9\ud83d\ude00\n""#, "/t?color=%C3%A9%F0%9F%98%80%0A"),
        ("digits are kept", "12345678901234567890.10", "/t?color=12345678901234567890.10"),
        ("an exponent is written out", "-1.5E-7", "/t?color=-0.00000015"),
        ("unless it is huge", "1e+999999", "/t?color=1e%2B999999"),
        (
            "a container in a container is JSON",
            r#"[{ "a": "b \" c" }]"#,
            "/t?color=%7B%22a%22%3A%22b%20%5C%22%20c%22%7D",
        ),
    ];
    for (why, value, expected) in rows {
        assert_eq!(tool.path(format!(r#"{{"color":{value}}}"#)), expected, "{why}");
    }
}

#[test]
fn an_integer_written_with_a_point_is_sent_without() {
    assert_eq!(one("/t/{v}", "path", json!({ "type": "integer" })).path(r#"{"v":50.0}"#), "/t/50");
    assert_eq!(one("/t/{v}", "path", json!({ "type": "number" })).path(r#"{"v":50.0}"#), "/t/50.0");
    let list = one("/t", "query", json!({ "type": "array", "items": { "type": "integer" } }));
    assert_eq!(list.path(r#"{"v":[1.0,2e1]}"#), "/t?v=1&v=20");
}

#[test]
fn deep_objects_nest() {
    let path = color("query", "deepObject", true).path(r#"{"color":{"a":{"b":[1,{"c":"&"}]},"d":null}}"#);
    assert_eq!(path.replace("%5B", "[").replace("%5D", "]"), "/t?color[a][b][0]=1&color[a][b][1][c]=%26");
}

#[test]
fn a_parameter_with_json_content_is_json() {
    let content = json!({ "application/json": { "schema": {} } });
    let parameters = json!([{ "name": "q", "in": "query", "content": content }, { "name": "h", "in": "header", "content": content }]);
    let tool = with_parameters("/t", parameters).compile();
    assert_eq!(tool.path(r#"{"q":"a"}"#), "/t?q=%22a%22");
    assert_eq!(tool.header("{\"h\":{\n\"a\": [1, \"x\\ny\"]}}", "h").unwrap(), r#"{"a":[1,"x\ny"]}"#);
}

#[test]
fn allow_reserved_keeps_all_that_cannot_end_the_value() {
    let parameter = json!({ "name": "v", "in": "query", "allowReserved": true, "schema": { "type": "string" } });
    let tool = with_parameters("/t", json!([parameter])).compile();
    assert_eq!(tool.path(json!({ "v": "a/b:c?%2F%z&x=1#+;" })), "/t?v=a/b:c?%2F%25z%26x=1%23%2B%3B");
}

#[test]
fn a_query_in_the_documents_path_is_extended() {
    let tool = one("/t?action=list", "query", json!({ "type": ["string", "object"], "additionalProperties": true }));
    assert_eq!(tool.path(json!({})), "/t?action=list");
    assert_eq!(tool.path(json!({ "v": "1" })), "/t?action=list&v=1");
    assert!(tool.refusal(json!({ "v": { "action": "purge" } })).contains("name of another parameter"));
}

#[test]
fn a_value_cannot_remove_or_climb_a_segment() {
    let text = json!({ "type": ["string", "array", "null"] });
    for value in [json!(""), json!("."), json!(".."), json!([".."])] {
        let refusal = one("/t/{v}/x", "path", text.clone()).refusal(json!({ "v": value }));
        assert!(refusal.starts_with("Invalid argument 'v': it is part of the path"), "{value}: {refusal}");
    }
    assert!(color("path", "label", false).call(json!({ "color": "." })).is_err());
    assert_eq!(one("/t/{v}", "path", text.clone()).path(json!({ "v": "..." })), "/t/...");
    assert_eq!(one("/t/{v}", "path", text.clone()).path(json!({ "v": "%2e%2e" })), "/t/%252e%252e");
    assert_eq!(one("/t/{v}.json", "path", text.clone()).path(json!({ "v": "." })), "/t/..json");

    let parameters = ["a", "b"].map(|name| json!({ "name": name, "in": "path", "schema": text }));
    assert!(with_parameters("/t/{a}.{b}", json!(parameters)).compile().call(json!({ "a": ".", "b": "" })).is_err());
}

#[test]
fn an_exploded_object_cannot_add_a_parameter() {
    let parameters = json!([
        { "name": "range", "in": "query", "schema": { "type": "object", "properties": { "from": {} } } },
        { "name": "free", "in": "query", "schema": { "type": "object" } },
        { "name": "role", "in": "query", "schema": { "enum": ["reader"] } },
    ]);
    let tool = with_parameters("/t", parameters).compile();
    assert_eq!(tool.path(json!({ "free": { "a&b": "c" } })), "/t?a%26b=c");
    assert!(tool.refusal(json!({ "range": { "admin": true } })).starts_with("Unknown argument 'range.admin'."));
    assert_eq!(
        tool.refusal(json!({ "free": { "Role": "admin" } })),
        "Invalid argument 'free': its key 'Role' is the name of another parameter."
    );
}

#[test]
fn headers_and_cookies_stay_one_line() {
    let header = one("/t", "header", json!({ "type": ["string", "array"] }));
    for value in [json!("a\nb"), json!("a\rb"), json!("a\0"), json!("\u{7f}"), json!(["a", "b\n"])] {
        assert!(header.refusal(json!({ "v": value })).starts_with("Invalid argument 'v': it is sent in a header"));
    }
    assert_eq!(header.header(json!({ "v": " a\tb " }), "v").unwrap(), "a\tb");
    assert_eq!(header.header(json!({ "v": "" }), "v").unwrap(), "");
    assert_eq!(header.header(json!({ "v": [] }), "v"), None);
    let cookie = one("/t", "cookie", json!({ "type": "string" }));
    assert_eq!(cookie.header(json!({ "v": "a=b; admin=1\r\n" }), "cookie").unwrap(), "v=a=b%3B%20admin=1%0D%0A");
}

#[test]
fn a_target_past_the_limit_is_refused() {
    let tool = one("/t", "query", json!({ "type": "string" }));
    let room = 60 * 1024 - "/t?v=".len();
    assert!(tool.call(json!({ "v": "a".repeat(room) })).is_ok());
    assert_eq!(tool.refusal(json!({ "v": "a".repeat(room + 1) })), "Invalid argument 'v': it is too long to send.");
}

#[test]
fn any_text_arrives_as_itself_and_as_nothing_more() {
    let parameter = |place| json!({ "name": place, "in": place, "schema": { "type": "string" } });
    let tool = with_parameters("/t/{path}/end", json!(["path", "query", "cookie"].map(parameter))).compile();
    let text = prop_oneof!["[./%?#&=;+ \r\n\\\\2eEfF]{0,6}", "(?s).{0,8}"];
    seeded(1000)
        .run(&text, |text| {
            let Ok(request) = tool.call(json!({ "path": text, "query": text, "cookie": text })) else {
                prop_assert!(["", ".", ".."].contains(&text.as_str()));
                return Ok(());
            };
            prop_assert!(request.path.bytes().all(|byte| byte.is_ascii_graphic()));
            let pieces = request.path.split(['/', '\\', '?', '#', '&', '=', ';', '+']);
            let pieces: Vec<_> = pieces.map(|piece| percent_decode_str(piece).decode_utf8().unwrap()).collect();
            prop_assert_eq!(pieces, ["", "t", &text, "end", "query", &text]);
            prop_assert!(request.headers[0].1.bytes().all(|byte| byte.is_ascii_graphic() && byte != b';'));
            Ok(())
        })
        .unwrap();
}

#[test]
fn an_array_in_an_exploded_query_object_repeats_its_key() {
    let path = color("query", "form", true).path(r#"{"color":{"a":[1,null,"&"],"b":[],"c":2}}"#);
    assert_eq!(path, "/t?a=1&a=%26&c=2");
}

#[test]
fn a_querystring_that_is_not_a_form_has_no_name() {
    let path = |media_type: &str, value: Value| {
        let parameter = json!({ "name": "q", "in": "querystring", "content": { media_type: { "schema": {} } } });
        with_parameters("/t", json!([parameter])).compile().path(json!({ "q": value }))
    };
    assert_eq!(path("application/json", json!({ "a": 1 })), "/t?%7B%22a%22%3A1%7D");
    assert_eq!(path("text/plain", json!("a=b&c")), "/t?a%3Db%26c");
}

#[test]
fn a_cookie_header_and_cookie_parameters_are_one_header() {
    let parameters = json!([{ "name": "Cookie", "in": "header" }, { "name": "b", "in": "cookie" }]);
    let tool = with_parameters("/t", parameters).compile();
    assert_eq!(
        tool.call(json!({ "Cookie": "a=1", "b": "2" })).unwrap().headers,
        [("cookie", std::borrow::Cow::Borrowed("a=1; b=2"))]
    );
}

//! The cases in `cases/mapping`, each from its document to the request and the result. The README there has the format.

use std::collections::BTreeMap;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use toolweir_compiler::{Host, Location, Project};
use toolweir_json::{Kind, Value, scan};
use toolweir_testkit::{Answer, Part, Reply, Request, Rest};

use crate::proxy::{Proxy, filter};

#[test]
fn every_case_makes_its_request_and_gets_its_result() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stories/cases/mapping")).unwrap();
    let files = files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "json");
    let mut count = 0;
    for path in files {
        println!("{}", path.display());
        run(scan(&fs::read(path).unwrap()).unwrap().root());
        count += 1;
    }
    assert!(count >= 40, "only {count} cases were found");
}

fn run(case: Value<'_>) {
    let upstream = Rest::always(answer(case.get("upstream")));
    let proxy = serve(field(case, "openapi"), &upstream);
    let client = proxy.modern();
    let mut call = client.call_request(&field(case, "operation").text(), json!("ARGUMENTS"));
    // Spliced in as text, to keep every digit.
    let body = String::from_utf8(call.body).unwrap();
    call.body = body.replace(r#""ARGUMENTS""#, field(case, "arguments").raw()).into();
    let reply = client.send(call);

    match (case.get("expect_request"), &upstream.seen()[..]) {
        (Some(expected), [seen]) => {
            check_request(expected, seen);
            check_result(case, &reply);
        }
        (None, []) => _ = reply.tool_error(),
        (_, seen) => panic!("the service saw {seen:?}, and the client {reply:?}"),
    }
}

fn serve(document: Value<'_>, upstream: &Rest) -> Proxy {
    let project = Project::load(Location::File("api.json".into()), document.raw().into(), None, &BTreeMap::new());
    let gateway = project.unwrap().link(Host::Envoy).unwrap();
    let mut settings = json!(gateway.settings);
    settings["catalogue"] = BASE64_STANDARD.encode(&gateway.catalogue).into();
    let route = gateway.topology.routes[0].name.as_str();
    Proxy::start(filter("openapi", &settings), &[route]).serving(route, upstream.clone())
}

fn answer(upstream: Option<Value<'_>>) -> Answer {
    let Some(upstream) = upstream else { return Answer::json(200, &json!({ "ok": true })) };
    let encoded = upstream.get("body_base64").map(|body| BASE64_STANDARD.decode(&*body.text()).unwrap());
    let body = encoded.or_else(|| Some(upstream.get("body")?.text().as_bytes().to_vec()));
    Answer {
        status: field(upstream, "status").raw().parse().unwrap(),
        headers: field(upstream, "headers").members().map(|(name, value)| (name.text(), value.text())).collect(),
        parts: body.map(Part::Data).into_iter().collect(),
    }
}

fn check_request(expected: Value<'_>, seen: &Request) {
    let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
    assert_eq!((&*seen.method, path), (&*field(expected, "method").text(), &*field(expected, "path").text()));
    match expected.get("raw_query") {
        Some(raw) => assert_eq!(query, raw.text()),
        None => check_pairs(expected.get("query"), query.as_bytes()),
    }
    for (name, value) in expected.get("headers").into_iter().flat_map(Value::members) {
        let sent = seen.header(&name.text()).unwrap_or_default();
        let sent = if name.is_text("content-type") { sent.split(';').next().unwrap() } else { sent };
        let pairs = |text: &str| by_name(text.split("; ").map(|pair| (pair.to_owned(), ())));
        assert_eq!(pairs(sent), pairs(&value.text()), "the header {name:?}");
    }
    if let Some(json) = expected.get("json") {
        check_json(json, scan(&seen.body).unwrap().root());
    } else if let Some(parts) = expected.get("parts") {
        check_parts(parts, seen);
    } else if let Some(form) = expected.get("form") {
        check_pairs(Some(form), &seen.body);
    } else {
        assert_eq!(String::from_utf8_lossy(&seen.body), expected.get("body").map(Value::text).unwrap_or_default());
    }
}

fn check_pairs(expected: Option<Value<'_>>, encoded: &[u8]) {
    let half = |pair: Value<'_>, at| pair.items().nth(at).unwrap().text().into_owned();
    let expected = expected.into_iter().flat_map(Value::items).map(|pair| (half(pair, 0), half(pair, 1)));
    assert_eq!(by_name(form_urlencoded::parse(encoded).into_owned()), by_name(expected));
}

fn check_parts(expected: Value<'_>, seen: &Request) {
    let (_, boundary) = seen.header("content-type").unwrap().split_once("boundary=").unwrap();
    let body = format!("\r\n{}", String::from_utf8_lossy(&seen.body));
    let delimiter = format!("\r\n--{boundary}");
    let parts = body.strip_suffix(&format!("{delimiter}--\r\n")).unwrap().split(&delimiter).skip(1);
    let parts =
        by_name(parts.map(|part| (part.split('"').nth(1).unwrap().into(), part.split_once("\r\n\r\n").unwrap())));
    let expected = by_name(expected.items().map(|part| (field(part, "name").text().into(), part)));
    assert_eq!(parts.len(), expected.len(), "{body}");
    for ((name, (head, content)), (expected_name, expected)) in parts.into_iter().zip(expected) {
        assert_eq!(name, expected_name);
        match expected.get("json") {
            Some(json) => check_json(json, scan(content.as_bytes()).unwrap().root()),
            None => assert_eq!(content, field(expected, "value").text()),
        }
        if let Some(content_type) = expected.get("content_type") {
            assert!(head.ends_with(&format!("\r\nContent-Type: {}", content_type.text())), "{head}");
        }
    }
}

fn check_result(case: Value<'_>, reply: &Reply) {
    let expected = |key| case.path(&["expect_result", key]);
    let result = reply.result();
    assert_eq!(result["isError"] == true, expected("isError").is_some_and(|flag| flag.raw() == "true"), "{reply:?}");
    if let Some(structured) = expected("structuredContent") {
        check_json(structured, scan(&reply.body).unwrap().root().path(&["result", "structuredContent"]).unwrap());
    }
    let block = &result["content"][0];
    if let Some(text) = expected("text_contains") {
        assert!(block["text"].as_str().unwrap().contains(&*text.text()), "{reply:?}");
    }
    if let Some(kind) = expected("content_type") {
        assert_eq!(block["type"], *kind.text());
    }
    if block["type"] == "image" || block["type"] == "audio" {
        let upstream = field(case, "upstream");
        assert_eq!(block["data"], *field(upstream, "body_base64").text());
        assert_eq!(block["mimeType"], *field(field(upstream, "headers"), "content-type").text());
    }
}

/// Numbers are compared as exact decimals.
fn check_json(expected: Value<'_>, got: Value<'_>) {
    let shape = |value: Value<'_>| (value.kind(), value.items().count() + value.members().count());
    assert_eq!(shape(got), shape(expected), "got {got:?} for {expected:?}");
    match expected.kind() {
        Kind::Array => expected.items().zip(got.items()).for_each(|(expected, got)| check_json(expected, got)),
        Kind::Object => expected.members().for_each(|(key, expected)| check_json(expected, field(got, &key.text()))),
        Kind::Number => assert_eq!(got.as_decimal(), expected.as_decimal()),
        Kind::Null | Kind::Bool | Kind::String => assert_eq!(got.text(), expected.text()),
    }
}

/// The values of one name keep their order.
fn by_name<T>(pairs: impl Iterator<Item = (String, T)>) -> Vec<(String, T)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by(|(left, _), (right, _)| left.cmp(right));
    pairs
}

#[track_caller]
fn field<'a>(object: Value<'a>, key: &str) -> Value<'a> {
    object.get(key).unwrap_or_else(|| panic!("no `{key}` in {object:?}"))
}

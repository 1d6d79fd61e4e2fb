//! Headers, `%%`, and a JSON-RPC message: what the checks accept, and that every translation of it is JSON.

use toolweir_json::{Value, scan, scan_reply};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::translate::for_server::Client;
use toolweir_mcp::translate::{Error, for_legacy_client, for_modern_client, for_server};
use toolweir_mcp::{Era, Headers, Message, Post, Version, header, header_value, mirror, readable_id};

use crate::{assert_json, fields, halves};

pub fn check(input: &[u8]) {
    let (head, body) = halves(input);
    if let Ok(reply) = scan_reply(body, usize::MAX) {
        check_reply(reply.root());
    }
    let Ok(document) = scan(body) else { return };
    match Post::read(document.root()) {
        Ok(Post::One(message)) => check_request(head, &message),
        Ok(Post::Batch(messages)) => messages.iter().for_each(|message| check_request(head, message)),
        Err(refusal) => assert_json(&refusal.response(readable_id(body).as_deref(), Era::Modern).1),
    }
}

fn check_request(head: &[u8], message: &Message<'_>) {
    let headers: Headers = fields(head).collect();
    let mut findings = Findings::default();
    if let Err(refusal) = findings.check_message(&headers, message) {
        return assert_json(&refusal.response(Some(message.raw_id()), Era::Legacy).1);
    }
    assert!(findings.corrections.iter().flat_map(|(_, value)| value).all(|value| header_value::is_plain(value)));
    if findings.mismatches.is_empty() {
        assert!(headers.all(header::METHOD).all(|method| method == message.method.as_bytes()));
        for name in message.name.iter() {
            assert!(headers.all(header::NAME).all(|given| header_value::decode(given).unwrap() == *name));
        }
    }
    if !message.is_response() {
        // A key that a translation repeats could be read one way here and another by the server.
        for text in [for_server::legacy(message, "1"), for_server::modern(message, "1", Client::UNKNOWN, Some("0"))] {
            assert!(
                scan(text.as_bytes()).is_ok_and(|own| Message::read(own.root()).is_ok()) || is_deep(&text),
                "{text}"
            );
        }
    }
}

fn is_deep(text: &str) -> bool {
    text.matches(['[', '{']).count() >= toolweir_json::MAX_DEPTH
}

fn check_reply(reply: Value<'_>) {
    if let Some(error) = reply.get("error") {
        assert_json(&for_legacy_client::error("1", "tools/call", Error(error)));
    }
    let Some(result) = reply.get("result") else { return };
    for method in ["tools/call", "tools/list", "resources/read"] {
        assert_json(&for_legacy_client::result("1", method, Version::V2025_03_26, result));
        assert_json(&for_modern_client::result("1", method, result, "{}"));
    }
    assert_json(&for_legacy_client::initialize("1", Version::NEWEST_LEGACY, result));
    assert_json(&for_modern_client::discover("1", result));
    for schema in result.get("tools").into_iter().flat_map(Value::items).filter_map(|tool| tool.get("inputSchema")) {
        for (name, value) in
            mirror::of_schema(schema).iter().filter_map(|one| one.header(reply.get("arguments")).ok()?)
        {
            assert!(mirror::is_token(&name) && header_value::is_plain(&value));
        }
    }
}

//! Scanning and escaping take SIMD paths only in wasm, where no fuzzer reaches. Here they are held to `serde_json`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use toolweir_testkit::{Answer, Rest};

const VALID: &str = r#"(\\[nrt/bf"\\]|\\u(00|4e|D7|e0)[0-9a-fA-F]{2}|\\ud83d\\ude00|[a-f0-9u /é订]{1,40}){0,40}"#;
const FLAW: &str = r#"(|||\\|\\x|\\u12g|\\ud83d|\\ude00|"|\x00|\x1f|\n)"#;

#[test]
fn a_string_is_refused_or_comes_back_whole_as_serde_json_would_have_it() {
    let body = json!({ "content": { "application/json": { "schema": { "properties": { "text": {} } } } } });
    let paths = json!({ "/echo": { "post": { "operationId": "echo", "requestBody": body } } });
    let document = json!({ "openapi": "3.1.0", "servers": [{ "url": "http://echo" }], "paths": paths });
    let echo = Rest::new(|request| Answer::bytes(200, "application/json", request.body.clone()));
    let config = json!({ "backends": { "echo": { "openapi": "api.json" } } });
    let proxy = crate::proxy::baked(&config, &document, &json!({})).serving("toolweir/echo", echo);
    let client = proxy.modern();

    let config = Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(VALID, FLAW, VALID), |(before, flaw, after)| {
        let arguments = format!(r#"{{"text":"{before}{flaw}{after}"}}"#);
        let mut call = client.call_request("echo", json!("ARGUMENTS"));
        call.body = String::from_utf8(call.body).unwrap().replace(r#""ARGUMENTS""#, &arguments).into();
        let reply = client.send(call);
        match serde_json::from_str::<Value>(&arguments) {
            Ok(value) => prop_assert_eq!((reply.text(), &reply.result()["structuredContent"]), (arguments, &value)),
            Err(_) => prop_assert_eq!(reply.refusal(), (400, -32700)),
        }
        Ok(())
    });
    outcome.unwrap();
}

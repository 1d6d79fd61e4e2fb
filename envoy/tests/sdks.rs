//! The official TypeScript and Python SDKs, as clients and as servers.

use serde_json::{Value, json};
use toolweir_compiler::module::Kind;
use toolweir_demo::Demo;
use toolweir_testkit::net::{free_address, toolweir};
use toolweir_testkit::{LEGACY, MODERN};

use crate::support::{PEERS, SdkServer, before_mcp, stdout_of};

/// A script, and the version that it must end up speaking. The 2.x clients fall back to legacy without a word.
type SdkClient = (&'static str, &'static str);

const TYPESCRIPT_MODERN: SdkClient = ("typescript/client-v2.ts", MODERN);
const PYTHON_MODERN: SdkClient = ("python-v2/client.py", MODERN);
const CLIENTS: [SdkClient; 4] =
    [("typescript/client-v1.ts", LEGACY), TYPESCRIPT_MODERN, ("python-v1/client.py", LEGACY), PYTHON_MODERN];

/// Lists the tools and calls one of them. Returns the text of the result.
#[track_caller]
fn call((script, version): SdkClient, url: &str, tool: &str, arguments: Value) -> String {
    let printed = stdout_of(PEERS.script(script).args([url, tool, &arguments.to_string()]));
    let outcome: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(outcome["version"], version, "{script}");
    assert!(outcome["tools"].as_array().unwrap().contains(&tool.into()), "{script}: {printed}");
    assert_ne!(outcome["result"]["isError"], true, "{script}: {printed}");
    outcome["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn every_client_uses_the_demo() {
    assert_every_client_uses(&Demo::start(toolweir::modules::unbaked(Kind::OpenApi), free_address()));
}

#[test]
fn the_command_that_the_demo_shows_serves_the_same() {
    assert_every_client_uses(&Demo::start_with_command(toolweir(), free_address()));
}

fn assert_every_client_uses(demo: &Demo) {
    let tour = demo.tour();
    let mismatch = "HTTP 400, code -32020: Header mismatch: Mcp-Name header 'getBook' does not match body value";
    assert!(["Frankenstein", "Middlemarch", mismatch].iter().all(|shown| tour.contains(shown)), "{tour}");

    for (id, client) in (3..).zip(CLIENTS) {
        let added = call(client, &demo.url, "addBook", json!({ "title": "红楼梦", "author": client.0 }));
        let added: Value = serde_json::from_str(&added).unwrap();
        assert_eq!(added, json!({ "id": id, "title": "红楼梦", "author": client.0 }));
    }
}

fn every_client_reaches(server: &str, tool: &str, arguments: Value, expected: &str) {
    let server = SdkServer::start(server);
    let gateway = before_mcp(server.endpoint()).start();
    for client in CLIENTS {
        assert_eq!(call(client, &gateway.url, tool, arguments.clone()), expected, "{}", client.0);
    }
}

#[test]
fn every_client_reaches_a_legacy_typescript_server() {
    every_client_reaches("typescript/server-legacy.ts", "echo", json!({ "text": "grüß" }), "grüß");
}

#[test]
fn every_client_reaches_a_modern_typescript_server() {
    every_client_reaches("typescript/server-modern.ts", "echo", json!({ "text": "grüß" }), "grüß");
}

#[test]
fn every_client_reaches_a_legacy_python_server() {
    every_client_reaches("python-v1/server.py", "echo", json!({ "text": "grüß" }), "grüß");
}

#[test]
fn every_client_reaches_a_modern_python_server() {
    let expected = "This is a simple text response for testing.";
    every_client_reaches("python-v2/fixture.py modern", "test_simple_text", json!({}), expected);
}

#[test]
fn a_modern_client_answers_a_resumable_typescript_server_and_the_tool_runs_once() {
    let server = SdkServer::start("typescript/server-legacy.ts resumable");
    let gateway = before_mcp(server.endpoint()).start();

    for (run, client) in (1..).zip([TYPESCRIPT_MODERN, PYTHON_MODERN]) {
        assert_eq!(call(client, &gateway.url, "greet", json!({})), format!("Hello Ada, from run {run}"));
    }
}

#[test]
fn a_modern_client_answers_a_resumable_python_server() {
    let server = SdkServer::start("python-v2/fixture.py legacy");
    let gateway = before_mcp(server.endpoint()).start();

    for client in [TYPESCRIPT_MODERN, PYTHON_MODERN] {
        let text = call(client, &gateway.url, "test_elicitation", json!({ "message": "Who are you?" }));
        assert_eq!(text, r#"User response: action=accept, content={"response":"Ada"}"#);
    }
}

#[test]
fn a_question_from_a_server_that_cannot_resume_ends_the_call_with_an_error() {
    let server = SdkServer::start("typescript/server-legacy.ts");
    let gateway = before_mcp(server.endpoint()).start();

    let reply = gateway.modern().with_capabilities(json!({ "elicitation": {} })).call("greet", json!({}));

    assert!(reply.error_message().contains("event store"), "{reply:?}");
}

//! Tool search from the command line, and through a proxy with the default model.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Gateway, Served, Setup, toolweir};
use toolweir_testkit::{Answer, McpServer, Rest};

use crate::support::{ENVOY_VERSIONS, folder_with, outcome_of, serve_notes, stdout_of};

fn document() -> Value {
    let operation = |id, summary| json!({ "get": { "operationId": id, "summary": summary } });
    json!({ "openapi": "3.1.0", "paths": {
        "/a": operation("forecast", "Gives the weather"),
        "/b": operation("refund", "Refunds a payment"),
        "/c": operation("play", "Plays music"),
    } })
}

fn in_project(arguments: &[&str]) -> (TempDir, Command) {
    let (folder, mut command) = (folder_with(&[("api.json", &document().to_string())]), toolweir());
    command.current_dir(&folder).args(arguments);
    (folder, command)
}

fn error_of(command: &mut Command) -> String {
    let (code, printed) = outcome_of(command);
    assert_ne!(code, 0, "{printed}");
    printed
}

#[test]
fn a_tool_is_found_by_meaning_and_then_called() {
    let (service, server) = (serve_notes(), Served::start(McpServer::legacy("old")));
    let backends =
        json!({ "api": { "openapi": "api.json", "url": service.url() }, "old": { "mcp": server.endpoint() } });
    let config = json!({ "backends": backends, "search": "only" });
    for on_host in ENVOY_VERSIONS.into_iter().chain([Setup::on_embedded_host as fn(_) -> _]) {
        let gateway = on_host(Gateway::with(config.clone()).file("api.json", document())).start();
        for client in [gateway.modern(), gateway.legacy()] {
            let found = client.call("search_tools", json!({ "query": "will it rain or snow?" })).result();
            assert_eq!(found["structuredContent"]["tools"][0]["name"], "forecast");
            assert_eq!(client.call("call_read_tool", json!({ "name": "forecast" })).text(), "noted");
            let found = client.call("search_tools", json!({ "query": "which geographic area?" })).result();
            assert_eq!(found["structuredContent"]["tools"][0]["name"], "get_region");
            let call = json!({ "name": "get_region", "arguments": { "region": "eu" } });
            assert_eq!(client.call("call_tool", call).text(), "eu");
        }
    }
}

#[test]
fn the_command_ranks_a_document_or_a_saved_list() {
    let (folder, mut tools) = in_project(&["tools", "api.json", "--json"]);
    fs::write(folder.path().join("tools.json"), stdout_of(&mut tools)).unwrap();
    for file in ["api.json", "tools.json"] {
        let table = stdout_of(toolweir().current_dir(&folder).args(["search", file, "put on a song", "--limit", "1"]));
        assert_eq!(table, " 1  play  Plays music\n");
    }
}

#[test]
fn the_command_asks_a_config_s_mcp_servers() {
    let server = Served::start(McpServer::modern("notes"));
    let backends =
        json!({ "api": { "openapi": "api.json", "url": server.url() }, "notes": { "mcp": server.endpoint() } });
    let tools = json!({ "get_region": { "keywords": ["weather"] } });
    let config = json!({ "backends": backends, "search": "only", "search_model": "none", "tools": tools });
    let (folder, mut command) = in_project(&["search", "toolweir.json", "weather"]);
    fs::write(folder.path().join("toolweir.json"), config.to_string()).unwrap();
    assert_eq!(stdout_of(&mut command), " 1  get_region  Returns its region.\n 2  forecast    Gives the weather\n");
}

#[test]
fn an_evaluation_gives_recall_and_names_the_misses() {
    let (folder, mut command) = in_project(&["search", "api.json", "--search-model", "none", "--eval", "q.jsonl"]);
    let lines =
        [r#"{"query": "weather", "gold": "forecast"}"#, "", r#"{"query": "music", "gold": ["play", "refund"]}"#];
    fs::write(folder.path().join("q.jsonl"), format!("\u{feff}{}", lines.join("\r\n"))).unwrap();
    let report = stdout_of(&mut command);
    assert!(report.contains("Recall@15   75.0%") && report.contains("missed refund: music"), "{report}");

    let bad = [
        (r#"{"query": "x", "gold": ["nope"]}"#, "query 1 has the gold tool `nope`"),
        (r#"{"query": "", "gold": ["play"]}"#, "query 1: the query is empty"),
        (r#"{"query": "x"}"#, "missing field `gold` at line 1"),
        ("", "no queries"),
    ];
    for (queries, cause) in bad {
        fs::write(folder.path().join("q.jsonl"), queries).unwrap();
        assert!(error_of(&mut command).contains(cause), "{queries}");
    }
}

#[test]
fn a_model_that_cannot_be_had_stops_the_build() {
    let hub = Served::start(Rest::always(Answer::empty(404)));
    let (folder, mut command) = in_project(&["build", "toolweir.yaml", "--for", "envoy", "--out", "out"]);
    let config =
        "{backends: {api: {openapi: api.json, url: 'http://127.0.0.1:1'}}, search: add, search_model: acme/gone}";
    fs::write(folder.path().join("toolweir.yaml"), config).unwrap();
    let error = error_of(command.env("HF_ENDPOINT", hub.url()).env("XDG_CACHE_HOME", folder.path()));
    assert!(error.contains("404") && error.contains("`search_model: none`"), "{error}");
}

#[test]
fn a_large_list_comes_with_a_suggestion() {
    for (bytes, suggested) in [(100, false), (100_000, true)] {
        let (folder, mut command) = in_project(&["tools", "api.json"]);
        let mut document = document();
        document["paths"]["/a"]["get"]["description"] = "x".repeat(bytes).into();
        fs::write(folder.path().join("api.json"), document.to_string()).unwrap();
        assert_eq!(outcome_of(&mut command).1.contains("`search: only`"), suggested);
    }
}

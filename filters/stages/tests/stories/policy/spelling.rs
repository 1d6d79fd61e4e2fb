//! A misspelt name under a setting that restricts a tool does not leave the real tool open.

use serde_json::{Value, json};
use toolweir_testkit::{Answer, McpServer};

use super::{Gateway, config, merge, transparent};
use crate::scripted::{on, over, result, sent};

const UNKNOWN: i64 = -32602;

fn denying(tool: &str) -> Value {
    json!({ "access": [{ "allow": ["discover", "call"] }, { "deny": "call", "tools": tool }] })
}

/// The servers `a` and `b` beside the service `bank`.
fn federated(mut more: Value) -> Value {
    let server = |name: &str| json!({ "mcp": format!("http://{name}/rpc"), "prefix": format!("{name}_") });
    merge(&mut more["backends"], json!({ "a": server("a"), "b": server("b") }));
    config(more)
}

fn listing(names: &[&str]) -> McpServer {
    let server = McpServer::modern("notes");
    server.set_tools(names.iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect());
    server
}

#[test]
fn every_setting_that_restricts_a_tool_is_covered() {
    let handle = json!({ "version": "1", "from": { "tool": "echo", "at": "/id" }, "into": { "tool": "whomai", "argument": "id" } });
    let cases = [
        ("deny", denying("whomai")),
        ("effect", json!({ "tools": { "whomai": { "effect": "irreversible" } }, "ledger": "memory" })),
        ("effect", json!({ "tools": { "whomai": { "effect": "write" } }, "identity": null })),
        ("rate", json!({ "tools": { "whomai": { "rate": "1/hour" } } })),
        ("arguments", json!({ "tools": { "whomai": { "arguments": { "user": { "claim": "sub" } } } } })),
        ("handles", json!({ "handles": { "note": handle } })),
        ("exclude", json!({ "endpoints": { "/mcp": { "exclude": ["whomai"] } } })),
        ("disabled", json!({ "disabled": { "tools": ["whomai"] } })),
    ];
    for (setting, more) in cases {
        let server = McpServer::legacy("notes");
        let gateway = Gateway::start(&transparent(more)).serving("t/notes", server.clone());
        for client in gateway.both_eras(json!({})) {
            assert_eq!(client.call("whoami", json!({})).refusal().1, UNKNOWN, "{setting}");
            let reason = gateway.line()["reason"].to_string();
            assert!(["whomai", "whoami", setting].iter().all(|word| reason.contains(word)), "{reason}");
        }
        assert_eq!(gateway.batch(&[("whoami", json!({}))])[0]["error"]["code"], UNKNOWN, "{setting}");
        assert!(server.calls().is_empty(), "{setting}");
    }
}

#[test]
fn the_log_has_each_pair_once_for_a_worker_and_no_name_that_a_client_made_up() {
    let gateway = Gateway::start(&transparent(denying("whomai"))).serving("t/notes", McpServer::modern("notes"));
    for name in ["whoami", "whomaix"].repeat(6) {
        assert_eq!(gateway.modern(json!({})).call(name, json!({})).refusal().1, UNKNOWN);
    }
    let logs = gateway.proxy.host().logs().to_vec();
    assert!((1..=2).contains(&logs.len()), "{logs:?}");
    assert!(logs.iter().all(|log| log.message.contains("whomai") && log.message.contains("whoami")), "{logs:?}");
    assert_eq!(gateway.proxy.count("misspelt_names"), 6);
}

#[test]
fn in_a_federation_the_slip_may_be_in_the_prefix_and_call_tool_is_no_way_round() {
    for written in ["a_WhoAmI", "b_whoami"] {
        let mut more = denying(written);
        merge(&mut more, json!({ "search": "only", "search_model": "none" }));
        let server = McpServer::legacy("a");
        let gateway = Gateway::start(&federated(more)).serving("t/a", server.clone()).serving("t/b", listing(&[]));
        for client in gateway.both_eras(json!({})) {
            assert_eq!(client.call("a_whoami", json!({})).refusal().1, UNKNOWN, "{written}");
            assert!(client.call("call_tool", json!({ "name": "a_whoami" })).tool_error().contains("there is no tool"));
        }
        assert!(server.calls().is_empty(), "{written}");
    }
}

#[test]
fn a_tool_is_left_alone_if_the_restricted_name_is_real_or_the_config_has_both() {
    let mut both = denying("get_user");
    both["tools"] = json!({ "get_users": { "effect": "read" } });
    for (more, tools) in [(denying("get_user"), &["get_users", "get_user"][..]), (both, &["get_users"])] {
        let gateway = Gateway::start(&transparent(more)).serving("t/notes", listing(tools));
        assert_eq!(gateway.modern(json!({})).call("get_users", json!({})).text(), "{}");
    }
    let mut off = denying("b_whoami");
    off["disabled"] = json!({ "backends": ["b"] });
    let gateway = Gateway::start(&federated(off)).serving("t/a", McpServer::modern("a"));
    assert_eq!(gateway.modern(json!({})).call("a_whoami", json!({})).text(), "a -");
}

#[test]
fn a_name_that_one_caller_is_shown_is_spelt_right_for_all() {
    let server = over(&listing(&["get_users"]), |request, message| {
        let all = json!({ "tools": [{ "name": "get_users" }, { "name": "get_user" }], "cacheScope": "private" });
        let is_full = message["method"] == "tools/list" && request.header("x-user") == Some("root");
        is_full.then(|| Answer::json(200, &result(message, all)))
    });
    let mut config = transparent(denying("get_user"));
    config["backends"]["notes"]["headers"] = json!({ "x-user": { "claim": "sub" } });
    let gateway = Gateway::start(&config).serving("t/notes", server);
    assert_eq!(gateway.modern(json!({})).call("get_users", json!({})).refusal().1, UNKNOWN);

    for _each_worker in 0..2 {
        assert_eq!(gateway.modern(json!({ "sub": "root" })).tool_names().len(), 2);
    }

    assert_eq!(gateway.modern(json!({})).call("get_users", json!({})).text(), "{}");
}

#[test]
fn only_a_near_name_waits_for_a_list_and_is_refused_if_none_comes() {
    let notes = McpServer::modern("notes");
    let server = on("tools/list", &notes, |_| Answer::empty(503));
    let config = transparent(json!({ "tools": { "whomai": { "rate": "1/hour" } } }));
    let gateway = Gateway::start(&config).serving("t/notes", server.clone());

    assert_eq!(gateway.modern(json!({})).call("echo", json!({})).text(), "");
    assert!(sent(&server.seen(), "tools/list").is_empty());
    assert_eq!(gateway.modern(json!({})).call("whoami", json!({})).status, 503);
    assert_eq!(notes.calls().len(), 1);
}

#[test]
fn a_misspelt_prompt_is_neither_given_nor_completed() {
    let server = over(&McpServer::modern("notes"), |_, message| {
        let prompts = json!({ "prompts": [{ "name": "secret_plan" }] });
        (message["method"] != "server/discover").then(|| Answer::json(200, &result(message, prompts)))
    });
    let access = json!([{ "allow": ["discover", "call"] }, { "deny": "call", "prompts": "secret-plan" }]);
    let gateway = Gateway::start(&transparent(json!({ "access": access }))).serving("t/notes", server);
    let client = gateway.modern(json!({}));
    let reference = json!({ "ref": { "type": "ref/prompt", "name": "secret_plan" } });

    assert_eq!(client.ask("prompts/get", json!({ "name": "secret_plan" })).refusal().1, UNKNOWN);
    assert_eq!(client.ask("completion/complete", reference).refusal().1, UNKNOWN);
}

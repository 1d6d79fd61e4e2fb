//! What the rules hide cannot be told from what does not exist.

use std::time::Duration;

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Client, McpServer, Rest, Service, Transport, tool};

use super::access::rules;
use super::{Gateway, config, transparent};
use crate::proxy::{response_of, seen};
use crate::scripted::{over, result, sent};

/// The whole answer, less the name that was asked for.
fn answer_about(client: &Client<&Gateway>, method: &str, key: &str, name: &str) -> (u16, String) {
    let reply = client.send(client.request(method, json!({ key: name })).with_header("x-request-id", "same"));
    let mut answer = reply.json();
    answer["id"].take();
    (reply.status, answer.to_string().replace(name, "NAME"))
}

/// A server with a tool and a prompt called `secret`, which answers for all that it lacks as the Python SDK does.
fn in_its_own_words(server: &McpServer) -> Rest {
    server.set_tools(["echo", "secret"].map(|name| tool(name, "", json!({}))).into());
    over(server, |_, message| {
        let failed =
            |text: &str| json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": 0, "message": text } });
        let answer = match message["method"].as_str()? {
            "tools/call" if message["params"]["name"] == "echo" => return None,
            "tools/call" => result(message, json!({ "isError": true, "content": [] })),
            "prompts/list" => result(message, json!({ "prompts": [{ "name": "secret" }] })),
            "prompts/get" => failed("Unknown prompt"),
            "resources/read" => failed("Unknown resource"),
            _ => return None,
        };
        Some(Answer::json(200, &answer))
    })
}

fn before(server: Rest, prefix: &str, mut more: Value) -> Gateway {
    if !prefix.is_empty() {
        more["backends"]["notes"]["prefix"] = prefix.into();
    }
    Gateway::start(&transparent(more)).serving("t/notes", server)
}

#[test]
fn a_hidden_tool_looks_like_one_that_does_not_exist() {
    let gateway = Gateway::start(&config(json!({ "access": rules() })));
    for client in gateway.both_eras(json!({})) {
        let [hidden, absent] = ["closeAccount", "closeAccounx"].map(|tool| {
            let call = client.call_request(tool, json!({})).with_header("x-request-id", "same");
            let reply = gateway.send(call);
            (reply.status, reply.json()["error"].to_string().replace(tool, "TOOL"))
        });
        assert_eq!(hidden, absent);
    }
}

#[test]
fn a_servers_hidden_tool_prompt_or_resource_looks_like_one_that_it_lacks() {
    let hide =
        json!({ "deny": ["discover", "call"], "tools": "*secret", "prompts": "*secret", "resources": "*secret" });
    let cases = [
        (json!(["discover", "call"]), "", McpServer::modern("new")),
        (json!(["discover", "call"]), "", McpServer::legacy("old")),
        (json!(["discover", "call"]), "n_", McpServer::legacy("old")),
        (json!("discover"), "", McpServer::modern("new")),
        (json!("discover"), "n_", McpServer::modern("new")),
    ];
    for (allow, prefix, server) in cases {
        let more = json!({ "access": [{ "allow": allow }, hide], "tools": { "*": { "rate": "1/hour" } } });
        let gateway = before(in_its_own_words(&server), prefix, more);
        for client in gateway.both_eras(json!({})) {
            for (method, key) in [("tools/call", "name"), ("prompts/get", "name"), ("resources/read", "uri")] {
                let [hidden, absent] =
                    ["secret", "absent"].map(|name| answer_about(&client, method, key, &format!("{prefix}{name}")));
                assert_eq!(hidden, absent, "{method} under {allow}");
            }
        }
    }
}

#[test]
fn while_the_server_is_down_both_get_its_failure() {
    let access = json!([{ "allow": ["discover", "call"] }, { "deny": ["discover", "call"], "tools": "*secret" }]);
    for prefix in ["", "n_"] {
        let gateway = before(Rest::always(Answer::empty(500)), prefix, json!({ "access": access }));
        let client = gateway.modern(json!({}));
        let [hidden, absent] =
            ["secret", "absent"].map(|name| answer_about(&client, "tools/call", "name", &format!("{prefix}{name}")));
        assert_eq!((hidden.0, &hidden), (500, &absent));
    }
}

#[test]
fn a_name_is_looked_up_once_and_a_new_tool_need_not_wait_for_the_list_to_expire() {
    for prefix in ["", "n_"] {
        let server = McpServer::modern("new");
        let gateway = before(over(&server, |_, _| None), prefix, json!({ "access": [{ "allow": "call" }] }));
        let client = gateway.modern(json!({}));
        let call = |name: &str| client.call(&format!("{prefix}{name}"), json!({})).text();
        // Once on each worker.
        let mut lists = [0; 2];
        for count in &mut lists {
            (0..4).for_each(|_| _ = call("whoami"));
            *count = sent(&server.seen(), "tools/list").len();
        }
        assert_eq!(lists[0], lists[1]);

        server.set_tools(vec![tool("new", "", json!({}))]);
        gateway.proxy.advance_seconds(1);
        assert_eq!(call("new"), "{}");
    }
}

#[test]
fn made_up_names_do_not_have_a_kept_list_fetched_again_and_again() {
    for prefix in ["", "n_"] {
        let server = McpServer::modern("new");
        let gateway = before(over(&server, |_, _| None), prefix, json!({ "access": [{ "allow": "call" }] }));

        (0..20).for_each(|n| _ = gateway.modern(json!({})).call(&format!("{prefix}{n}"), json!({})).refusal());

        assert!(sent(&server.seen(), "tools/list").len() <= 4, "two pages on each of two workers");
    }
}

#[test]
fn a_server_too_slow_for_a_merged_list_can_still_be_called() {
    let server = McpServer::modern("new");
    let gateway = before(over(&server, |_, _| None), "n_", json!({ "access": [{ "allow": ["discover", "call"] }] }));
    gateway.proxy.host().cluster("t/notes", move |request| {
        let delay = Duration::from_secs(if request.text().contains("tools/list") { 7 } else { 0 });
        response_of(&server.answer(&seen(request))).after(delay)
    });
    let client = gateway.modern(json!({}));

    client.ask("tools/list", json!({}));

    assert_eq!(client.call("n_echo", json!({ "text": "hi" })).text(), "hi");
}

#[test]
fn a_legacy_client_hears_that_its_session_has_ended_from_the_look_up_too() {
    let server = McpServer::legacy("old");
    let gateway = before(over(&server, |_, _| None), "", json!({ "access": [{ "allow": "call" }] }));
    let [_, legacy] = gateway.both_eras(json!({}));

    server.forget_sessions();

    assert_eq!(legacy.call("whoami", json!({})).status, 404);
}

#[test]
fn pages_hold_each_visible_entry_once_and_a_cursor_tells_of_no_hidden_one() {
    let access = json!([{ "allow": "discover" }, { "deny": "discover", "tools": ["closeAccount", "n_slow"] }]);
    let backends = json!({ "notes": { "mcp": "http://notes/rpc", "prefix": "n_" } });
    let start = |page_size: Value| {
        let more = json!({ "access": access, "backends": backends, "search": "add", "search_model": "none" });
        let mut config = config(more);
        super::merge(&mut config, json!({ "page_size": page_size }));
        Gateway::start(&config).serving("t/notes", McpServer::modern("new"))
    };
    let (whole, paged) = (start(Value::Null), start(1.into()));
    let client = paged.modern(json!({}));

    assert_eq!((client.tool_names().len(), client.tool_names()), (7, whole.modern(json!({})).tool_names()));
    for cursor in ["1:closeAccount", "1:absent", "3:n_slow", "3:n_absent", "9:x", ""] {
        assert_eq!(client.ask("tools/list", json!({ "cursor": cursor })).refusal(), (200, -32602), "{cursor}");
    }
}

//! Several MCP servers behind one endpoint.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolweir_catalogue::Draft;
use toolweir_host_test as host;
use toolweir_testkit::{Answer, Client, LEGACY, MODERN, McpServer, Rest, Service, Transport};

use crate::proxy::{Proxy, filter, pool};
use crate::scripted::{error, on, over, result, sent, text};

/// The servers `a` and `b`, with the prefixes `a_` and `b_`.
pub fn federation() -> Proxy {
    with_server_settings(json!({}))
}

fn with_server_settings(server: Value) -> Proxy {
    let backend = |name: &str| json!({ "name": name, "prefix": format!("{name}_"), "mcp": { "ask": pool(name) } });
    let catalogue = BASE64_STANDARD.encode(Draft::default().encode().unwrap());
    Proxy::start(
        filter(
            "gateway",
            &json!({ "backends": [backend("a"), backend("b")], "catalogue": catalogue, "server": server }),
        ),
        &["a", "b"],
    )
}

/// A modern server with a prompt, a resource and a template, which answers everything else with its label.
fn library(label: &'static str) -> Rest {
    over(&McpServer::modern(label), move |_, message| {
        let uri = message["params"]["uri"].as_str().unwrap_or_default();
        let mut found = match message["method"].as_str()? {
            "server/discover" => {
                json!({ "supportedVersions": [MODERN], "capabilities": { "prompts": {}, "resources": { "subscribe": true } } })
            }
            "prompts/list" => json!({ "prompts": [{ "name": "hello" }] }),
            "resources/list" => json!({ "resources": [{ "uri": format!("doc://{label}") }, { "uri": "doc://both" }] }),
            "resources/templates/list" => {
                json!({ "resourceTemplates": [{ "uriTemplate": format!("{label}://{{id}}/data") }] })
            }
            "resources/read" if uri.starts_with("link:") && !uri.ends_with(label) => {
                return Some(Answer::json(400, &error(message, -32602, json!({}))));
            }
            "prompts/get" | "resources/read" | "completion/complete" => {
                json!({ "from": label, "params": message["params"] })
            }
            _ => return None,
        };
        (found["ttlMs"], found["cacheScope"]) = (60_000.into(), "public".into());
        Some(Answer::json(200, &result(message, found)))
    })
}

#[test]
fn clients_of_either_era_use_servers_of_either_era() {
    let (new, old) = (McpServer::modern("new"), McpServer::legacy("old"));
    let proxy = federation().serving("a", new.clone()).serving("b", old.clone());
    for version in ["2025-03-26", LEGACY, MODERN] {
        let client = Client::new(&proxy, version).with_header("authorization", "Bearer secret").connect();
        let own = ["echo", "whoami", "slow", "get_region"];
        assert_eq!(
            client.tool_names(),
            ["a_", "b_"].iter().flat_map(|prefix| own.map(|name| format!("{prefix}{name}"))).collect::<Vec<_>>()
        );
        for tool in ["a_get_region", "b_get_region"] {
            let call = |header| {
                client
                    .send(client.call_request(tool, json!({ "region": "eu" })).with_header("mcp-param-region", header))
            };
            assert_eq!((call("eu").text(), call("us").refusal()), ("eu".into(), (400, -32020)));
        }
        assert_eq!(client.call("c_echo", json!({})).refusal(), (200, -32602));
    }
    assert_eq!((new.calls().len(), old.calls().len()), (3, 3));
    assert!(new.seen().iter().chain(&old.seen()).all(|request| request.header("authorization").is_none()));
}

#[test]
fn lists_are_kept_as_their_servers_allow_and_a_private_one_never_crosses_callers() {
    let private = over(&McpServer::modern("b"), |request, message| {
        let list = json!({ "tools": [{ "name": request.header("baggage") }], "ttlMs": 5000, "cacheScope": "private" });
        (message["method"] == "tools/list").then(|| Answer::json(200, &result(message, list)))
    });
    let public = McpServer::modern("a");
    let proxy = federation().serving("a", public.clone()).serving("b", private.clone());
    for user in ["x", "y", "x"] {
        let list = proxy
            .modern()
            .with_header("authorization", user)
            .with_header("baggage", user)
            .ask("tools/list", json!({}))
            .result();
        assert_eq!((&list["tools"][4]["name"], &list["cacheScope"]), (&json!(format!("b_{user}")), &json!("private")));
        assert!(list["ttlMs"].as_u64().unwrap() <= 5000);
    }
    proxy.modern().call("a_echo", json!({ "text": "x" })).text();
    assert_eq!((sent(&public.seen(), "tools/list").len(), sent(&private.seen(), "tools/list").len()), (2, 2));
}

#[test]
fn a_dead_or_slow_server_costs_only_its_own_tools_until_it_is_back() {
    for failure in [host::Response::refused, host::Response::never] {
        let proxy = federation().serving("a", McpServer::modern("a"));
        proxy.host().cluster("b", move |_| failure());
        assert_eq!((proxy.modern().tools().len(), proxy.modern().tools().len()), (4, 4));
        assert!(proxy.host().now() < Duration::from_secs(6) && proxy.host().logs()[0].message.contains("Backend 'b'"));
        assert_eq!(proxy.count("backend_list_failures.backend=b"), 2);
        assert!(proxy.legacy().call("b_echo", json!({})).error_message().contains("Backend 'b'"));

        let proxy = proxy.serving("b", McpServer::legacy("b"));
        proxy.advance_seconds(6);
        assert_eq!(proxy.modern().tools().len(), 8);
    }
}

#[test]
fn prompts_resources_and_completions_go_to_their_owner() {
    let proxy = federation().serving("a", library("a")).serving("b", library("b"));
    assert_eq!(proxy.legacy().hello()["capabilities"], json!({ "tools": {}, "prompts": {}, "resources": {} }));
    for client in [proxy.modern(), proxy.legacy()] {
        let ask = |method, params| client.ask(method, params).result();
        assert_eq!(ask("prompts/list", json!({}))["prompts"], json!([{ "name": "a_hello" }, { "name": "b_hello" }]));
        assert_eq!(
            ask("resources/list", json!({}))["resources"],
            json!(
                ["doc://a", "toolweir:a:doc://both", "doc://b", "toolweir:b:doc://both"]
                    .map(|uri| json!({ "uri": uri }))
            )
        );
        let prompt = ask("prompts/get", json!({ "name": "b_hello" }));
        assert_eq!((&prompt["from"], &prompt["params"]["name"]), (&json!("b"), &json!("hello")));
        for (uri, owner) in [("doc://b", "b"), ("toolweir:a:doc://both", "a"), ("b://7/data", "b"), ("link:b", "b")] {
            assert_eq!(ask("resources/read", json!({ "uri": uri }))["from"], owner, "{uri}");
        }
        let completed = ask("completion/complete", json!({ "ref": { "type": "ref/prompt", "name": "b_hello" } }));
        assert_eq!((&completed["from"], &completed["params"]["ref"]["name"]), (&json!("b"), &json!("hello")));
        assert_eq!(
            ask("completion/complete", json!({ "ref": { "type": "ref/resource", "uri": "b://{id}/data" } }))["from"],
            "b"
        );
    }
}

#[test]
fn a_modern_servers_questions_and_state_pass_between_it_and_a_modern_client() {
    let server = on("tools/call", &McpServer::modern("b"), |message| {
        let asking = json!({ "resultType": "input_required", "requestState": "s", "inputRequests": { "q": { "method": "roots/list" } } });
        Answer::json(
            200,
            &result(message, if message["params"]["requestState"] == "s" { text("done") } else { asking }),
        )
    });
    let proxy = federation().serving("b", server);
    assert_eq!(proxy.modern().call("b_t", json!({})).result()["requestState"], "s");
    assert_eq!(proxy.modern().ask("tools/call", json!({ "name": "b_t", "requestState": "s" })).text(), "done");
}

#[test]
fn a_task_is_polled_on_the_replica_that_started_it_by_its_owner_alone() {
    let server = over(&McpServer::modern("b"), |_, message| match message["method"].as_str()? {
        "tools/call" => Some(Answer::json(200, &result(message, json!({ "resultType": "task", "taskId": "t1" })))),
        "tasks/get" => Some(Answer::json(200, &result(message, json!({ "taskId": "t1", "status": "working" })))),
        _ => None,
    });
    let proxy = federation().serving("b", server.clone());
    let client = |user| {
        proxy
            .modern()
            .with_header("authorization", user)
            .with_capabilities(json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } }))
    };
    let task = json!({ "taskId": client("x").call("b_t", json!({})).result()["taskId"] });

    assert_eq!(client("x").ask("tasks/get", task.clone()).result()["taskId"], task["taskId"]);
    assert_eq!(client("y").ask("tasks/get", task.clone()).refusal().1, -32602);
    assert_eq!(proxy.modern().ask("tasks/get", task).refusal(), (400, -32021));
    let [.., call, poll] = &server.seen()[..] else { panic!() };
    assert_eq!(
        (poll.header("mcp-name"), poll.header("x-toolweir-affinity").unwrap()),
        (Some("t1"), call.header("x-toolweir-affinity").unwrap())
    );
}

#[test]
fn a_batch_reaches_several_servers() {
    let proxy = federation().serving("a", McpServer::modern("a")).serving("b", McpServer::legacy("b"));
    let call = |id, name| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name, "arguments": { "text": name } } });
    let answers = proxy
        .send(Client::new(&proxy, "2025-03-26").connect().carrying(&json!([call(1, "a_echo"), call(2, "b_echo")])))
        .json();
    let texts: Vec<&Value> =
        answers.as_array().unwrap().iter().map(|answer| &answer["result"]["content"][0]["text"]).collect();
    assert_eq!(texts, ["a_echo", "b_echo"]);
}

#[test]
fn a_users_answer_goes_only_to_the_server_that_asked_for_it() {
    let first = library("a");
    let asking = over(&McpServer::modern("b"), |request, message| {
        let asks = json!({ "resultType": "input_required", "requestState": "own:state" });
        let is_first_round = message["method"] == "resources/read" && message["params"]["requestState"].is_null();
        Some(if is_first_round { Answer::json(200, &result(message, asks)) } else { library("b").answer(request) })
    });
    let proxy = federation().serving("a", first.clone()).serving("b", asking);
    let state = proxy.modern().ask("resources/read", json!({ "uri": "link:b" })).result()["requestState"].take();

    let retry = json!({ "uri": "link:b", "requestState": state, "inputResponses": { "pin": {} } });
    let read = proxy.modern().ask("resources/read", retry).result();

    assert_eq!((&read["from"], &read["params"]["requestState"]), (&json!("b"), &json!("own:state")));
    assert_eq!(sent(&first.seen(), "resources/read").len(), 1);
}

#[test]
fn while_a_server_is_down_no_resource_is_said_not_to_exist_and_no_discovery_is_kept() {
    let proxy = federation().serving("a", Rest::always(Answer::empty(503))).serving("b", library("b"));

    assert!(proxy.modern().ask("resources/read", json!({ "uri": "link:a" })).error_message().contains("Backend 'a'"));
    assert_eq!(proxy.modern().ask("server/discover", json!({})).result()["ttlMs"], 0);
}

#[test]
fn a_lone_servers_challenge_reaches_the_client() {
    let backend = json!({ "name": "a", "prefix": "a_", "credentials": "caller", "mcp": { "ask": pool("a") } });
    let catalogue = BASE64_STANDARD.encode(Draft::default().encode().unwrap());
    let proxy = Proxy::start(filter("gateway", &json!({ "backends": [backend], "catalogue": catalogue })), &["a"]);
    let proxy = proxy.serving("a", Rest::always(Answer::empty(401).with_header("www-authenticate", "Bearer")));

    for method in ["server/discover", "tools/list"] {
        let reply = proxy.modern().ask(method, json!({}));
        assert_eq!((reply.status, reply.header("www-authenticate")), (401, Some("Bearer")), "{method}");
    }
}

#[test]
fn no_entry_is_skipped_or_repeated_across_pages_even_if_a_server_fails_between_them() {
    let proxy = with_server_settings(json!({ "page_size": 2 })).serving("a", library("a")).serving("b", library("b"));
    let page = |proxy: &Proxy, method, cursor: &Value| proxy.modern().ask(method, json!({ "cursor": cursor })).result();
    let [resources, tools] = ["resources/list", "tools/list"].map(|method| page(&proxy, method, &Value::Null));
    assert_eq!(
        page(&proxy, "resources/list", &resources["nextCursor"])["resources"],
        json!([{ "uri": "doc://b" }, { "uri": "toolweir:b:doc://both" }])
    );

    let proxy = proxy.serving("a", Rest::always(Answer::empty(503)));
    proxy.advance_seconds(3600);

    assert_eq!(page(&proxy, "tools/list", &tools["nextCursor"])["tools"][0]["name"], "b_echo");
}

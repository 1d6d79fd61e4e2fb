use serde_json::{Value, json};
use toolweir_testkit::{Answer, McpServer, Rest};

use super::{Gateway, config, transparent};
use crate::scripted::{over, result, sent};

pub fn rules() -> Value {
    json!([
        { "allow": ["discover", "call"], "effects": "read", "tools": "*Rates" },
        { "name": "own-account", "allow": ["discover", "call"], "tools": "getAccount", "when": "args.owner == claims.sub" },
        { "allow": "discover", "tools": "pay" },
        { "allow": "call", "tools": "pay", "scopes": ["write", "pay"] },
        { "deny": ["discover", "call"], "tools": "pay", "when": "args.amount > 100" },
        { "deny": ["discover", "call"], "claims": { "groups": ["suspended", "left"] } },
    ])
}

/// A modern server that takes any request, and starts a task for any call.
pub fn obliging() -> Rest {
    Rest::new(|request| {
        let message = request.json();
        let named = |key: &str, names: [&str; 2]| names.map(|name| json!({ key: name, "name": name }));
        let mut result = match message["method"].as_str().unwrap() {
            "server/discover" => json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "resources": {} } }),
            "tools/list" => json!({ "tools": named("name", ["export", "import"]) }),
            "prompts/list" => json!({ "prompts": named("name", ["open", "closed"]) }),
            "resources/list" => json!({ "resources": named("uri", ["file:///open/a", "file:///closed"]) }),
            "tools/call" => json!({ "resultType": "task", "taskId": "task-1" }),
            "tasks/get" => json!({ "taskId": message["params"]["taskId"], "seen": request.header("mcp-name") }),
            _ => json!({}),
        };
        result["cacheScope"] = "public".into();
        Answer::json(200, &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    })
}

#[test]
fn discovering_calling_and_calling_on_a_resource_are_three_permissions() {
    let gateway = Gateway::start(&config(json!({ "access": rules() })));
    for client in gateway.both_eras(json!({ "scope": "write" })) {
        assert_eq!(client.tool_names(), ["getAccount", "getRates", "pay"]);
        assert_eq!(client.call("getAccount", json!({ "owner": "bob" })).refusal(), (403, 403));
        assert_eq!(client.call("getAccount", json!({})).status, 403, "a condition that fails refuses");
        let challenge = client.call("pay", json!({ "amount": 1 }));
        let challenge = challenge.header("www-authenticate").unwrap();
        assert!(challenge.starts_with(r#"Bearer error="insufficient_scope", scope="write pay", resource_metadata="#));
        assert_eq!(client.call("getAccount", json!({ "owner": "ann" })).text(), "/accounts/ann");
    }
    assert_eq!(gateway.bank.seen().len(), 2);
    assert_eq!(gateway.modern(json!({})).ask("tools/list", json!({})).result()["cacheScope"], "private");
}

#[test]
fn deny_wins() {
    let gateway = Gateway::start(&config(json!({ "access": rules() })));
    let payer = gateway.modern(json!({ "scope": "write pay" }));
    assert_eq!(payer.call("pay", json!({ "amount": 100 })).text(), "/payments");
    for arguments in
        [json!({ "amount": 100.5 }), json!({}), json!({ "amount": "1" }), json!({ "amount": 1, "Amount": 500 })]
    {
        assert_eq!(payer.call("pay", arguments.clone()).status, 403, "{arguments}");
    }
    let suspended = gateway.modern(json!({ "groups": ["staff", "suspended"] }));
    assert!(suspended.tool_names().is_empty());
    assert_eq!(suspended.call("getRates", json!({})).refusal(), (200, -32602));
    assert_eq!(gateway.bank.seen().len(), 1);
}

#[test]
fn a_batch_and_call_tool_get_the_answers_of_direct_calls() {
    let gateway = Gateway::start(&config(json!({ "access": rules(), "search": "only", "search_model": "none" })));
    let calls = [
        ("getAccount", json!({ "owner": "bob" })),
        ("closeAccount", json!({ "owner": "ann" })),
        ("getRates", json!({})),
    ];
    let codes: Vec<_> = gateway.batch(&calls).iter().map(|answer| answer["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(403), Some(-32602), None]);

    let client = gateway.modern(json!({}));
    let [foreign, hidden, allowed] =
        calls.map(|(name, arguments)| client.call("call_tool", json!({ "name": name, "arguments": arguments })));
    assert_eq!((foreign.status, allowed.text()), (403, "/rates".into()));
    assert!(hidden.tool_error().contains("there is no tool"));
    let found = client.call("search_tools", json!({ "query": "close an account" })).text();
    assert!(found.contains("getAccount") && !found.contains("closeAccount"), "{found}");
    assert_eq!(gateway.bank.seen().len(), 2);
}

#[test]
fn a_transparent_server_is_guarded_in_both_eras_and_in_batches() {
    let access = json!([{ "allow": ["discover", "call"], "effects": "read" }]);
    for server in [McpServer::modern("new"), McpServer::legacy("old")] {
        let config = transparent(json!({ "access": access, "tools": { "echo": { "effect": "read" } } }));
        let gateway = Gateway::start(&config).serving("t/notes", server.clone());
        for client in gateway.both_eras(json!({})) {
            assert_eq!(client.tool_names(), ["echo"]);
            assert_eq!(client.call("whoami", json!({})).refusal(), (200, -32602));
            assert_eq!(client.ask("acme/dropAll", json!({})).refusal().1, -32601);
            assert_eq!(client.call("echo", json!({ "text": "hi" })).text(), "hi");
        }
        let answers = gateway.batch(&[("whoami", json!({})), ("echo", json!({ "text": "hi" }))]);
        assert_eq!(
            (&answers[0]["error"]["code"], &answers[1]["result"]["content"][0]["text"]),
            (&json!(-32602), &json!("hi"))
        );
        assert!(server.seen().iter().all(|seen| !String::from_utf8_lossy(&seen.body).contains("whoami")));
    }
}

#[test]
fn prompts_resources_completions_and_subscriptions_need_permission_on_their_target() {
    let access = json!([
        { "allow": ["discover", "call"], "prompts": "open", "resources": "file:///open/*", "backends": "notes" },
        { "deny": "call", "resources": "*/secret" },
    ]);
    let server = obliging();
    let gateway = Gateway::start(&transparent(json!({ "access": access }))).serving("t/notes", server.clone());
    let client = gateway.modern(json!({}));
    assert_eq!(client.ask("prompts/list", json!({})).result()["prompts"], json!([{ "name": "open" }]));
    assert_eq!(client.ask("resources/list", json!({})).result()["resources"].as_array().unwrap().len(), 1);

    let listen = |uris: Value| json!({ "notifications": { "resourceSubscriptions": uris } });
    let cases = [
        ("prompts/get", json!({ "name": "open" }), true),
        ("prompts/get", json!({ "name": "closed" }), false),
        ("resources/read", json!({ "uri": "file:///open/a" }), true),
        ("resources/read", json!({ "uri": "file:///open/../closed" }), false),
        ("resources/read", json!({ "uri": "file:///open/%2E%2E%2Fclosed" }), false),
        ("resources/read", json!({ "uri": "file:///open/secre%74" }), false),
        ("completion/complete", json!({ "ref": { "type": "ref/prompt", "name": "open" } }), true),
        ("completion/complete", json!({ "ref": { "type": "ref/prompt", "name": "closed" } }), false),
        ("completion/complete", json!({ "ref": { "type": "ref/prompt", "name": "open", "Name": "closed" } }), false),
        ("completion/complete", json!({ "ref": { "type": "ref/resource", "uri": "file:///{any}" } }), false),
        ("subscriptions/listen", listen(json!(["file:///open/a"])), true),
        ("subscriptions/listen", listen(json!(["file:///open/a", "file:///closed"])), false),
    ];
    for (method, params, allowed) in cases {
        let reached = || sent(&server.seen(), method).len();
        let (before, answer) = (reached(), client.ask(method, params.clone()).json());
        assert_eq!([answer.get("result").is_some(), reached() > before], [allowed; 2], "{method} {params}");
    }
}

#[test]
fn a_resource_that_is_read_under_access_rules_is_private() {
    for prefix in [Value::Null, json!("notes_")] {
        let mut config = transparent(json!({ "access": [{ "allow": "call", "resources": "file:///open/*" }] }));
        super::merge(&mut config["backends"]["notes"], json!({ "prefix": prefix }));
        let gateway = Gateway::start(&config).serving("t/notes", obliging());
        let read = gateway.modern(json!({})).ask("resources/read", json!({ "uri": "file:///open/a" }));
        assert_eq!(read.result()["cacheScope"], "private");
    }
}

#[test]
fn a_rule_about_a_backend_holds_for_its_resources_among_several_servers() {
    let library = |label: &'static str| {
        over(&McpServer::modern(label), move |_, message| {
            let found = match message["method"].as_str()? {
                "resources/list" => {
                    json!({ "resources": [{ "uri": format!("doc://{label}") }, { "uri": "doc://both" }] })
                }
                "resources/read" => json!({ "from": label }),
                _ => return None,
            };
            Some(Answer::json(200, &result(message, found)))
        })
    };
    let allow_one = json!([{ "allow": ["discover", "call"], "backends": "wiki" }]);
    let deny_other = json!([{ "allow": ["discover", "call"] }, { "deny": ["discover", "call"], "backends": "notes" }]);
    for access in [allow_one, deny_other] {
        let backends = json!({ "notes": { "prefix": "n_" }, "wiki": { "mcp": "http://wiki/rpc", "prefix": "w_" } });
        let notes = library("notes");
        let gateway = Gateway::start(&transparent(json!({ "access": access, "backends": backends })));
        let gateway = gateway.serving("t/notes", notes.clone()).serving("t/wiki", library("wiki"));
        let client = gateway.modern(json!({}));

        let listed = client.ask("resources/list", json!({})).result();
        assert_eq!(listed["resources"], json!([{ "uri": "doc://wiki" }, { "uri": "doc://both" }]));
        for uri in ["doc://wiki", "doc://both"] {
            assert_eq!(client.ask("resources/read", json!({ "uri": uri })).result()["from"], "wiki");
        }
        assert_eq!(client.ask("resources/read", json!({ "uri": "doc://notes" })).refusal().1, -32602);
        assert!(sent(&notes.seen(), "resources/read").is_empty());
    }
}

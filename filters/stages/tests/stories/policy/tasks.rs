use serde_json::{Value, json};
use toolweir_testkit::{Answer, McpServer, Part, Rest, Service, Transport};

use super::access::obliging;
use super::{Gateway, transparent};

fn declaring_tasks() -> Value {
    json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } })
}

#[test]
fn a_task_is_followed_only_by_its_caller_while_it_may_call_the_tool() {
    let access = json!([{ "allow": "call", "tools": "export", "scopes": "export", "when": "args.size < 10" }]);
    let gateway = Gateway::start(&transparent(json!({ "access": access }))).serving("t/notes", obliging());
    let client = |claims| gateway.modern(claims).with_capabilities(declaring_tasks());
    let poll = |claims, id: &Value| {
        let request = client(claims).request("tasks/get", json!({ "taskId": id }));
        gateway.send(request.with_header("mcp-name", id.as_str().unwrap()))
    };
    let owner = json!({ "scope": "export" });
    let id = &client(owner.clone()).call("export", json!({ "size": 1 })).result()["taskId"];

    let status = poll(owner.clone(), id).result();
    assert_eq!((&status["taskId"], &status["seen"]), (id, &json!("task-1")));
    assert_eq!(poll(json!({ "scope": "export", "sub": "bob" }), id).refusal().1, -32602);
    assert_eq!(poll(json!({ "scope": "other" }), id).refusal().1, -32602);
    assert_eq!(poll(owner, &json!("task-1")).refusal().1, -32602);
}

#[test]
fn an_identity_alone_keeps_callers_from_raw_task_ids() {
    let server = McpServer::legacy("old");
    let gateway = Gateway::start(&transparent(json!({}))).serving("t/notes", server.clone());
    let [modern, legacy] = gateway.both_eras(json!({}));
    let before = server.seen().len();

    assert_eq!(legacy.ask("tasks/list", json!({})).refusal().1, -32601);
    let listen = json!({ "notifications": { "taskIds": ["task-1"] } });
    assert_eq!(modern.ask("subscriptions/listen", listen.clone()).refusal().1, -32021);
    let modern = modern.with_capabilities(declaring_tasks());
    assert_eq!(modern.ask("subscriptions/listen", listen).refusal().1, -32602);
    assert_eq!(server.seen().len(), before);
}

#[test]
fn a_condition_on_claims_alone_still_holds_while_a_task_runs() {
    let access = json!([{ "allow": "call" }, { "deny": "call", "when": "has(claims.frozen)" }]);
    let gateway = Gateway::start(&transparent(json!({ "access": access }))).serving("t/notes", obliging());
    let client = |claims| gateway.modern(claims).with_capabilities(declaring_tasks());
    let task = json!({ "taskId": client(json!({})).call("export", json!({})).result()["taskId"] });

    client(json!({})).ask("tasks/get", task.clone()).result();
    client(json!({ "frozen": true })).ask("tasks/get", task).refusal();
}

#[test]
fn a_task_id_from_another_gateway_with_the_same_key_is_refused() {
    let start = |name| {
        let config = transparent(json!({ "name": name, "identity": null, "access": [{ "allow": "call" }] }));
        Gateway::start(&config).serving(&format!("{name}/notes"), obliging())
    };
    let [own, other] = ["t", "u"].map(start);
    let [own, other] = [&own, &other].map(|gateway| gateway.modern(json!({})).with_capabilities(declaring_tasks()));
    let task = json!({ "taskId": own.call("export", json!({})).result()["taskId"] });

    assert_eq!(other.ask("tasks/get", task).refusal().1, -32602);
}

#[test]
fn a_legacy_client_is_offered_no_tasks_and_starts_none_that_it_could_not_follow() {
    let server = McpServer::legacy("old");
    let inner = server.clone();
    let offering = Rest::new(move |request| {
        let answer = inner.answer(request);
        let body = String::from_utf8(answer.body()).unwrap().replace(r#""tools":{}"#, r#""tools":{},"tasks":{}"#);
        Answer { parts: vec![Part::Data(body.into())], ..answer }
    });
    let gateway = Gateway::start(&transparent(json!({}))).serving("t/notes", offering);
    let [_, legacy] = gateway.both_eras(json!({}));

    legacy.ask("tools/call", json!({ "name": "whoami", "task": { "ttl": 1 } })).text();

    assert_eq!(legacy.hello()["capabilities"], json!({ "tools": {} }));
    assert_eq!(server.calls()[0].json()["params"], json!({ "name": "whoami" }));
}

use serde_json::{Value, json};
use toolweir_testkit::{McpServer, tool};

use super::*;

fn job_handles(version: u32) -> Value {
    let job = json!({
        "from": [{ "tool": "startImport", "at": "/job" }, { "tool": "getImport", "at": "/job" }],
        "into": { "tool": "getImport", "argument": "job" },
        "ttl": "1m",
        "version": version,
    });
    let payment =
        json!({ "from": { "tool": "pay", "at": "/payment" }, "into": { "tool": "cancelImport", "argument": "job" } });
    json!({ "identity": identity(), "handles": { "job": job, "payment": payment } })
}

fn new_job(proxy: &Proxy) -> Value {
    caller(proxy, "ann").call("startImport", json!({})).result()["structuredContent"]["job"].take()
}

#[test]
fn the_client_never_sees_the_id_and_the_service_never_sees_the_handle() {
    let (proxy, service) = payments_with(job_handles(1));
    for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
        let started = client.call("startImport", json!({})).result();
        let (handle, issued) = (&started["structuredContent"]["job"], logged(&proxy, "issued_handles"));

        let read = client.call("getImport", json!({ "job": handle })).result();

        assert_eq!(service.seen().pop().unwrap().target, "/imports/1017");
        assert!(issued.is_array() && logged(&proxy, "handles") == issued);
        for result in [&started, &read] {
            assert!(!result.to_string().replace(handle.as_str().unwrap(), "").contains("1017"), "{result}");
        }
        let listed = client.tools().into_iter().find(|tool| tool["name"] == "getImport").unwrap();
        assert_eq!(listed["inputSchema"]["properties"]["job"]["type"], "string");
    }
}

#[test]
fn a_handle_opens_for_its_owner_and_its_tools_until_it_expires() {
    let (proxy, service) = payments_with(job_handles(1));
    let handle = new_job(&proxy);
    let refused = |who, tool, job: &Value| caller(&proxy, who).call(tool, json!({ "job": job })).tool_error();

    assert_says(refused("bob", "getImport", &handle), "another caller's");
    assert_says(refused("ann", "cancelImport", &handle), "of another kind");
    assert_says(refused("ann", "getImport", &json!(1017)), "exactly as getImport or startImport gave it");
    proxy.advance_seconds(60);
    assert_says(refused("ann", "getImport", &handle), "expired");

    assert_eq!(calls_to(&service), ["POST /imports"]);
    let counted = ["foreign", "altered", "expired"]
        .map(|cause| proxy.count(&format!("token_errors.purpose=handle.cause={cause}")));
    assert_eq!(counted, [2, 1, 1]);
}

#[test]
fn any_replica_opens_a_handle_until_its_version_changes() {
    let [first, second, changed] = [1, 1, 2].map(|version| payments_with(job_handles(version)).0);
    let arguments = json!({ "job": new_job(&first) });

    caller(&second, "ann").call("getImport", arguments.clone()).text();
    assert_says(caller(&changed, "ann").call("getImport", arguments).tool_error(), "revoked");
}

#[test]
fn an_mcp_servers_ids_become_handles_too() {
    for (server, prefix) in
        [McpServer::modern, McpServer::legacy].into_iter().flat_map(|new| [(new("a"), ""), (new("b"), "x_")])
    {
        let id = json!({ "id": { "type": "integer", "minimum": 1 } });
        server.set_tools(vec![tool("open", "Returns its arguments.", id.clone()), tool("read", "The same.", id)]);
        let [open, read] = ["open", "read"].map(|name| format!("{prefix}{name}"));
        let file = json!({ "from": { "tool": open, "at": "/id" }, "into": { "tool": read, "argument": "id" } });
        let mut config = before_mcp(json!({ "identity": identity(), "handles": { "file": file } }));
        if !prefix.is_empty() {
            config["backends"]["only"]["prefix"] = prefix.into();
        }
        let proxy = start(&config, server.clone());
        for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
            let opened: Value = serde_json::from_str(&client.call(&open, json!({ "id": 7 })).text()).unwrap();

            client.call(&read, opened).text();

            assert_eq!(server.calls().pop().unwrap().json()["params"]["arguments"], json!({ "id": 7 }));
            assert_says(client.call(&read, json!({ "id": 7 })).tool_error(), "not a handle");
            let types =
                client.tools().into_iter().map(|mut tool| tool["inputSchema"]["properties"]["id"]["type"].take());
            assert_eq!(types.collect::<Vec<_>>(), ["integer", "string"]);
        }
    }
}

#[test]
fn an_mcp_tool_with_handles_is_not_offered_tasks() {
    let server = McpServer::modern("new");
    server.set_tools(["open", "read"].map(|name| tool(name, "Echoes.", json!({ "id": { "type": "integer" } }))).into());
    let file = json!({ "from": { "tool": "open", "at": "/id" }, "into": { "tool": "read", "argument": "id" } });
    let proxy = start(&before_mcp(json!({ "identity": identity(), "handles": { "file": file } })), server.clone());
    let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {}, "acme/other": {} } });

    caller(&proxy, "ann").with_capabilities(declared).call("open", json!({ "id": 7 })).text();

    let meta = server.calls().pop().unwrap().json()["params"]["_meta"].take();
    assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"], json!({ "extensions": { "acme/other": {} } }));
}

/// A gateway whose tools `open` and `read` give and take a handle, before a server that answers calls by `script`.
fn with_files(server: McpServer, script: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Proxy {
    server.set_tools(["open", "read"].map(|name| tool(name, "", json!({ "id": { "type": "string" } }))).into());
    let file = json!({ "from": { "tool": "open", "at": "/id" }, "into": { "tool": "read", "argument": "id" } });
    let config = before_mcp(json!({ "identity": identity(), "handles": { "file": file } }));
    start(&config, scripted::on("tools/call", &server, script))
}

fn opened(message: &Value) -> Value {
    scripted::result(message, json!({ "content": [], "structuredContent": { "id": "file-7" } }))
}

#[test]
fn a_servers_failure_does_not_show_the_id() {
    for (server, status) in [(McpServer::modern("new"), 500), (McpServer::legacy("old"), 409)] {
        let proxy = with_files(server, move |message| match message["params"]["name"].as_str() {
            Some("open") => Answer::json(200, &opened(message)),
            _ => {
                let error = json!({ "code": 1, "message": "file-7 is locked" });
                Answer::json(status, &json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }))
            }
        });
        for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
            let file = client.call("open", json!({})).result()["structuredContent"].take();
            let message = client.call("read", file).error_message();
            assert!(message.len() > 30 && !message.contains("file-7"), "{message}");
        }
    }
}

#[test]
fn progress_and_logs_do_not_show_the_id() {
    let proxy = with_files(McpServer::legacy("old"), |message| {
        let notification =
            |method, params| scripted::event(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
        let token = &message["params"]["_meta"]["progressToken"];
        scripted::stream([
            notification(
                "notifications/progress",
                json!({ "progressToken": token, "progress": 1, "message": "At file-7" }),
            ),
            notification("notifications/message", json!({ "level": "info", "data": { "file": "file-7" } })),
            scripted::event(&opened(message)),
        ])
    });
    for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
        let listening = |mut call: Value| {
            call["_meta"] = json!({ "progressToken": 1, "io.modelcontextprotocol/logLevel": "debug" });
            send(&client, &call)
        };
        let opening = listening(call("open", json!({})));
        let reading = listening(call("read", opening.result()["structuredContent"].take()));

        assert_eq!([&opening, &reading].map(|reply| reply.messages().len()), [2, 3]);
        assert!([opening, reading].iter().all(|reply| !reply.body_text().contains("file-7")));
    }
}

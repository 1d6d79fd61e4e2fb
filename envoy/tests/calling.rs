//! `toolweir call` and `toolweir bench`, which run the module with no proxy.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::tokens::{identity, key_set};
use toolweir_testkit::net::{Served, toolweir};
use toolweir_testkit::{Answer, McpServer, Rest};

use crate::support::mcp_config;

struct Folder(TempDir);

impl Folder {
    fn with(config: Value) -> Self {
        let parameters = [json!({ "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } })];
        let get = json!({ "operationId": "getPet", "parameters": parameters, "responses": { "200": { "description": "A pet." } } });
        let document = json!({ "openapi": "3.1.0", "info": { "title": "Pets", "version": "1" }, "paths": { "/pets/{id}": { "get": get } } });
        Self(TempDir::new().unwrap()).file("pets.json", document).file("toolweir.yaml", config)
    }

    fn for_service(url: &str) -> Self {
        let credentials = json!({ "bearer": { "env": "PETS_TOKEN" } });
        Self::with(
            json!({ "backends": { "pets": { "openapi": "pets.json", "url": url, "credentials": credentials } } }),
        )
    }

    fn file(self, name: &str, content: impl ToString) -> Self {
        fs::write(self.0.path().join(name), content.to_string()).unwrap();
        self
    }

    /// Standard output if the command succeeds, and all that it printed if not. Words are split at spaces.
    fn run(&self, line: &str) -> Result<String, String> {
        let output =
            toolweir().args(line.split(' ')).current_dir(&self.0).env("PETS_TOKEN", "hunter2").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line).unwrap()).unwrap()
    }
}

#[test]
fn a_call_prints_the_result_with_every_digit() {
    let service =
        Served::start(Rest::always(Answer::bytes(200, "application/json", r#"{"id":12345678901234567890123}"#)));

    let printed =
        Folder::for_service(&service.url()).run(r#"call toolweir.yaml getPet {"id":12345678901234567890123}"#);

    assert!(printed.unwrap().contains(r#""structuredContent":{"id":12345678901234567890123}"#));
    let seen = &service.seen()[0];
    assert_eq!(
        (&*seen.target, seen.header("authorization")),
        ("/pets/12345678901234567890123", Some("Bearer hunter2"))
    );
}

#[test]
fn a_dry_run_prints_the_request_with_no_secret_and_sends_nothing() {
    let service = Served::start(Rest::always(Answer::empty(204)));

    let printed = Folder::for_service(&service.url()).run(r#"call toolweir.yaml getPet {"id":7} --dry-run"#).unwrap();

    assert!(printed.starts_with(&format!("GET {}/pets/7\n", service.url())), "{printed}");
    assert!(printed.contains("authorization: Bearer PETS_TOKEN\n") && !printed.contains("hunter2"), "{printed}");
    assert_eq!(service.seen(), []);
}

#[test]
fn a_dry_run_prints_what_an_mcp_server_would_be_asked_first() {
    let server = Served::start(McpServer::modern("new"));

    let printed = Folder::with(mcp_config(server.endpoint())).run("call toolweir.yaml echo --dry-run").unwrap();

    assert!(printed.starts_with(&format!("POST {}\n", server.endpoint())), "{printed}");
    assert_eq!(server.seen(), []);
}

#[test]
fn a_search_asks_mcp_servers_whatever_the_config_wants_of_envoy_and_of_callers() {
    let server = Served::start(McpServer::modern("new"));
    let mut config = mcp_config(server.endpoint());
    (config["identity"], config["tracing"]) = (identity(), json!({ "otlp": "http://127.0.0.1:1" }));
    config["handles"] =
        json!({ "id": { "from": { "tool": "whoami", "at": "/id" }, "into": { "tool": "echo", "argument": "text" } } });
    let folder = Folder::with(config).file("keys.json", key_set());

    let found = folder.json("search toolweir.yaml region --search-model none --json");

    assert_eq!(found["tools"][0]["name"], "get_region");
}

#[test]
fn a_failed_call_says_why() {
    let service = Served::start(Rest::always(Answer::empty(404)));
    let folder = Folder::for_service(&service.url());
    let cases = [
        (r#"getPet {"id":7}"#, "404"),
        ("getPet", "id"),
        ("getPat", "getPet"),
        ("getPet {", "must be a JSON object"),
        ("getPet []", "object"),
        ("getPet -H é:1", "is not a header's name"),
    ];
    for (words, cause) in cases {
        let printed = folder.run(&format!("call toolweir.yaml {words}")).unwrap_err();
        assert!(printed.contains(cause), "{words}: {printed}");
    }
}

#[test]
fn an_irreversible_tool_runs_once_and_only_with_consent() {
    let (service, server) = (Served::start(Rest::always(Answer::empty(204))), Served::start(McpServer::legacy("old")));
    let folder = Folder::with(json!({
        "backends": { "pets": { "openapi": "pets.json", "url": service.url() }, "old": { "mcp": server.endpoint() } },
        "tools": {
            "getPet": { "effect": "irreversible" },
            "echo": { "effect": "irreversible", "confirm": "two-step" },
        },
    }));
    let (rest, mcp) = (r#"call toolweir.yaml getPet {"id":7}"#, r#"call toolweir.yaml echo {"text":"hi"}"#);

    for (line, shown) in [(rest, "id: 7"), (mcp, r#"text: "hi""#)] {
        let printed = folder.run(line).unwrap_err();
        assert!(printed.contains(shown) && printed.contains("--yes"), "{printed}");
    }
    assert!(folder.run(&format!("{rest} --dry-run")).unwrap().starts_with(&format!("GET {}/pets/7", service.url())));
    assert_eq!((service.seen().len(), server.calls().len()), (0, 0));

    folder.run(&format!("{rest} --yes")).unwrap();
    assert_eq!(folder.json(&format!("{mcp} -y"))["content"][0]["text"], "hi");
    assert_eq!((service.seen().len(), server.calls().len()), (1, 1));
}

#[test]
fn a_servers_own_question_is_a_failure_even_with_consent() {
    let server = Served::start(Rest::new(|request| {
        let question = json!({ "method": "elicitation/create", "params": { "message": "Which account?" } });
        let result = match request.header("mcp-method") {
            Some("tools/call") => json!({ "resultType": "input_required", "inputRequests": { "account": question } }),
            _ => json!({ "resultType": "complete", "tools": [], "ttlMs": 0, "cacheScope": "public" }),
        };
        Answer::json(200, &json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result }))
    }));

    let printed = Folder::with(mcp_config(json!({ "modern": server.url() }))).run("call toolweir.yaml pay --yes");

    assert!(printed.unwrap_err().contains("Which account?"));
}

#[test]
fn a_call_reaches_an_mcp_server_of_either_era_with_its_mirrored_headers() {
    for server in [McpServer::modern("new"), McpServer::legacy("old")].map(Served::start) {
        let result =
            Folder::with(mcp_config(server.endpoint())).json(r#"call toolweir.yaml get_region {"region":"eu"}"#);
        assert_eq!(result["content"][0]["text"], "eu");
    }
}

#[test]
fn the_built_in_workloads_go_all_the_way_through() {
    let folder = Folder::with(json!({}));

    let run = folder.json("bench --requests 20 --only fields --json --report page.html");

    assert!(run["host"].as_str().unwrap().contains("wasmtime") && run["warm_up"] == 2);
    for row in run["rows"].as_array().unwrap() {
        assert!(row["forwarded"] == true && row["status"] == 200, "{row}");
        assert!(row["total"]["hostcalls"].as_f64() > Some(1.0) && row["stages"][0]["name"] == "request", "{row}");
    }
    let page = fs::read_to_string(folder.0.path().join("page.html")).unwrap();
    assert!(
        ["against fields", "against bytes", "against tools", "Latency distribution"]
            .iter()
            .all(|chart| page.contains(chart))
    );
}

#[test]
fn a_users_tools_are_timed_offline_and_compared_with_a_saved_run() {
    let service = Served::start(Rest::always(Answer::empty(204)));
    let folder = Folder::for_service(&service.url());
    let saved = folder.json("bench toolweir.yaml --requests 20 --json");
    assert_eq!((&saved["rows"][0]["name"], &saved["rows"][0]["forwarded"]), (&json!("getPet"), &json!(true)));

    let folder = folder.file("saved.json", &saved);
    let compared = folder.json("bench pets.json --requests 20 --json --compare saved.json");
    assert_eq!(compared["rows"][0]["before"], saved["rows"][0]["total"]);
    assert!(folder.run("bench pets.json --requests 20 --compare saved.json").unwrap().contains("P50 before"));
    assert_eq!(service.seen(), []);
}

#[test]
fn any_module_is_timed_on_a_request_file_and_bad_input_is_named() {
    let request =
        "POST /mcp\r\ncontent-type: application/json\r\n\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}";
    let folder = Folder::with(json!({})).file("ping.http", request);
    folder.run("modules --out .").unwrap();
    fs::rename(folder.0.path().join("guard.wasm"), folder.0.path().join("<b>.wasm")).unwrap();

    let flags = "--request ping.http --requests 20 --allow-on-headers-stop-iteration";
    assert_eq!(folder.json(&format!("bench <b>.wasm {flags} --json --report page.html"))["rows"][0]["forwarded"], true);
    assert!(!fs::read_to_string(folder.0.path().join("page.html")).unwrap().contains("<b>"));

    let cases = [
        ("<b>.wasm --request ping.http", "allow_on_headers_stop_iteration"),
        ("<b>.wasm", "needs --request"),
        ("<b>.wasm --request pets.json", "pets.json: the first line"),
        ("pets.json --request ping.http", "pets.json: not a WebAssembly module"),
        ("pets.json --compare pets.json", "not a run that --json printed"),
        ("--only nothing", "nothing to time"),
    ];
    for (words, cause) in cases {
        let printed = folder.run(&format!("bench {words}")).unwrap_err();
        assert!(printed.contains(cause), "{words}: {printed}");
    }
}

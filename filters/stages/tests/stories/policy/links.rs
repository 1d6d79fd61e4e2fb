//! In a federation, a URI leads to the server that gave it.

use serde_json::{Value, json};
use toolweir_testkit::{Answer, MODERN, McpServer, Rest};

use super::{Gateway, config, merge};
use crate::scripted::{over, result, sent};

const REPORT: &str = "file:///report.txt";

/// A server that offers these URIs and templates, and reads any URI at all. Its tools and prompts link to their `uri`.
fn files(label: &'static str, offered: &[&'static str]) -> Rest {
    let (templates, resources): (Vec<&str>, Vec<&str>) = offered.iter().partition(|uri| uri.contains('{'));
    let entries = |key: &str, uris: &[&str]| uris.iter().map(|uri| json!({ key: uri })).collect::<Vec<_>>();
    over(&McpServer::modern(label), move |_, message| {
        let params = &message["params"];
        let link = json!({ "type": "resource_link", "name": "n", "uri": params["arguments"]["uri"] });
        let embedded = json!({ "type": "resource", "resource": { "uri": link["uri"], "text": "" } });
        let text = if params["uri"] == "ui://same" { "app" } else { label };
        let mut found = match message["method"].as_str()? {
            "server/discover" => json!({ "supportedVersions": [MODERN], "capabilities": { "resources": {} } }),
            "resources/list" => json!({ "resources": entries("uri", &resources) }),
            "resources/templates/list" => json!({ "resourceTemplates": entries("uriTemplate", &templates) }),
            "resources/read" => json!({ "contents": [{ "uri": params["uri"], "text": text }] }),
            "completion/complete" => json!({ "completion": { "values": [label, params["ref"]["uri"]] } }),
            "prompts/get" => json!({ "messages": [{ "role": "user", "content": embedded }] }),
            "tools/call" if link["uri"].is_string() => json!({ "content": [link, embedded] }),
            _ => return None,
        };
        merge(&mut found, json!({ "ttlMs": 60_000, "cacheScope": "public" }));
        Some(Answer::json(200, &result(message, found)))
    })
}

fn start(mut more: Value, a: Rest, b: Rest) -> Gateway {
    let server = |name: &str| json!({ "mcp": format!("http://{name}/rpc"), "prefix": format!("{name}_") });
    more["backends"] = json!({ "a": server("a"), "b": server("b") });
    Gateway::start(&config(more)).serving("t/a", a).serving("t/b", b)
}

fn link_from_b(gateway: &Gateway, uri: &str) -> Value {
    gateway.modern(json!({})).call("b_echo", json!({ "uri": uri })).result()["content"][0]["uri"].take()
}

fn read(gateway: &Gateway, uri: impl Into<Value>) -> Value {
    gateway.modern(json!({})).ask("resources/read", json!({ "uri": uri.into() })).json()
}

#[test]
fn a_link_is_read_from_its_own_server_on_any_replica() {
    let cases: [(&str, &[&str], &[&str], bool); 6] = [
        ("both list it", &[REPORT], &[REPORT], false),
        ("only the other lists it", &[REPORT], &["file:///{path}"], false),
        ("the other has a template", &["file:///{path}"], &[REPORT], false),
        ("neither lists it", &[], &[], false),
        ("only its own server lists it", &["db://{id}"], &[REPORT], true),
        ("only its own server has a template", &[], &["file:///{path}.txt"], true),
    ];
    for (why, of_a, of_b, is_kept) in cases {
        let [gateway, replica] = [(); 2].map(|()| start(json!({}), files("a", of_a), files("b", of_b)));
        for client in gateway.both_eras(json!({})) {
            let content = client.call("b_echo", json!({ "uri": REPORT })).result()["content"].take();
            let prompt = client.ask("prompts/get", json!({ "name": "b_p", "arguments": { "uri": REPORT } })).result();
            let uri = &content[0]["uri"];
            assert_eq!(uri == REPORT, is_kept, "{why}");
            assert_eq!(
                [&content[1]["resource"]["uri"], &prompt["messages"][0]["content"]["resource"]["uri"]],
                [uri; 2]
            );
            assert_eq!(
                read(&replica, uri.clone())["result"]["contents"],
                json!([{ "uri": uri, "text": "b" }]),
                "{why}"
            );
        }
    }
}

#[test]
fn a_client_that_gets_links_as_text_gets_the_qualified_uri() {
    let gateway = start(json!({}), files("a", &[REPORT]), files("b", &[REPORT]));
    let result = gateway.client("2025-03-26", json!({})).call("b_echo", json!({ "uri": REPORT })).result();
    assert_eq!(result["content"][0]["text"], "Resource: n - toolweir:b:file:///report.txt");
}

#[test]
fn web_links_and_apps_stay_as_they_are_and_a_plain_result_fetches_no_list() {
    let other = files("a", &["https://{+page}"]);
    let gateway = start(json!({}), other.clone(), files("b", &[]));
    assert_eq!(gateway.modern(json!({})).call("b_echo", json!({ "text": "resource" })).text(), "resource");
    assert!(other.seen().is_empty());
    for uri in ["https://example.com/report", "ui://chart"] {
        assert_eq!(link_from_b(&gateway, uri), uri);
    }
}

#[test]
fn what_two_servers_list_is_listed_for_each_and_never_guessed_at() {
    let offered = [REPORT, "ui://same", "db://{table}"];
    let gateway = start(json!({}), files("a", &offered), files("b", &offered));
    let client = gateway.modern(json!({}));

    let resources = client.ask("resources/list", json!({})).result()["resources"].take();
    let templates = client.ask("resources/templates/list", json!({})).result()["resourceTemplates"].take();

    for (position, owner) in [(0, "a"), (2, "b")] {
        assert_eq!(read(&gateway, resources[position]["uri"].clone())["result"]["contents"][0]["text"], owner);
    }
    let template = templates[1]["uriTemplate"].as_str().unwrap();
    assert_eq!(read(&gateway, template.replace("{table}", "users"))["result"]["contents"][0]["text"], "b");
    let completed = client.ask("completion/complete", json!({ "ref": { "type": "ref/resource", "uri": template } }));
    assert_eq!(completed.result()["completion"]["values"], json!(["b", "db://{table}"]));
    let refusal = read(&gateway, REPORT)["error"]["message"].to_string();
    assert!(refusal.contains("toolweir:a:file:///report.txt") && refusal.contains("toolweir:b:"), "{refusal}");
    assert_eq!(read(&gateway, "ui://same")["result"]["contents"][0]["text"], "app");
}

#[test]
fn no_server_answers_for_one_that_is_down() {
    let down = || Rest::always(Answer::empty(503));
    let other = files("a", &[]);
    let gateway = start(json!({}), other.clone(), down());
    assert!(read(&gateway, REPORT)["error"]["message"].to_string().contains("Backend 'b'"));
    assert!(sent(&other.seen(), "resources/read").is_empty());

    let gateway = start(json!({}), down(), files("b", &[REPORT]));
    assert_eq!(link_from_b(&gateway, REPORT), "toolweir:b:file:///report.txt");
}

#[test]
fn a_uri_that_looks_qualified_is_qualified_again() {
    let gateway = start(json!({}), files("a", &[]), files("b", &["toolweir:a:db://x"]));
    let uri = link_from_b(&gateway, "toolweir:a:db://x");
    assert_eq!(read(&gateway, uri.clone())["result"]["contents"], json!([{ "uri": uri, "text": "b" }]));
}

#[test]
fn rules_judge_the_real_uri_at_its_server() {
    let deny = json!({ "deny": ["discover", "call"], "backends": "b", "resources": [REPORT, "db://secret"] });
    let access = json!({ "access": [{ "allow": ["discover", "call"] }, deny] });
    let denied = files("b", &[REPORT, "db://secret"]);
    let gateway = start(access, files("a", &[REPORT]), denied.clone());

    for uri in [
        "toolweir:b:file:///report.txt",
        "toolweir:b:file:///repor%74.txt?v=1",
        "toolweir:b:file:///x/../report.txt",
        "toolweir:b:toolweir:inner:file:///report.txt",
        "db://secret",
    ] {
        assert_eq!(read(&gateway, uri)["error"]["data"]["uri"], uri);
    }

    assert!(sent(&denied.seen(), "resources/read").is_empty());
    assert_eq!(read(&gateway, "toolweir:a:file:///report.txt")["result"]["contents"][0]["text"], "a");
    assert_eq!(
        gateway.modern(json!({})).ask("resources/list", json!({})).result()["resources"],
        json!([{ "uri": REPORT }])
    );
}

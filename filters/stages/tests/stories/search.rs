//! `search_tools`, `call_tool` and `call_read_tool`, over a REST service and an MCP server.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolweir_compiler::{Host, Location, Project};
use toolweir_testkit::{Answer, Client, McpServer, Rest, tool};

use crate::proxy::{Proxy, filter, reply_of, request_of};

const PETS: &str = "
openapi: 3.1.0
servers: [{url: 'http://pets'}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer, x-mcp-header: Id}}]
    get: {operationId: getPet, summary: Shows a pet and its owner}
    delete: {operationId: deletePet, summary: Removes a pet}
";
const OWN_TOOLS: [&str; 3] = ["search_tools", "call_tool", "call_read_tool"];

struct Shop {
    proxy: Proxy,
    pets: Rest,
    notes: McpServer,
}

/// `keys` are more lines of the config.
fn shop(keys: &str, notes: McpServer) -> Shop {
    let backends =
        format!("{{pets: {{openapi: pets.yaml}}, notes: {{mcp: 'http://notes{}', prefix: n_}}}}", McpServer::PATH);
    let config = format!("backends: {backends}\nsearch_model: none\n{keys}");
    let files = BTreeMap::from([("pets.yaml".to_owned(), PETS.to_owned())]);
    let project = Project::load(Location::File("toolweir.yaml".into()), config.into(), None, &files);
    let mut gateway = project.unwrap().link(Host::Envoy).unwrap();
    gateway.settings.catalogue = Some(BASE64_STANDARD.encode(&gateway.catalogue));
    let clusters: Vec<&str> = gateway.topology.clusters.iter().map(|cluster| cluster.name.as_str()).collect();
    let pets = Rest::always(Answer::bytes(200, "text/plain", "Rex"));
    let proxy = Proxy::start(filter("gateway", &json!(gateway.settings)), &clusters);
    Shop { proxy: proxy.serving(clusters[0], pets.clone()).serving(clusters[1], notes.clone()), pets, notes }
}

fn hidden_shop() -> Shop {
    shop("search: only", McpServer::modern("notes"))
}

fn search(client: &Client<&Proxy>, query: &str) -> Vec<String> {
    let mut result = client.call("search_tools", json!({ "query": query })).result();
    let tools: Vec<Value> = serde_json::from_value(result["structuredContent"]["tools"].take()).unwrap();
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_lists_its_own_tools_and_the_pinned_ones() {
    let Shop { proxy, .. } = shop("search: only\npinned: [getPet, 'n_e*']", McpServer::modern("notes"));
    for client in [proxy.modern(), proxy.legacy()] {
        assert_eq!(client.tool_names(), [&OWN_TOOLS[..], &["getPet", "n_echo"]].concat());
    }
}

#[test]
fn add_lists_search_before_every_tool() {
    let Shop { proxy, .. } = shop("search: add", McpServer::modern("notes"));
    let names = ["search_tools", "getPet", "deletePet", "n_echo", "n_whoami", "n_slow", "n_get_region"];
    assert_eq!(proxy.modern().tool_names(), names);
    assert_eq!(proxy.modern().call("call_tool", json!({ "name": "getPet" })).refusal().1, -32602);
}

#[test]
fn one_search_returns_the_listed_definitions_of_both_backends() {
    for notes in [McpServer::modern("notes"), McpServer::legacy("notes")] {
        let Shop { proxy, .. } = shop("search: add", notes);
        for client in [proxy.modern(), proxy.legacy()] {
            let reply = client.call("search_tools", json!({ "query": "Show the owner. Then the region.", "limit": 2 }));
            let listed = client.tools();
            let mut found = reply.result()["structuredContent"].take();
            assert_eq!(serde_json::from_str::<Value>(&reply.text()).unwrap(), found);
            found["tools"].as_array_mut().unwrap().sort_by_key(|tool| tool["name"].to_string());
            assert_eq!(found, json!({ "tools": [listed[1], listed[6]] }));
        }
    }
}

#[test]
fn keywords_and_id_patterns_reach_the_tools_of_both_backends() {
    let keys = "search: only\ntools: {getPet: {keywords: [pet-*]}, 'n_w*': {keywords: [identity, usr_*]}}";
    let Shop { proxy, .. } = shop(keys, McpServer::modern("notes"));
    for (query, first) in [("PET-99", "getPet"), ("usr_8f3", "n_whoami"), ("identity", "n_whoami")] {
        assert_eq!(search(&proxy.modern(), query)[0], first, "{query}");
    }
}

#[test]
fn call_tool_calls_as_a_direct_call_would() {
    for notes in [McpServer::modern("notes"), McpServer::legacy("notes")] {
        let Shop { proxy, pets, .. } = shop("search: only", notes);
        for client in [proxy.modern(), proxy.legacy()] {
            let call = |name, arguments| client.call("call_tool", json!({ "name": name, "arguments": arguments }));
            assert_eq!(call("getPet", json!({ "id": 7 })).text(), "Rex");
            assert_eq!(pets.seen().last().unwrap().target, "/pets/7");
            // A modern server refuses this call unless the gateway writes its headers.
            assert_eq!(call("n_get_region", json!({ "region": "eu", "count": 2 })).text(), "eu");
            assert!(call("getPet", json!({ "id": "seven" })).tool_error().contains("id"));
            assert!(call("absent", json!({})).tool_error().contains("find one with search_tools"));
        }
    }
}

#[test]
fn a_header_sent_with_call_tool_does_not_reach_the_server() {
    let Shop { proxy, notes, .. } = hidden_shop();
    let client = proxy.modern();
    let call = client.call_request("call_tool", json!({ "name": "n_get_region", "arguments": { "region": "eu" } }));

    client.send(call.with_header("mcp-param-region", "us").with_header("mcp-param-dry", "true")).text();

    let seen = &notes.calls()[0];
    let headers = ["mcp-name", "mcp-param-region", "mcp-param-dry"].map(|name| seen.header(name));
    assert_eq!(headers, [Some("get_region"), Some("eu"), None]);
}

#[test]
fn call_read_tool_calls_only_read_only_tools() {
    let Shop { proxy, pets, notes } = hidden_shop();
    let mut read = tool("read", "", json!({}));
    read["annotations"] = json!({ "readOnlyHint": true });
    notes.set_tools(vec![read, tool("write", "", json!({}))]);
    let call = |name| proxy.modern().call("call_read_tool", json!({ "name": name, "arguments": { "id": 7 } }));

    for name in ["deletePet", "n_write", "n_absent", "absent"] {
        assert!(call(name).tool_error().contains("no read-only tool"), "{name}");
    }
    assert!(call("call_tool").tool_error().contains("`name` must be"));
    assert!(pets.seen().is_empty() && notes.calls().is_empty());
    assert_eq!([call("getPet").text(), call("n_read").text()], ["Rex", r#"{"id":7}"#]);
}

#[test]
fn the_tools_of_a_server_that_is_down_are_not_said_to_be_missing() {
    let Shop { proxy, .. } = hidden_shop();
    let search = |proxy: &Proxy| proxy.modern().call("search_tools", json!({ "query": "pet" })).text();
    assert!(!search(&proxy).contains("incomplete"));

    let proxy = proxy.serving("toolweir/notes", Rest::always(Answer::empty(503)));
    proxy.advance_seconds(3600);

    let found: Value = serde_json::from_str(&search(&proxy)).unwrap();
    assert!(found["incomplete"].is_string() && found["tools"][0].is_object(), "{found}");
    let read = proxy.modern().call("call_read_tool", json!({ "name": "n_echo" }));
    assert!(read.error_message().contains("Backend 'notes'"));
}

#[test]
fn bad_arguments_are_tool_errors() {
    let Shop { proxy, .. } = hidden_shop();
    let cases = [
        ("search_tools", json!({ "query": "" }), "empty"),
        ("search_tools", json!({ "query": "x".repeat(16 * 1024 + 1) }), "longer than 16384 bytes"),
        ("search_tools", json!({ "query": "pet", "limit": 0 }), "from 1 to 100"),
        ("call_tool", json!({ "name": "getPet", "id": 7 }), "inside `arguments`"),
    ];
    for (tool, arguments, cause) in cases {
        assert!(proxy.modern().call(tool, arguments).tool_error().contains(cause), "{cause}");
    }
    assert_eq!(proxy.count("searches"), 0);
}

#[test]
fn searches_and_misses_are_counted_by_caller() {
    let Shop { proxy, .. } = shop("search: only\npinned: [n_echo]", McpServer::modern("notes"));
    let [ann, bob] = ["Bearer ann", "Bearer bob"].map(|token| proxy.modern().with_header("authorization", token));
    let call = |client: &Client<&Proxy>, name| {
        let request = client.call_request("call_tool", json!({ "name": name, "arguments": { "id": 7 } }));
        reply_of(&proxy.host().send(request_of(&request).on_worker(1))).text();
    };

    assert!(search(&ann, "zebra").is_empty());
    assert_eq!(search(&ann, "owner"), ["getPet"]);
    call(&ann, "getPet");
    call(&ann, "n_echo");
    call(&bob, "deletePet");
    assert_eq!(["searches", "empty_searches", "search_misses"].map(|name| proxy.count(name)), [2, 1, 0]);
    call(&ann, "deletePet");
    assert_eq!(proxy.count("search_misses"), 1);
}

#[test]
fn a_changed_list_is_searched_once_the_old_one_expires() {
    let Shop { proxy, notes, .. } = hidden_shop();
    assert_eq!(search(&proxy.modern(), "region"), ["n_get_region"]);

    notes.set_tools(vec![tool("move", "Moves to another region.", json!({}))]);
    proxy.advance_seconds(61);

    assert_eq!(search(&proxy.modern(), "region"), ["n_move"]);
}

#[test]
fn a_dead_server_costs_only_its_own_tools() {
    let Shop { proxy, .. } = hidden_shop();
    let proxy = proxy.serving("toolweir/notes", Rest::always(Answer::empty(503)));
    assert_eq!(search(&proxy.modern(), "owner or region"), ["getPet"]);
}

#[test]
fn a_long_list_is_indexed_in_slices_that_outlive_the_first_client() {
    let Shop { proxy, notes, .. } = hidden_shop();
    let filler = "many more words ".repeat(200);
    notes.set_tools((0..60).map(|n| tool(&format!("tool{n}"), &filler, json!({}))).collect());
    let client = proxy.modern();
    let start = |tool, arguments| proxy.host().start(request_of(&client.call_request(tool, arguments)).on_worker(0));
    let [leaves, stays] = [(); 2].map(|()| start("search_tools", json!({ "query": "n_tool59", "limit": 1 })));
    proxy.host().advance(Duration::from_millis(3));

    let other = start("call_tool", json!({ "name": "getPet", "arguments": { "id": 7 } }));
    assert_eq!(reply_of(&proxy.host().wait(other)).text(), "Rex");
    assert!(proxy.host().exchange(stays).reply.is_none(), "the worker served a call while it was indexing");

    proxy.host().disconnect(leaves);
    assert_eq!(reply_of(&proxy.host().wait(stays)).result()["structuredContent"]["tools"][0]["name"], "n_tool59");
}

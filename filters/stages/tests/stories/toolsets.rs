//! Several endpoints over the same backends, and what a plugin config switches off.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolweir_compiler::{Host, Location, Project};
use toolweir_testkit::{Answer, Client, LEGACY, MODERN, McpServer, Reply, Request, Rest, Transport};

use crate::proxy::{Proxy, filter};

const PETS: &str = "
openapi: 3.1.0
info: {title: Pets, version: '1'}
paths:
  /pets:
    get: {operationId: listPets, summary: List the pets}
    delete: {operationId: dropPets, summary: Remove all pets}";
const INVALID_PARAMS: i64 = -32602;

struct Setup {
    proxy: Proxy,
    pets: Rest,
    notes: McpServer,
}

/// The module that `config` leads to, with `disabled` in its plugin config.
fn start(mut config: Value, disabled: Value) -> Setup {
    config["search_model"] = "none".into();
    let files = BTreeMap::from([("pets.yaml".to_owned(), PETS.to_owned())]);
    let project = Project::load(Location::File("toolweir.yaml".into()), config.to_string().into(), None, &files);
    let gateway = project.unwrap().link(Host::Istio).unwrap();
    let mut settings = json!(gateway.settings);
    settings.as_object_mut().unwrap().remove("host");
    settings["disabled"] = disabled;
    if !gateway.catalogue.is_empty() {
        settings["catalogue"] = BASE64_STANDARD.encode(&gateway.catalogue).into();
    }
    let (pets, notes) = (Rest::always(Answer::bytes(200, "text/plain", "pets")), McpServer::legacy("notes"));
    let routes: Vec<_> = gateway.topology.routes.iter().map(|route| route.name.as_str()).collect();
    let proxy = routes.iter().fold(Proxy::start(filter(gateway.module.name(), &settings), &routes), |proxy, route| {
        if route.contains("notes") { proxy.serving(route, notes.clone()) } else { proxy.serving(route, pets.clone()) }
    });
    Setup { proxy: proxy.serving("toolweir/pets", pets.clone()), pets, notes }
}

fn pets() -> Value {
    json!({ "openapi": "pets.yaml", "url": "http://pets" })
}

fn both() -> Value {
    json!({ "pets": pets(), "notes": { "mcp": "http://notes/rpc", "prefix": "n_" } })
}

fn with_endpoints(disabled: Value) -> Setup {
    let endpoints = json!({
        "/mcp": { "backends": ["notes"], "exclude": ["n_slow", "n_get*"] },
        "/mcp/pets": { "tools": ["listPets"], "instructions": "Reads pets." },
        "/find": { "tools": ["listPets", "n_echo"], "search": "only" },
        "/admin": { "backends": "pets" },
    });
    let tools = json!({ "dropPets": { "effect": "irreversible" } });
    let config = json!({ "backends": both(), "endpoints": endpoints, "instructions": "All.", "tools": tools, "ledger": "memory" });
    start(config, disabled)
}

struct At<'a>(&'a Proxy, &'a str);

impl Transport for At<'_> {
    fn send(&self, request: Request) -> Reply {
        self.0.send(request.with_target(self.1))
    }
}

impl Setup {
    fn client<'a>(&'a self, path: &'a str, version: &str) -> Client<At<'a>> {
        let client = Client::new(At(&self.proxy, path), version).with_header("authorization", "Bearer ann");
        client.with_capabilities(json!({ "elicitation": {} })).connect()
    }
}

#[track_caller]
fn assert_unknown(reply: Reply) {
    assert_eq!(reply.refusal().1, INVALID_PARAMS, "{reply:?}");
}

#[test]
fn each_endpoint_has_its_own_tools_and_instructions() {
    let setup = with_endpoints(json!({}));
    for version in [MODERN, LEGACY] {
        let names = |path| setup.client(path, version).tool_names();
        assert_eq!(names("/mcp"), ["n_echo", "n_whoami"]);
        assert_eq!(names("/mcp/pets?client=1"), ["listPets"]);
        assert_eq!(names("/find"), ["search_tools", "call_tool", "call_read_tool"]);
        assert_eq!(setup.client("/mcp/pets", version).call("listPets", json!({})).text(), "pets");
    }
    assert_eq!(setup.client("/mcp/pets", LEGACY).hello()["instructions"], "Reads pets.");
    assert_eq!(setup.client("/mcp", LEGACY).hello()["instructions"], "All.");
    for path in ["/mcp/pets/", "/mcp/other", "/admin;a", "/"] {
        assert_eq!(setup.client(path, MODERN).ask("tools/list", json!({})).status, 404, "{path}");
    }
}

#[test]
fn a_tool_outside_an_endpoint_cannot_be_called_or_found_there() {
    let setup = with_endpoints(json!({}));
    assert_unknown(setup.client("/mcp", MODERN).call("listPets", json!({})));
    assert_unknown(setup.client("/mcp", LEGACY).call("n_slow", json!({})));
    let finder = setup.client("/find", MODERN);
    let found = finder.call("search_tools", json!({ "query": "remove all pets" })).text();
    assert!(found.contains("listPets") && !found.contains("dropPets"), "{found}");
    for name in ["dropPets", "n_whoami"] {
        assert!(finder.call("call_tool", json!({ "name": name })).tool_error().contains("there is no tool"));
    }
    assert_eq!((setup.pets.seen().len(), setup.notes.calls().len()), (0, 0));
}

#[test]
fn a_confirmation_from_one_endpoint_does_not_open_another() {
    let setup = with_endpoints(json!({}));
    let asked = setup.client("/admin", MODERN).call("dropPets", json!({})).result();
    let question = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({ question: { "action": "accept", "content": { "confirm": true } } });
    let confirmed = json!({ "name": "dropPets", "arguments": {}, "requestState": asked["requestState"], "inputResponses": answers });

    assert_unknown(setup.client("/mcp/pets", MODERN).ask("tools/call", confirmed.clone()));
    assert!(setup.pets.seen().is_empty());
    assert_eq!(setup.client("/admin", MODERN).ask("tools/call", confirmed).text(), "pets");
}

#[test]
fn a_server_outside_an_endpoint_hears_nothing_through_it() {
    let setup = with_endpoints(json!({}));
    for path in ["/mcp/pets", "/admin"] {
        let client = setup.client(path, LEGACY);
        client.tools();
        assert_unknown(client.call("n_echo", json!({})));
        assert!(client.ask("prompts/get", json!({ "name": "n_hello" })).json()["error"].is_object());
        assert!(client.ask("resources/read", json!({ "uri": "note://1" })).json()["error"].is_object());
    }
    assert!(setup.notes.seen().is_empty());
}

#[test]
fn a_tool_is_switched_off_in_every_module_that_has_tools() {
    let cases = [
        (json!({ "pets": pets() }), "drop*", "dropPets", "listPets"),
        (json!({ "notes": { "mcp": "http://notes/rpc" } }), "whoami", "whoami", "echo"),
        (both(), "n_who*", "n_whoami", "listPets"),
    ];
    for (backends, glob, off, on) in cases {
        let setup = start(json!({ "backends": backends }), json!({ "tools": [glob] }));
        for version in [MODERN, LEGACY] {
            let client = setup.client("/mcp", version);
            let names = client.tool_names();
            assert!(names.contains(&on.to_owned()) && !names.contains(&off.to_owned()), "{names:?}");
            assert_unknown(client.call(off, json!({})));
        }
        let client = setup.client("/mcp", "2025-03-26");
        let batch = client.carrying(&json!([client.call_request(off, json!({})).json()]));
        assert!(setup.proxy.send(batch).body_text().contains("-32602"), "{off}");
        assert_eq!((setup.pets.seen().len(), setup.notes.calls().len()), (0, 0), "{off}");
        assert!(client.call(on, json!({})).result()["isError"] != true, "{on}");
    }
}

#[test]
fn a_backend_that_is_off_is_left_alone_on_every_endpoint() {
    let setup = with_endpoints(json!({ "backends": ["notes", "one that a later module has"] }));
    assert!(setup.client("/mcp", MODERN).tools().is_empty());
    assert_unknown(setup.client("/mcp", MODERN).call("n_echo", json!({})));
    assert_eq!(setup.client("/admin", MODERN).call("listPets", json!({})).text(), "pets");
    assert!(setup.notes.seen().is_empty());

    let alone =
        start(json!({ "backends": { "notes": { "mcp": "http://notes/rpc" } } }), json!({ "backends": ["notes"] }));
    assert_eq!(alone.proxy.modern().ask("tools/list", json!({})).status, 503);
    assert!(alone.notes.seen().is_empty());
}

#[test]
fn a_name_that_a_plugin_config_misspells_does_not_leave_its_tool_on() {
    let cases = [
        (json!({ "pets": pets() }), "dropPet", "dropPets", "listPets"),
        (json!({ "notes": { "mcp": "http://notes/rpc" } }), "who-ami", "whoami", "echo"),
        (both(), "m_whoami", "n_whoami", "n_echo"),
    ];
    for (backends, written, off, on) in cases {
        let setup = start(json!({ "backends": backends }), json!({ "tools": [written] }));
        for version in [MODERN, LEGACY] {
            assert_unknown(setup.client("/mcp", version).call(off, json!({})));
        }
        let client = setup.client("/mcp", "2025-03-26");
        let batch = client.carrying(&json!([client.call_request(off, json!({})).json()]));
        assert!(setup.proxy.send(batch).body_text().contains("-32602"), "{off}");
        assert_eq!((setup.pets.seen().len(), setup.notes.calls().len()), (0, 0), "{off}");
        assert!(client.call(on, json!({})).result()["isError"] != true, "{on}");
    }
}

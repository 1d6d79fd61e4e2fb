//! A REST service and MCP servers of both eras behind one endpoint, on each host that runs here.

use serde_json::json;
use toolweir_testkit::net::{Etcd, Gateway, Served, Setup, free_address};
use toolweir_testkit::{KEY, McpServer, Request, Transport, eventually};

use crate::support::{notes_config, serve_notes, with_notes};

#[test]
fn every_live_backend_is_listed_and_called_and_a_dead_one_is_named() {
    let (notes, new, old) =
        (serve_notes(), Served::start(McpServer::modern("new")), Served::start(McpServer::legacy("old")));
    let mut config = notes_config(&notes.url());
    for (name, url) in
        [("new", new.endpoint()), ("old", old.endpoint()), ("dead", format!("http://{}/mcp", free_address()))]
    {
        config["backends"][name] = json!({ "mcp": url, "prefix": format!("{name}_") });
    }
    for on_host in [|envoy| envoy, Setup::on_embedded_host] {
        let gateway = on_host(with_notes(config.clone())).start();
        for client in [gateway.modern(), gateway.legacy()] {
            assert_eq!(client.tools().len(), 2 + 4 + 4);
            let texts = ["echo", "new_echo", "old_echo"].map(|tool| client.call(tool, json!({ "text": "x" })).text());
            assert_eq!(texts, ["noted", "x", "x"]);
            assert!(client.call("dead_echo", json!({})).error_message().contains("'dead' could not be reached"));
        }
    }
}

#[test]
fn a_client_keeps_its_session_on_every_replica_that_shares_an_etcd_until_it_ends_it() {
    let (etcd, server) = (Etcd::start(), Served::start(McpServer::legacy("a")));
    let config = json!({ "backends": { "a": { "mcp": server.endpoint(), "prefix": "a_" } }, "ledger": etcd.ledger() });
    let replicas = [(); 2].map(|()| Gateway::with(config.clone()).env("TOOLWEIR_KEY", KEY).start());
    let mut client = replicas[0].legacy();
    let mut session_at = |replica: usize| {
        client.transport = replicas[replica].endpoint();
        client.call("a_whoami", json!({})).text()
    };

    let first = session_at(0);
    assert_eq!(session_at(1), first);

    server.forget_sessions();
    let renewed = session_at(1);
    assert!(renewed != first && session_at(0) == renewed);

    let delete = Request::new("DELETE").with_header("mcp-session-id", client.session().unwrap());
    assert_eq!(replicas[1].endpoint().send(delete).status, 200);
    eventually("its session is closed", || server.open_sessions() == 0);
}

#[test]
fn no_callout_is_marked_as_internal() {
    for on_host in [|envoy| envoy, Setup::on_oldest_envoy, Setup::on_embedded_host] {
        let server = Served::start(McpServer::legacy("a"));
        let gateway = on_host(Gateway::with(json!({ "backends": { "a": { "mcp": server.endpoint() } } }))).start();

        gateway.modern().call("echo", json!({ "text": "x" })).text();

        assert!(server.seen().len() > 1 && server.seen().iter().all(|seen| seen.header("x-envoy-internal").is_none()));
    }
}

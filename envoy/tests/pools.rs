//! Several servers behind several gateways, with no store between them.

use std::collections::BTreeSet;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use serde_json::json;
use toolweir_testkit::net::{Endpoint, Process, Served, envoy_on, free_address, toolweir};
use toolweir_testkit::{Answer, Client, KEY, LEGACY, MODERN, McpServer, PATIENCE, Rest};
use toolweir_toolchain::envoy;

use crate::support::{before_mcp, mcp_config, stdout_of};

const OTHER_KEY: &str = "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=";

#[test]
fn each_era_goes_to_its_own_pool() {
    let (new, old) = (Served::start(McpServer::modern("new")), Served::start(McpServer::legacy("old")));
    let gateway = before_mcp(json!({ "modern": new.endpoint(), "legacy": old.endpoint() })).start();

    assert_eq!(gateway.modern().call("whoami", json!({})).text(), "new -");
    assert!(gateway.legacy().call("whoami", json!({})).text().starts_with("old old-"));
}

#[test]
fn a_session_moves_to_any_gateway_that_has_its_key() {
    let server = Served::start(McpServer::modern("new"));
    let with_keys = |keys: &str| before_mcp(server.endpoint()).env("TOOLWEIR_KEY", keys).start();
    let mut client = with_keys(KEY).legacy();

    let rotated = with_keys(&format!("{OTHER_KEY},{KEY}"));
    client.transport = rotated.endpoint();
    assert_eq!(client.call("echo", json!({ "text": "moved" })).text(), "moved");

    let stranger = with_keys(OTHER_KEY);
    client.transport = stranger.endpoint();
    assert_eq!(client.call("echo", json!({ "text": "moved" })).status, 404);
    assert_eq!(server.calls().len(), 1);
}

/// The strict servers refuse a session that is not theirs, so every answer proves that a request found its server.
fn assert_sessions_stay(first: &Endpoint, second: &Endpoint, servers: [&McpServer; 2]) {
    for _ in 0..40 {
        let mut client = Client::new(first.clone(), LEGACY).connect();
        let home = client.call("whoami", json!({})).text();
        client.transport = second.clone();
        assert_eq!(client.call("whoami", json!({})).text(), home);

        // A bridged call's handshake is made of callouts, which must go where the call itself does.
        Client::modern(second.clone()).call("whoami", json!({})).text();
    }
    assert!(servers.iter().all(|server| !server.calls().is_empty()), "one server got every session");
}

#[test]
fn a_session_stays_on_its_server_in_a_listed_pool() {
    let [a, b] = ["a", "b"].map(|label| Served::start(McpServer::legacy(label)));
    let [first, second] = [(); 2].map(|()| before_mcp([a.endpoint(), b.endpoint()]).start());

    assert_sessions_stay(&first.endpoint(), &second.endpoint(), [&a, &b]);
}

#[test]
fn a_task_is_polled_on_the_replica_that_has_it() {
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let replicas = ["a", "b"].map(|label| {
        let result = json!({ "supportedVersions": [MODERN], "capabilities": tasks, "taskId": label });
        Served::start(Rest::new(move |request| {
            Answer::json(200, &json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result }))
        }))
    });
    let [first, second] = [(); 2].map(|()| before_mcp(replicas.each_ref().map(|one| one.url())).start());

    let homes = (0..30).map(|caller| {
        let [starter, poller] = [&first, &second]
            .map(|at| at.modern().with_header("authorization", &caller.to_string()).with_capabilities(tasks.clone()));
        let task = json!({ "taskId": starter.call("export", json!({})).result()["taskId"] });
        assert_eq!(poller.ask("tasks/get", task.clone()).result()["taskId"], task["taskId"]);
        task.to_string()
    });

    assert_eq!(homes.collect::<BTreeSet<_>>().len(), 2, "one replica got every caller");
}

#[test]
fn a_session_stays_on_its_server_behind_one_name_with_two_addresses() {
    let port = free_address().port();
    let addresses = [Ipv4Addr::new(127, 0, 0, 1), Ipv4Addr::new(127, 0, 0, 2)];
    let [a, b] = addresses.map(|ip| Served::start_at((ip, port).into(), McpServer::legacy(&ip.to_string())));
    let url = format!("http://pool.test:{port}{}", McpServer::PATH);

    // Resolvers give addresses in any order.
    let (first, _first) = envoy_with_resolver(&url, name_server(addresses), envoy::CURRENT);
    let (second, _second) = envoy_with_resolver(&url, name_server([addresses[1], addresses[0]]), envoy::OLDEST);

    assert_sessions_stay(&first, &second, [&a, &b]);
}

/// Runs what `toolweir build` makes, with only its DNS resolver changed.
fn envoy_with_resolver(url: &str, resolver: SocketAddr, version: &str) -> (Endpoint, Process) {
    let (folder, listen) = (tempfile::tempdir().unwrap(), free_address());
    let mut config = mcp_config(url);
    config["listen"] = listen.to_string().into();
    fs::write(folder.path().join("toolweir.yaml"), config.to_string()).unwrap();
    stdout_of(toolweir().args(["build", "toolweir.yaml", "--for", "envoy", "--out", "out"]).current_dir(&folder));

    let resolver = json!({ "typed_dns_resolver_config": {
        "name": "envoy.network.dns_resolver.cares",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig",
            "resolvers": [{ "socket_address": { "address": resolver.ip(), "port_value": resolver.port() } }],
            "dns_resolver_options": { "no_default_search_domain": true },
        },
    } });
    let mut envoy = envoy_on(&folder.path().join("out/envoy.yaml"), version);
    let mut process = Process::spawn(envoy.args(["--config-yaml", &resolver.to_string()]));
    process.wait_for_port(listen);
    (Endpoint::new(&format!("http://{listen}/mcp")), process)
}

/// Answers every question for an IPv4 address with these, and any other with none (RFC 1035, section 4.1).
fn name_server(addresses: [Ipv4Addr; 2]) -> SocketAddr {
    const HEADER: usize = 12;
    const TYPE_A_CLASS_IN: [u8; 4] = [0, 1, 0, 1];
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((_, asker)) = socket.recv_from(&mut query) {
            let name_length = query[HEADER..].iter().position(|byte| *byte == 0).unwrap() + 1;
            let question = &query[HEADER..][..name_length + TYPE_A_CLASS_IN.len()];
            let answers = if question.ends_with(&TYPE_A_CLASS_IN) { &addresses[..] } else { &[] };
            let flags_and_counts = [0x81, 0x80, 0, 1, 0, answers.len() as u8, 0, 0, 0, 0];
            let mut reply = [&query[..2], &flags_and_counts, question].concat();
            for ip in answers {
                let (ttl, length) = (60_u32.to_be_bytes(), 4_u16.to_be_bytes());
                reply.extend([question, &ttl, &length, &ip.octets()].concat());
            }
            socket.send_to(&reply, asker).unwrap();
        }
    });
    address
}

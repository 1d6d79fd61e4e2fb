//! `toolweir run`: starting, stopping and reloading.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use tempfile::TempDir;
use toolweir_testkit::net::{Endpoint, Served};
use toolweir_testkit::{Client, McpServer, eventually};

use crate::support::{ENVOY_VERSIONS, before_mcp, notes_config, serve_notes, with_notes};

#[test]
fn stopping_the_command_stops_envoy() {
    let service = serve_notes();
    let gateway = with_notes(notes_config(&service.url())).start();
    let address = gateway.url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
    assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted");

    drop(gateway);

    assert!(TcpStream::connect(address).is_err());
}

#[test]
fn the_embedded_host_closes_an_idle_connection_before_a_server_would() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = notes_config(&format!("http://{}", listener.local_addr().unwrap()));
    let gateway = with_notes(config).on_embedded_host().start();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted"));
        let (mut socket, _) = listener.accept().unwrap();
        assert!(BufReader::new(&socket).lines().any(|line| line.unwrap().is_empty()));
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 5\r\n\r\nnoted").unwrap();

        // Generous for a busy machine, and still far less than hyper's own 90 seconds.
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        assert_eq!(io::read_to_string(socket).unwrap(), "");
    });
}

#[test]
fn a_session_outlives_a_restart_because_the_key_is_kept() {
    let (server, cache) = (Served::start(McpServer::modern("new")), TempDir::new().unwrap());
    let start = || {
        let setup = before_mcp(server.endpoint()).env("TOOLWEIR_KEY", "");
        setup.env("XDG_CACHE_HOME", cache.path().to_str().unwrap()).start()
    };
    let first = start();
    let call = first.legacy().call_request("echo", json!({ "text": "again" }));
    drop(first);

    let second = start();

    assert_eq!(second.legacy().send(call).text(), "again");
    assert_eq!(fs::metadata(cache.path().join("toolweir/key")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_catalogue_is_replaced_under_load_and_no_call_fails() {
    for on_version in ENVOY_VERSIONS {
        let (service, moved) = (serve_notes(), serve_notes());
        let gateway = on_version(with_notes(notes_config(&service.url()))).args(&["--watch"]).start();
        let done = AtomicBool::new(false);
        let load = || {
            let client = gateway.modern();
            while !done.load(Ordering::Relaxed) {
                assert_eq!(client.call("getNote", json!({})).text(), "noted");
            }
        };
        let reload = || {
            // Each version has another name for one tool, another route for the other, and the other server.
            for (version, server) in [(1, &moved), (2, &service)] {
                let (mut config, name) = (notes_config(&server.url()), format!("echo{version}"));
                config["tools"] = json!({ "echo": { "name": name }, "getNote": { "timeout": format!("{version}h") } });
                let calls_before = server.seen().len();
                toolweir::files::write(&gateway.folder().join("toolweir.yaml"), config.to_string()).unwrap();
                eventually("the new tool is listed", || gateway.modern().tool_names().contains(&name));
                eventually("calls reach the new server", || server.seen().len() > calls_before);
            }
        };
        thread::scope(|scope| {
            scope.spawn(load);
            let reloaded = scope.spawn(reload).join();
            done.store(true, Ordering::Relaxed);
            reloaded.unwrap();
        });
    }
}

#[test]
fn a_broken_edit_is_reported_and_the_last_good_version_serves_on() {
    let service = serve_notes();
    let mut gateway = with_notes(notes_config(&service.url())).args(&["--watch"]).start();
    let document = gateway.folder().join("notes.json");
    let good = fs::read_to_string(&document).unwrap();

    fs::write(&document, "{ not a document").unwrap();
    gateway.process.wait_until("the error is shown", |process| process.stderr().contains("error: notes.json"));
    assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted");

    fs::write(&document, good.replace("getNote", "readNote")).unwrap();
    eventually("the mended document is served", || gateway.modern().tool_names().contains(&"readNote".to_owned()));
}

#[test]
fn a_tool_is_switched_off_and_on_under_load_and_no_other_call_fails() {
    let service = serve_notes();
    let gateway = with_notes(notes_config(&service.url())).args(&["--watch"]).start();
    let done = AtomicBool::new(false);
    let switch = || {
        for off in [true, false] {
            let mut config = notes_config(&service.url());
            config["disabled"] = json!({ "tools": Vec::from_iter(off.then_some("echo")) });
            toolweir::files::write(&gateway.folder().join("toolweir.yaml"), config.to_string()).unwrap();
            eventually("it is switched", || {
                gateway.modern().call("echo", json!({})).json()["error"].is_object() == off
            });
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted");
            }
        });
        let switched = scope.spawn(switch).join();
        done.store(true, Ordering::Relaxed);
        switched.unwrap();
    });
}

#[test]
fn a_new_teams_file_is_taken_up_and_only_its_document_compiled() {
    let service = serve_notes();
    let mut config = notes_config(&service.url());
    (config["include"], config["endpoints"]) = (json!("."), json!({ "/mcp": {} }));
    let mut gateway = with_notes(config).args(&["--watch"]).start();
    let recipe = format!("claude mcp add --transport http toolweir-notes '{}'", gateway.url);
    gateway.process.wait_until("the recipes are shown", |process| process.stderr().contains(&recipe));
    let team = json!({
        "backends": { "team": { "openapi": "notes.json", "url": service.url(), "prefix": "t_" } },
        "endpoints": { "/mcp/team": { "backends": "team" } },
    });

    toolweir::files::write(&gateway.folder().join("team.yaml"), team.to_string()).unwrap();

    gateway.process.wait_until("it is compiled", |process| process.stderr().contains("compiled again: team\n"));
    let client = Client::modern(Endpoint::new(&format!("{}/team", gateway.url)));
    eventually("its endpoint answers", || client.ask("tools/list", json!({})).status == 200);
    assert_eq!(client.tool_names(), ["t_getNote", "t_echo"]);
}

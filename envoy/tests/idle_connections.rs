//! Envoy closes an unused connection before its server would, and never one that is in use.

use std::thread;

use serde_json::json;
use toolweir_testkit::net::{Gateway, Served};
use toolweir_testkit::{Answer, Gate, McpServer, Part, Rest, eventually};

use crate::support::{ENVOY_VERSIONS, notes_config, serve_notes, with_notes};

fn statistic(gateway: &Gateway, backend: &str, name: &str) -> usize {
    let page = gateway.admin(&format!("/stats?filter=cluster.toolweir/{backend}.*{name}$"));
    page.lines().filter_map(|line| line.rsplit_once(": ")?.1.parse::<usize>().ok()).sum()
}

#[test]
fn a_slow_reply_and_a_quiet_stream_outlive_the_idle_timeout() {
    for on_version in ENVOY_VERSIONS {
        let gate = Gate::default();
        let slow = Served::start(Rest::new({
            let gate = gate.clone();
            move |_| {
                gate.wait();
                Answer::bytes(200, "text/plain", "late")
            }
        }));
        let quiet = Served::start(Rest::new({
            let gate = gate.clone();
            move |request| {
                let result = json!({ "resultType": "complete", "content": [{ "type": "text", "text": "late" }] });
                let event =
                    format!("data: {}\n\n", json!({ "jsonrpc": "2.0", "id": request.json()["id"], "result": result }));
                let parts = vec![Part::Data(b": open\n\n".into()), Part::Wait(gate.clone()), Part::Data(event.into())];
                Answer::stream(200, "text/event-stream", parts)
            }
        }));
        let clock = serve_notes();
        let mut config = notes_config(&slow.url());
        config["backends"]["quiet"] = json!({ "mcp": { "modern": quiet.url() + McpServer::PATH }, "prefix": "quiet_" });
        config["backends"]["clock"] = json!({ "openapi": "notes.json", "url": clock.url(), "prefix": "clock_" });
        let gateway = on_version(with_notes(config)).start();
        let keyed = gateway.modern().with_header("authorization", "Bearer ann").with_header("idempotency-key", "k");
        let over_http2 = toolweir_testkit::Client::modern(gateway.endpoint().over_http2());
        // A keyed call is a callout, and the others take a route.
        let clients = [gateway.modern(), over_http2, keyed];

        thread::scope(|scope| {
            let calls = clients.iter().flat_map(|client| {
                ["getNote", "quiet_wait"].map(|tool| scope.spawn(move || client.call(tool, json!({})).text()))
            });
            let calls: Vec<_> = calls.collect();
            eventually("all calls wait", || slow.seen().len() == 3 && quiet.seen().len() == 3);
            for closed in 1..=2 {
                gateway.modern().call("clock_getNote", json!({})).text();
                eventually("an unused connection is closed", || {
                    statistic(&gateway, "clock", "upstream_cx_idle_timeout") == closed
                });
            }
            gate.open();
            for call in calls {
                assert_eq!(call.join().unwrap(), "late");
            }
        });

        for backend in ["notes", "quiet"] {
            eventually("they are closed once unused", || statistic(&gateway, backend, "upstream_cx_active") == 0);
        }
    }
}

//! The access log, the counters of calls and the spans, as they come out of a running gateway.

use serde_json::{Value, json};
use toolweir_testkit::net::tokens::bearer;
use toolweir_testkit::net::{Gateway, Served, Setup, free_address};
use toolweir_testkit::{Answer, McpServer, Part, Rest, eventually};

use crate::identity::guarded;
use crate::support::{ENVOY_VERSIONS, before_mcp, notes_config, serve_notes, with_notes};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

fn traced_call() -> Value {
    json!({ "name": "getNote", "_meta": { "traceparent": format!("00-{TRACE}-{PARENT}-01"), "tracestate": "a=1" } })
}

/// The first line of the log that has `text`.
fn line_with(gateway: &Gateway, text: &str) -> String {
    let find = || {
        let printed = gateway.process.stdout();
        printed.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n')).map(String::from)
    };
    eventually(&format!("the log has {text}"), || find().is_some());
    find().unwrap()
}

fn json_line_with(gateway: &Gateway, text: &str) -> Value {
    serde_json::from_str(&line_with(gateway, text)).unwrap()
}

#[test]
fn each_call_is_one_json_line_and_is_counted() {
    let service = serve_notes();
    for on_version in ENVOY_VERSIONS {
        let gateway = on_version(guarded(&service.url(), json!({}))).args(&["--log", "json"]).start();
        let token = bearer(json!({ "org": "one" }));
        let client = gateway.modern().with_header("authorization", &token);

        client.ask("tools/call", traced_call()).text();
        let line = json_line_with(&gateway, "getNote");
        let keys = ["outcome", "era", "tool", "backend", "subject", "tenant", "trace_id"];
        assert_eq!(keys.map(|key| &line[key]), ["ok", "modern", "getNote", "notes", "ann", "one", TRACE]);
        assert!(line["status"] == 200 && line["duration_ms"].is_u64(), "{line}");
        assert_eq!(line["request_id"].as_str(), service.seen().last().unwrap().header("x-request-id"));

        let error = client.call("made\"Up", json!({ "pin": "4711" })).json();
        let line = json_line_with(&gateway, "unknown_tool");
        assert_eq!([&line["tool"], &line["request_id"]], [&json!("made\"Up"), &error["error"]["data"]["requestId"]]);
        let printed = gateway.process.stdout();
        assert!(
            printed.lines().count() == 3 && !printed.contains("pin") && !printed.contains(&token[7..]),
            "{printed}"
        );

        let metrics = gateway.admin("/stats/prometheus");
        for labels in [[r#"tool="getNote""#, r#"outcome="ok""#], [r#"tool="other""#, r#"outcome="unknown_tool""#]] {
            let is_series =
                |line: &str| line.starts_with("toolweir_calls{") && labels.iter().all(|label| line.contains(label));
            assert!(metrics.lines().any(|line| is_series(line) && line.ends_with(" 1")), "{labels:?} in {metrics}");
        }
    }
}

#[test]
fn run_shows_the_lines_readably_on_either_host() {
    let server = Served::start(McpServer::modern("new"));
    for on_host in [|envoy| envoy, Setup::on_embedded_host] {
        let gateway = on_host(before_mcp(server.endpoint())).start();

        gateway.modern().call("echo", json!({ "text": "hi" })).text();

        let line = line_with(&gateway, "echo");
        let words: Vec<_> = line.split_whitespace().collect();
        assert_eq!(
            [&words[1..3], &words[4..8]].concat(),
            ["200", "passed", "ms", "tools/call", "echo", "backend=only"]
        );
    }
}

#[test]
fn a_backend_that_fails_leaves_a_line_however_it_fails() {
    let half = Answer::stream(200, "application/json", vec![Part::Data(b"{".into()), Part::BreakOff]);
    let breaking = Served::start(Rest::always(half));
    for (url, outcome) in [(format!("http://{}", free_address()), "backend_failure"), (breaking.url(), "interrupted")] {
        let gateway = with_notes(notes_config(&url)).args(&["--log", "json"]).start();

        let reply = gateway.modern().call("echo", json!({}));

        let line = json_line_with(&gateway, "echo");
        assert_eq!(line["request_id"].as_str(), reply.header("x-request-id"), "{reply:?}");
        assert!(line["outcome"] == outcome && line["flags"].as_str().unwrap().starts_with('U'), "{line}");
    }
}

#[test]
fn envoys_span_joins_the_trace_that_the_body_names() {
    let bytes = |hex: &str| {
        (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect::<Vec<_>>()
    };
    for on_version in ENVOY_VERSIONS {
        let (service, collector) = (serve_notes(), Served::start(Rest::always(Answer::empty(200))));
        let setup = guarded(&service.url(), json!({ "tracing": { "otlp": collector.url() } }));
        let gateway = on_version(setup).args(&["--log", "json"]).start();
        let client = gateway.modern().with_header("authorization", &bearer(json!({})));

        client.ask("tools/call", traced_call()).text();

        let seen = service.seen().remove(0);
        let sent: Vec<_> = seen.header("traceparent").unwrap().split('-').collect();
        assert!(sent[1] == TRACE && sent[2] != PARENT && seen.header("tracestate") == Some("a=1"), "{seen:?}");
        assert_eq!(json_line_with(&gateway, "getNote")["trace_id"], TRACE);
        let has = |body: &[u8], id| body.windows(bytes(id).len()).any(|window| window == bytes(id));
        eventually("the collector gets a span between the client's and the service's", || {
            collector.seen().iter().any(|export| [TRACE, PARENT, sent[2]].iter().all(|id| has(&export.body, id)))
        });
        assert_eq!(collector.seen()[0].target, "/v1/traces");
        let broken = json!({ "name": "getNote", "_meta": { "traceparent": "00\r\nx: y" } });
        assert_eq!(client.ask("tools/call", broken).text(), "noted");
    }
}

#[test]
fn the_dashboard_asks_for_series_and_labels_that_exist() {
    let service = serve_notes();
    let gateway = guarded(&service.url(), json!({})).start();
    gateway.modern().call("getNote", json!({}));
    gateway.modern().with_header("authorization", &bearer(json!({}))).call("getNote", json!({})).text();

    let dashboard: Value = serde_json::from_str(include_str!("../grafana.json")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        let query = panel["targets"][0]["expr"].as_str().unwrap();
        let between = |open, close| query.split_once(open).unwrap().1.split_once(close).unwrap().0;
        let (series, labels) = (format!("{}{{", between("rate(", '{')), between("by (", ')'));
        let is_asked_for = |line: &str| {
            line.starts_with(&series) && labels.split(", ").all(|label| line.contains(&format!("{label}=")))
        };
        eventually(query, || gateway.admin("/stats/prometheus").lines().any(is_asked_for));
    }
}

//! What every module does before a request has a backend: origins, limits, mismatches and their report.

use serde_json::{Value, json};
use toolweir_host_test as host;
use toolweir_testkit::{Request, Rest, Transport};

use crate::proxy::{Proxy, filter, reply_of, request_of};
use crate::wire::lax_server;

fn guard(settings: Value) -> (Proxy, Rest) {
    let server = lax_server();
    (Proxy::with("guard", &settings, server.clone()), server)
}

#[test]
fn a_mismatch_names_the_header_and_both_values() {
    let (proxy, server) = guard(json!({}));
    let client = proxy.modern();

    let reply = client.send(client.call_request("b", json!({})).with_header("mcp-name", "a"));
    assert_eq!(reply.error_message(), "Header mismatch: Mcp-Name header 'a' does not match body value 'b'");
    assert_eq!((reply.refusal(), &reply.json()["id"]), ((400, -32020), &json!(1)));

    let hostile = format!("x\n'{}", "y".repeat(5000));
    let message = client.send(client.call_request(&hostile, json!({})).with_header("mcp-name", "a")).error_message();
    assert!(message.contains(r"'x\n\'yy") && message.ends_with("…'") && message.len() < 250, "{message}");
    assert_eq!((server.seen().len(), proxy.count("mismatches.header=mcp-name")), (0, 2));
}

#[test]
fn reported_mismatches_are_logged_counted_and_corrected() {
    let (proxy, server) = guard(json!({ "checks": "report" }));
    let client = proxy.modern();
    let wrong = client.call_request("get_region", json!({ "region": "zürich" })).with_header("mcp-name", "echo");

    client.send(wrong.without_header("mcp-method").with_header("mcp-param-count", "3")).result();

    let call = server.seen().pop().unwrap();
    let headers = ["mcp-method", "mcp-name", "mcp-param-region", "mcp-param-count"].map(|name| call.header(name));
    assert_eq!(headers, [Some("tools/call"), Some("get_region"), Some("=?base64?esO8cmljaA==?="), None]);
    assert_eq!((proxy.count("mismatches.header=mcp-param"), proxy.host().logs().len()), (2, 4));
}

#[test]
fn a_legacy_request_gains_a_true_method_and_name() {
    let (proxy, server) = guard(json!({}));
    proxy.legacy().call("echo", json!({})).result();
    let call = server.seen().pop().unwrap();
    assert_eq!([call.header("mcp-method"), call.header("mcp-name")], [Some("tools/call"), Some("echo")]);
    assert_eq!(proxy.count("requests.era=legacy.method=tools/call"), 1);
}

#[test]
fn a_request_that_ends_in_trailers_is_checked_too() {
    let (proxy, server) = guard(json!({}));
    let client = proxy.modern();
    let call = || client.call_request("echo", json!({})).with_trailer("mcp-name", "other");
    assert_eq!(client.send(call().with_header("mcp-name", "other")).refusal(), (400, -32020));
    assert!(server.seen().is_empty());
    client.send(call()).result();
}

#[test]
fn only_allowed_origins_get_in_and_get_cors() {
    let (proxy, _) = guard(json!({ "origins": ["https://app.example", "http://localhost:*"] }));
    let cases = [
        ("https://app.example", true),
        ("http://localhost:5173", true),
        ("http://localhost", true),
        ("http://localhost.evil.example", false),
        ("http://localhost1", false),
        ("https://app.example.evil.example", false),
        ("null", false),
    ];
    for (origin, allowed) in cases {
        let reply = proxy.modern().with_header("origin", origin).ask("tools/list", json!({}));
        assert_eq!(reply.header("access-control-allow-origin"), allowed.then_some(origin));
        assert!(if allowed {
            reply.status == 200
        } else {
            (reply.status, reply.error_message()) == (403, "Forbidden origin".into())
        });
    }
    let asked = Request::new("OPTIONS").with_header("origin", "https://app.example");
    let preflight = proxy.send(asked.with_header("access-control-request-headers", "mcp-param-region"));
    assert_eq!((preflight.status, preflight.header("access-control-allow-headers")), (204, Some("mcp-param-region")));
}

#[test]
fn the_size_limit_holds_with_and_without_a_length() {
    let (proxy, server) = guard(json!({ "limits": { "request": 1000 } }));
    for (size, stated, status) in [(1000, true, 200), (1001, true, 413), (1000, false, 200), (1001, false, 413)] {
        let mut request = proxy.modern().request("tools/list", json!({}));
        request.body.resize(size, b' ');
        let mut request = request_of(&request).split_at([10, 600]);
        if !stated {
            request.headers.remove("content-length");
        }
        let reply = reply_of(&proxy.host().send(request));
        assert!(reply.status == status && (status == 200 || reply.error_message().contains("1000 bytes")), "{reply:?}");
    }
    assert_eq!(server.seen().len(), 2);
}

#[test]
fn the_nesting_limit_counts_the_whole_message() {
    let (proxy, _) = guard(json!({}));
    let nested = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 2), "]".repeat(depth - 2));
        proxy.send(Request::post(format!(r#"{{"jsonrpc":"2.0","id":9,"method":"x","params":{{"a":{open}{close}}}}}"#)))
    };
    assert_ne!(nested(128).status, 400);
    assert!(nested(129).error_message().contains("deeper than 128") && nested(129).json()["id"] == 9);
}

#[test]
fn headers_that_would_steer_the_proxy_never_pass() {
    let (proxy, server) = guard(json!({ "path": "/mcp", "other_paths": "pass" }));
    let client = proxy.modern().with_header("x-toolweir-affinity", "a").with_header("x-envoy-retry-on", "5xx");
    client.ask("tools/list", json!({})).result();
    proxy.send(Request::new("GET").with_target("/health").with_header("x-toolweir-affinity", "a"));
    assert_eq!(proxy.send(Request::post("{}").with_target("/mcp/")).status, 404);
    let steering =
        |request: &Request| request.header("x-toolweir-affinity").or(request.header("x-envoy-retry-on")).is_some();
    assert!(server.seen().len() == 2 && !server.seen().iter().any(steering), "{:?}", server.seen());
}

#[test]
fn a_module_that_cannot_work_says_why_and_does_not_start() {
    let cases = [
        ("guard", json!({ "check": "report" }), "unknown field `check`"),
        ("router", crate::proxy::one_backend(), "TOOLWEIR_KEY is not set"),
        ("openapi", json!({}), "needs a catalogue"),
    ];
    for (module, settings, cause) in cases {
        let error = host::Host::new(filter(module, &settings)).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn large_requests_that_wait_cannot_use_up_the_modules_memory() {
    let (proxy, _) = guard(json!({}));
    proxy.host().cluster("server", |_| host::Response::never());
    let dense = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"x","params":{{"a":[{}0]}}}}"#, "0,".repeat(2_000_000));
    let streams: Vec<_> = (0..14).map(|_| proxy.host().start(request_of(&Request::post(dense.clone())))).collect();
    let last = reply_of(&proxy.host().wait(streams[13]));
    assert_eq!(last.refusal(), (503, -32603));
}

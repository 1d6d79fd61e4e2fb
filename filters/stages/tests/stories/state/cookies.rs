//! A cookie that changes with each request, beside a token that does not.

use serde_json::{Value, json};
use toolweir_testkit::payments::confirming;

use super::*;

fn with_cookie<'a>(proxy: &'a Proxy, cookie: &str) -> Client<&'a Proxy> {
    let client = person(proxy, "ann");
    if cookie.is_empty() { client } else { client.with_header("cookie", cookie) }
}

fn pay() -> Value {
    keyed(call("pay", json!({ "amount": 5 })), "k1")
}

fn passing_cookies(keys: Value) -> Value {
    with_backend(json!({ "openapi": "payments.json", "url": "http://payments", "credentials": "caller" }), keys)
}

fn irreversible() -> Value {
    json!({ "tools": { "closeAccount": { "effect": "irreversible" } } })
}

#[test]
fn a_repeat_with_other_cookies_is_replayed_if_no_backend_got_them() {
    for keys in [json!({}), irreversible()] {
        let (proxy, service) = payments_with(keys);

        let texts = ["lb=one", "lb=two", ""].map(|cookie| send(&with_cookie(&proxy, cookie), &pay()).text());

        assert!(texts.iter().all(|text| *text == texts[0]), "{texts:?}");
        assert_eq!(calls_to(&service), ["POST /payments"]);
    }
}

#[test]
fn a_repeat_with_other_cookies_is_neither_run_nor_replayed_if_the_service_got_them() {
    for (first, other) in [("user=a", "user=b"), ("user=a", ""), ("", "user=b")] {
        let service = payments::service();
        let proxy = start(&passing_cookies(json!({})), service.clone());
        let paid = send(&with_cookie(&proxy, first), &pay()).text();

        assert_says(send(&with_cookie(&proxy, other), &pay()).tool_error(), "already ran, with other cookies");
        assert_eq!(send(&with_cookie(&proxy, first), &pay()).text(), paid);
        assert_eq!((service.seen().len(), proxy.count("repeated_keys.outcome=other_cookies")), (1, 1));
    }
}

#[test]
fn an_mcp_servers_result_is_replayed_unless_the_server_got_the_cookies() {
    let server = |more: Value| {
        let mut backend = json!({ "mcp": "http://server/rpc" });
        backend.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        with_backend(backend, json!({}))
    };
    let cases = [
        (server(json!({})), "echo", true),
        (server(json!({ "prefix": "a_" })), "a_echo", false),
        (server(json!({ "prefix": "a_", "credentials": "caller" })), "a_echo", true),
    ];
    for (config, tool, gets_cookies) in cases {
        let server = McpServer::modern("new");
        let proxy = start(&config, server.clone());
        let echo = keyed(call(tool, json!({ "text": "hi" })), "k1");
        send(&with_cookie(&proxy, "lb=one"), &echo).text();

        let repeat = send(&with_cookie(&proxy, "lb=two"), &echo);

        assert_eq!(server.calls().len(), 1, "{config}");
        assert_eq!(server.calls()[0].header("cookie").is_some(), gets_cookies, "{config}");
        assert_eq!(repeat.header("idempotent-replayed").is_none(), gets_cookies, "{config}");
    }
}

#[test]
fn replicas_with_no_common_ledger_derive_one_key_whatever_the_cookies() {
    let service = payments::service();
    for cookie in ["lb=one", "lb=two"] {
        let replica = start(&before_payments(json!({})), service.clone());
        send(&with_cookie(&replica, cookie), &pay()).text();
    }

    assert_eq!(service.seen()[0].header("idempotency-key"), service.seen()[1].header("idempotency-key"));
}

#[test]
fn callers_with_only_cookies_are_told_apart_by_them() {
    let (proxy, service) = payments_with(json!({}));

    for cookie in ["user=a", "user=b", "user=a"] {
        send(&proxy.modern().with_header("cookie", cookie), &pay()).text();
    }

    assert_eq!(service.seen().len(), 2);
}

#[test]
fn a_confirmation_outlives_a_cookie_unless_a_backend_gets_it() {
    let close = call("closeAccount", json!({ "owner": "x" }));
    for (config, runs) in [(before_payments(irreversible()), 1), (passing_cookies(irreversible()), 0)] {
        let service = payments::service();
        let proxy = start(&config, service.clone());
        let confirmed = confirming(&close, &send(&with_cookie(&proxy, "lb=one"), &close).result(), "accept");

        send(&with_cookie(&proxy, "lb=two"), &confirmed);
        let again = send(&with_cookie(&proxy, "lb=three"), &confirmed);

        assert_says(again.error_message(), "the confirmation is refused");
        assert_eq!(service.seen().len(), runs);
    }
}

#[test]
fn a_confirmation_that_is_tied_to_its_cookies_opens_only_with_them() {
    let close = call("closeAccount", json!({ "owner": "x" }));
    let issuer = start(&passing_cookies(irreversible()), payments::service());
    let confirmed = confirming(&close, &send(&with_cookie(&issuer, "lb=one"), &close).result(), "accept");
    let (proxy, _) = payments_with(irreversible());

    assert_says(send(&with_cookie(&proxy, "lb=two"), &confirmed).error_message(), "another caller");
    // It opens, and is asked for again only because this is another ledger.
    assert_eq!(send(&with_cookie(&proxy, "lb=one"), &confirmed).result()["resultType"], "input_required");
}

#[test]
fn a_task_outlives_a_cookie() {
    let (proxy, _) = payments_with(json!({ "tools": { "startImport": { "task": { "status": "getImport" } } } }));
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let [starter, poller] = ["lb=one", "lb=two"].map(|lb| with_cookie(&proxy, lb).with_capabilities(tasks.clone()));

    let task = json!({ "taskId": starter.call("startImport", json!({})).result()["taskId"] });

    assert_eq!(poller.ask("tasks/get", task.clone()).result()["taskId"], task["taskId"]);
}

#[test]
fn a_new_cookie_brings_no_new_allowance() {
    let (proxy, service) = payments_with(json!({ "tools": { "pay": { "rate": "1/min" } } }));

    let statuses = ["lb=one", "lb=two"].map(|cookie| with_cookie(&proxy, cookie).call("pay", json!({})).status);

    assert_eq!((statuses, service.seen().len()), ([200, 429], 1));
}

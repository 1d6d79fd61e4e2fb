//! What a client is told when the gateway tried a call twice.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;

use serde_json::json;
use toolweir_host_test::Response;
use toolweir_testkit::Request;

use super::*;
use crate::proxy::{response_of, seen};

/// Gives these answers in turn, and then the last for ever.
fn in_turn(answers: Vec<Answer>) -> impl Fn() -> Answer + Send + Sync {
    let answers = Mutex::new(answers);
    move || {
        let mut answers = answers.lock().unwrap();
        if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() }
    }
}

fn answering(statuses: &[u16]) -> Rest {
    let next = in_turn(statuses.iter().map(|status| Answer::empty(*status)).collect());
    Rest::new(move |_: &Request| next())
}

fn close_account() -> Value {
    call("closeAccount", json!({ "owner": "ann" }))
}

#[test]
fn a_repeated_delete_that_finds_nothing_says_that_its_first_try_may_have_run() {
    for request in [close_account(), keyed(close_account(), "k1")] {
        let service = answering(&[503, 404]);
        let proxy = start(&before_payments(json!({})), service.clone());

        assert_says(send(&caller(&proxy, "ann"), &request).tool_error(), "first try may have run");
        assert_eq!(service.seen().len(), 2);

        let error = send(&caller(&proxy, "ann"), &close_account()).tool_error();
        assert_eq!(error, "The service answered HTTP 404.");
    }
}

#[test]
fn a_keyed_write_that_a_proxy_gave_up_on_stays_unknown() {
    for status in [502, 503, 504] {
        let service = answering(&[status, 200]);
        let proxy = start(&before_payments(json!({})), service.clone());

        for _ in 0..2 {
            assert_says(send(&caller(&proxy, "ann"), &keyed(call("pay", json!({})), "k1")).tool_error(), "unknown");
        }
        assert_eq!(service.seen().len(), 1);
    }
}

#[test]
fn an_mcp_tool_that_fails_on_its_second_try_says_that_the_first_may_have_run() {
    type Script = fn(&Value) -> Answer;
    let seconds: [(Script, &str); 3] = [
        (|call| Answer::json(200, &scripted::result(call, json!({ "content": [], "isError": true }))), "may have run"),
        (|call| Answer::json(200, &scripted::error(call, -32000, json!(null))), "may have run"),
        (|_| Answer::empty(429), "outcome is unknown"),
    ];
    for (second, words) in seconds {
        let first = Mutex::new(Some(Answer::empty(503)));
        let server = scripted::on("tools/call", &McpServer::modern("new"), move |message| {
            first.lock().unwrap().take().unwrap_or_else(|| second(message))
        });
        let proxy = start(&before_mcp(json!({ "tools": { "echo": { "effect": "idempotent" } } })), server);

        assert_says(proxy.modern().call("echo", json!({ "text": "hi" })).json().to_string(), words);
    }
}

#[test]
fn a_replys_headers_have_handles_in_place_of_ids() {
    let job =
        json!({ "from": { "tool": "startImport", "at": "/job" }, "into": { "tool": "getImport", "argument": "job" } });
    let next = in_turn(vec![Answer::json(201, &json!({ "job": 1017 })), Answer::empty(303)]);
    let service = Rest::new(move |_: &Request| next().with_header("location", "/imports/1017"));
    let proxy = start(&before_payments(json!({ "identity": identity(), "handles": { "job": job } })), service);

    let created = caller(&proxy, "ann").call("startImport", json!({})).result();
    let handle = created["structuredContent"]["job"].as_str().unwrap();
    assert_eq!(created["content"][1]["text"], format!("Response headers:\nLocation: /imports/{handle}"));

    assert_says(caller(&proxy, "ann").call("startImport", json!({})).text(), "Location: [withheld]");
}

#[test]
fn a_failed_connection_is_harmless_only_if_no_try_got_through() {
    let config = before_mcp(json!({ "tools": { "echo": { "effect": "idempotent" } } }));
    let cases = [(before_payments(json!({})), close_account()), (config, call("echo", json!({ "text": "hi" })))];
    for ((config, request), first_gets_through) in cases.iter().flat_map(|case| [(case, true), (case, false)]) {
        let server = McpServer::modern("new");
        let proxy = start(config, server.clone());
        let mut first = first_gets_through.then(|| Response::new(503));
        let backend = move |request: &toolweir_host_test::Request| match seen(request) {
            asked if asked.method == "POST" && asked.json()["method"] != "tools/call" => {
                response_of(&server.answer(&asked))
            }
            _ => first.take().unwrap_or_else(Response::refused),
        };
        let backend = Rc::new(RefCell::new(backend));
        for cluster in [CLUSTER, "toolweir/only:30s"] {
            let backend = Rc::clone(&backend);
            proxy.host().cluster(cluster, move |request| backend.borrow_mut()(request));
        }

        let said = send(&caller(&proxy, "ann"), request).json().to_string();

        assert!(said.contains("could not be reached"), "{said}");
        assert_eq!(said.contains("outcome is unknown"), first_gets_through, "{said}");
    }
}

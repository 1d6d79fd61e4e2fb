use serde_json::{Value, json};
use toolweir_testkit::{Answer, Client, Rest, Service, payments};

use super::*;

const TASKS: &str = "io.modelcontextprotocol/tasks";

fn config() -> Value {
    let task = json!({ "status": "getImport", "cancel": "cancelImport", "state": "/state", "poll": "5s", "ttl": "1h" });
    json!({ "tools": { "startImport": { "task": task } } })
}

fn poller<'a>(proxy: &'a Proxy, name: &str) -> Client<&'a Proxy> {
    caller(proxy, name).with_capabilities(json!({ "extensions": { TASKS: {} } }))
}

/// Starts a task as `ann`, and returns the parameters that name it.
fn new_task(proxy: &Proxy) -> Value {
    let started = poller(proxy, "ann").call("startImport", json!({})).result();
    assert_eq!((&started["resultType"], &started["status"]), (&json!("task"), &json!("working")), "{started}");
    json!({ "taskId": started["taskId"] })
}

#[test]
fn a_task_is_polled_to_its_end_on_any_replica() {
    let (first, service) = payments_with(config());
    let second = start(&before_payments(config()), service.clone());
    let (task, digest) = (new_task(&first), logged(&first, "task"));

    let [working, completed] =
        [&second, &first].map(|proxy| poller(proxy, "ann").ask("tasks/get", task.clone()).result());

    assert_eq!(
        [&working["status"], &working["statusMessage"], &completed["status"]],
        ["working", "running", "completed"]
    );
    assert_eq!(
        (&working["taskId"], &working["ttlMs"], &working["pollIntervalMs"]),
        (&task["taskId"], &json!(3_600_000), &json!(5000))
    );
    assert_eq!(
        (&completed["result"]["structuredContent"]["state"], &completed["result"]["isError"]),
        (&json!("done"), &json!(false))
    );
    assert_eq!(calls_to(&service), ["POST /imports", "GET /imports/1017", "GET /imports/1017"]);
    assert!(digest.is_string() && logged(&second, "task") == digest);
    assert_eq!(
        first.modern().ask("server/discover", json!({})).result()["capabilities"]["extensions"],
        json!({ TASKS: {} })
    );
}

#[test]
fn a_task_is_cancelled_at_the_service() {
    let (proxy, service) = payments_with(config());
    let (client, task) = (poller(&proxy, "ann"), new_task(&proxy));

    assert_eq!(client.ask("tasks/cancel", task.clone()).result()["resultType"], "complete");

    assert_eq!(client.ask("tasks/get", task).result()["status"], "cancelled");
    assert_eq!(calls_to(&service)[1], "DELETE /imports/1017");
}

#[test]
fn other_clients_get_the_plain_reply() {
    let (proxy, _) = payments_with(config());

    for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
        assert_eq!(client.call("startImport", json!({})).result()["structuredContent"]["job"], 1017);
    }
    assert_eq!(caller(&proxy, "ann").ask("tasks/get", new_task(&proxy)).refusal(), (400, -32021));
}

#[test]
fn a_task_is_its_callers_alone_until_it_expires() {
    let (proxy, service) = payments_with(config());
    let task = new_task(&proxy);
    let refusal = |who, method, task: &Value| poller(&proxy, who).ask(method, task.clone()).refusal();

    for method in ["tasks/get", "tasks/cancel", "tasks/update"] {
        assert_eq!(refusal("bob", method, &task), (200, -32602));
    }
    assert_eq!(refusal("ann", "tasks/get", &json!({ "taskId": "1017" })), (200, -32602));
    proxy.advance_seconds(3600);
    assert_eq!(refusal("ann", "tasks/get", &task), (200, -32602));

    let counted =
        ["foreign", "altered", "expired"].map(|cause| proxy.count(&format!("token_errors.purpose=task.cause={cause}")));
    assert_eq!((counted, service.seen().len()), ([3, 1, 1], 1));
}

#[test]
fn a_poll_tells_failed_work_from_a_failed_poll() {
    let cases = [
        (Answer::json(200, &json!({ "state": "FAILED" })), "/result/result/isError", json!(true)),
        (Answer::empty(303).with_header("location", "/reports/4"), "/result/result/isError", json!(false)),
        (Answer::empty(404), "/error/code", json!(-32602)),
        (Answer::empty(500), "/error/code", json!(-32603)),
    ];
    for (answer, place, expected) in cases {
        let (status, usual) = (answer.status, payments::service());
        let service =
            Rest::new(move |request| if request.method == "GET" { answer.clone() } else { usual.answer(request) });
        let proxy = start(&before_payments(config()), service);

        let polled = poller(&proxy, "ann").ask("tasks/get", new_task(&proxy)).json();

        assert_eq!(polled.pointer(place), Some(&expected), "{status}: {polled}");
    }
}

#[test]
fn a_task_works_with_access_rules_a_key_and_handles() {
    let mut config = config();
    let job =
        json!({ "from": { "tool": "getImport", "at": "/job" }, "into": { "tool": "getImport", "argument": "job" } });
    config["handles"] = json!({ "job": job });
    config["identity"] = identity();
    config["access"] = json!([{ "allow": ["discover", "call"], "tools": ["startImport"] }]);
    let (proxy, service) = payments_with(config);
    let (client, start) = (poller(&proxy, "ann"), keyed(call("startImport", json!({})), "k1"));

    let [_, completed] = [(); 2].map(|()| {
        let task = json!({ "taskId": send(&client, &start).result()["taskId"] });
        client.ask("tasks/get", task).result()
    });

    let job = &completed["result"]["structuredContent"];
    assert_eq!(job["self"], format!("/imports/{}", job["job"].as_str().unwrap()));
    assert_says(send(&caller(&proxy, "ann"), &start).tool_error(), "already ran");
    assert_eq!(calls_to(&service), ["POST /imports", "GET /imports/1017", "GET /imports/1017"]);
}

#[test]
fn a_task_calls_no_tool_that_is_switched_off_or_denied_and_passes_on_no_key() {
    let denied = json!([{ "allow": "call", "tools": "startImport" }, { "deny": "call", "tools": "cancelImport" }]);
    let mut denied_if = denied.clone();
    denied_if[1]["when"] = "args.job > 1000".into();
    let off = json!({ "tools": ["cancelImport"] });
    for (key, value, status) in [("disabled", off, 503), ("access", denied, 403), ("access", denied_if, 403)] {
        let mut config = config();
        config["identity"] = identity();
        config[key] = value;
        let (proxy, service) = payments_with(config);
        let (client, task) = (poller(&proxy, "ann").with_header("idempotency-key", "raw"), new_task(&proxy));

        assert_eq!(client.ask("tasks/cancel", task.clone()).status, status);
        assert_eq!(client.ask("tasks/get", task).result()["status"], "working");

        assert_eq!(calls_to(&service), ["POST /imports", "GET /imports/1017"]);
        assert_eq!(service.seen()[1].header("idempotency-key"), None);
    }
}

#[test]
fn polls_count_against_the_rate_of_the_status_tool_and_pass_a_denial_that_does_not_hold() {
    let mut config = config();
    config["tools"]["getImport"] = json!({ "rate": "2/hour" });
    config["access"] = json!([{ "allow": "call", "tools": "startImport" }, { "deny": "call", "tools": "getImport", "when": "args.job < 9" }]);
    let (proxy, service) = payments_with(config);
    let task = new_task(&proxy);

    let statuses = [(); 3].map(|()| poller(&proxy, "ann").ask("tasks/get", task.clone()).status);

    assert_eq!((statuses, service.seen().len()), ([200, 200, 429], 3));
}

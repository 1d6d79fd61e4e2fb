use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir_compiler::Host;
use toolweir_host_test as host;
use toolweir_seal::Digest;
use toolweir_testkit::{Answer, Client, McpServer, payments};

use super::*;
use crate::proxy::request_of;
use crate::scripted;

fn pay(amount: u32) -> Value {
    keyed(call("pay", json!({ "amount": amount })), "k1")
}

/// Configs that build the small module and the large one.
fn either_module() -> [Value; 2] {
    [json!({}), json!({ "identity": identity() })]
}

#[test]
fn a_repeat_gets_the_first_result_however_it_gives_the_key() {
    for config in either_module() {
        let (proxy, service) = payments_with(config);
        let first = send(&caller(&proxy, "ann"), &pay(5));
        let logged_key = logged(&proxy, "key");

        let by_header =
            caller(&proxy, "ann").with_header("idempotency-key", "\"k1\"").call("pay", json!({ "amount": 5 }));
        let from_legacy = send(&legacy_caller(&proxy, "ann"), &pay(5));

        assert_eq!((by_header.result(), from_legacy.text()), (first.result(), first.text()));
        assert_eq!(
            (first.header("idempotent-replayed"), by_header.header("idempotent-replayed")),
            (None, Some("true"))
        );
        assert_eq!(calls_to(&service), ["POST /payments"]);
        assert_eq!([&logged_key, &logged(&proxy, "key")], [service.seen()[0].header("idempotency-key").unwrap(); 2]);
    }
}

#[test]
fn a_key_is_for_one_caller_one_tool_and_one_set_of_arguments() {
    let (proxy, service) = payments_with(json!({}));
    send(&caller(&proxy, "ann"), &pay(5)).text();

    assert_says(send(&caller(&proxy, "ann"), &pay(6)).tool_error(), "other arguments");
    send(&caller(&proxy, "bob"), &pay(5)).text();
    send(&caller(&proxy, "ann"), &keyed(call("refund", json!({})), "k1")).text();

    let keys: BTreeSet<_> =
        service.seen().iter().map(|seen| seen.header("idempotency-key").unwrap().to_owned()).collect();
    assert!(keys.len() == 3 && service.seen().len() == 3 && !keys.contains("k1"), "{keys:?}");
}

#[test]
fn a_key_lasts_a_day() {
    let (proxy, service) = payments_with(json!({}));
    let client = caller(&proxy, "ann");
    send(&client, &pay(5)).text();

    proxy.advance_seconds(24 * 3600 - 1);
    send(&client, &pay(5)).text();
    assert_eq!(service.seen().len(), 1);

    proxy.advance_seconds(1);
    send(&client, &pay(6)).text();
    assert_eq!(service.seen().len(), 2);
}

#[test]
fn a_call_outlives_its_client_and_the_next_try_gets_its_result() {
    let (proxy, _) = payments_with(json!({}));
    proxy
        .host()
        .cluster(CLUSTER, |_| host::Response::new(200).with_json(&json!("paid")).after(Duration::from_secs(20)));
    let client = caller(&proxy, "ann");
    let first = proxy.host().start(request_of(&client.request("tools/call", pay(5))).on_worker(1));
    proxy.host().disconnect(first);

    assert_says(send(&client, &pay(5)).tool_error(), "still running");
    proxy.advance_seconds(20);

    assert_eq!(send(&client, &pay(5)).text(), "\"paid\"");
    assert_eq!(proxy.host().callouts().len(), 1);
}

#[test]
fn a_call_that_may_have_run_is_never_sent_again() {
    for response in [host::Response::never(), host::Response::dropped(), host::Response::new(504)] {
        let (proxy, _) = payments_with(json!({}));
        proxy.host().cluster(CLUSTER, move |_| response.clone());

        for _ in 0..2 {
            assert_says(send(&caller(&proxy, "ann"), &pay(5)).tool_error(), "outcome is unknown");
        }
        assert_eq!(proxy.host().callouts().len(), 1);
    }
}

#[test]
fn a_call_that_surely_did_not_run_leaves_its_key_free() {
    let (proxy, service) = payments_with(json!({}));
    let client = caller(&proxy, "ann");
    send(&client, &keyed(call("pay", json!({ "amount": "five" })), "k1")).tool_error();
    for response in [host::Response::refused(), host::Response::new(429)] {
        proxy.host().cluster(CLUSTER, move |_| response.clone());
        send(&client, &pay(5)).tool_error();
    }

    let proxy = proxy.serving(CLUSTER, service.clone());

    send(&caller(&proxy, "ann"), &pay(5)).text();
    assert_eq!(service.seen().len(), 1);
}

#[test]
fn a_result_is_kept_sealed_and_a_large_one_not_at_all() {
    let (proxy, service) = payments_with(json!({}));
    let client = caller(&proxy, "ann");
    // The memo is in the result twice: as text and as data.
    let [fits, too_large] =
        [31, 33].map(|kib| keyed(call("pay", json!({ "memo": "m".repeat(kib << 10) })), &kib.to_string()));

    assert_eq!(send(&client, &fits).text(), send(&client, &fits).text());
    send(&client, &too_large).text();

    assert_says(send(&client, &too_large).tool_error(), "already ran");
    assert_eq!(service.seen().len(), 2);
    let slots = (0..256).flat_map(|bucket| [0, 1].map(|slot| format!("toolweir/ledger/{bucket}/{slot}")));
    let stored: Vec<u8> =
        slots.flat_map(|key| proxy.host().shared_data("", key).unwrap_or_default().to_vec()).collect();
    assert!(stored.len() > 62 << 10 && !stored.windows(16).any(|text| text == [b'm'; 16]));
}

#[test]
fn a_malformed_key_is_refused() {
    let (proxy, service) = payments_with(json!({}));
    let cases = [(json!(""), None), (json!(7), None), (json!("k".repeat(256)), None), (json!("k1"), Some("k2"))];
    for (key, header) in cases {
        let client =
            header.iter().fold(caller(&proxy, "ann"), |client, key| client.with_header("idempotency-key", key));
        let reply = client.ask("tools/call", json!({ "name": "pay", "_meta": { "toolweir/idempotencyKey": key } }));
        assert_says(reply.error_message(), "an idempotency key must");
    }
    assert!(service.seen().is_empty());
}

#[test]
fn with_no_ledger_or_no_caller_the_header_is_passed_on_and_the_other_key_refused() {
    for (host, credentials, cause) in [(Host::Istio, "Bearer ann", "no ledger"), (Host::Envoy, "", "no credentials")] {
        let service = payments::service();
        let proxy = start_for(host, &before_payments(json!({})), service.clone());
        let client = proxy.modern().with_header("authorization", credentials);

        let refusal = send(&client, &pay(5)).error_message();
        let client = client.with_header("idempotency-key", "k1");
        let texts = [(); 2].map(|()| client.call("pay", json!({})).text());

        assert!(refusal.contains("toolweir/idempotencyKey") && refusal.contains(cause), "{refusal}");
        assert_ne!(texts[0], texts[1]);
        assert!(service.seen().iter().all(|seen| seen.header("idempotency-key") == Some("k1")));
    }
}

#[test]
fn an_mcp_server_of_either_era_gets_one_call_with_the_derived_key() {
    for (config, server) in either_module()
        .into_iter()
        .flat_map(|config| [(config.clone(), McpServer::modern("new")), (config, McpServer::legacy("old"))])
    {
        let proxy = start(&before_mcp(config), server.clone());
        for (client, key) in [(caller(&proxy, "ann"), "k1"), (legacy_caller(&proxy, "ann"), "k2")] {
            let (client, echo) =
                (client.with_header("idempotency-key", key), keyed(call("echo", json!({ "text": key })), key));
            assert_eq!([send(&client, &echo).text(), send(&client, &echo).text()], [key; 2]);
        }

        assert_eq!(server.calls().len(), 2);
        for call in server.calls() {
            let derived = call.header("idempotency-key").unwrap();
            assert!(derived.len() == 36 && call.json()["params"]["_meta"]["toolweir/idempotencyKey"] == derived);
        }
        let keyed_requests = server.seen().iter().filter(|seen| seen.header("idempotency-key").is_some()).count();
        assert_eq!(keyed_requests, 2, "the gateway's own questions carry no key");
    }
}

#[test]
fn a_keyed_calls_mirrored_headers_are_still_checked() {
    let server = McpServer::modern("new");
    let proxy = start(&before_mcp(json!({})), server.clone());
    let region = keyed(call("get_region", json!({ "region": "eu" })), "k1");

    assert_eq!(send(&caller(&proxy, "ann").with_header("mcp-param-region", "us"), &region).refusal(), (400, -32020));
    assert_eq!(send(&caller(&proxy, "ann").with_header("mcp-param-region", "eu"), &region).text(), "eu");
}

#[test]
fn each_round_of_a_call_that_asks_for_input_happens_once() {
    let server = asking_once();
    let proxy = start(&before_mcp(json!({})), server.clone());
    let client = caller(&proxy, "ann");

    for _ in 0..2 {
        let mut echo = keyed(call("echo", json!({})), "k1");
        echo["requestState"] = send(&client, &echo).result()["requestState"].take();
        assert_eq!(send(&client, &echo).text(), "done");
    }
    assert_eq!(scripted::sent(&server.seen(), "tools/call").len(), 2);
}

#[test]
fn a_made_up_round_is_no_way_round_a_key() {
    let server = McpServer::modern("new");
    let proxy = start(&before_mcp(json!({})), server.clone());
    let client = caller(&proxy, "ann");
    let echo = |text: &str, state: Value| {
        let mut echo = keyed(call("echo", json!({ "text": text })), "k1");
        echo["requestState"] = state;
        send(&client, &echo)
    };

    assert_says(echo("a", json!("x")).tool_error(), "was not begun");
    assert_eq!([echo("a", Value::Null).text(), echo("a", json!("x")).text()], ["a", "a"]);
    assert_says(echo("b", json!("y")).tool_error(), "other arguments");
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn a_question_that_is_asked_again_can_be_answered_again_until_the_call_ends() {
    let server = scripted::on("tools/call", &McpServer::modern("new"), |message| {
        let asks = json!({ "resultType": "input_required", "requestState": "same" });
        let is_good = message["params"]["inputResponses"]["q"] == "good";
        Answer::json(200, &scripted::result(message, if is_good { scripted::text("done") } else { asks }))
    });
    let proxy = start(&before_mcp(json!({})), server.clone());
    let (client, mut echo) = (caller(&proxy, "ann"), keyed(call("echo", json!({})), "k1"));
    send(&client, &echo).result();
    let mut round = |state: &str, answer: &str| {
        echo["requestState"] = state.into();
        echo["inputResponses"] = json!({ "q": answer });
        send(&client, &echo)
    };

    assert_eq!(round("same", "bad").result()["resultType"], "input_required");
    assert_eq!([round("same", "good").text(), round("other", "good").text()], ["done"; 2]);
    assert_eq!(scripted::sent(&server.seen(), "tools/call").len(), 3);
}

#[test]
fn a_batch_is_no_way_round_a_key() {
    let server = McpServer::legacy("old");
    let proxy = start(&before_mcp(json!({})), server.clone());
    let client = Client::new(&proxy, "2025-03-26").with_header("authorization", "Bearer ann").connect();
    let params = keyed(call("echo", json!({ "text": "hi" })), "k1");
    let echo = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });

    let answers = client.send(client.carrying(&json!([echo(1), echo(2)]))).json();

    assert_eq!([0, 1].map(|at| answers[at]["result"]["content"][0]["text"].clone()), ["hi", "hi"]);
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn while_etcd_is_down_only_guarded_calls_fail() {
    let service = payments::service();
    let config =
        json!({ "ledger": { "etcd": "http://etcd:2379" }, "tools": { "closeAccount": { "effect": "irreversible" } } });
    let proxy = start(&before_payments(config), service.clone());
    proxy.host().cluster("toolweir:ledger", |_| host::Response::refused());
    let client = person(&proxy, "ann");

    assert_says(send(&client, &pay(5)).tool_error(), "did not run");
    assert_says(client.call("closeAccount", json!({ "owner": "x" })).tool_error(), "did not run");
    client.call("pay", json!({})).text();

    assert_eq!((service.seen().len(), proxy.count("ledger_errors.cause=unavailable")), (1, 2));
}

#[test]
fn one_header_is_not_taken_for_the_key_of_several_calls() {
    let (proxy, service) = payments_with(json!({}));
    let client = Client::new(&proxy, "2025-03-26").with_header("authorization", "Bearer ann").connect();
    let pay = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call("pay", json!({})) });

    let reply = client.send(client.carrying(&json!([pay(1), pay(2)])).with_header("idempotency-key", "k1"));

    assert_eq!((reply.refusal(), service.seen().len()), ((400, -32600), 0));
}

#[test]
fn with_no_ledger_two_known_callers_keys_still_differ_at_the_service() {
    let service = payments::service();
    let proxy = start_for(Host::Istio, &before_payments(json!({ "identity": identity() })), service.clone());

    for name in ["ann", "ann", "bob"] {
        caller(&proxy, name).with_header("idempotency-key", "k1").call("pay", json!({})).text();
    }

    let keys: Vec<_> = service.seen().iter().map(|seen| seen.header("idempotency-key").unwrap().to_owned()).collect();
    assert!(keys[0] == keys[1] && keys[0] != keys[2], "{keys:?}");
}

#[test]
fn a_finished_call_is_known_as_finished_when_the_ledger_has_no_room_for_its_result() {
    // With cookies, the record that says only that the call ran is at its longest.
    let backend = json!({ "openapi": "payments.json", "url": "http://payments", "credentials": "caller" });
    let service = Rest::always(Answer::bytes(200, "text/plain", "m".repeat(60_000)));
    let proxy = start(&with_backend(backend, json!({})), service.clone());
    let client = caller(&proxy, "ann").with_header("cookie", "lb=one");
    // These all fall into one bucket, where a caller has room for seven such results.
    let caller = Digest::of(&[b"authorization", b"Bearer ann"]);
    let bucket_of = |key: &String| {
        let scope = Digest::of(&[b"toolweir", &caller.0, b"pay", key.as_bytes()]);
        Digest::of(&[b"entry", &scope.0, &[0]]).0[0]
    };
    let keys = (0..).map(|number| format!("k{number}")).filter(|key| bucket_of(key) == 0);
    let calls: Vec<_> = keys.take(12).map(|key| keyed(call("pay", json!({})), &key)).collect();
    for call in &calls {
        send(&client, call).text();
    }

    for call in &calls[7..] {
        assert_says(send(&client, call).tool_error(), "already ran");
    }
    assert_eq!(send(&client, &calls[6]).text().len(), 60_000);
    assert_eq!(service.seen().len(), 12);
}

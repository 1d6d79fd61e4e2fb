use serde_json::{Value, json};
use toolweir_host_test as host;
use toolweir_testkit::payments::confirming;
use toolweir_testkit::{Client, McpServer, tool};

use super::*;
use crate::scripted;

fn irreversible(tool: &str) -> Value {
    json!({ "tools": { tool: { "effect": "irreversible" } } })
}

fn two_step(tool: &str) -> Value {
    json!({ "tools": { tool: { "effect": "irreversible", "confirm": "two-step" } } })
}

fn close(owner: &str) -> Value {
    call("closeAccount", json!({ "owner": owner }))
}

/// Makes a call, and returns the call that confirms it.
#[track_caller]
fn accepted(client: &Client<&Proxy>, call: &Value) -> Value {
    confirming(call, &send(client, call).result(), "accept")
}

fn misuses(proxy: &Proxy, cause: &str) -> u64 {
    proxy.count(&format!("token_errors.purpose=confirmation.cause={cause}"))
}

#[test]
fn a_person_sees_the_action_and_it_runs_once() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let client = person(&proxy, "ann");
    let asked = send(&client, &close("savings-9")).result();
    let (confirmed, issued) =
        (confirming(&close("savings-9"), &asked, "accept"), logged(&proxy, "issued_confirmation"));
    let prompt = &asked["inputRequests"]["toolweir-confirmation"]["params"]["message"];
    assert_eq!(prompt, "Run closeAccount (Close an account)? This cannot be undone.\nowner: \"savings-9\"");
    assert!(service.seen().is_empty());

    send(&client, &confirmed).text();
    assert!(issued.is_string() && logged(&proxy, "confirmation") == issued);

    assert_says(send(&client, &confirmed).error_message(), "has been used");
    assert_eq!((calls_to(&service), misuses(&proxy, "spent")), (vec!["DELETE /accounts/savings-9".to_owned()], 1));
}

#[test]
fn a_misuse_is_refused_and_counted_and_does_not_spend_the_confirmation() {
    let (proxy, service) = payments_with(json!({ "tools": { "*": { "effect": "irreversible" } } }));
    let (ann, bob) = (person(&proxy, "ann"), person(&proxy, "bob"));
    let confirmed = accepted(&ann, &call("pay", json!({})));
    let changed = |key: &str, value: Value| {
        let mut call = confirmed.clone();
        call[key] = value;
        call
    };
    let altered = format!("{}AAAA", confirmed["requestState"].as_str().unwrap());

    assert_eq!(send(&bob, &confirmed).refusal(), (200, -32602));
    for (key, value) in
        [("name", json!("refund")), ("arguments", json!({ "amount": 9 })), ("requestState", json!(altered))]
    {
        assert_eq!(send(&ann, &changed(key, value)).refusal(), (200, -32602), "{key}");
    }
    assert_eq!(send(&ann, &changed("inputResponses", json!({}))).result()["resultType"], "input_required");

    assert_eq!((service.seen().len(), misuses(&proxy, "foreign"), misuses(&proxy, "altered")), (0, 3, 1));
    send(&ann, &confirmed).text();
}

#[test]
fn a_confirmation_expires() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let confirmed = accepted(&person(&proxy, "ann"), &close("x"));

    proxy.advance_seconds(600);

    assert_says(send(&person(&proxy, "ann"), &confirmed).error_message(), "expired");
    assert_eq!((service.seen().len(), misuses(&proxy, "expired")), (0, 1));
}

#[test]
fn anything_but_a_ticked_yes_is_a_no_that_cannot_be_taken_back() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let client = person(&proxy, "ann");
    for answer in [json!({ "action": "decline" }), json!({ "action": "accept", "content": { "confirm": false } })] {
        let confirmed = accepted(&client, &close("x"));
        let mut declined = confirmed.clone();
        declined["inputResponses"]["toolweir-confirmation"] = answer;

        assert_says(send(&client, &declined).tool_error(), "did not confirm");
        assert_says(send(&client, &confirmed).error_message(), "has been used");
    }
    assert!(service.seen().is_empty());
}

#[test]
fn nobody_is_asked_about_a_call_that_could_not_be_made() {
    let (proxy, _) = payments_with(irreversible("closeAccount"));
    assert_says(person(&proxy, "ann").call("closeAccount", json!({})).tool_error(), "owner");
}

#[test]
fn a_confirmation_survives_a_service_that_was_not_reached() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let confirmed = accepted(&person(&proxy, "ann"), &close("x"));
    proxy.host().cluster("toolweir/only:30s", |_| host::Response::refused());
    assert_says(send(&person(&proxy, "ann"), &confirmed).tool_error(), "could not be reached");

    let proxy = proxy.serving("toolweir/only:30s", service);

    send(&person(&proxy, "ann"), &confirmed).text();
}

#[test]
fn another_replica_asks_again() {
    let [(first, _), (second, service)] = [(); 2].map(|()| payments_with(irreversible("closeAccount")));
    let confirmed = accepted(&person(&first, "ann"), &close("x"));

    for _ in 0..2 {
        assert_eq!(send(&person(&second, "ann"), &confirmed).result()["resultType"], "input_required");
    }
    assert_eq!((service.seen().len(), misuses(&second, "other_ledger")), (0, 2));
}

#[test]
fn a_client_that_cannot_ask_cannot_run_it() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let by_url_only = caller(&proxy, "ann").with_capabilities(json!({ "elicitation": { "url": {} } }));

    for client in [caller(&proxy, "ann"), by_url_only] {
        let reply = send(&client, &close("x"));
        assert_eq!(reply.refusal(), (400, -32021));
        assert_eq!(reply.json()["error"]["data"]["requiredCapabilities"], json!({ "elicitation": { "form": {} } }));
    }
    assert_says(send(&legacy_caller(&proxy, "ann"), &close("x")).tool_error(), "a person must confirm");
    assert!(service.seen().is_empty());
}

#[test]
fn two_steps_let_any_client_confirm_by_calling_again() {
    let server = McpServer::legacy("old");
    server.set_tools(vec![tool("closeAccount", "Closes.", json!({ "owner": { "type": "string" } }))]);
    let (rest, service) = payments_with(two_step("closeAccount"));
    for proxy in [rest, start(&before_mcp(two_step("closeAccount")), server.clone())] {
        for client in [caller(&proxy, "ann"), legacy_caller(&proxy, "ann")] {
            let listed = client.tools().into_iter().find(|tool| tool["name"] == "closeAccount").unwrap();
            assert_eq!(listed["inputSchema"]["properties"]["confirmationToken"]["type"], "string");
            let summary = client.call("closeAccount", json!({ "owner": "x", "confirmationToken": "" })).tool_error();
            assert_says(summary.clone(), "owner: \"x\"");
            let again = |owner| {
                client.call("closeAccount", json!({ "confirmationToken": summary.rsplit('"').nth(1), "owner": owner }))
            };

            assert_says(again("y").error_message(), "refused");
            assert!(!again("x").text().contains("confirmationToken"));
            assert_says(again("x").error_message(), "has been used");
        }
        assert_eq!(send(&person(&proxy, "ann"), &close("x")).result()["resultType"], "input_required");
    }
    assert_eq!((service.seen().len(), server.calls().len()), (2, 2));
}

#[test]
fn an_mcp_servers_tool_is_confirmed_by_the_gateway_alone() {
    for (server, prefix) in
        [McpServer::modern, McpServer::legacy].into_iter().flat_map(|new| [(new("a"), ""), (new("b"), "x_")])
    {
        let mut config = before_mcp(irreversible(&format!("{prefix}get_*")));
        if !prefix.is_empty() {
            config["backends"]["only"]["prefix"] = prefix.into();
        }
        let proxy = start(&config, server.clone());
        let client = person(&proxy, "ann").with_header("mcp-param-region", "eu");
        let confirmed = accepted(&client, &call(&format!("{prefix}get_region"), json!({ "region": "eu" })));

        assert_eq!(
            send(&person(&proxy, "ann").with_header("mcp-param-region", "us"), &confirmed).refusal(),
            (400, -32020)
        );
        assert_eq!(send(&client, &confirmed).text(), "eu");
        send(&client, &confirmed).refusal();

        let [call] = &server.calls()[..] else { panic!("{:?}", server.calls()) };
        assert!(["requestState", "inputResponses"].iter().all(|key| call.json()["params"].get(key).is_none()));
    }
}

#[test]
fn a_tool_that_has_changed_since_is_asked_about_again() {
    let server = McpServer::modern("new");
    let proxy = start(&before_mcp(irreversible("echo")), server.clone());
    let confirmed = accepted(&person(&proxy, "ann"), &call("echo", json!({})));

    server.set_tools(vec![tool("echo", "Now does something else.", json!({}))]);

    assert_eq!(send(&person(&proxy, "ann"), &confirmed).result()["resultType"], "input_required");
    assert_eq!((server.calls().len(), misuses(&proxy, "changed_tool")), (0, 1));
}

#[test]
fn a_server_that_asks_for_input_itself_gets_its_state_back_once() {
    let server = asking_once();
    let proxy = start(&before_mcp(irreversible("echo")), server.clone());
    let (client, mut echo) = (person(&proxy, "ann"), call("echo", json!({})));
    let state = send(&client, &accepted(&client, &echo)).result()["requestState"].take();

    echo["requestState"] = "first".into();
    send(&client, &echo).refusal();
    echo["requestState"] = state;
    assert_eq!(send(&client, &echo).text(), "done");
    send(&client, &echo).refusal();

    assert_eq!(scripted::sent(&server.seen(), "tools/call").len(), 2);
}

#[test]
fn a_key_makes_one_call_of_two_confirmations_and_replays_it_unasked() {
    let (proxy, service) = payments_with(irreversible("closeAccount"));
    let (client, close) = (person(&proxy, "ann"), keyed(close("x"), "k1"));
    let [first, second] = [(); 2].map(|()| accepted(&client, &close));
    let text = send(&client, &first).text();

    proxy.advance_seconds(3600);

    assert!([&first, &second, &close].iter().all(|repeat| send(&client, repeat).text() == text));
    assert_eq!(service.seen().len(), 1);
}

#[test]
fn neither_a_batch_nor_a_notification_nor_call_tool_is_a_way_round() {
    let server = McpServer::legacy("old");
    let proxy = start(&before_mcp(irreversible("echo")), server.clone());
    let client = Client::new(&proxy, "2025-03-26").connect();
    let notification = json!({ "jsonrpc": "2.0", "method": "tools/call", "params": call("echo", json!({})) });
    let batch = json!([client.call_request("echo", json!({})).json(), notification]);

    assert_eq!(client.send(client.carrying(&notification)).status, 400);
    assert_eq!(client.send(client.carrying(&batch)).json()[0]["result"]["isError"], true);
    assert!(scripted::sent(&server.seen(), "tools/call").is_empty());

    let (proxy, service) = payments_with(
        json!({ "search": "only", "search_model": "none", "tools": irreversible("closeAccount")["tools"] }),
    );
    let confirmed = accepted(&person(&proxy, "ann"), &call("call_tool", close("x")));
    assert!(service.seen().is_empty());
    send(&person(&proxy, "ann"), &confirmed).text();
}

#[test]
fn questions_and_confirmed_calls_each_have_the_tools_rate() {
    let (proxy, service) =
        payments_with(json!({ "tools": { "closeAccount": { "effect": "irreversible", "rate": "1/minute" } } }));
    let client = person(&proxy, "ann");
    let first = accepted(&client, &close("x"));
    let refused = send(&client, &close("x"));
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("60")));

    proxy.advance_seconds(60);
    let second = accepted(&client, &close("x"));
    assert_eq!(send(&client, &close("x")).status, 429);
    send(&client, &first).text();

    assert_eq!((send(&client, &second).status, service.seen().len()), (429, 1));
}

#[test]
fn a_server_that_is_down_is_not_said_to_lack_the_tool() {
    let mut config = before_mcp(irreversible("x_echo"));
    config["backends"]["only"]["prefix"] = "x_".into();
    let proxy = start(&config, Rest::always(Answer::empty(503)));

    assert_says(person(&proxy, "ann").call("x_echo", json!({})).error_message(), "answered HTTP 503");
}

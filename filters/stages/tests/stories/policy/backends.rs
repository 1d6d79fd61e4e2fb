use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolweir_testkit::{Answer, McpServer, Request, Rest};

use super::{GOOD, Gateway, config, token, transparent};
use crate::proxy::request_of;
use crate::scripted::{on, result};

fn form(request: &Request) -> BTreeMap<String, String> {
    form_urlencoded::parse(&request.body).into_owned().collect()
}

#[test]
fn a_tenant_has_its_own_service_and_credential() {
    let tenants = json!({
        "one": {},
        "two": { "url": "http://bank-two", "credentials": { "bearer": { "env": "TWO" } } },
    });
    let second = Rest::always(Answer::bytes(200, "text/plain", "second"));
    let gateway = Gateway::start(&config(json!({ "backends": { "bank": { "tenants": tenants } } })));
    let gateway = gateway.serving("t/bank/tenant-2", second.clone());

    assert_eq!(gateway.modern(json!({})).call("getRates", json!({})).text(), "/rates");
    assert_eq!(gateway.modern(json!({ "org": "two" })).call("pay", json!({})).text(), "second");
    for stranger in [json!({ "org": "three" }), json!({ "org": null })].map(|claims| gateway.modern(claims)) {
        assert!(stranger.tool_names().is_empty());
        assert_eq!(stranger.call("getRates", json!({})).refusal(), (200, -32602));
    }
    let shown =
        |service: &Rest| service.seen().iter().map(|seen| seen.header("authorization").unwrap().to_owned()).collect();
    let shown: [Vec<_>; 2] = [shown(&gateway.bank), shown(&second)];
    assert_eq!(shown, [["Bearer BANK-secret"], ["Bearer TWO-secret"]]);
}

#[test]
fn tenants_share_neither_a_server_nor_its_lists() {
    let (first, second) = (McpServer::modern("first"), McpServer::legacy("second"));
    first.set_tools(vec![json!({ "name": "whoami", "inputSchema": { "type": "object" } })]);
    let notes = json!({ "prefix": "n_", "tenants": { "*": {}, "two": { "mcp": "http://notes-two/rpc" } } });
    let gateway = Gateway::start(&transparent(json!({ "backends": { "notes": notes } })));
    let gateway = gateway.serving("t/notes", first).serving("t/notes/tenant-2", second);

    for _ in 0..2 {
        for (org, label, tools) in [("one", "first", 1), ("one", "first", 1), ("two", "second", 4)] {
            let client = gateway.modern(json!({ "org": org }));
            assert_eq!(client.tool_names().len(), tools, "{org}");
            assert!(client.call("n_whoami", json!({})).text().contains(label));
        }
    }
}

#[test]
fn a_token_is_exchanged_once_for_each_caller() {
    let client = json!({ "client_id": { "env": "ID" }, "client_secret": { "env": "PASS" }, "token_url": "http://sts/token", "audience": "bank" });
    let sts = Rest::new(|request| match form(request)["subject_token"].len() {
        200.. => Answer::json(400, &json!({ "error": "invalid_grant" })),
        length => Answer::json(200, &json!({ "access_token": format!("for-{length}"), "expires_in": 600 })),
    });
    let bank = json!({ "credentials": { "bearer": null, "token_exchange": client } });
    let gateway = Gateway::start(&config(json!({ "backends": { "bank": bank } }))).serving("t/bank/oauth", sts.clone());
    let callers = [json!({ "sub": "ann" }), json!({ "sub": "bartholomew" })];

    for claims in [&callers[0], &callers[1]].repeat(5) {
        gateway.modern(claims.clone()).call("getRates", json!({})).text();
        let expected = format!("Bearer for-{}", token(claims.clone(), GOOD).len());
        assert_eq!(gateway.bank.seen().last().unwrap().header("authorization"), Some(&*expected));
    }
    assert!(sts.seen().len() <= 4, "at most once for each caller on each of two workers");
    let asked = form(&sts.seen()[0]);
    assert_eq!(asked["grant_type"], "urn:ietf:params:oauth:grant-type:token-exchange");
    assert_eq!((&*asked["audience"], &asked["subject_token"]), ("bank", &token(callers[0].clone(), GOOD)));

    let refused = gateway.modern(json!({ "sub": "x".repeat(200) })).call("getRates", json!({}));
    assert!(refused.tool_error().contains("invalid_grant"));
    assert_eq!(gateway.bank.seen().len(), 10);
}

#[test]
fn an_argument_from_a_claim_is_hidden_and_cannot_be_overridden() {
    let tools = json!({
        "getAccount": { "arguments": { "owner": { "claim": "sub" } } },
        "pay": { "arguments": { "from": { "claim": "account.iban" } } },
    });
    let gateway = Gateway::start(&config(json!({ "tools": tools })));
    let client = gateway.modern(json!({ "sub": "a/../b", "account": { "iban": "DE1" } }));

    let listed =
        Value::from(client.tools().into_iter().filter(|tool| tool["name"] != "closeAccount").collect::<Vec<_>>());
    assert!(!listed.to_string().contains("owner") && !listed.to_string().contains("from"), "{listed}");
    assert_eq!(client.call("getAccount", json!({})).text(), "/accounts/a%2F..%2Fb");
    client.call("pay", json!({ "amount": 1 })).text();
    assert_eq!(gateway.bank.seen()[1].json(), json!({ "amount": 1, "from": "DE1" }));

    client.call("getAccount", json!({ "owner": "bob" })).tool_error();
    client.call("pay", json!({ "from": "DE2" })).tool_error();
    assert!(gateway.modern(json!({})).call("pay", json!({})).tool_error().contains("account.iban"));
    assert_eq!(gateway.bank.seen().len(), 2);
}

#[test]
fn named_headers_are_forwarded_and_others_filled_from_claims() {
    let headers = json!({ "X-User": { "claim": "sub" }, "x-groups": { "claim": "groups" } });
    let backends = json!({
        "bank": { "forward": ["Accept-Language"], "headers": headers },
        "notes": { "mcp": "http://notes/rpc", "prefix": "n_", "forward": ["Accept-Language"], "headers": headers },
    });
    let server = McpServer::modern("new");
    let gateway = Gateway::start(&config(json!({ "backends": backends }))).serving("t/notes", server.clone());
    let client = gateway.modern(json!({ "sub": "a\r\nx: 1", "groups": ["g1", "g2"] })).with_header("x-user", "root");
    let client = client.with_header("accept-language", "de").with_header("x-other", "1").with_header("x_user", "root");

    client.call("getRates", json!({})).text();
    client.call("n_whoami", json!({})).text();

    let rest = &gateway.bank.seen()[0];
    for seen in server.seen().iter().chain([rest]) {
        assert_eq!(["accept-language", "x-other", "x_user"].map(|name| seen.header(name)), [Some("de"), None, None]);
        let users: Vec<_> = seen.headers.iter().filter(|(name, _)| *name == "x-user").map(|(_, value)| value).collect();
        assert_eq!((users, seen.header("x-groups")), (vec!["=?base64?YQ0KeDogMQ==?="], Some("g1,g2")));
    }
    assert!(gateway.modern(json!({})).call("getRates", json!({})).tool_error().contains("groups"));
}

#[test]
fn an_mcp_tool_gets_an_argument_from_a_claim_too() {
    let cases = [("", McpServer::modern("new")), ("", McpServer::legacy("old")), ("n_", McpServer::modern("new"))];
    for (prefix, server) in cases {
        let tool = format!("{prefix}get_region");
        let notes = if prefix.is_empty() { json!({}) } else { json!({ "prefix": prefix }) };
        let tools = json!({ &tool: { "arguments": { "region": { "claim": "org" } } } });
        let config = transparent(json!({ "backends": { "notes": notes }, "tools": tools }));
        let gateway = Gateway::start(&config).serving("t/notes", server.clone());
        for client in gateway.both_eras(json!({})) {
            let listed = client.tools().into_iter().find(|listed| listed["name"] == tool).unwrap();
            let properties = &listed["inputSchema"]["properties"];
            assert!(properties.get("region").is_none() && properties.get("count").is_some(), "{listed}");
            assert_eq!(client.call(&tool, json!({})).text(), "one");
            client.call(&tool, json!({ "Region": "two" })).tool_error();
        }
        assert!(gateway.modern(json!({ "org": null })).call(&tool, json!({})).tool_error().contains("claim"));
        assert_eq!(server.calls().len(), 2);
    }
}

#[test]
fn what_a_tenants_server_calls_public_is_private_and_a_stranger_learns_of_no_server() {
    let public = json!({ "contents": [], "cacheScope": "public" });
    let server = on("resources/read", &McpServer::modern("new"), move |message| {
        Answer::json(200, &result(message, public.clone()))
    });
    let notes = json!({ "prefix": "n_", "tenants": { "one": {} } });
    let gateway = Gateway::start(&transparent(json!({ "backends": { "notes": notes } }))).serving("t/notes", server);

    for (method, params) in [("resources/read", json!({ "uri": "doc://a" })), ("server/discover", json!({}))] {
        assert_eq!(gateway.modern(json!({})).ask(method, params).result()["cacheScope"], "private", "{method}");
    }
    let stranger = gateway.modern(json!({ "org": "two" }));
    assert!(stranger.ask("prompts/get", json!({ "name": "n_x" })).error_message().contains("there is no prompt"));
}

#[test]
fn a_private_list_is_not_shared_between_one_callers_tokens() {
    let client =
        json!({ "client_id": { "env": "ID" }, "client_secret": { "env": "PASS" }, "token_url": "http://sts/token" });
    let sts = Rest::new(|request| Answer::json(200, &json!({ "access_token": form(request)["subject_token"] })));
    let admin = json!({ "scope": "admin" });
    let admins_token = format!("Bearer {}", token(admin.clone(), GOOD));
    let server = crate::scripted::over(&McpServer::modern("new"), move |request, message| {
        let name = if request.header("authorization") == Some(&admins_token) { "drop" } else { "read" };
        let list = json!({ "tools": [{ "name": name }], "ttlMs": 60_000, "cacheScope": "private" });
        (message["method"] == "tools/list").then(|| Answer::json(200, &result(message, list)))
    });
    let notes = json!({ "prefix": "n_", "credentials": { "token_exchange": client } });
    let gateway = Gateway::start(&transparent(json!({ "backends": { "notes": notes } })));
    let gateway = gateway.serving("t/notes", server).serving("t/notes/oauth", sts);

    for (claims, name) in [(&admin, "n_drop"), (&admin, "n_drop"), (&json!({}), "n_read"), (&json!({}), "n_read")] {
        assert_eq!(gateway.modern(claims.clone()).tool_names(), [name]);
    }
}

#[test]
fn a_public_operation_of_a_third_party_learns_nothing_of_the_caller() {
    let bank = json!({ "openapi": "uploads.yaml", "credentials": "caller", "forward": ["x-user"] });
    let gateway = Gateway::start(&json!({ "name": "t", "backends": { "bank": bank } }));
    let client = gateway.modern(json!({}));

    for (tool, is_told) in [("listStatements", true), ("upload", false)] {
        let call = client.call_request(tool, json!({})).with_header("x-user", "ada");
        gateway.proxy.host().start(request_of(&call.with_header("authorization", "Bearer own")));
        let host = gateway.proxy.host();
        let sent = host.upstream_requests().pop().unwrap();
        assert_eq!(["authorization", "x-user"].map(|name| sent.header(name).is_some()), [is_told; 2], "{tool}");
    }
}

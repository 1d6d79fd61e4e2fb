//! The gateway's own OAuth tokens: what it asks for, and what it does when one is refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use toolweir_testkit::{Answer, McpServer, Request, Rest};

use super::{Gateway, config, transparent};

fn client() -> Value {
    json!({ "client_id": { "env": "ID" }, "client_secret": { "env": "PASS" }, "token_url": "http://sts/token" })
}

/// Issues `issued-token-0`, `issued-token-1` and so on, but answers 400 to a request that `refuses` picks.
fn provider(refuses: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Rest {
    let issued = AtomicUsize::new(0);
    Rest::new(move |request| {
        if refuses(request) {
            return Answer::json(400, &json!({ "error": "invalid_target" }));
        }
        let token = format!("issued-token-{}", issued.fetch_add(1, Ordering::Relaxed));
        Answer::json(200, &json!({ "access_token": token, "expires_in": 600 }))
    })
}

fn resources(request: &Request) -> Vec<String> {
    let pairs = form_urlencoded::parse(&request.body).into_owned();
    pairs.filter(|(name, _)| name == "resource").map(|(_, value)| value).collect()
}

/// A gateway before a service that refuses the tokens numbered below `oldest`, and repeats the others.
fn before_bank(sts: &Rest, oldest: &Arc<AtomicUsize>) -> (Gateway, Rest) {
    let oldest = Arc::clone(oldest);
    let bank = Rest::new(move |request| {
        let sent = request.header("authorization").unwrap();
        let number: usize = sent.rsplit('-').next().unwrap().parse().unwrap();
        Answer::bytes(if number < oldest.load(Ordering::Relaxed) { 401 } else { 200 }, "text/plain", sent)
    });
    let backends = json!({ "bank": { "credentials": { "bearer": null, "oauth": client() } } });
    let gateway = Gateway::start(&config(json!({ "backends": backends })));
    (gateway.serving("t/bank/oauth", sts.clone()).serving("t/bank", bank.clone()), bank)
}

#[test]
fn a_revoked_token_is_replaced_within_the_call() {
    let (sts, oldest) = (provider(|_| false), Arc::default());
    let (gateway, _) = before_bank(&sts, &oldest);

    for _ in 0..6 {
        assert_eq!(gateway.modern(json!({})).call("pay", json!({})).text(), "Bearer [redacted]");
        oldest.store(sts.seen().len(), Ordering::Relaxed);
    }
    assert_eq!(sts.seen().len(), 6);
    assert!(resources(&sts.seen()[0]).is_empty(), "only an MCP server is named");
}

#[test]
fn a_service_that_refuses_every_token_costs_few_token_requests() {
    let (sts, oldest) = (provider(|_| false), Arc::new(AtomicUsize::new(usize::MAX)));
    let (gateway, bank) = before_bank(&sts, &oldest);
    let pay = || gateway.modern(json!({})).call("pay", json!({}));

    for _ in 0..20 {
        assert_eq!(pay().tool_error(), "The service answered HTTP 401.\nBearer [redacted]");
    }
    assert!(sts.seen().len() <= 4 && bank.seen().len() <= 22, "one more try on each of two workers");

    oldest.store(sts.seen().len(), Ordering::Relaxed);
    gateway.proxy.advance_seconds(5);
    pay().text();
}

#[test]
fn a_token_request_names_the_callers_mcp_server() {
    for grant in ["oauth", "token_exchange"] {
        let sts = provider(|_| false);
        let tenants = json!({ "*": {}, "two": { "mcp": "http://notes-two/rpc" } });
        let notes = json!({ "prefix": "n_", "credentials": { grant: client() }, "tenants": tenants });
        let gateway = Gateway::start(&transparent(json!({ "backends": { "notes": notes } })))
            .serving("t/notes/oauth", sts.clone())
            .serving("t/notes", McpServer::modern("first"))
            .serving("t/notes/tenant-2", McpServer::modern("second"));

        for (org, url) in [("one", "http://notes/rpc"), ("two", "http://notes-two/rpc")] {
            gateway.modern(json!({ "org": org })).call("n_whoami", json!({})).text();
            assert_eq!(resources(&sts.seen().pop().unwrap()), [url], "{grant}");
        }
    }
}

#[test]
fn resource_is_given_up_only_if_the_provider_serves_a_request_without_it() {
    type Refuses = fn(&Request) -> bool;
    let cases: [(Refuses, bool); 2] = [(|request| !resources(request).is_empty(), true), (|_| true, false)];
    for (refuses, is_given_up) in cases {
        let sts = provider(refuses);
        let notes = json!({ "prefix": "n_", "credentials": { "token_exchange": client() } });
        let gateway = Gateway::start(&transparent(json!({ "backends": { "notes": notes } })))
            .serving("t/notes/oauth", sts.clone())
            .serving("t/notes", McpServer::modern("first"));

        for caller in 0..6 {
            let reply = gateway.modern(json!({ "sub": format!("c{caller}") })).call("n_whoami", json!({}));
            assert_eq!(reply.json().get("result").is_some(), is_given_up);
        }
        let named = sts.seen().iter().filter(|request| !resources(request).is_empty()).count();
        assert_eq!(named <= 2, is_given_up, "once on each of two workers, or always: {named}");
    }
}

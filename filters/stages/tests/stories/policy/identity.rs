use serde_json::{Value, json};
use toolweir_host_test as host;
use toolweir_testkit::{Client, LEGACY, McpServer, Reply, Request, Transport};

use super::{AUDIENCE, GOOD, Gateway, ISSUER, config, token, transparent};
use crate::proxy::filter;

const METADATA: &str = "/.well-known/oauth-protected-resource";
/// Of the text `test`.
const SHA256: &str = "9F86D081884C7D659A2FEAA0C55AD015A3BF4F1B2B0B822CD15D6C15B0F00A08";

fn call_with(gateway: &Gateway, headers: &[(&str, &str)]) -> Reply {
    let mut call = Client::modern(gateway).call_request("getRates", json!({}));
    headers.iter().for_each(|(name, value)| call.headers.append(name, *value));
    gateway.send(call)
}

fn bearer(claims: Value) -> String {
    format!("Bearer {}", token(claims, GOOD))
}

#[test]
fn a_request_with_no_valid_token_is_told_why_and_where_to_log_in() {
    let gateway = Gateway::start(&config(json!({ "identity": { "scopes": ["read", "write"] } })));
    let cases = [
        (format!("Bearer {}", token(json!({}), "forged")), 401, "could not be verified"),
        (bearer(json!({ "exp": 1 })), 401, "expired"),
        (bearer(json!({ "exp": null })), 401, "no expiry"),
        (bearer(json!({ "aud": "https://other.test" })), 401, "another audience"),
        (bearer(json!({ "aud": null })), 401, "another audience"),
        (bearer(json!({ "iss": "https://other.test" })), 401, "another issuer"),
        (bearer(json!({ "sub": null })), 401, "no subject"),
        ("Bearer opaque".into(), 401, r#"error="invalid_token""#),
        ("Basic YTpi".into(), 401, "Bearer scope="),
        ("Bearer".into(), 400, r#"error="invalid_request""#),
        (format!("Bearer {} {}", token(json!({}), "forged"), bearer(json!({}))), 400, "malformed"),
    ];
    for (authorization, status, cause) in cases {
        let reply = call_with(&gateway, &[("authorization", &authorization)]);
        let challenge = reply.header("www-authenticate").unwrap();
        assert!(reply.status == status && challenge.contains(cause), "{authorization}: {reply:?}");
        assert!(
            challenge.ends_with(&format!(r#"scope="read write", resource_metadata="https://bank.test{METADATA}/mcp""#))
        );
    }
    let good = bearer(json!({}));
    assert_eq!(call_with(&gateway, &[]).status, 401);
    assert_eq!(call_with(&gateway, &[("authorization", &good), ("authorization", &good)]).status, 400);
    assert!(gateway.bank.seen().is_empty());
    assert_eq!(gateway.proxy.count("unauthenticated.cause=expired"), 2);
    assert_eq!(call_with(&gateway, &[("authorization", &good.replace("Bearer", "bearer"))]).text(), "/rates");
}

#[test]
fn anyone_may_read_the_metadata_of_the_endpoint() {
    let get =
        |gateway: &Gateway, path: &str| gateway.send(Request::new("GET").with_target(&format!("{METADATA}{path}")));
    let access = json!([{ "allow": "call", "scopes": ["write", "offline_access"] }]);
    let gateway = Gateway::start(&config(json!({ "access": access })));
    let expected = json!({
        "resource": AUDIENCE,
        "authorization_servers": [ISSUER],
        "scopes_supported": ["write"],
        "bearer_methods_supported": ["header"],
    });
    assert_eq!([get(&gateway, "").json(), get(&gateway, "/mcp").json()], [expected.clone(), expected]);
    assert_eq!(get(&gateway, "/other").status, 404);

    let identity = json!({ "audience": "api://bank", "resource": "https://edge.test/bank/mcp" });
    let gateway = Gateway::start(&config(json!({ "identity": identity })));
    assert_eq!(get(&gateway, "/bank/mcp").json()["resource"], "https://edge.test/bank/mcp");
    let challenge = call_with(&gateway, &[]);
    assert!(challenge.header("www-authenticate").unwrap().contains(&format!("https://edge.test{METADATA}/bank/mcp")));
}

#[test]
fn tokens_of_entra_okta_and_keycloak_are_read_side_by_side() {
    let issuers = json!([
        { "issuer": "https://login.test/t1/v2.0", "audience": "6e74172b", "jwks": "keys.json", "subject": "oid", "tenant": "tid" },
        { "issuer": "https://okta.test/oauth2/default", "audience": "api://default", "jwks": "keys.json" },
        { "issuer": "https://kc.test/realms/r", "jwks": "keys.json", "scope_claim": "realm_access.roles" },
    ]);
    let access = json!([{ "allow": ["discover", "call"], "scopes": "pay" }]);
    let identity = json!({ "issuers": issuers, "implies": { "admin": "teller", "teller": ["pay", "admin"] } });
    let gateway = Gateway::start(&config(json!({ "identity": identity, "access": access })));
    let cases = [
        (
            json!({ "iss": issuers[0]["issuer"], "aud": "6e74172b", "oid": "o1", "tid": "t1", "scp": "read pay" }),
            ["o1", "t1"],
        ),
        (json!({ "iss": issuers[1]["issuer"], "aud": "api://default", "scp": ["openid", "pay"] }), ["ann", "one"]),
        (
            json!({ "iss": issuers[2]["issuer"], "aud": ["account", AUDIENCE], "realm_access": { "roles": ["admin"] } }),
            ["ann", "one"],
        ),
    ];
    for (claims, caller) in cases {
        assert_eq!(gateway.modern(claims.clone()).call("getRates", json!({})).text(), "/rates", "{claims}");
        assert_eq!([gateway.state("subject"), gateway.state("tenant")], caller);
    }
    let for_another_issuers_audience = bearer(json!({ "iss": issuers[1]["issuer"], "aud": "6e74172b", "scp": "pay" }));
    assert_eq!(call_with(&gateway, &[("authorization", &for_another_issuers_audience)]).status, 401);
}

#[test]
fn an_api_key_is_an_identity_and_goes_no_further() {
    let key =
        json!({ "sha256": SHA256, "subject": "ci", "tenant": "two", "scopes": "read", "claims": { "team": "ops" } });
    let access = json!([{ "allow": "call", "scopes": "read", "claims": { "team": "ops" } }]);
    let more = json!({ "identity": { "api_keys": [key], "api_key_header": "X-API-Key" }, "access": access });
    let server = McpServer::modern("new");
    let gateway = Gateway::start(&transparent(more)).serving("t/notes", server.clone());

    for (header, value) in [("x-api-key", "test"), ("authorization", "Bearer test")] {
        let call = |value| Client::modern(&gateway).with_header(header, value).call("echo", json!({ "text": "hi" }));
        assert_eq!(call(value).text(), "hi");
        assert_eq!([gateway.state("subject"), gateway.state("tenant")], ["ci", "two"]);
        assert_eq!(call(&value.replace("test", SHA256)).status, 401, "the stored hash is no key");
    }
    assert!(server.seen().iter().all(|seen| seen.header("x-api-key").or(seen.header("authorization")).is_none()));
}

#[test]
fn an_earlier_filter_may_name_the_consumer_once() {
    let identity = json!({ "issuer": null, "jwks": null, "consumer_header": "X-Mse-Consumer" });
    let gateway = Gateway::start(&config(json!({ "identity": identity })));

    assert_eq!(call_with(&gateway, &[("x-mse-consumer", "billing")]).text(), "/rates");
    assert_eq!(gateway.state("subject"), "billing");
    assert_eq!(call_with(&gateway, &[]).status, 401);
    assert_eq!(call_with(&gateway, &[("x-mse-consumer", "admin"), ("x-mse-consumer", "billing")]).status, 400);
}

#[test]
fn a_session_belongs_to_its_caller_and_outlasts_a_token() {
    let server = McpServer::legacy("old");
    let gateway = Gateway::start(&transparent(json!({}))).serving("t/notes", server.clone());
    let client = gateway.client(LEGACY, json!({})).with_header("cookie", "sid=private");
    let call_as =
        |claims| gateway.send(client.call_request("whoami", json!({})).with_header("authorization", bearer(claims)));

    assert!(call_as(json!({ "jti": "renewed" })).text().contains("old"));
    assert_eq!([call_as(json!({ "sub": "bob" })).status, call_as(json!({ "org": "two" })).status], [404, 404]);
    let stream = Request::new("GET").with_header("mcp-protocol-version", LEGACY);
    assert_eq!(gateway.send(stream.with_header("mcp-session-id", client.session().unwrap())).status, 401);
    assert!(server.seen().iter().all(|seen| seen.header("authorization").or(seen.header("cookie")).is_none()));
}

#[test]
fn a_module_that_would_ignore_a_policy_does_not_start() {
    let start = |settings| host::Host::new(host::Config::default().filter(filter("guard", &settings))).is_ok();
    assert_eq!([start(json!({})), start(json!({ "policy": { "access": [] } }))], [true, false]);
}

#[test]
fn each_endpoint_has_its_own_metadata_and_audience() {
    let (read, write) = ("https://bank.test/read", "https://bank.test/write");
    let endpoints = json!({ "/read": { "resource": read }, "/write": { "resource": write, "scopes": ["pay"] } });
    let gateway = Gateway::start(&config(json!({ "endpoints": endpoints })));
    let list = |path: &str, audience: &str| {
        let client = gateway.modern(json!({ "aud": audience }));
        client.send(client.request("tools/list", json!({})).with_target(path))
    };

    assert_eq!(
        [list("/write", write).status, list("/write", AUDIENCE).status, list("/read", write).status],
        [200, 200, 401]
    );
    let refused = list("/write", read);
    let challenge = refused.header("www-authenticate").unwrap();
    assert!(challenge.contains("protected-resource/write\"") && challenge.contains("scope=\"pay\""), "{challenge}");
    let metadata = gateway.send(Request::new("GET").with_target("/.well-known/oauth-protected-resource/write")).json();
    assert_eq!((&metadata["resource"], &metadata["scopes_supported"]), (&json!(write), &json!(["pay"])));
}

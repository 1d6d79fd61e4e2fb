//! What `identity`, `access` and their kin may say, and what each host makes of them.

use std::collections::BTreeMap;
use std::path::Path;

use toolweir_compiler::{Diagnostic, Gateway, Host, Location, Project};

use crate::PETS;

const BACKEND: &str = "backends:\n  pets:\n    openapi: pets.yaml\n";
const IDENTITY: &str = "identity: {issuer: 'https://idp.test', audience: pets, jwks: keys.json, tenant: org}\n";

fn link(more: &str, host: Host) -> Result<Gateway, Diagnostic> {
    let files = [
        ("pets.yaml", PETS),
        ("keys.json", "\u{feff}{\"keys\": [{\"kty\": \"oct\", \"k\": \"c2VjcmV0\"}]}\r\n"),
        ("private.json", r#"{"keys": [{"kty": "RSA", "d": "x"}]}"#),
    ];
    let files = BTreeMap::from(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let text = format!("{BACKEND}{}", more.replace("IDENTITY", &format!("\n{IDENTITY}")));
    Project::load(Location::new("toolweir.yaml", Path::new("")), text.into(), None, &files)?.link(host)
}

#[test]
fn a_mistake_is_an_error_and_never_an_open_gateway() {
    let cases = [
        ("identity:", "`identity` has no value"),
        ("access:", "`access` has no value"),
        ("identity: {}", "`identity`: it needs `issuer`"),
        ("identity: {issuer: a, audience: b}", "`issuer` and `jwks` go together"),
        ("identity: {issuer: a, jwks: keys.json}", "needs a name and an `audience`"),
        ("identity: {issuer: a, audience: b, jwks: pets.yaml}", "is not a JSON key set"),
        ("identity: {issuer: a, audience: b, jwks: private.json}", "holds a private key"),
        ("identity: {api_keys: [{sha256: hunter2, subject: a}]}", "`sha256` takes 64 hex digits"),
        ("identity: {consumer_header: x-user}", "any client could set `consumer_header`"),
        ("access: [{tools: listPets}]", "access rule 1: it needs either `allow` or `deny`"),
        ("access: [{allow: call, deny: discover}]", "either `allow` or `deny`"),
        ("access: [{allow: call, tools: []}]", "the list is empty"),
        ("access: [{allow: call, tools: }]", "`tools` has no value"),
        ("identity: {issuer: a, audience: b, jwks: keys.json, tenant: ''}", "the name of a claim"),
        ("access: [{deny: call, tools: addPets}]", "`addPets` matches no tool; did you mean `addPet`?"),
        ("access: [{deny: call, backends: pet}]", "there is no backend `pet`"),
        ("access: [{allow: call, scopes: write}]", "need an `identity`"),
        ("access: [{allow: call, scopes: read write}]IDENTITY", "is not one scope"),
        ("access: [{allow: discover, when: 'true'}]", "`when` limits calls"),
        ("access: [{allow: call, when: 'args.a =='}]", "4:30: access rule 1: `when`: at character"),
        ("access: [{allow: call, when: 'arg.a == 1'}]", "there is no variable `arg`"),
        ("access: [{allow: call, when: 'args.a.endswith(\"x\")'}]", "there is no function `endswith`"),
        ("access: [{allow: call, when: 'args.a.matches(\"(\")'}]", "its pattern is wrong"),
        ("access: [{allow: call, when: 'args.a + 1'}]", "it must be true or false"),
        ("access: [{deny: call, tools: addPet, when: 'has(args.force)'}]", "has an argument `force`"),
        ("tools: {addPet: {rate: 10}}", "is not a `rate`"),
        ("tools: {addPet: {rate: 0/second}}", "is not a `rate`"),
        ("    credentials: callerIDENTITY", "`credentials: caller` may not pass it on"),
        ("    headers: {x-user: {claim: sub}}", "need an `identity`"),
        ("    headers: {authorization: {claim: sub}}IDENTITY", "is the gateway's to handle"),
        ("    forward: [Cookie]", "is the gateway's to handle"),
        ("    tenants: {a: {}}", "`tenants` needs an `identity` with a `tenant`"),
        ("    tenants: {a: {url: 'http://a/v2'}}IDENTITY", "tenant `a`: a REST service's address"),
        ("    tenants: {a: {credentials: {bearer: {env: A}}}, b: {}}IDENTITY", "tenant `b`: it needs `credentials`"),
        (
            "    tenants: {a: {credentials: {bearer: {env: A}}}, b: {credentials: {api_key: {env: B}}}}IDENTITY",
            "tenant `b`: its `credentials` must have the form",
        ),
    ];
    for (text, expected) in cases {
        let error = link(text, Host::Envoy).expect_err(text).to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
    }
}

#[test]
fn an_empty_list_of_rules_stays_a_list() {
    let settings = serde_json::json!(link("access: []", Host::Envoy).unwrap().settings);
    assert_eq!(settings["policy"]["access"], serde_json::json!([]));
}

#[test]
fn a_rate_has_a_unit_or_a_duration() {
    for (rate, period_ms) in [("5/second", 1000), ("5 / Minute", 60_000), ("5/15m", 900_000), ("5/day", 86_400_000)] {
        let settings =
            serde_json::json!(link(&format!("tools: {{addPet: {{rate: {rate}}}}}"), Host::Envoy).unwrap().settings);
        assert_eq!(
            settings["policy"]["tools"][0][1]["rate"],
            serde_json::json!({ "calls": 5, "period_ms": period_ms })
        );
    }
}

#[test]
fn a_control_plane_refuses_tracing_by_name() {
    let tracing = "tracing: {otlp: 'http://collector:4318'}";
    assert_eq!(link(tracing, Host::Envoy).unwrap().topology.tracing.unwrap().url, "http://collector:4318/v1/traces");
    for host in [Host::Higress, Host::Istio, Host::EnvoyGateway] {
        assert!(link(tracing, host).unwrap_err().to_string().contains("cannot honour `tracing`"), "{host}");
    }
}

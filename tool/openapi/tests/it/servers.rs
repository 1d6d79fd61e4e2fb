//! Where calls go, and which of them carry credentials.

use serde_json::{from_value, json};
use toolweir_openapi::Options;

use crate::{Api, assert_has, document, service};

#[test]
fn the_nearest_server_counts_and_the_config_overrides_it() {
    let text = "openapi: 3.1.0
servers: [ { url: 'https://{region}.api.test/{version}/', variables: { region: { default: eu }, version: { default: 1 } } } ]
paths:
  /a: { get: {} }
  /b: { servers: [ { url: 'http://files.test:81/f' } ], get: {}, put: { servers: [ { url: /up } ] } }";
    let targets = |options: Options| {
        let api = Api::with(&[("api.yaml", text)], &options);
        let target = |tool: usize| {
            format!("{} {}", api.origins[tool].as_deref().unwrap_or("?"), api.call_tool(tool, "{}").unwrap())
        };
        [0, 1, 2].map(target)
    };
    let at = |url: &str| Options { url: Some(url.into()), ..Options::default() };
    let with = |name: &str| Options { server_variables: [(name.into(), "us".into())].into(), ..Options::default() };

    assert_eq!(
        targets(Options::default()),
        ["https://eu.api.test GET /1/a", "http://files.test:81 GET /f/b", "https://eu.api.test PUT /up/b"]
    );
    assert_eq!(targets(with("region"))[0], "https://us.api.test GET /1/a");
    assert_eq!(targets(at("http://mock/")), ["http://mock GET /1/a", "http://mock GET /f/b", "http://mock PUT /up/b"]);
    assert_eq!(targets(at("http://mock/v9"))[0], "http://mock GET /v9/a");
    assert_has(&service(&[("api.yaml", text)], &with("regoin")).unwrap_err(), "`regoin`");
    assert_has(&service(&[("api.yaml", text)], &at("mock:80")).unwrap_err(), "`url` must look like");
}

#[test]
fn an_unusable_server_costs_only_its_own_tools() {
    for url in ["ws://a.test", "http://a.test:99999", "http://a.test:0", "http://a!b", "https://{x}.test"] {
        let api = Api::of(&format!(
            "openapi: 3.1.0\nservers: [ {{ url: 'http://[::1]' }} ]\npaths:\n  /a: {{ get: {{}} }}\n  /b: {{ get: {{ servers: [ {{ url: '{url}' }} ] }} }}"
        ));
        assert_eq!(api.names(), ["get_a"], "{url}");
        assert_has(&api.warnings[0], "api.yaml:5:27: `get_b` is left out");
    }
}

fn served_at(url: &str, paths: &str) -> String {
    document(paths, "") + &format!("servers: [ {{ url: '{url}' }} ]")
}

fn with_credentials(credentials: serde_json::Value) -> Options {
    Options { credentials: from_value(credentials).unwrap(), ..Options::default() }
}

#[test]
fn a_query_in_a_servers_url_is_sent_unless_the_call_has_its_own_value() {
    let text = served_at(
        "http://a.test/v1?v=1&key=YOURS&q=a%20b",
        "/a: { get: {} }, /b: { get: { parameters: [ { name: v, in: query, schema: { type: integer } } ] } }",
    );
    let api =
        Api::with(&[("api.yaml", &text)], &with_credentials(json!({ "api_key": { "env": "KEY", "query": "key" } })));
    assert_eq!((api.arguments().len(), api.warnings.len()), (0, 0));
    assert_eq!(api.call("{}").unwrap(), "GET /v1/a?v=1&q=a%20b&key=k3y");
    assert_eq!(api.call_tool(1, "{}").unwrap(), "GET /v1/b?v=1&q=a%20b&key=k3y");
    assert_eq!(api.call_tool(1, r#"{"v":2}"#).unwrap(), "GET /v1/b?v=2&q=a%20b&key=k3y");
}

#[test]
fn a_server_with_no_scheme_is_a_host_only_if_it_looks_like_one() {
    let cases = [
        ("a.test/v1", Some("https://a.test"), "/v1"),
        ("10.0.0.1", Some("https://10.0.0.1"), ""),
        ("v1.0", None, "/v1.0"),
        ("../x/../v2", None, "/v2"),
    ];
    for (url, origin, base) in cases {
        let api = Api::of(&served_at(url, "/a: { get: {} }"));
        assert_eq!((api.origins[0].as_deref(), api.call("{}").unwrap()), (origin, format!("GET {base}/a")));
    }
}

#[test]
fn a_public_operation_on_another_host_gets_no_credentials() {
    let elsewhere = "servers: [ { url: 'https://files.test' } ]";
    let paths =
        format!("/a: {{ get: {{ security: [] }}, put: {{ {elsewhere} }}, post: {{ {elsewhere}, security: [] }} }}");
    let api = Api::with(
        &[("api.yaml", &served_at("https://a.test", &paths))],
        &with_credentials(json!({ "bearer": { "env": "KEY" } })),
    );
    assert_eq!([0, 1, 2].map(|tool| api.call_tool(tool, "{}").unwrap().contains("k3y")), [true, true, false]);
}

#[test]
fn a_token_url_is_relative_to_the_server_and_never_to_the_document() {
    let text = served_at("https://a.test/v1", "/a: { get: { servers: [ { url: 'https://files.test' } ] } }");
    for written in ["/oauth/token", "oauth/token", "//a.test/oauth/token"] {
        let client = json!({ "client_id": { "env": "A" }, "client_secret": { "env": "B" }, "token_url": written });
        let service = service(&[("https://docs.test/api.yaml", &text)], &with_credentials(json!({ "oauth": client })));
        assert_eq!(service.unwrap().oauth.unwrap().url, "https://a.test/oauth/token");
    }
}

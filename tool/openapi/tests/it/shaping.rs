//! What a config changes: which tools there are, how they look, what they send, and with which credentials.

use std::time::Duration;

use serde_json::{Value, from_value, json};
use toolweir_openapi::{Effect, Options, Service};

use crate::{Api, assert_has, service};

const SHOP: &str = "
openapi: 3.1.0
servers: [ { url: 'https://shop.test' } ]
paths:
  /{tenant}/orders:
    parameters: [ { name: tenant, in: path, schema: { type: string } } ]
    post:
      operationId: addOrder
      tags: [orders]
      parameters: [ { name: key, in: query, schema: { type: string } } ]
      requestBody:
        content: { application/json: { schema: { properties: { qty: { type: integer }, via: { enum: [web, bot] } }, additionalProperties: true } } }
    delete: { operationId: dropOrders, tags: [orders, admin] }
  /health: { get: { operationId: health } }
components:
  securitySchemes:
    query: { type: apiKey, in: query, name: key }
    header: { type: apiKey, in: header, name: X-Key }
    machine: { type: oauth2, flows: { clientCredentials: { tokenUrl: /token } } }
";

fn compiled(options: &Options) -> Result<Service, String> {
    service(&[("shop.yaml", SHOP)], options)
}

fn shop(options: &Options) -> Api {
    Api::with(&[("shop.yaml", SHOP)], options)
}

/// `tools` is a list of pairs of a glob and its shaping.
fn shaping(tools: Value) -> Options {
    Options { tools: from_value(tools).unwrap(), ..Options::default() }
}

fn credentials(credentials: Value) -> Options {
    Options { credentials: from_value(credentials).unwrap(), ..Options::default() }
}

#[test]
fn operations_are_picked_by_name_tag_or_method() {
    let cases = [
        (json!({ "tags": ["orders"] }), json!({ "methods": ["delete"] }), "s_addOrder"),
        (json!({ "names": ["health", "s_drop*"] }), json!(null), "s_dropOrders s_health"),
        (json!(null), json!({ "tags": ["adm*"] }), "s_addOrder s_health"),
    ];
    for (include, exclude, expected) in cases {
        let (include, exclude) = (from_value(include).unwrap(), from_value(exclude).unwrap());
        let api = shop(&Options { include, exclude, prefix: "s_".into(), ..Options::default() });
        assert_eq!((api.names().join(" ").as_str(), api.warnings.len()), (expected, 0));
    }
    let excluding = |what| compiled(&Options { exclude: from_value(what).unwrap(), ..Options::default() });
    assert_has(&excluding(json!({ "tags": ["Admin"] })).unwrap_err(), "`Admin` under `exclude` matches no operation");
    assert_has(&excluding(json!({ "methods": ["patch", "delte"] })).unwrap_err(), "`delte` under `exclude`");
}

#[test]
fn an_exact_name_wins_over_a_glob() {
    let options = shaping(json!([
        ["addOrder", { "name": "buy", "description": "Buys.", "timeout": "2m", "keywords": ["purchase"] }],
        ["*Order*", { "timeout": "5s", "effect": "irreversible", "select": "id" }],
        ["other", {}],
    ]));
    let Service { tools, shaped, .. } = compiled(&options).unwrap();
    assert_eq!((tools[0].name.as_str(), tools[0].effect), ("buy", Effect::Irreversible));
    assert_eq!(
        [0, 1, 2].map(|tool| tools[tool].timeout),
        [Some(120), Some(5), None].map(|s| s.map(Duration::from_secs))
    );
    assert_has(&tools[0].definition, r#""description":"Buys.""#);
    assert_has(&tools[0].definition, r#""destructiveHint":true"#);
    assert_eq!((tools[0].plan.reply.select.as_deref(), &tools[0].keywords), (Some("id"), &vec!["purchase".to_owned()]));
    assert_eq!(shaped, ["*Order*", "addOrder"]);
}

#[test]
fn arguments_are_renamed_fixed_hidden_and_defaulted() {
    let api = shop(&shaping(json!([
        ["*", { "arguments": { "tenant": { "value": 42 } } }],
        ["addOrder", { "arguments": { "qty": { "name": "count", "default": 1 }, "via": { "value": "bot" }, "key": { "value": null } } }],
    ])));
    assert_eq!(api.input()["properties"], json!({ "count": { "type": "integer", "default": 1 } }));
    assert_eq!(
        api.call(r#"{"count":3}"#).unwrap(),
        "POST /42/orders\ncontent-type: application/json\n{\"qty\":3,\"via\":\"bot\"}"
    );
    assert_eq!(api.body("{}"), r#"{"qty":1,"via":"bot"}"#);
    assert!(api.call(r#"{"via":"web"}"#).is_err(), "an open body must not let a caller replace a fixed value");
}

#[test]
fn a_hidden_member_cannot_be_sent_through_an_open_body() {
    let api = shop(&shaping(json!([["addOrder", { "arguments": { "via": { "value": null } } }]])));
    assert_eq!(api.body(r#"{"tenant":"a","other":1}"#), r#"{"other":1}"#);
    assert!(api.call(r#"{"tenant":"a","via":"web"}"#).is_err());
}

#[test]
fn only_a_config_lets_a_path_value_keep_its_slashes() {
    let text = SHOP.replace("in: path,", "in: path, allowReserved: true,");
    let path = |options| Api::with(&[("shop.yaml", &text)], &options).call(r#"{"tenant":"a/b"}"#).unwrap();
    assert_eq!(path(Options::default()), "POST /a%2Fb/orders");
    assert_eq!(path(shaping(json!([["*", { "arguments": { "tenant": { "slashes": true } } }]]))), "POST /a/b/orders");
}

#[test]
fn templates_fill_the_request_without_letting_a_value_change_its_shape() {
    let api = shop(&shaping(json!([["addOrder", { "request": {
        "path": { "tenant": "{{env.USER}}" },
        "query": { "key": "id:{{ args.key }}" },
        "headers": { "X-Nonce": "{{uuid}}" },
        "body": r#"{"lines": [{"n": {{args.qty}}}], "note": "for {{args.key}}"}"#,
    }}]])));
    assert_eq!(api.arguments(), ["key", "qty"]);
    let expected = r#"POST /me/orders?key=id%3A%22%26
x-nonce: 00000000-0000-4000-8000-000000000000
content-type: application/json
{"lines": [{"n": 2}], "note": "for \"&"}"#;
    assert_eq!(api.call(r#"{"key":"\"&","qty":2}"#).unwrap(), expected);
}

#[test]
fn a_member_can_be_in_the_body_and_in_a_template() {
    let api = shop(&shaping(json!([["addOrder", { "request": { "headers": { "X-Qty": "n={{args.qty}}" } } }]])));
    let request = api.call(r#"{"tenant":"a","qty":2}"#).unwrap();
    assert_eq!(request, "POST /a/orders\nx-qty: n=2\ncontent-type: application/json\n{\"qty\":2}");
}

#[test]
fn shaping_that_does_not_fit_is_an_error() {
    let cases = [
        (json!({ "arguments": { "qyt": {} } }), "no argument `qyt`; its arguments are [tenant, key, qty, via]"),
        (json!({ "arguments": { "qty": { "name": "via" } } }), "two arguments would be named `via`"),
        (json!({ "arguments": { "qty": { "value": "many" } } }), "`qty` cannot be \"many\""),
        (json!({ "arguments": { "via": { "default": "fax" } } }), "`via` cannot be \"fax\""),
        (json!({ "arguments": { "tenant": { "value": null } } }), "part of the path"),
        (json!({ "name": "health" }), "the name `health` is taken"),
        (json!({ "name": "a b" }), "the name `a b`"),
        (json!({ "select": "!".repeat(2000) }), "more than the limit of 100"),
        (json!({ "select": "a[2::2147483647]" }), "a slice whose step"),
        (json!({ "select": "items[" }), "not a JMESPath expression"),
        (json!({ "select": "items[?lenght(a) > `1`]" }), "calls `lenght`"),
        (json!({ "request": { "headers": { "Host": "x" } } }), "cannot set `Host`"),
        (json!({ "request": { "query": { "q": "{{args.nope}}" } } }), "uses `nope`"),
        (json!({ "request": { "body": "{ {{args.qty}}: 1 }" } }), "not JSON"),
    ];
    for (change, expected) in cases {
        assert_has(&compiled(&shaping(json!([["addOrder", change]]))).unwrap_err(), expected);
    }
}

#[test]
fn what_a_glob_fixes_cannot_be_sent_under_another_name() {
    let text = crate::document(
        "/a: { get: { parameters: [ { name: org, in: query }, { name: org, in: cookie }, { name: ORG, in: header },
           { name: Cookie, in: header }, { name: f, in: query, style: deepObject }, { name: 'f[org]', in: query } ] } }",
        "",
    );
    let fixed = shaping(json!([["*", { "arguments": { "org": { "value": "a" }, "f[org]": { "value": "a" } } }]]));
    let api = Api::with(&[("api.yaml", &text)], &fixed);
    assert_eq!(api.arguments(), ["f"]);
    assert_eq!(api.call("{}").unwrap(), "GET /a?org=a&f%5Borg%5D=a\norg: a\ncookie: org=a");
    assert_has(&api.call(r#"{"f":{"org":"b"}}"#).unwrap_err(), "'f[org]' is the name of another parameter");
}

#[test]
fn credentials_go_where_the_schemes_say() {
    let (key, user) = (json!({ "env": "KEY" }), json!({ "env": "USER" }));
    let cases = [
        (json!({ "bearer": key }), "GET /health\nauthorization: Bearer k3y"),
        (json!({ "basic": { "username": user, "password": key } }), "GET /health\nauthorization: Basic bWU6azN5"),
        (json!({ "api_key": { "env": "KEY", "scheme": "query" } }), "GET /health?key=k3y"),
        (
            json!({ "api_keys": [{ "env": "KEY", "scheme": "header" }, { "env": "USER", "cookie": "u" }] }),
            "GET /health\nx-key: k3y\ncookie: u=me",
        ),
        (json!({ "oauth": { "client_id": user, "client_secret": key } }), "GET /health\nauthorization: Bearer t0ken"),
    ];
    for (given, expected) in cases {
        assert_eq!(shop(&credentials(given)).call_tool(2, "{}").unwrap(), expected);
    }
    let oauth = compiled(&credentials(json!({ "oauth": { "client_id": user, "client_secret": key } }))).unwrap().oauth;
    assert_eq!(oauth.unwrap().url, "https://shop.test/token");
}

#[test]
fn a_parameter_that_carries_the_credential_is_no_argument() {
    let api = shop(&credentials(json!({ "api_key": { "env": "KEY", "scheme": "query" } })));
    assert_eq!(api.arguments(), ["qty", "tenant", "via"]);
}

#[test]
fn credentials_with_no_clear_place_are_an_error() {
    let cases = [
        (json!({ "api_key": { "env": "KEY" } }), "`scheme` to one of `query`, `header`"),
        (json!({ "api_key": { "env": "KEY", "header": "a", "query": "b" } }), "only one of"),
        (json!({ "api_key": { "env": "KEY", "header": "Authorization" }, "bearer": { "env": "KEY" } }), "keep one"),
    ];
    for (given, expected) in cases {
        assert_has(&compiled(&credentials(given)).unwrap_err(), expected);
    }
}

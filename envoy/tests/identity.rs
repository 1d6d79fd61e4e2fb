//! Real tokens through Envoy's `jwt_authn`, a real client's login, and limits that hold across real workers.

use std::collections::BTreeMap;
use std::{fs, thread};

use serde_json::{Value, json};
use toolweir_testkit::net::tokens::{SECRET, bearer, identity, key_set, token};
use toolweir_testkit::net::{Endpoint, Served, Setup, free_address, toolweir};
use toolweir_testkit::{Answer, Client, Request, Rest};
use toolweir_toolchain::envoy;

use crate::examples::start_envoy;
use crate::support::{ENVOY_VERSIONS, PEERS, notes_config, serve_notes, stdout_of, with_notes};

/// The notes service at `url` behind [`identity`], with the keys of `more` added.
pub fn guarded(url: &str, more: Value) -> Setup {
    let mut config = notes_config(url);
    config["identity"] = identity();
    more.as_object().unwrap().iter().for_each(|(key, value)| config[key] = value.clone());
    with_notes(config).file("keys.json", key_set())
}

#[test]
fn only_a_token_that_its_issuer_signed_gets_in() {
    let (service, keys) = (serve_notes(), Served::start(Rest::always(Answer::json(200, &key_set()))));
    let mut identity = identity();
    identity["issuers"] = json!([{ "issuer": "https://second.test", "jwks": keys.url() + "/keys" }]);
    for on_version in ENVOY_VERSIONS {
        let gateway = on_version(guarded(&service.url(), json!({ "identity": identity }))).start();
        let call = gateway.modern().call_request("getNote", json!({}));
        let status = |authorization: String| {
            gateway.modern().send(call.clone().with_header("authorization", authorization)).status
        };
        let (good, forged) = (token(SECRET, json!({})), token(b"another key", json!({ "sub": "root" })));

        for claims in [json!({}), json!({ "iss": "https://second.test", "aud": ["other", "api://notes"] })] {
            assert_eq!(status(bearer(claims.clone())), 200, "{claims}");
        }
        assert_eq!(status(format!("bearer {good}")), 200);
        let before = service.seen().len();
        assert_eq!(status(format!("Bearer {forged}")), 401);
        assert_eq!(status(format!("Bearer {}.", forged.rsplit_once('.').unwrap().0)), 401, "no signature");
        assert_eq!(status(bearer(json!({ "nbf": 8_000_000_000_u64 }))), 401);
        assert_eq!(status(format!("Bearer {forged} Bearer {good}")), 400);
        let in_query = call.clone().with_target(&format!("/mcp?access_token={good}"));
        assert_eq!(gateway.modern().send(in_query.clone()).status, 401);
        assert_eq!(
            gateway.modern().send(in_query.with_header("authorization", format!("Bearer {forged}"))).status,
            401
        );
        assert_eq!(service.seen().len(), before);
    }
    assert!(service.seen().iter().all(|seen| seen.header("authorization").is_none()));
}

/// Registers any client and approves any login. The code that it issues is the scope that was asked for.
fn authorization_server(issuer: String) -> Rest {
    Rest::new(move |request: &Request| {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&request.body));
        let asked: BTreeMap<_, _> = pairs.collect();
        let answer = match path {
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": issuer,
                "authorization_endpoint": format!("{issuer}/authorize"),
                "token_endpoint": format!("{issuer}/token"),
                "registration_endpoint": format!("{issuer}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => json!({ "client_id": "client", "redirect_uris": request.json()["redirect_uris"] }),
            "/authorize" => {
                let back = format!("{}?code={}", asked["redirect_uri"], asked["scope"]);
                return Answer::empty(302).with_header("location", back);
            }
            "/token" => {
                let claims = json!({ "iss": issuer, "aud": asked["resource"], "scope": asked["code"] });
                json!({ "access_token": token(SECRET, claims), "token_type": "Bearer" })
            }
            "/keys" => key_set(),
            _ => return Answer::empty(404),
        };
        Answer::json(200, &answer)
    })
}

#[test]
fn an_official_client_logs_in_and_calls_a_tool() {
    let (service, at, listen) = (serve_notes(), free_address(), free_address());
    let issuer = Served::start_at(at, authorization_server(format!("http://{at}")));
    let identity =
        json!({ "issuer": issuer.url(), "audience": format!("http://{listen}/mcp"), "jwks": issuer.url() + "/keys" });
    let access = json!([{ "allow": ["discover", "call"], "scopes": "notes.read" }]);
    let gateway =
        guarded(&service.url(), json!({ "identity": identity, "access": access })).listening_at(listen).start();

    let printed = stdout_of(PEERS.script("typescript/client-oauth.ts").args([&gateway.url, "getNote"]));

    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["content"][0]["text"], "noted");
}

#[test]
fn a_rate_limit_is_exact_across_workers() {
    let service = serve_notes();
    let gateway = guarded(&service.url(), json!({ "tools": { "getNote": { "rate": "50/day" } } })).start();
    let client = || gateway.modern().with_header("authorization", &bearer(json!({})));

    let statuses: Vec<u16> = thread::scope(|scope| {
        let calls = || (0..10).map(|_| client().call("getNote", json!({})).status).collect::<Vec<_>>();
        [(); 8].map(|()| scope.spawn(calls)).into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });

    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert_eq!([count(200), count(429), service.seen().len()], [50, 30, 50]);
}

/// No rate-limit service runs here. Envoy's local limiter is given the same descriptors, to show what they hold.
#[test]
fn the_example_describes_caller_and_tool_to_a_rate_limit_service() {
    let (service, listen) = (serve_notes(), free_address());
    let setup = guarded(&service.url(), json!({ "listen": listen }));
    stdout_of(toolweir().args(["build", "toolweir.yaml", "--for", "envoy", "--out", "."]).current_dir(setup.folder()));
    let path = setup.folder().join("envoy.yaml");
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    let example = include_str!("../rate-limit-service.yaml").replace("8081", &free_address().port().to_string());
    let example: Value = serde_saphyr::from_str(&example).unwrap();
    let always = json!({ "runtime_key": "always", "default_value": { "numerator": 100 } });
    let bucket = |calls| json!({ "max_tokens": calls, "fill_interval": "3600s" });
    let entries = [("tenant", "one"), ("subject", "ann"), ("tool", "getNote")]
        .map(|(key, value)| json!({ "key": key, "value": value }));
    let local = json!({ "name": "local", "typed_config": {
        "@type": "type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit",
        "stat_prefix": "local", "filter_enabled": always, "filter_enforced": always, "token_bucket": bucket(100),
        "descriptors": [{ "entries": entries, "token_bucket": bucket(1) }],
    } });
    config["static_resources"]["clusters"].as_array_mut().unwrap().push(example["cluster"].clone());
    let manager = &mut config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"];
    manager["http_filters"].as_array_mut().unwrap().splice(2..2, [example["http_filter"].clone(), local]);
    manager["route_config"]["virtual_hosts"][0]["rate_limits"] = example["rate_limits"].clone();
    fs::write(&path, config.to_string()).unwrap();
    let _envoy = start_envoy(envoy::CURRENT, &path, listen);

    for (org, tool) in [("one", "getNote"), ("one", "getNote"), ("two", "getNote"), ("one", "echo")] {
        let client = Client::modern(Endpoint::new(&format!("http://{listen}/mcp")));
        client.with_header("authorization", &bearer(json!({ "org": org }))).call(tool, json!({}));
    }
    assert_eq!(service.seen().len(), 3);
}

#[test]
fn a_dry_run_says_which_rule_decides() {
    let access = json!([
        { "allow": "discover" },
        { "name": "own-words", "allow": "call", "tools": "echo", "scopes": "write", "when": "args.text == claims.sub" },
        { "deny": "call", "claims": { "org": "banned" } },
    ]);
    let setup = guarded("http://127.0.0.1:9", json!({ "access": access }));
    let cases = [
        (json!({ "sub": "ann", "scope": "write" }), "allowed by rule own-words\nPOST http://127.0.0.1:9/note\n"),
        (json!({ "sub": "bob", "scope": "write" }), "refused: the condition of rule own-words does not hold\n"),
        (json!({ "sub": "ann" }), "refused: rule own-words needs the scopes write\n"),
        (json!({ "sub": "ann", "scope": "write", "org": "banned" }), "refused: rule 3 denies it\n"),
        (json!({ "sub": "bob" }), "refused: no rule allows it\n"),
        (json!({ "sub": "ann", "aud": "other" }), "refused: the token is meant for another audience\n"),
    ];
    for (claims, expected) in cases {
        let arguments =
            ["call", "toolweir.yaml", "echo", r#"{"text":"ann"}"#, "--dry-run", "--as", &claims.to_string()];
        let output = toolweir().args(arguments).current_dir(setup.folder()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).starts_with(expected), "{claims}: {output:?}");
        assert_eq!(output.status.success(), expected.starts_with("allowed"));
    }
    let run = toolweir()
        .args(["run", "toolweir.yaml", "--host", "embedded", "--listen", "0"])
        .current_dir(setup.folder())
        .output();
    assert!(String::from_utf8_lossy(&run.unwrap().stderr).contains("`identity` with an `issuer` needs Envoy"));
}

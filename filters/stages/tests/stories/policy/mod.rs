//! Identity, access, backends by caller, rate limits and the trail, from a config as a user writes it.

mod access;
mod backends;
mod hiding;
mod identity;
mod links;
mod rate;
mod spelling;
mod tasks;
mod tokens;
mod trail;

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use toolweir_compiler::{Host, Location, Project};
use toolweir_host_test as host;
use toolweir_settings::names::{JWT_FILTER, ROUTE_HEADER};
use toolweir_testkit::{Answer, Client, KEY, LEGACY, Reply, Request, Rest, Service, Transport};

use crate::proxy::{Proxy, filter, reply_of, request_of};

const ISSUER: &str = "https://idp.test";
const AUDIENCE: &str = "https://bank.test/mcp";
/// The signature of a token that the stand-in for `jwt_authn` accepts.
const GOOD: &str = "good";

/// The service `bank`, with an identity, and `more` merged in.
fn config(more: Value) -> Value {
    let bank = json!({ "openapi": "bank.yaml", "url": "http://bank", "credentials": { "bearer": { "env": "BANK" } } });
    let identity = json!({ "issuer": ISSUER, "audience": AUDIENCE, "jwks": "keys.json", "tenant": "org" });
    let mut config = json!({ "name": "t", "backends": { "bank": bank }, "identity": identity });
    merge(&mut config, more);
    config
}

/// The MCP server `notes` in place of `bank`.
fn transparent(more: Value) -> Value {
    let mut config = config(more);
    merge(&mut config["backends"], json!({ "bank": null, "notes": { "mcp": "http://notes/rpc" } }));
    config
}

/// RFC 7386: `null` removes a key.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(members) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in members {
        match value {
            Value::Null => _ = target.as_object_mut().unwrap().remove(&key),
            value => merge(&mut target[key], value),
        }
    }
}

fn token(claims: Value, signature: &str) -> String {
    let mut all = json!({ "iss": ISSUER, "aud": AUDIENCE, "sub": "ann", "org": "one", "exp": 9_000_000_000_u64 });
    merge(&mut all, claims);
    format!("e30.{}.{signature}", URL_SAFE_NO_PAD.encode(all.to_string()))
}

struct Gateway {
    proxy: Proxy,
    /// Answers with the target that it was asked for.
    bank: Rest,
}

impl Gateway {
    /// Each variable holds its own name and `-secret`.
    fn start(config: &Value) -> Self {
        let files = [
            ("bank.yaml", include_str!("bank.yaml")),
            ("uploads.yaml", include_str!("uploads.yaml")),
            ("keys.json", r#"{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}"#),
        ];
        let files = BTreeMap::from(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
        let project =
            Project::load(Location::new("toolweir.yaml", Path::new("")), config.to_string().into(), None, &files);
        let linked = project.unwrap().link(Host::Istio).unwrap();
        let mut settings = json!(linked.settings);
        merge(&mut settings, json!({ "disabled": linked.topology.disabled }));
        merge(&mut settings, json!({ "host": null, "catalogue": STANDARD.encode(&linked.catalogue) }));

        let value = |name: &String| if name == "TOOLWEIR_KEY" { KEY.to_owned() } else { format!("{name}-secret") };
        let variables = linked.topology.variables.iter();
        let module = variables.fold(filter("gateway", &settings), |module, name| module.env(name, &value(name)));
        let mut proxy = host::Config::default().filter(module).workers(2);
        for route in &linked.topology.routes {
            let named = host::Route::new(&route.name, &route.action.cluster).when_header(ROUTE_HEADER, &route.name);
            proxy = proxy.route(named.remove_header(ROUTE_HEADER));
        }
        proxy = linked.topology.clusters.iter().fold(proxy, |proxy, cluster| proxy.cluster(&cluster.name));
        let bank = Rest::new(|request| match &*request.target {
            "/accounts/missing" => Answer::empty(404),
            "/accounts/broken" => Answer::empty(500),
            target => Answer::bytes(200, "text/plain", target),
        });
        let proxy = Proxy::from(host::Host::new(proxy.route(host::Route::not_found("other"))).unwrap());
        Self { proxy: proxy.serving("t/bank", bank.clone()), bank }
    }

    fn serving(self, cluster: &str, service: impl Service) -> Self {
        Self { proxy: self.proxy.serving(cluster, service), ..self }
    }

    fn client(&self, version: &str, claims: Value) -> Client<&Self> {
        Client::new(self, version).with_header("authorization", &format!("Bearer {}", token(claims, GOOD))).connect()
    }

    fn modern(&self, claims: Value) -> Client<&Self> {
        self.client(toolweir_testkit::MODERN, claims)
    }

    fn both_eras(&self, claims: Value) -> [Client<&Self>; 2] {
        [self.modern(claims.clone()), self.client(LEGACY, claims)]
    }

    /// The answers to these calls in one 2025-03-26 batch.
    fn batch(&self, calls: &[(&str, Value)]) -> Vec<Value> {
        let client = self.client("2025-03-26", json!({}));
        let message = |(tool, arguments): &(&str, Value)| client.call_request(tool, arguments.clone()).json();
        let reply = self.send(client.carrying(&calls.iter().map(message).collect()));
        serde_json::from_slice(&reply.body).unwrap()
    }

    fn state(&self, key: &str) -> String {
        let host = self.proxy.host();
        let state = host
            .exchanges()
            .last()
            .unwrap()
            .summary
            .as_ref()
            .unwrap()
            .filter_state
            .get(&format!("wasm.toolweir.{key}"))
            .cloned();
        String::from_utf8(state.unwrap_or_default()).unwrap()
    }

    /// What the last request left for the access log.
    fn line(&self) -> Value {
        serde_json::from_str(&format!("{{{}}}", self.state("trail"))).unwrap()
    }
}

impl Transport for Gateway {
    fn send(&self, request: Request) -> Reply {
        let mut sent = request_of(&request);
        sent.headers.set(":authority", "bank.test");
        if request.header("authorization").is_some_and(|token| token.ends_with(GOOD)) {
            sent = sent.with_metadata(JWT_FILTER, &json!({ "t": { "iss": ISSUER } }));
        }
        reply_of(&self.proxy.host().send(sent))
    }
}

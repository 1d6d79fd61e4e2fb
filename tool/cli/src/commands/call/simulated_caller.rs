//! Lets a dry run come from any caller. The module decides as it always does; only the verified token is simulated.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value, json};
use toolweir_compiler::{Gateway, Project};
use toolweir_host_test::{Exchange, Request};
use toolweir_policy::{ClaimNames, Issuer};
use toolweir_settings::names::{JWT_FILTER, state};

/// The end of the year 9999.
const NEVER: u64 = 253_402_300_799;

/// The claims of a token that the project's gateway would accept.
pub struct SimulatedCaller(Map<String, Value>);

impl SimulatedCaller {
    /// Adds the `iss`, `aud` and `exp` that `claims` leaves out.
    pub fn new(claims: &str, project: &mut Project) -> Result<Self> {
        let claims = serde_json::from_str(claims.trim_start_matches('\u{feff}'));
        let mut claims: Map<_, _> =
            claims.context(r#"--as takes a JSON object, such as '{"sub": "ann", "scope": "read"}'"#)?;
        let identity = project.policy.as_mut().and_then(|policy| policy.identity.as_mut());
        let issuers = &mut identity.context("--as needs a config with `identity`")?.issuers;
        if issuers.is_empty() {
            // The claims of an API key or a consumer, as a token would have them.
            let claims = ClaimNames { tenant: Some("tenant".into()), ..ClaimNames::default() };
            issuers.push(Issuer { issuer: "api-key".into(), audiences: vec!["toolweir".into()], claims });
        }
        let named = issuers.iter().find(|issuer| claims.get("iss").is_some_and(|name| *name == issuer.issuer));
        let issuer = named.unwrap_or(&issuers[0]);
        let subject = issuer.claims.subject.as_deref().unwrap_or("sub");
        ensure!(subject.contains('.') || claims.contains_key(subject), "--as needs the claim `{subject}`");
        for (name, usual) in [("iss", json!(issuer.issuer)), ("aud", json!(issuer.audiences)), ("exp", json!(NEVER))] {
            claims.entry(name).or_insert(usual);
        }
        if let Some(identity) = &mut project.config.identity {
            identity.value.consumer_header = None;
        }
        Ok(Self(claims))
    }

    /// The request as `jwt_authn` would leave it.
    pub fn authenticate(&self, request: Request, gateway: &Gateway) -> Request {
        let token = format!("Bearer e30.{}.", URL_SAFE_NO_PAD.encode(json!(self.0).to_string()));
        request
            .with_header("authorization", &token)
            .with_metadata(JWT_FILTER, &json!({ &gateway.topology.name: self.0 }))
    }
}

/// What the module told the access log of its decision, once the stream is over.
pub fn decision(exchange: &Exchange) -> Option<String> {
    let members = exchange.summary.as_ref()?.filter_state.get(&format!("wasm.{}", state::ACCESS_RECORD))?;
    let line: Value = serde_json::from_slice(&[b"{", &members[..], b"}"].concat()).ok()?;
    match (line["reason"].as_str(), line["rule"].as_str()) {
        (Some(reason), _) => Some(format!("refused: {reason}")),
        (None, rule) => rule.map(|rule| format!("allowed by rule {rule}")),
    }
}

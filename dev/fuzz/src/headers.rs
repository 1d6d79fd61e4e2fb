//! Lines of `name: value`: looking one up, base64 values, media types, origins, trace context and bearer tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use toolweir_mcp::{Headers, header_value, origin, trace};
use toolweir_policy::{Identity, Issuer};

use crate::{assert_json, fields, halves};

/// What follows `%%` is the payload of a bearer token.
pub fn check(input: &[u8]) {
    let (head, payload) = halves(input);
    let headers: Headers = fields(head).collect();
    for (name, value) in fields(head).take(8) {
        check_value(value);
        let Ok(name) = str::from_utf8(name).map(str::to_ascii_lowercase) else { continue };
        let namesakes = fields(head).filter(|(other, _)| other.eq_ignore_ascii_case(name.as_bytes()));
        assert!(headers.all(&name).eq(namesakes.map(|(_, value)| value.trim_ascii())));
    }

    let essence = headers.get("content-type").and_then(|value| value.split(|&byte| byte == b';').next());
    let is_json = essence.is_some_and(|essence| essence.trim_ascii().eq_ignore_ascii_case(b"application/json"));
    assert_eq!(headers.has_media_type("application/json"), is_json);

    if let Ok(Some(origin)) = origin::check(&headers, &["https://a.test".into(), "http://localhost:*".into()]) {
        let origin = origin.to_ascii_lowercase();
        let has_port =
            origin.strip_prefix("http://localhost:").is_some_and(|port| port.bytes().all(|b| b.is_ascii_digit()));
        assert!(has_port || origin == "https://a.test" || origin == "http://localhost", "{origin}");
    }

    check_caller(&headers, &[]);
    let token = format!("Bearer e30.{}.sig", URL_SAFE_NO_PAD.encode(payload));
    check_caller(&[("authorization", token)].into_iter().collect(), payload);
}

fn check_value(value: &[u8]) {
    let value = value.trim_ascii();
    if let Ok(decoded) = header_value::decode(value) {
        assert!(!header_value::is_verbatim(value, &decoded) || decoded.as_bytes() == value);
    }
    let Ok(text) = str::from_utf8(value) else { return };
    let encoded = header_value::encode(text);
    assert!(header_value::is_plain(&encoded));
    assert_eq!(header_value::decode(encoded.as_bytes()).unwrap(), text);
    assert!(!header_value::is_verbatim(value, text) || header_value::decode(value).unwrap() == text);
    if let Some(id) = trace::trace_id(text) {
        assert!(header_value::is_plain(text) && id.len() == 32 && u128::from_str_radix(id, 16).unwrap() != 0);
    }
}

fn check_caller(headers: &Headers, payload: &[u8]) {
    let issuer = Issuer { issuer: "idp".into(), audiences: vec!["https://a.test/mcp".into()], ..Issuer::default() };
    let identity = Identity { issuers: vec![issuer], ..Identity::default() };
    assert!(identity.authenticate(headers, 1000, || false).is_err());
    identity.metadata(headers, ["/mcp"]).inspect(|metadata| assert_json(metadata));
    match identity.authenticate(headers, 1000, || true) {
        Ok(caller) => {
            let Ok(claims) = serde_json::from_slice::<serde_json::Value>(payload) else { return };
            let says = |name: &str, text: &str| {
                claims[name] == text || claims[name].as_array().is_some_and(|all| all.iter().any(|one| one == text))
            };
            assert!(says("iss", "idp") && says("aud", "https://a.test/mcp") && claims["exp"].as_f64() > Some(1.0));
            assert!(claims["sub"].is_number() || claims["sub"] == caller.subject);
        }
        // Only a request for an endpoint is challenged.
        Err(_) if headers.text(":path").is_some_and(|path| path.split('?').next() != Some("/mcp")) => {}
        Err(rejection) => {
            let challenge = identity.challenge(headers, rejection);
            assert!(header_value::is_plain(&challenge) && !challenge.contains('\\'), "{challenge}");
            assert_eq!(challenge.matches('"').count(), 2 * challenge.matches("=\"").count(), "{challenge}");
        }
    }
}

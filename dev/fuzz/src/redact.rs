//! A secret, `%%`, and a text: the secret is gone from the text, and JSON stays JSON.

use toolweir_redact::{Floor, REDACTED, Secrets};

use crate::halves;

pub fn check(input: &[u8]) {
    let (secret, text) = halves(input);
    let (Ok(secret), Ok(text)) = (str::from_utf8(secret), str::from_utf8(text)) else { return };
    let secrets = Secrets::new([secret]);

    let hidden = secrets.hide(text, Floor::Error);
    let may_stay = secrets.is_empty() || secret.contains(['[', ']']) || REDACTED.contains(secret);
    assert!(may_stay || !hidden.contains(secret), "{hidden}");

    let hidden = secrets.hide_in_json(text, Floor::Error);
    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        crate::assert_json(&hidden);
        crate::assert_json(&secrets.hide_in_message(text));
    }
}

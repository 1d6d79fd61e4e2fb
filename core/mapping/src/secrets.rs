//! Reading secrets, and listing those to keep out of a result.

use toolweir_catalogue::{ArchivedCredential, ArchivedPiece, ArchivedPlan, Catalogue};
use toolweir_redact::Secrets;

use crate::Inputs;

/// Less the line end that a secret read from a file often has.
pub(crate) fn secret<'a>(inputs: &'a dyn Inputs, name: &str) -> Option<&'a str> {
    Some(inputs.secret(name)?.trim_end_matches(['\r', '\n']))
}

/// RFC 7617.
pub(crate) fn basic_token(username: &str, password: &str) -> String {
    base64_simd::STANDARD.encode_to_string([username, ":", password].concat())
}

/// What this very call sent. It is hidden even in data, such as the link to the next page.
#[inline]
pub(crate) fn sent<'a>(plan: &'a ArchivedPlan, inputs: &'a dyn Inputs) -> Secrets<'a> {
    let mut secrets = Secrets::new(plan.reply.secrets.iter().filter_map(|name| secret(inputs, name)));
    let text = |piece: &'a ArchivedPiece| match piece {
        ArchivedPiece::Literal(text) => text.as_str(),
        ArchivedPiece::Secret(name) => secret(inputs, name).unwrap_or_default(),
        _ => "",
    };
    for credential in plan.credentials.iter() {
        match credential {
            ArchivedCredential::Bearer(ArchivedPiece::OAuthToken) => {
                secrets.add(inputs.oauth_token().unwrap_or_default());
            }
            ArchivedCredential::Basic { username, password } => {
                secrets.add_basic(text(username), text(password), basic_token(text(username), text(password)));
            }
            _ => {}
        }
    }
    secrets
}

/// What the call sent, and every other variable of the catalogue. These are hidden in errors.
pub(crate) fn known<'a>(catalogue: Catalogue<'_>, plan: &'a ArchivedPlan, inputs: &'a dyn Inputs) -> Secrets<'a> {
    let mut secrets = sent(plan, inputs);
    for value in catalogue.secrets().filter_map(|name| secret(inputs, name)) {
        secrets.add(value);
    }
    secrets
}

//! Reading secrets, and keeping them out of results: services often repeat a bad key, or the whole URL.

use std::borrow::Cow;

use percent_encoding::utf8_percent_encode;
use toolweir_catalogue::{ArchivedCredential, ArchivedPiece, ArchivedPlan, Catalogue};
use toolweir_json::write_escaped;

use crate::Inputs;
use crate::request::UNRESERVED;

const REDACTED: &str = "[redacted]";
/// Hiding shorter text would garble a message and protect nothing.
const SHORTEST_HIDDEN: usize = 4;
/// In data, shorter text is as likely to be a word or a number that the caller needs.
const SHORTEST_HIDDEN_IN_DATA: usize = 12;

/// Less the line end that a secret read from a file often has.
pub(crate) fn secret<'a>(inputs: &'a dyn Inputs, name: &str) -> Option<&'a str> {
    Some(inputs.secret(name)?.trim_end_matches(['\r', '\n']))
}

/// RFC 7617.
pub(crate) fn basic_token(username: &str, password: &str) -> String {
    base64_simd::STANDARD.encode_to_string([username, ":", password].concat())
}

/// The secrets that a call may have sent.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(catalogue: Catalogue<'_>, plan: &ArchivedPlan, inputs: &dyn Inputs) -> Self {
        let text = |piece: &ArchivedPiece| match piece {
            ArchivedPiece::Literal(text) => Some(text.to_string()),
            ArchivedPiece::Secret(name) => secret(inputs, name).map(str::to_owned),
            _ => None,
        };
        let basic = plan.credentials.iter().filter_map(|credential| match credential {
            ArchivedCredential::Basic { username, password } => Some(basic_token(&text(username)?, &text(password)?)),
            _ => None,
        });
        let token = plan.needs_oauth_token().then(|| inputs.oauth_token()).flatten();
        let plain = catalogue.secrets().filter_map(|name| secret(inputs, name)).chain(token).map(str::to_owned);
        Self(basic.chain(plain).filter(|secret| secret.len() >= SHORTEST_HIDDEN).collect())
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        self.0.iter().for_each(|secret| hide(secret, &mut text));
        text
    }
}

/// Hides what this very call sent in the text of a successful reply, such as a key in the link to the next page.
#[inline]
pub(crate) fn redact_data(plan: &ArchivedPlan, inputs: &dyn Inputs, text: &mut Cow<'_, str>) {
    let mut hide = |secret: &str| {
        match secret {
            _ if secret.len() < SHORTEST_HIDDEN_IN_DATA => {}
            // Hiding it where it is a JSON number would leave no JSON.
            _ if secret.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-')) => {
                for before in ["=", "/", "\""] {
                    replace(text, &[before, secret].concat(), &[before, REDACTED].concat());
                }
            }
            _ => hide(secret, text),
        }
    };
    plan.reply.secrets.iter().filter_map(|name| secret(inputs, name)).for_each(&mut hide);
    for credential in plan.credentials.iter() {
        match credential {
            ArchivedCredential::Bearer(ArchivedPiece::OAuthToken) => hide(inputs.oauth_token().unwrap_or_default()),
            ArchivedCredential::Basic {
                username: ArchivedPiece::Secret(user),
                password: ArchivedPiece::Secret(password),
            } => {
                let [user, password] = [user, password].map(|name| secret(inputs, name).unwrap_or_default());
                hide(&basic_token(user, password));
                // A user's name is data, unless it is a key beside a password such as `X`.
                hide(if password.len() < SHORTEST_HIDDEN { user } else { password });
            }
            _ => {}
        }
    }
}

/// Replaces a secret, whether as it is, in a JSON string, in a URL, or in a URL inside a URL.
fn hide(secret: &str, text: &mut Cow<'_, str>) {
    // Every form has this stretch, so one search clears most texts.
    let stretches = secret.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    if memchr::memmem::find(text.as_bytes(), stretches.max_by_key(|one| one.len()).unwrap_or_default()).is_none() {
        return;
    }
    let mut in_json = String::new();
    write_escaped(&mut in_json, secret);
    let in_url = utf8_percent_encode(secret, UNRESERVED).to_string();
    for form in [&in_url.replace('%', "%25"), &in_url, &in_json.replace('/', "\\/"), &in_json, secret] {
        replace(text, form, REDACTED);
    }
}

fn replace(text: &mut Cow<'_, str>, from: &str, to: &str) {
    if text.contains(from) {
        *text = text.replace(from, to).into();
    }
}

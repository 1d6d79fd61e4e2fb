//! What the sealed tokens of all stages have in common.

use toolweir_seal::{Binding, Digest, Purpose};

use crate::request::Visit;

/// Ties a token to the caller, to `subject`, and to this gateway, since others may have the same key.
pub fn binding(visit: Visit<'_>, purpose: Purpose, subject: &[&[u8]]) -> Binding {
    let (gateway, caller) = (&visit.worker.settings.server.name, visit.caller().unwrap_or_default());
    Binding { purpose, owner: Digest::of(&[gateway.as_bytes(), &caller.0, &Digest::of(subject).0]) }
}

/// Names a token in the access log, where the token itself must not be.
pub fn fingerprint(token: &str) -> String {
    Digest::of(&[token.as_bytes()]).hex().split_off(16)
}

//! What the sealed tokens of all stages have in common.

use toolweir_seal::{Binding, Digest, Purpose, TokenError};

use crate::request::Visit;

/// Ties a token to the caller, to `subject`, and to this gateway, since others may have the same key.
pub fn binding(visit: Visit<'_>, purpose: Purpose, subject: &[&[u8]]) -> Binding {
    bound_to(owner(visit), visit, purpose, subject)
}

/// Calls `open` with the token's [`binding`]. A token that is tied to the request's cookies as well is also this
/// caller's: it was sealed while a backend got them, or by 0.1.0.
pub fn open(
    visit: Visit<'_>,
    purpose: Purpose,
    subject: &[&[u8]],
    open: impl Fn(Binding) -> Result<Vec<u8>, TokenError>,
) -> Result<Vec<u8>, TokenError> {
    let owner = owner(visit);
    let mut opened = open(bound_to(owner, visit, purpose, subject));
    for other in [with_cookies, |visit: Visit<'_>| visit.caller()] {
        if matches!(opened, Err(TokenError::Foreign)) && other(visit) != owner {
            opened = open(bound_to(other(visit), visit, purpose, subject));
        }
    }
    opened
}

/// Cookies beside a token count only if a backend gets them.
fn owner(visit: Visit<'_>) -> Option<Digest> {
    let cookies_count = visit.worker.settings.backends.iter().any(|backend| visit.cookies_for(backend).is_some());
    if cookies_count { with_cookies(visit) } else { visit.account() }
}

/// A balancer's cookies never count.
fn with_cookies(visit: Visit<'_>) -> Option<Digest> {
    let account = visit.account()?;
    let cookies = visit.own_cookies().filter(|_| visit.identity().is_none());
    Some(cookies.map_or(account, |cookies| Digest::of(&[&account.0, &cookies.0])))
}

fn bound_to(owner: Option<Digest>, visit: Visit<'_>, purpose: Purpose, subject: &[&[u8]]) -> Binding {
    let gateway = visit.worker.settings.server.name.as_bytes();
    Binding { purpose, owner: Digest::of(&[gateway, &owner.unwrap_or_default().0, &Digest::of(subject).0]) }
}

/// Names a token in the access log, where the token itself must not be.
pub fn fingerprint(token: &str) -> String {
    Digest::of(&[token.as_bytes()]).hex().split_off(16)
}

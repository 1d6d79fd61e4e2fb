//! What the sealed tokens of all stages have in common.

use toolweir_seal::{Binding, Digest, Purpose, TokenError};

use crate::context::HttpContext;

/// Ties a token to the caller, to `subject`, and to this gateway, since others may have the same key.
pub fn binding(context: HttpContext<'_>, purpose: Purpose, subject: &[&[u8]]) -> Binding {
    bound_to(owner(context), context, purpose, subject)
}

/// Calls `open` with the token's [`binding`]. A token that is tied to the request's cookies as well is also this
/// caller's: it was sealed while a backend got them, or by 0.1.0.
pub fn open(
    context: HttpContext<'_>,
    purpose: Purpose,
    subject: &[&[u8]],
    open: impl Fn(Binding) -> Result<Vec<u8>, TokenError>,
) -> Result<Vec<u8>, TokenError> {
    let owner = owner(context);
    let mut opened = open(bound_to(owner, context, purpose, subject));
    for other in [with_cookies, |context: HttpContext<'_>| context.caller()] {
        if matches!(opened, Err(TokenError::Foreign)) && other(context) != owner {
            opened = open(bound_to(other(context), context, purpose, subject));
        }
    }
    opened
}

/// Cookies beside a token count only if a backend gets them.
fn owner(context: HttpContext<'_>) -> Option<Digest> {
    let cookies_count = context.worker.settings.backends.iter().any(|backend| context.cookies_for(backend).is_some());
    if cookies_count { with_cookies(context) } else { context.account() }
}

/// A balancer's cookies never count.
fn with_cookies(context: HttpContext<'_>) -> Option<Digest> {
    let account = context.account()?;
    let cookies = context.own_cookies().filter(|_| context.identity().is_none());
    Some(cookies.map_or(account, |cookies| Digest::of(&[&account.0, &cookies.0])))
}

fn bound_to(owner: Option<Digest>, context: HttpContext<'_>, purpose: Purpose, subject: &[&[u8]]) -> Binding {
    let gateway = context.worker.settings.server.name.as_bytes();
    Binding { purpose, owner: Digest::of(&[gateway, &owner.unwrap_or_default().0, &Digest::of(subject).0]) }
}

/// Names a token in the access log, where the token itself must not be.
pub fn fingerprint(token: &str) -> String {
    Digest::of(&[token.as_bytes()]).hex().split_off(16)
}

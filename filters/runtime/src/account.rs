//! Who holds a key, a token or an allowance, where the request's cookies may change from one call to the next.
//!
//! Without `identity`, [`HttpContext::caller`] is a digest of `Authorization` and `Cookie`. Load balancers and bot filters
//! set a new cookie with each reply, which makes each request another caller.

use toolweir_mcp::transit;
use toolweir_seal::{Digest, Digester};
use toolweir_settings::{Backend, Credentials, Settings};

use crate::context::HttpContext;

impl HttpContext<'_> {
    /// Who is calling: the identity, or else the `Authorization`, or else the cookies that no balancer has set.
    pub fn account(self) -> Option<Digest> {
        match self.identity() {
            Some(caller) => Some(caller.digest()),
            None => self.digest_of("authorization").or_else(|| self.own_cookies()),
        }
    }

    /// Whether the request has neither an identity nor an `Authorization`.
    pub fn is_known_by_cookies(self) -> bool {
        self.identity().is_none() && self.headers().all("authorization").all(<[u8]>::is_empty)
    }

    /// The cookies that no balancer has set.
    pub fn own_cookies(self) -> Option<Digest> {
        let cookies: Vec<_> = transit::own_cookies(self.headers()).collect();
        (!cookies.is_empty()).then(|| Digest::of(&[b"cookies", &Digest::of(&cookies).0]))
    }

    /// The cookies, if `backend` gets them and so may tell users apart by them.
    pub fn cookies_for(self, backend: &Backend) -> Option<Digest> {
        gets_cookies(&self.worker.settings, backend).then(|| self.digest_of("cookie"))?
    }

    /// `None` for an authenticated caller, whose headers say nothing more about it and reach no backend.
    fn digest_of(self, name: &str) -> Option<Digest> {
        if self.identity().is_some() {
            return None;
        }
        let mut values = self.headers().all(name).filter(|value| !value.is_empty()).peekable();
        values.peek()?;
        let mut digest = Digester::default();
        for value in values {
            digest.add(name.as_bytes()).add(value);
        }
        Some(digest.finish())
    }
}

fn gets_cookies(settings: &Settings, backend: &Backend) -> bool {
    match &backend.credentials {
        Some(credentials) => matches!(credentials, Credentials::Caller),
        None => settings.sees_caller_by_default(backend),
    }
}

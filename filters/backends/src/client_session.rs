//! The session id that a legacy client holds: a sealed token, so any replica can serve it.

use toolweir_json::{object, scan_reply};
use toolweir_mcp::{Refusal, header};
use toolweir_runtime::{HttpContext, Sealer};
use toolweir_seal::{Binding, Purpose};

use crate::bridge::legacy_client::LegacyClient;
use crate::upstream::Session;

/// Long, because common clients do not initialize again by themselves after a 404.
const LIFETIME_MS: u64 = 30 * 24 * 3_600_000;

pub enum ClientSession {
    /// The server is legacy, and this is its session.
    Passed(Session),
    /// The server is modern, and must be told this on every request.
    Bridged(LegacyClient),
}

impl ClientSession {
    pub fn open(context: HttpContext<'_>, sealer: &Sealer) -> Result<Option<Self>, Refusal> {
        let Some(token) = context.headers().get(header::SESSION) else { return Ok(None) };
        let payload = sealer
            .open(context.worker, binding(context), token)
            .map_err(|error| Refusal::SessionNotFound(error.to_string()))?;
        let session = scan_reply(&payload, 1).ok().and_then(|document| {
            Session::read(document.root())
                .map(Self::Passed)
                .or_else(|| LegacyClient::read(document.root()).map(Self::Bridged))
        });
        session.map(Some).ok_or_else(|| Refusal::SessionNotFound("a newer gateway issued it".into()))
    }

    pub fn seal(&self, context: HttpContext<'_>, sealer: &Sealer) -> String {
        let payload = object(|out| match self {
            Self::Passed(session) => session.write(out),
            Self::Bridged(client) => client.write(out),
        });
        sealer.seal(context.worker, binding(context), LIFETIME_MS, payload.as_bytes())
    }
}

fn binding(context: HttpContext<'_>) -> Binding {
    Binding { purpose: Purpose::Session, owner: context.session_owner() }
}

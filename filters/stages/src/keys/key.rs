//! The idempotency key of a call: as the client gave it, and scoped to its caller and tool.

use toolweir_json::Value;
use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Refusal, method};
use toolweir_runtime::Request;
use toolweir_seal::Digest;

pub const META_KEY: &str = "toolweir/idempotencyKey";
const MAX_LENGTH: usize = 255;

pub struct Key {
    pub text: Vec<u8>,
    pub in_meta: bool,
}

impl Key {
    /// All that a call without a key pays.
    #[inline]
    pub fn is_on(request: &Request<'_>) -> bool {
        (request.context.headers().get(IDEMPOTENCY_KEY).is_some() || in_meta(request).is_some())
            && request.message.method == method::TOOLS_CALL
            && request.message.is_request()
    }

    pub fn of(request: &Request<'_>) -> Result<Option<Self>, Refusal> {
        let invalid = |rule: &str| Refusal::InvalidParams(format!("an idempotency key must {rule}"));
        let meta = in_meta(request).map(|key| key.as_str().ok_or_else(|| invalid("be a string"))).transpose()?;
        let mut given =
            request.context.headers().all(IDEMPOTENCY_KEY).map(unquoted).chain(meta.as_deref().map(str::as_bytes));
        let Some(text) = given.next() else { return Ok(None) };
        if given.any(|other| other != text) {
            return Err(invalid("be the same wherever the request gives it"));
        }
        if !(1..=MAX_LENGTH).contains(&text.len()) {
            return Err(invalid("be 1 to 255 bytes long"));
        }
        Ok(Some(Self { text: text.to_vec(), in_meta: meta.is_some() }))
    }
}

/// A key with the gateway, the caller and the tool that it is for.
#[derive(Clone, Copy)]
pub struct Scope {
    pub caller: Digest,
    whole: Digest,
}

impl Scope {
    pub fn new(request: &Request<'_>, caller: Digest, key: &Key) -> Result<Self, Refusal> {
        let gateway = &request.context.worker.settings.server.name;
        let tool = request.message.called_tool()?;
        let whole = Digest::of(&[gateway.as_bytes(), &caller.0, tool.as_bytes(), &key.text]);
        Ok(Self { caller, whole })
    }

    /// The ledger's entry for the first round, or for the rounds after it.
    pub fn entry(self, is_later: bool) -> Digest {
        self.digest(b"entry", &[is_later.into()])
    }

    pub fn digest(self, purpose: &[u8], part: &[u8]) -> Digest {
        Digest::of(&[purpose, &self.whole.0, part])
    }

    /// The backend's key for one round of the call. Many services take only a UUID.
    pub fn for_backend(self, round: Digest) -> String {
        uuid::Builder::from_random_bytes(self.digest(b"derived", &round.0).0).into_uuid().to_string()
    }
}

#[inline]
fn in_meta<'a>(request: &Request<'a>) -> Option<Value<'a>> {
    request.message.meta.other(META_KEY).filter(|key| !key.is_null())
}

/// The IETF's draft makes the header a quoted string, and most clients send it bare.
fn unquoted(header: &[u8]) -> &[u8] {
    header.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(header)
}

//! The token that a confirmation travels in. It opens only for the same caller, tool and arguments.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::Refusal;
use toolweir_seal::Purpose;

use super::State;
use crate::request::Request;
use crate::token::{self, fingerprint};

/// How long a person has to answer.
pub const LIFETIME_MS: u64 = 10 * 60_000;

#[derive(Debug, Clone)]
pub struct Ticket {
    /// Its entry in the ledger.
    pub serial: String,
    /// A digest of the identity of the ledger that issued it.
    pub ledger: String,
    /// A digest of the tool's definition and, for a REST tool, of the request that the call becomes.
    pub meaning: String,
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// A person was asked, and the answer must come with the ticket.
    Asked,
    /// The ticket alone confirms.
    Told,
    /// The call was confirmed, and its server has asked for input. This is the server's `requestState` as JSON.
    Resumed(Option<String>),
}

impl Ticket {
    pub fn open(state: &State, request: &Request<'_>) -> Result<Option<Self>, Refusal> {
        let Some(token) = request.message.param("requestState").map(Value::text) else { return Ok(None) };
        request.visit.trail().note("confirmation", &fingerprint(&token));
        let open = |binding| state.open(request, binding, &token);
        let payload = token::open(request.visit, Purpose::Confirmation, &[&request.action_digest().0], open);
        let payload = payload.map_err(|error| refused(&error.to_string()))?;
        let ticket = scan_reply(&payload, 1).ok().and_then(|document| Self::read(document.root()));
        ticket.map(Some).ok_or_else(|| refused("a newer gateway issued it"))
    }

    pub fn seal(&self, state: &State, request: &Request<'_>) -> String {
        let payload = object(|out| {
            out.string("serial", &self.serial).string("ledger", &self.ledger).string("meaning", &self.meaning);
            match &self.step {
                Step::Asked => out.string("step", "asked"),
                Step::Told => out.string("step", "told"),
                Step::Resumed(server) => {
                    out.string("step", "resumed").raw("server", server.as_deref().unwrap_or("null"))
                }
            };
        });
        let binding = token::binding(request.visit, Purpose::Confirmation, &[&request.action_digest().0]);
        let token = state.seal(request, binding, LIFETIME_MS, &payload);
        request.visit.trail().note("issued_confirmation", &fingerprint(&token));
        token
    }

    /// If it continues a call, the server's state for that.
    pub fn resumed(&self) -> Option<Option<&str>> {
        if let Step::Resumed(server) = &self.step { Some(server.as_deref()) } else { None }
    }

    fn read(payload: Value<'_>) -> Option<Self> {
        let text = |key| Some(payload.get(key)?.text().into_owned());
        let step = match text("step")?.as_str() {
            "asked" => Step::Asked,
            "told" => Step::Told,
            "resumed" => {
                Step::Resumed(payload.get("server").filter(|state| !state.is_null()).map(|state| state.raw().into()))
            }
            _ => return None,
        };
        Some(Self { serial: text("serial")?, ledger: text("ledger")?, meaning: text("meaning")?, step })
    }
}

pub fn refused(why: &str) -> Refusal {
    Refusal::InvalidParams(format!("the confirmation is refused, and this call did not run: {why}"))
}

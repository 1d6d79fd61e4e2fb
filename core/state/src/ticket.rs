//! What the token of a confirmation holds.

use toolweir_json::{object, scan_reply};

#[derive(Debug, Clone)]
pub struct Ticket {
    /// Its entry in the ledger.
    pub serial: String,
    /// A digest of the identity of the ledger that issued it.
    pub ledger: String,
    /// A digest of the tool's definition and, for a REST tool, of the request that the call becomes.
    pub subject: String,
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// A person was asked, and the answer must come with the ticket.
    Asked,
    /// The ticket alone confirms.
    Told,
    /// The call was confirmed, and its server has asked for input. This is the server's state for that, as JSON.
    Resumed(Option<String>),
}

impl Ticket {
    /// How long a person has to answer.
    pub const LIFETIME_MS: u64 = 10 * 60_000;

    /// If it continues a call, the server's state for that.
    pub fn resumed(&self) -> Option<Option<&str>> {
        if let Step::Resumed(server) = &self.step { Some(server.as_deref()) } else { None }
    }

    pub fn to_json(&self) -> String {
        object(|out| {
            out.string("serial", &self.serial).string("ledger", &self.ledger).string("meaning", &self.subject);
            match &self.step {
                Step::Asked => out.string("step", "asked"),
                Step::Told => out.string("step", "told"),
                Step::Resumed(server) => {
                    out.string("step", "resumed").raw("server", server.as_deref().unwrap_or("null"))
                }
            };
        })
    }

    pub fn from_json(json: &[u8]) -> Option<Self> {
        let document = scan_reply(json, 1).ok()?;
        let root = document.root();
        let text = |key| Some(root.get(key)?.text().into_owned());
        let step = match text("step")?.as_str() {
            "asked" => Step::Asked,
            "told" => Step::Told,
            "resumed" => {
                Step::Resumed(root.get("server").filter(|state| !state.is_null()).map(|state| state.raw().into()))
            }
            _ => return None,
        };
        Some(Self { serial: text("serial")?, ledger: text("ledger")?, subject: text("meaning")?, step })
    }
}

//! A legacy client's handshake with a modern server, and what the gateway keeps of it.

use toolweir_json::{Object, Value, scan_reply};
use toolweir_mcp::translate::for_server::{self, Client};
use toolweir_mcp::translate::{brief_info, for_legacy_client};
use toolweir_mcp::{Refusal, Version, header, method};
use toolweir_runtime::{BackendError, Conversation, Failure, HttpContext, Request, Response};
use toolweir_seal::Digest;

use crate::upstream::{AskedAs, Link};

/// Capabilities travel in a header, of which some clients return only 4,000 bytes.
const MAX_CAPABILITIES: usize = 1500;

/// What a legacy client said of itself in `initialize`. `capabilities` and `info` are JSON.
pub struct LegacyClient {
    pub version: Version,
    capabilities: String,
    info: String,
    /// See [`Conversation::account`].
    account: Option<String>,
}

impl LegacyClient {
    /// Reads an `initialize` request.
    pub fn greeted(request: &Request<'_>) -> Result<Self, Refusal> {
        let capabilities = for_server::capabilities_of_legacy_client(request.message.param("capabilities"));
        Ok(Self {
            version: request.negotiate()?,
            capabilities: if capabilities.len() > MAX_CAPABILITIES { "{}".into() } else { capabilities },
            info: brief_info(request.message.param("clientInfo")),
            account: request.context.account().map(Digest::hex),
        })
    }

    /// A request of this client's, with what it said in `initialize` filled in.
    pub fn request<'a>(&'a self, request: &Request<'a>) -> Request<'a> {
        let version =
            if request.context.headers().get(header::VERSION).is_none() { self.version } else { request.version };
        Request {
            version,
            client: self.as_modern(),
            conversation: self.conversation(request.context),
            ..request.clone()
        }
    }

    pub fn conversation<'a>(&'a self, context: HttpContext<'a>) -> Option<Conversation<'a>> {
        Some(Conversation { session_id: context.headers().get(header::SESSION)?, account: self.account.as_deref() })
    }

    pub fn write(&self, out: &mut Object<'_>) {
        out.string("version", self.version.as_str()).raw("capabilities", &self.capabilities).raw("client", &self.info);
        if let Some(account) = &self.account {
            out.string("account", account);
        }
    }

    pub fn read(object: Value<'_>) -> Option<Self> {
        Some(Self {
            version: Version::parse(object.get("version")?.text().as_bytes())?,
            capabilities: object.get("capabilities")?.raw().to_owned(),
            info: object.get("client")?.raw().to_owned(),
            account: object.get("account").map(|account| account.text().into_owned()),
        })
    }

    fn as_modern(&self) -> Client<'_> {
        Client { capabilities: &self.capabilities, info: Some(&self.info) }
    }
}

pub async fn initialize(link: &Link<'_>, request: &Request<'_>) -> Result<(LegacyClient, Response), Failure> {
    let client = LegacyClient::greeted(request)?;
    let discovered = link.ask(AskedAs::Modern(client.as_modern()), method::DISCOVER, &|_| {}).await;
    let discovered = discovered.map_err(|cause| link.unsent(cause))?;
    let document = scan_reply(discovered.as_bytes(), 3).map_err(|_| link.unsent(BackendError::NotMcp))?;
    let answer = for_legacy_client::initialize(request.id(), client.version, document.root());
    Ok((client, Response::json(200, answer)))
}

//! Questions that the gateway asks a server on its own account, by callout.

use toolweir_json::{Object, Value, quoted, scan_reply};
use toolweir_mcp::translate::Error;
use toolweir_mcp::translate::for_server::{self, Client};
use toolweir_mcp::{Caching, Era, Field, Version, header, header_value, next_cursor, rpc};
use toolweir_runtime::{BackendError, Outgoing, SendError, field};
use toolweir_settings::names::AFFINITY_HEADER;

use super::link::{Link, Session};
use super::read::{each_message, no_room, scan_event};

const MAX_PAGES: usize = 1000;
/// Of all pages together.
const MAX_LIST_BYTES: usize = 64 << 20;
/// A legacy server cannot say how long its lists hold.
const LEGACY_CACHING: Caching = Caching { ttl_ms: 60_000, public: false };
const MAX_TTL_MS: u64 = 24 * 3_600_000;

/// In whose name, and so in which era, a question is asked.
#[derive(Clone, Copy)]
pub enum AskedAs<'a> {
    Modern(Client<'a>),
    Legacy(&'a Session),
}

impl Link<'_> {
    /// The result, as JSON.
    pub async fn ask(
        &self,
        asked_as: AskedAs<'_>,
        method: &str,
        params: &dyn Fn(&mut Object<'_>),
    ) -> Result<String, BackendError> {
        let body = rpc::request(Some(&self.new_id()), method, |out| {
            params(out);
            if let AskedAs::Modern(client) = asked_as {
                out.object("_meta", |meta| client.write_meta(meta));
            }
        });
        let headers = match asked_as {
            AskedAs::Modern(_) => vec![field(header::VERSION, Version::MODERN.as_str()), field(header::METHOD, method)],
            AskedAs::Legacy(session) => session.headers(),
        };
        Ok(self.exchange(headers, &body).await?.0)
    }

    /// Shows `each` the items under `key` on every page of a list. A server that lacks the method has none.
    ///
    /// The list may be kept as the strictest of its pages says.
    pub async fn list(
        &self,
        asked_as: AskedAs<'_>,
        method: &str,
        key: &str,
        each: &mut dyn FnMut(Value<'_>),
    ) -> Result<Caching, BackendError> {
        let mut caching = Caching { ttl_ms: MAX_TTL_MS, public: true };
        let mut cursor = None::<String>;
        let mut bytes = 0;
        for _ in 0..MAX_PAGES {
            let params = |params: &mut Object<'_>| {
                if let Some(cursor) = &cursor {
                    params.raw("cursor", cursor);
                }
            };
            let page = match self.ask(asked_as, method, &params).await {
                Err(BackendError::Rpc { code: rpc::code::METHOD_NOT_FOUND, .. }) if cursor.is_none() => {
                    return Ok(LEGACY_CACHING);
                }
                page => page?,
            };
            bytes += page.len();
            if bytes > MAX_LIST_BYTES {
                return Err(SendError::TooLarge(MAX_LIST_BYTES).into());
            } else if !self.context.worker.has_room(bytes) {
                return Err(no_room());
            }
            let document = scan_reply(page.as_bytes(), usize::MAX).map_err(|_| BackendError::NotMcp)?;
            let page = document.root();
            caching = caching.and(self.caching(page));
            for item in page.get(key).into_iter().flat_map(Value::items) {
                each(item);
            }
            let next = next_cursor(page);
            if next.is_none() {
                return Ok(caching);
            }
            if std::mem::replace(&mut cursor, next) == cursor {
                break;
            }
        }
        Err(BackendError::Other(format!("gave a {method} that does not end")))
    }

    /// How a result says that it may be kept.
    pub fn caching(&self, result: Value<'_>) -> Caching {
        let default_ttl_ms = if self.era == Era::Legacy { LEGACY_CACHING.ttl_ms } else { 0 };
        Caching::of(result, default_ttl_ms).and(Caching { ttl_ms: MAX_TTL_MS, public: !self.has_tenants })
    }

    /// Sends `initialize`, and returns the new session with the result as JSON.
    pub async fn initialize(&self, client: Client<'_>) -> Result<(Session, String), BackendError> {
        let affinity = self.context.worker.unique();
        let body = for_server::initialize(&self.new_id(), client);
        let (hello, id) = self.exchange(vec![field(AFFINITY_HEADER, &affinity)], &body).await?;
        let document = scan_reply(hello.as_bytes(), 1).map_err(|_| BackendError::NotMcp)?;
        let version =
            document.root().get("protocolVersion").and_then(|version| Version::parse(version.text().as_bytes()));
        let version = version.filter(|version| version.has_sessions()).ok_or(BackendError::NotMcp)?;
        Ok((Session { id, affinity, version }, hello))
    }

    /// Sends a notification or a response, and waits until the server has accepted it.
    pub async fn tell(&self, session: &Session, message: &str) -> Result<(), BackendError> {
        self.deliver(&self.aside("POST", session.headers(), message.as_bytes())).await
    }

    /// Makes a callout whose reply says only whether it was accepted.
    pub async fn deliver(&self, request: &Outgoing<'_>) -> Result<(), BackendError> {
        let mut reply = self.context.exchange.call(request).await?;
        let body = self.body_of(&mut reply).await?;
        if reply.status < 300 { Ok(()) } else { Err(self.error_of(reply.status, reply.headers(), &body)) }
    }

    pub fn tell_and_forget(&self, session: &Session, message: &str) {
        self.context.exchange.call_and_forget(&self.aside("POST", session.headers(), message.as_bytes()));
    }

    pub fn close(&self, session: &Session) {
        if session.id.is_some() {
            self.context.exchange.call_and_forget(&self.aside("DELETE", session.headers(), b""));
        }
    }

    /// A request id, as JSON, that nothing else in any session has.
    pub fn new_id(&self) -> String {
        quoted(&self.context.worker.unique())
    }

    /// The result of a request, and the session id that came with it.
    async fn exchange(&self, headers: Vec<Field<'_>>, body: &str) -> Result<(String, Option<String>), BackendError> {
        let reply = self.context.exchange.call(&self.aside("POST", headers, body.as_bytes())).await?;
        let session = reply.headers().text(header::SESSION).filter(|id| header_value::is_plain(id)).map(str::to_owned);
        let status = reply.status;
        let mut events = self.read(reply).await?;
        loop {
            let event = events.next().await?;
            let document = scan_event(&event, 2)?;
            for message in each_message(document.root()).filter(|message| message.get("jsonrpc").is_some()) {
                if let Some(result) = message.get("result") {
                    return Ok((result.raw().to_owned(), session));
                }
                if let Some(error) = message.get("error") {
                    return Err(BackendError::rpc(status, Error(error)));
                }
            }
        }
    }
}

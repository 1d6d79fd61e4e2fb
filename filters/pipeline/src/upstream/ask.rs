//! Questions that the gateway asks a server on its own account, by callout.

use toolweir_json::{Object, Value, quoted, scan_reply};
use toolweir_mcp::translate::Error;
use toolweir_mcp::translate::for_server::{self, Client};
use toolweir_mcp::{Era, Field, Version, header, header_value, rpc};
use toolweir_settings::names::AFFINITY_HEADER;

use super::{Caching, Link, Session, each_message, scan_event};
use crate::answer::Fault;
use crate::runtime::{Outgoing, SendError, field};
use crate::tailor::Tailor;

const MAX_PAGES: usize = 1000;
/// Of all pages together.
const MAX_LIST_BYTES: usize = 64 << 20;
/// A legacy server cannot say how long its lists hold.
const UNSAID: Caching = Caching { ttl_ms: 60_000, public: false };
const MAX_TTL_MS: u64 = 24 * 3_600_000;

/// In whose name, and so in which era, a question is asked.
#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    Modern(Client<'a>),
    Legacy(&'a Session),
}

impl Link<'_> {
    /// The result, as JSON.
    pub async fn ask(
        &self,
        dialect: Dialect<'_>,
        method: &str,
        params: &dyn Fn(&mut Object<'_>),
    ) -> Result<String, Fault> {
        let body = rpc::request(Some(&self.new_id()), method, |out| {
            params(out);
            if let Dialect::Modern(client) = dialect {
                out.object("_meta", |meta| client.write_meta(meta));
            }
        });
        let headers = match dialect {
            Dialect::Modern(_) => vec![field(header::VERSION, Version::MODERN.as_str()), field(header::METHOD, method)],
            Dialect::Legacy(session) => session.headers(),
        };
        Ok(self.exchange(headers, &body).await?.0)
    }

    /// Shows `each` the items under `key` on every page of a list. A server that lacks the method has none.
    ///
    /// The list may be kept as the strictest of its pages says.
    pub async fn list(
        &self,
        dialect: Dialect<'_>,
        method: &str,
        key: &str,
        each: &mut dyn FnMut(Value<'_>),
    ) -> Result<Caching, Fault> {
        let mut caching = Caching { ttl_ms: MAX_TTL_MS, public: true };
        let (mut cursor, mut bytes) = (None::<String>, 0);
        for _ in 0..MAX_PAGES {
            let page = match self
                .ask(dialect, method, &|params| cursor.iter().for_each(|at| _ = params.raw("cursor", at)))
                .await
            {
                Err(Fault::Rpc { code: rpc::code::METHOD_NOT_FOUND, .. }) if cursor.is_none() => return Ok(UNSAID),
                page => page?,
            };
            bytes += page.len();
            if bytes > MAX_LIST_BYTES {
                return Err(SendError::TooLarge(MAX_LIST_BYTES).into());
            } else if !self.visit.worker.has_room(bytes) {
                return Err(Fault::no_room());
            }
            let document = scan_reply(page.as_bytes(), usize::MAX).map_err(|_| Fault::NotMcp)?;
            let page = document.root();
            let allowed = self.caching(page);
            caching = Caching { ttl_ms: caching.ttl_ms.min(allowed.ttl_ms), public: caching.public && allowed.public };
            page.get(key).into_iter().flat_map(Value::items).for_each(&mut *each);
            let next = page.get("nextCursor").filter(|next| !next.is_null()).map(|next| next.raw().to_owned());
            if next.is_none() {
                return Ok(caching);
            }
            if std::mem::replace(&mut cursor, next) == cursor {
                break;
            }
        }
        Err(Fault::Other(format!("gave a {method} that does not end")))
    }

    /// How a result says that it may be kept.
    pub fn caching(&self, result: Value<'_>) -> Caching {
        let unsaid = if self.era == Era::Legacy { UNSAID.ttl_ms } else { 0 };
        let ttl_ms = result.get("ttlMs").and_then(Value::as_i64).map_or(unsaid, |ttl| ttl.try_into().unwrap_or(0));
        Caching {
            ttl_ms: ttl_ms.min(MAX_TTL_MS),
            public: result.get("cacheScope").is_some_and(|scope| scope.is_text("public"))
                && !Tailor::has_tenants(self.visit, self.name),
        }
    }

    /// Sends `initialize`, and returns the new session with the result as JSON.
    pub async fn initialize(&self, client: Client<'_>) -> Result<(Session, String), Fault> {
        let affinity = self.visit.worker.unique();
        let body = for_server::initialize(&self.new_id(), client);
        let (hello, id) = self.exchange(vec![field(AFFINITY_HEADER, &affinity)], &body).await?;
        let document = scan_reply(hello.as_bytes(), 1).map_err(|_| Fault::NotMcp)?;
        let version =
            document.root().get("protocolVersion").and_then(|version| Version::parse(version.text().as_bytes()));
        let version = version.filter(|version| *version != Version::MODERN).ok_or(Fault::NotMcp)?;
        Ok((Session { id, affinity, version }, hello))
    }

    /// Sends a notification or a response, and waits until the server has accepted it.
    pub async fn tell(&self, session: &Session, message: &str) -> Result<(), Fault> {
        self.deliver(&self.aside("POST", session.headers(), message.as_bytes())).await
    }

    /// Makes a callout whose reply says only whether it was accepted.
    pub async fn deliver(&self, request: &Outgoing<'_>) -> Result<(), Fault> {
        let mut reply = self.visit.exchange.call(request).await?;
        let body = self.body_of(&mut reply).await?;
        if reply.status < 300 { Ok(()) } else { Err(self.fault(reply.status, reply.headers(), &body)) }
    }

    pub fn tell_and_forget(&self, session: &Session, message: &str) {
        self.visit.exchange.call_and_forget(&self.aside("POST", session.headers(), message.as_bytes()));
    }

    pub fn close(&self, session: &Session) {
        if session.id.is_some() {
            self.visit.exchange.call_and_forget(&self.aside("DELETE", session.headers(), b""));
        }
    }

    /// A request id, as JSON, that nothing else in any session has.
    pub fn new_id(&self) -> String {
        quoted(&self.visit.worker.unique())
    }

    /// The result of a request, and the session id that came with it.
    async fn exchange(&self, headers: Vec<Field<'_>>, body: &str) -> Result<(String, Option<String>), Fault> {
        let reply = self.visit.exchange.call(&self.aside("POST", headers, body.as_bytes())).await?;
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
                    return Err(Fault::rpc(status, Error(error)));
                }
            }
        }
    }
}

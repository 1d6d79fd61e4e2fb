//! The use of one session for one request.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::brief_info;
use toolweir_mcp::translate::for_modern_client::severity;
use toolweir_mcp::{Roles, method, rpc};
use toolweir_runtime::{BackendError, Failure, Request};
use toolweir_seal::Digest;

use super::store::Record;
use super::table::{Entry, Slot};
use crate::upstream::ask::AskedAs;
use crate::upstream::link::{Link, Session};

const TOUCH_MS: u64 = 60_000;
const MAX_CLOSING_BYTES: usize = 8 << 10;

/// It must be given back with [`Lease::release`].
pub struct Lease {
    pub session: Session,
    /// The server's name and version, as JSON.
    pub server_info: String,
    /// The least severe log level that the server sends; `None` if it has no logging.
    logs_from: Option<usize>,
    place: Option<Place>,
    /// See [`Entry::record`].
    pub(super) record: Vec<u8>,
    /// It was opened for an earlier request, so the server may have forgotten it.
    pub reused: bool,
    /// Nobody else knows it, and nothing waits in it.
    pub closes: bool,
}

/// Where the table has it.
struct Place {
    slot: u32,
    id: Digest,
    used_ms: u64,
}

impl Lease {
    /// A session that a sealed token named.
    pub fn resumed(session: Session, server_info: String, closes: bool) -> Self {
        Self { session, server_info, logs_from: None, place: None, record: Vec::new(), reused: true, closes }
    }

    /// Opens a session of the request's own, and returns it with the result of `initialize`.
    pub async fn open(link: &Link<'_>, request: &Request<'_>) -> Result<(Self, String), Failure> {
        let (session, hello) = link.initialize(request.client).await.map_err(|cause| link.unsent(cause))?;
        if let Err(cause) = link.tell(&session, &rpc::request(None, method::INITIALIZED, |_| {})).await {
            link.close(&session);
            return Err(link.unsent(cause));
        }
        let document = scan_reply(hello.as_bytes(), 2).map_err(|_| link.unsent(BackendError::NotMcp))?;
        let logs_from = document.root().path(&["capabilities", "logging"]).map(|_| usize::MAX);
        let server_info = brief_info(document.root().get("serverInfo"));
        Ok((Self { logs_from, reused: false, ..Self::resumed(session, server_info, true) }, hello))
    }

    pub fn release(self, link: &Link<'_>) {
        if self.closes {
            link.close(&self.session);
        }
    }

    /// Has the server send logs from `level` on, unless it does already.
    pub async fn enable_logs(&mut self, link: &Link<'_>, level: Value<'_>) -> Result<(), Failure> {
        let Some(wanted) = severity(level).filter(|wanted| self.logs_from.is_some_and(|sent| *wanted < sent)) else {
            return Ok(());
        };
        match link
            .ask(AskedAs::Legacy(&self.session), method::SET_LEVEL, &|params| _ = params.raw("level", level.raw()))
            .await
        {
            Ok(_) | Err(BackendError::Rpc { status: 200, .. }) => self.logs_from = Some(wanted),
            Err(cause) => return Err(link.unsent(cause)),
        }
        self.save(link);
        Ok(())
    }

    /// Keeps a session that is in use from looking idle, and says whether that was due.
    pub fn touch(&mut self, link: &Link<'_>) -> bool {
        let is_due = self.place.as_ref().is_some_and(|place| link.context.worker.now_ms() > place.used_ms + TOUCH_MS);
        if is_due {
            self.save(link);
        }
        is_due
    }

    fn save(&mut self, link: &Link<'_>) {
        let Some(place) = &mut self.place else { return };
        place.used_ms = link.context.worker.now_ms();
        let id = place.id;
        self.rewrite(link, Some(&self.entry(link, id)));
    }

    /// Writes this lease's slot, if its session is still the one there.
    pub(super) fn rewrite(&self, link: &Link<'_>, entry: Option<&Entry>) {
        let Some(place) = &self.place else { return };
        let host = &*link.context.worker.io.host;
        let slot = Slot::read(host, place.slot);
        if Self::in_slot(&slot).is_some_and(|kept| kept.session == self.session) {
            slot.replace(host, entry);
        }
    }

    pub(super) fn placed(self, slot: u32, entry: &Entry) -> Self {
        Self { place: Some(Place { slot, id: entry.id, used_ms: entry.used_ms }), closes: false, ..self }
    }

    pub(super) fn in_slot(slot: &Slot) -> Option<Self> {
        let entry = slot.entry.as_ref()?;
        Some(Self::from_json(&entry.session, entry.record.clone())?.placed(slot.number, entry))
    }

    pub(super) fn in_record(record: Record) -> Option<Self> {
        Self::from_json(&record.session, record.sealed)
    }

    fn from_json(json: &[u8], record: Vec<u8>) -> Option<Self> {
        let document = scan_reply(json, 1).ok()?;
        let root = document.root();
        let logs_from = root.get("logs").and_then(|level| level.as_i64()?.try_into().ok());
        let server_info = root.get("server")?.raw().to_owned();
        Some(Self { logs_from, record, ..Self::resumed(Session::read(root)?, server_info, false) })
    }

    pub(super) fn to_json(&self) -> Vec<u8> {
        let json = object(|out| {
            self.session.write(out);
            out.raw("server", &self.server_info);
            if let Some(level) = self.logs_from {
                out.raw("logs", &level.min(8).to_string());
            }
        });
        json.into_bytes()
    }

    pub(super) fn entry(&self, link: &Link<'_>, id: Digest) -> Entry {
        // Only the credentials that opened a session can close it, and they are gone with this request.
        let closing = [Roles::CREDENTIAL | Roles::UNREAD, Roles::empty()].into_iter().find_map(|kept| {
            self.session.id.as_ref()?;
            let mut request = link.aside("DELETE", self.session.headers(), b"");
            request.keep &= kept;
            let closing = Entry::closing_request(&link.pool.cluster, &link.context.exchange.callout_headers(&request));
            (closing.len() <= MAX_CLOSING_BYTES).then_some(closing)
        });
        Entry {
            id,
            used_ms: link.context.worker.now_ms(),
            session: self.to_json(),
            record: self.record.clone(),
            closing: closing.unwrap_or_default(),
        }
    }
}

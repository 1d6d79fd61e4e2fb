//! The sessions that the gateway keeps on a legacy server: one for each caller that has no session of its own, and one
//! for each session of a federation's legacy client.
//!
//! A request with neither, or one that finds no room in the table, gets a session that is closed afterwards.

mod churn;
mod idle;
mod table;

use std::cell::Cell;

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::{brief_info, for_modern_client::severity};
use toolweir_mcp::{Roles, method, rpc};
use toolweir_seal::Digest;

use self::churn::Churn;
use self::idle::IdleCloser;
use self::table::{Entry, Key, Slot};
use super::{Dialect, Link, Session};
use crate::answer::{Failure, Fault};
use crate::request::{Conversation, Request, Visit};
use crate::runtime::{Host, LogLevel, SendError};

/// How many sessions one caller may hold on one server by sending different headers.
const CALLERS_SHARE: u32 = 128;
/// How many it may hold on all servers together for its legacy clients' sessions.
const CONVERSATIONS_SHARE: u32 = 4096;
const TOUCH_MS: u64 = 60_000;
const MAX_CLOSING_BYTES: usize = 8 << 10;
const LOG_PAUSE_MS: u64 = 60_000;

/// One worker's part in keeping one server's sessions.
#[derive(Default)]
pub struct Sessions {
    closer: IdleCloser,
    churn: Churn,
    quiet_until_ms: Cell<u64>,
}

/// The use of a session for one request. It must be given back with [`Lease::release`].
pub struct Lease {
    pub session: Session,
    /// The server's name and version, as JSON.
    pub server_info: String,
    /// The least severe log level that the server sends; `None` if it has no logging.
    logs_from: Option<usize>,
    place: Option<Place>,
    /// It was opened for an earlier request, so the server may have forgotten it.
    pub reused: bool,
    /// Nobody else knows it, and nothing waits in it.
    pub closes: bool,
}

struct Place {
    slot: u32,
    id: Digest,
    used_ms: u64,
}

impl Sessions {
    pub async fn acquire(&self, link: &Link<'_>, request: &Request<'_>) -> Result<Lease, Failure> {
        let Some(key) = key_of(link, request) else { return Ok(Box::pin(Lease::open(link, request)).await?.0) };
        match Lease::find(link, key) {
            Some(lease) => Ok(lease),
            None => Box::pin(self.open_and_keep(link, request, key)).await,
        }
    }

    /// Whether the table has a session of this conversation's on the backend.
    pub fn has_session(visit: Visit<'_>, backend: &str, conversation: Conversation<'_>) -> bool {
        conversation_key(visit, backend, conversation).find(&*visit.worker.io.host).is_some()
    }

    /// Closes a conversation's session, and waits until the server has answered.
    pub async fn end(&self, link: &Link<'_>, conversation: Conversation<'_>) -> Result<(), Fault> {
        let Some(lease) = Lease::find(link, conversation_key(link.visit, link.name, conversation)) else {
            return Ok(());
        };
        lease.rewrite(link, None);
        if lease.session.id.is_some() {
            link.deliver(&link.aside("DELETE", lease.session.headers(), b"")).await?;
        }
        Ok(())
    }

    async fn open_and_keep(&self, link: &Link<'_>, request: &Request<'_>, key: Key) -> Result<Lease, Failure> {
        let began_ms = link.visit.worker.now_ms();
        let flight = link.visit.worker.io.lead(key.id).await;
        if flight.is_none() {
            if let Some(lease) = Lease::find(link, key) {
                return Ok(lease);
            }
            if link.has_waited_out(began_ms) {
                return Err(link.unsent(SendError::TimedOut));
            }
        }
        let (lease, _) = Lease::open(link, request).await?;
        if request.conversation.is_none() {
            self.churn.note_new_session(link, key.owner);
        }
        Ok(self.keep(link, key, lease))
    }

    /// Puts a new session into the table. If another worker has been quicker, gives that one's instead.
    fn keep(&self, link: &Link<'_>, key: Key, lease: Lease) -> Lease {
        let host = host_of(link);
        let entry = lease.entry(link, key.id);
        for slot in key.slots(host).filter(|slot| slot.is_free(entry.used_ms)) {
            if key.find(host).is_some() {
                break;
            }
            if slot.replace(host, Some(&entry)) {
                if let Some(evicted) = &slot.entry {
                    evicted.close(host);
                }
                self.closer.watch(link.visit.worker, slot.number);
                let place = Place { slot: slot.number, id: key.id, used_ms: entry.used_ms };
                return Lease { place: Some(place), closes: false, ..lease };
            }
        }
        let Some(kept) = Lease::find(link, key) else {
            self.report_no_room(link, key);
            return lease;
        };
        lease.release(link);
        kept
    }

    #[cold]
    fn report_no_room(&self, link: &Link<'_>, key: Key) {
        let worker = link.visit.worker;
        let whole_table = Key { share: table::SLOTS, owner: key.id, ..key };
        let has_room =
            key.share < table::SLOTS && whole_table.slots(host_of(link)).any(|slot| slot.is_free(worker.now_ms()));
        let (cause, words) = match has_room {
            true => ("over_share", "One caller holds its whole share of the table of sessions"),
            false => ("full", "The table of sessions is full"),
        };
        worker.count("sessions_not_kept", &[("backend", link.name), ("cause", cause)]);
        if self.quiet_until_ms.get() <= worker.now_ms() {
            self.quiet_until_ms.set(worker.now_ms() + LOG_PAUSE_MS);
            let message = format!("{words}, so a new session with backend '{}' lasts for one request.", link.name);
            worker.log(LogLevel::Warning, &message);
        }
    }
}

fn key_of(link: &Link<'_>, request: &Request<'_>) -> Option<Key> {
    if let Some(conversation) = request.conversation {
        return Some(conversation_key(link.visit, link.name, conversation));
    }
    let owner = Digest::of(&[&link.visit.account()?.0, link.name.as_bytes()]);
    Some(Key { id: link.private_key(request)?, owner, share: CALLERS_SHARE })
}

/// As with a server's own session, it holds no header, so a client may renew its token.
fn conversation_key(visit: Visit<'_>, backend: &str, conversation: Conversation<'_>) -> Key {
    let gateway = &visit.worker.settings.server.name;
    let id = Digest::of(&[b"session", gateway.as_bytes(), backend.as_bytes(), conversation.session_id]);
    match conversation.account {
        Some(account) => Key { id, owner: Digest::of(&[account.as_bytes()]), share: CONVERSATIONS_SHARE },
        None => Key { id, owner: id, share: table::SLOTS },
    }
}

fn host_of<'a>(link: &Link<'a>) -> &'a dyn Host {
    &*link.visit.worker.io.host
}

impl Lease {
    /// A session that a sealed token named.
    pub fn resumed(session: Session, server_info: String, closes: bool) -> Self {
        Self { session, server_info, logs_from: None, place: None, reused: true, closes }
    }

    /// Opens a session of the request's own, and returns it with the result of `initialize`.
    pub async fn open(link: &Link<'_>, request: &Request<'_>) -> Result<(Self, String), Failure> {
        let (session, hello) = link.initialize(request.client).await.map_err(|fault| link.unsent(fault))?;
        if let Err(fault) = link.tell(&session, &rpc::request(None, method::INITIALIZED, |_| {})).await {
            link.close(&session);
            return Err(link.unsent(fault));
        }
        let document = scan_reply(hello.as_bytes(), 2).map_err(|_| link.unsent(Fault::NotMcp))?;
        let logs_from = document.root().path(&["capabilities", "logging"]).map(|_| usize::MAX);
        let server_info = brief_info(document.root().get("serverInfo"));
        Ok((Self { session, server_info, logs_from, place: None, reused: false, closes: true }, hello))
    }

    pub fn release(self, link: &Link<'_>) {
        if self.closes {
            link.close(&self.session);
        }
    }

    /// Takes a session that the server no longer knows out of the table.
    pub fn forget(self, link: &Link<'_>) {
        self.rewrite(link, None);
        // In case we misread the refusal, and it lives on.
        link.close(&self.session);
    }

    /// Has the server send logs from `level` on, unless it does already.
    pub async fn enable_logs(&mut self, link: &Link<'_>, level: Value<'_>) -> Result<(), Failure> {
        let Some(wanted) = severity(level).filter(|wanted| self.logs_from.is_some_and(|sent| *wanted < sent)) else {
            return Ok(());
        };
        match link
            .ask(Dialect::Legacy(&self.session), method::SET_LEVEL, &|params| _ = params.raw("level", level.raw()))
            .await
        {
            Ok(_) | Err(Fault::Rpc { status: 200, .. }) => self.logs_from = Some(wanted),
            Err(fault) => return Err(link.unsent(fault)),
        }
        self.save(link);
        Ok(())
    }

    /// Keeps a session that is in use from looking idle.
    pub fn touch(&mut self, link: &Link<'_>) {
        if self.place.as_ref().is_some_and(|place| link.visit.worker.now_ms() > place.used_ms + TOUCH_MS) {
            self.save(link);
        }
    }

    fn save(&mut self, link: &Link<'_>) {
        let Some(place) = &mut self.place else { return };
        place.used_ms = link.visit.worker.now_ms();
        let id = place.id;
        self.rewrite(link, Some(&self.entry(link, id)));
    }

    /// Writes this lease's slot, if its session is still the one there.
    fn rewrite(&self, link: &Link<'_>, entry: Option<&Entry>) {
        let Some(place) = &self.place else { return };
        let slot = Slot::read(host_of(link), place.slot);
        if Self::in_slot(&slot).is_some_and(|kept| kept.session == self.session) {
            slot.replace(host_of(link), entry);
        }
    }

    fn find(link: &Link<'_>, key: Key) -> Option<Self> {
        let mut lease = Self::in_slot(&key.find(host_of(link))?)?;
        lease.touch(link);
        Some(lease)
    }

    fn in_slot(slot: &Slot) -> Option<Self> {
        let entry = slot.entry.as_ref()?;
        let place = Place { slot: slot.number, id: entry.id, used_ms: entry.used_ms };
        Some(Self { place: Some(place), ..Self::from_json(&entry.session)? })
    }

    fn from_json(json: &[u8]) -> Option<Self> {
        let document = scan_reply(json, 1).ok()?;
        let root = document.root();
        let logs_from = root.get("logs").and_then(|level| level.as_i64()?.try_into().ok());
        Some(Self { logs_from, ..Self::resumed(Session::read(root)?, root.get("server")?.raw().to_owned(), false) })
    }

    fn to_json(&self) -> String {
        object(|out| {
            self.session.write(out);
            out.raw("server", &self.server_info);
            if let Some(level) = self.logs_from {
                out.raw("logs", &level.min(8).to_string());
            }
        })
    }

    fn entry(&self, link: &Link<'_>, id: Digest) -> Entry {
        // Only the credentials that opened a session can close it, and they are gone with this request.
        let closing = [Roles::CREDENTIAL | Roles::UNREAD, Roles::empty()].into_iter().find_map(|kept| {
            self.session.id.as_ref()?;
            let mut request = link.aside("DELETE", self.session.headers(), b"");
            request.keep &= kept;
            let closing = Entry::closing_request(&link.pool.cluster, &link.visit.exchange.callout_headers(&request));
            (closing.len() <= MAX_CLOSING_BYTES).then_some(closing)
        });
        let session = self.to_json().into_bytes();
        Entry { id, used_ms: link.visit.worker.now_ms(), session, closing: closing.unwrap_or_default() }
    }
}

/// Whether the server refused a request, without running it, because it does not know the session or is gone.
pub fn is_lost_session(failure: &Failure) -> bool {
    failure.harmless_fault().is_some_and(|fault| match fault.status_and_code() {
        (_, Some(rpc::code::METHOD_NOT_FOUND | rpc::code::INVALID_PARAMS)) => false,
        (Some(404), _) => true,
        // Some servers say 400, as they do for any other flaw.
        (Some(400), _) => {
            ["session", "initiali"].iter().any(|word| fault.to_string().to_ascii_lowercase().contains(word))
        }
        _ => matches!(fault, Fault::Send(SendError::Unreachable)),
    })
}

//! The sessions that the gateway keeps on a legacy server: one for each caller that has no session of its own, and one
//! for each session of a federation's legacy client.
//!
//! A request with neither, or one that finds no room in the table, gets a session that is closed afterwards.

mod changing_headers;
mod idle;
mod lease;
mod store;
mod table;

use std::cell::Cell;
use std::rc::Rc;

use toolweir_mcp::rpc;
use toolweir_runtime::{BackendError, Conversation, Failure, Host, HttpContext, LogLevel, Request, SendError};
use toolweir_seal::Digest;

use self::changing_headers::ChangingHeaders;
use self::idle::IdleCloser;
pub use self::lease::Lease;
pub use self::store::Store;
use self::table::{Key, Slot};
use super::link::Link;

/// How many sessions one caller may hold on one server by sending different headers.
const CALLERS_SHARE: u32 = 128;
/// Callers with only cookies share this many on one server, since a cookie that changes makes another caller.
const COOKIE_CALLERS_SHARE: u32 = 4096;
/// How many a caller may hold on all servers together for its legacy clients' sessions.
const CONVERSATIONS_SHARE: u32 = 4096;
const LOG_PAUSE_MS: u64 = 60_000;

/// One worker's part in keeping one server's sessions.
#[derive(Default)]
pub struct Sessions {
    closer: Rc<IdleCloser>,
    changing_headers: ChangingHeaders,
    quiet_until_ms: Cell<u64>,
}

impl Sessions {
    /// With a store, a conversation finds its session from any replica.
    pub fn new(store: Option<Rc<dyn Store>>) -> Self {
        Self { closer: IdleCloser::new(store), ..Self::default() }
    }

    pub async fn acquire(&self, link: &Link<'_>, request: &Request<'_>) -> Result<Lease, Failure> {
        let Some(key) = key_of(link, request) else { return Ok(Box::pin(Lease::open(link, request)).await?.0) };
        match self.find(link, key) {
            Some(lease) => Ok(lease),
            None => Box::pin(self.open_and_keep(link, request, key)).await,
        }
    }

    /// Drops a session that the server no longer knows.
    pub async fn forget(&self, link: &Link<'_>, request: &Request<'_>, lease: Lease) {
        if let Some(key) = key_of(link, request) {
            self.remove(link, key, &lease).await;
        }
        // In case we misread the refusal, and it lives on.
        link.close(&lease.session);
    }

    /// The session that a conversation has on the backend, if any.
    pub async fn of_conversation(
        &self,
        context: HttpContext<'_>,
        backend: &str,
        conversation: Conversation<'_>,
    ) -> Option<Lease> {
        let key = conversation_key(context, backend, conversation);
        let recorded = match &self.closer.store {
            Some(store) => store.read(context.worker, key.id).await.flatten().and_then(Lease::in_record),
            None => None,
        };
        recorded.or_else(|| Lease::in_slot(&key.find(&*context.worker.io.host)?))
    }

    /// Closes a conversation's session, and waits until the server has answered.
    pub async fn end(
        &self,
        link: &Link<'_>,
        conversation: Conversation<'_>,
        lease: &Lease,
    ) -> Result<(), BackendError> {
        self.remove(link, conversation_key(link.context, link.name, conversation), lease).await;
        if lease.session.id.is_some() {
            link.deliver(&link.aside("DELETE", lease.session.headers(), b"")).await?;
        }
        Ok(())
    }

    fn find(&self, link: &Link<'_>, key: Key) -> Option<Lease> {
        let slot = key.find(host_of(link))?;
        let mut lease = Lease::in_slot(&slot)?;
        // The worker that opened it may have been replaced since.
        if lease.touch(link) {
            self.closer.watch(link.context.worker, slot.number);
        }
        Some(lease)
    }

    async fn remove(&self, link: &Link<'_>, key: Key, lease: &Lease) {
        if let Some(store) = self.closer.store.as_ref().filter(|_| !lease.record.is_empty()) {
            store.remove(link.context.worker, key.id, &lease.record).await;
        }
        let kept = key.find(host_of(link)).and_then(|slot| Lease::in_slot(&slot));
        if let Some(kept) = kept.filter(|kept| kept.session == lease.session) {
            kept.rewrite(link, None);
        }
    }

    async fn open_and_keep(&self, link: &Link<'_>, request: &Request<'_>, key: Key) -> Result<Lease, Failure> {
        let began_ms = link.context.worker.now_ms();
        let flight = link.context.worker.io.lead(key.id).await;
        if flight.is_none() {
            if let Some(lease) = self.find(link, key) {
                return Ok(lease);
            }
            if link.has_waited_out(began_ms) {
                return Err(link.unsent(SendError::TimedOut));
            }
        }
        let lease = match (request.conversation, &self.closer.store) {
            (Some(_), Some(store)) => open_for_all_replicas(&**store, link, request, key.id).await?,
            _ => Lease::open(link, request).await?.0,
        };
        if request.conversation.is_none() {
            self.changing_headers.note_new_session(link, key.owner);
        }
        Ok(self.keep(link, key, lease))
    }

    /// Puts a session into the table. If another worker has been quicker, gives that one's instead.
    fn keep(&self, link: &Link<'_>, key: Key, lease: Lease) -> Lease {
        let host = host_of(link);
        let entry = lease.entry(link, key.id);
        let mut free: Vec<_> = key.slots(host).filter(|slot| slot.is_free(entry.used_ms)).collect();
        // Empty slots first, then the longest idle. Two workers choose in the same order, so only one can win.
        while let Some(at) = (0..free.len()).min_by_key(|&at| free.get(at).and_then(Slot::used_ms)) {
            let slot = free.remove(at);
            if key.find(host).is_some() {
                break;
            }
            if slot.replace(host, Some(&entry)) {
                // One that has a record may be in use on another replica.
                if let Some(evicted) = slot.entry.as_ref().filter(|evicted| evicted.record.is_empty()) {
                    evicted.close(host);
                }
                self.closer.watch(link.context.worker, slot.number);
                return lease.placed(slot.number, &entry);
            }
        }
        let Some(kept) = self.find(link, key) else {
            self.report_no_room(link, key);
            return lease;
        };
        lease.release(link);
        kept
    }

    #[cold]
    fn report_no_room(&self, link: &Link<'_>, key: Key) {
        let worker = link.context.worker;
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
        return Some(conversation_key(link.context, link.name, conversation));
    }
    let id = link.private_key(request)?;
    let (account, share) = match link.context.account()? {
        _ if link.context.is_known_by_cookies() => (Digest::default(), COOKIE_CALLERS_SHARE),
        account => (account, CALLERS_SHARE),
    };
    Some(Key { id, owner: Digest::of(&[&account.0, link.name.as_bytes()]), share })
}

/// As with a server's own session, it holds no header, so a client may renew its token.
fn conversation_key(context: HttpContext<'_>, backend: &str, conversation: Conversation<'_>) -> Key {
    let gateway = &context.worker.settings.server.name;
    let id = Digest::of(&[b"session", gateway.as_bytes(), backend.as_bytes(), conversation.session_id]);
    match conversation.account {
        Some(account) => Key { id, owner: Digest::of(&[account.as_bytes()]), share: CONVERSATIONS_SHARE },
        None => Key { id, owner: id, share: table::SLOTS },
    }
}

fn host_of<'a>(link: &Link<'a>) -> &'a dyn Host {
    &*link.context.worker.io.host
}

/// The session that the store has, or else a new one. While the store fails, that is this replica's alone.
async fn open_for_all_replicas(
    store: &dyn Store,
    link: &Link<'_>,
    request: &Request<'_>,
    id: Digest,
) -> Result<Lease, Failure> {
    let recorded = store.read(link.context.worker, id).await;
    let is_unrecorded = matches!(recorded, Some(None));
    if let Some(lease) = recorded.flatten().and_then(Lease::in_record) {
        return Ok(lease);
    }
    let (own, _) = Lease::open(link, request).await?;
    if !is_unrecorded {
        return Ok(own);
    }
    let Some(recorded) = store.offer(link.context.worker, id, &own.to_json()).await.and_then(Lease::in_record) else {
        return Ok(own);
    };
    if recorded.session != own.session {
        own.release(link);
    }
    Ok(recorded)
}

/// Whether the server refused a request, without running it, because it does not know the session or is gone.
///
/// A conversation counts on its session's state, so it keeps the session while its server cannot be reached.
pub fn is_lost_session(request: &Request<'_>, failure: &Failure) -> bool {
    failure.harmless_cause().is_some_and(|cause| match cause.status_and_code() {
        (_, Some(rpc::code::METHOD_NOT_FOUND | rpc::code::INVALID_PARAMS)) => false,
        (Some(404), _) => true,
        // Some servers say 400, as they do for any other flaw.
        (Some(400), _) => {
            let words = cause.words().unwrap_or_default().to_ascii_lowercase();
            words.contains("session") || words.contains("initiali")
        }
        _ => matches!(cause, BackendError::Send(SendError::Unreachable)) && request.conversation.is_none(),
    })
}

//! Sessions on a legacy server, kept for clients that have none.
//!
//! A caller's session lies in a table of fixed size that all workers share. A request with no
//! caller, or whose caller finds no room, gets a session of its own, which is closed afterwards.

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::{brief_info, for_modern_client::severity};
use toolweir_mcp::{Roles, method, rpc};
use toolweir_seal::Digest;

use super::{Dialect, Link, Session};
use crate::answer::{Failure, Fault};
use crate::request::Request;
use crate::runtime::{SendError, field};

/// Shared keys can never be deleted, so each pool has this many and no more.
const SLOTS: u16 = 1024;
const CHOICES: usize = 4;
/// A session may lose its slot after this long unused: longer than a call waits for its user.
const IDLE_MS: u64 = 15 * 60_000;
const TOUCH_MS: u64 = 60_000;
const MAX_KEPT_CREDENTIALS: usize = 8 << 10;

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
    slot: String,
    key: Digest,
    touched_ms: u64,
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

    pub async fn acquire(link: &Link<'_>, request: &Request<'_>) -> Result<Self, Failure> {
        let Some(key) = link.private_key(request.client.capabilities) else {
            return Ok(Box::pin(Self::open(link, request)).await?.0);
        };
        if let Some(lease) = Self::find(link, key) {
            return Ok(lease);
        }
        let began_ms = link.visit.worker.now_ms();
        let flight = link.visit.worker.io.lead(key).await;
        if let Some(lease) = Self::find(link, key) {
            return Ok(lease);
        }
        if flight.is_none() && link.has_waited_out(began_ms) {
            return Err(link.unsent(SendError::TimedOut));
        }
        let (mut lease, _) = Box::pin(Self::open(link, request)).await?;
        if Self::find(link, key).is_none() {
            lease.settle(link, key);
        }
        Ok(lease)
    }

    pub fn release(self, link: &Link<'_>) {
        if self.closes {
            link.close(&self.session);
        }
    }

    /// Takes a session that the server no longer knows out of the table.
    pub fn forget(self, link: &Link<'_>) {
        self.rewrite(link, b"");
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
        if self.place.as_ref().is_some_and(|place| link.visit.worker.now_ms() > place.touched_ms + TOUCH_MS) {
            self.save(link);
        }
    }

    fn save(&mut self, link: &Link<'_>) {
        let Some(place) = &mut self.place else { return };
        place.touched_ms = link.visit.worker.now_ms();
        let key = place.key;
        self.rewrite(link, &self.encode(link, key));
    }

    /// Writes this lease's slot, if its session is still the one there.
    fn rewrite(&self, link: &Link<'_>, value: &[u8]) {
        let host = &link.visit.worker.io.host;
        if let Some(place) = &self.place
            && let Some((old, version)) = host.shared_get(&place.slot)
            && Stored::read(&old).and_then(|stored| stored.lease()).is_some_and(|stored| stored.session == self.session)
        {
            host.shared_swap(&place.slot, value, Some(version));
        }
    }

    fn find(link: &Link<'_>, key: Digest) -> Option<Self> {
        slots(link, key).find_map(|slot| {
            let (value, _) = link.visit.worker.io.host.shared_get(&slot)?;
            let stored = Stored::read(&value).filter(|stored| stored.key == key)?;
            let mut lease = Self { place: Some(Place { slot, key, touched_ms: stored.touched_ms }), ..stored.lease()? };
            lease.touch(link);
            Some(lease)
        })
    }

    /// Puts a new session into the first of its slots that is empty or idle.
    fn settle(&mut self, link: &Link<'_>, key: Digest) {
        let (host, now) = (&link.visit.worker.io.host, link.visit.worker.now_ms());
        for slot in slots(link, key) {
            let (value, version) = host.shared_get(&slot).unzip();
            let tenant = value.as_deref().and_then(Stored::read);
            if tenant.as_ref().is_some_and(|tenant| now < tenant.touched_ms + IDLE_MS) {
                continue;
            }
            // Losing the race most likely means that another worker has just served the same caller.
            if host.shared_swap(&slot, &self.encode(link, key), version) {
                tenant.into_iter().for_each(|evicted| evicted.close(link));
                (self.place, self.closes) = (Some(Place { slot, key, touched_ms: now }), false);
            }
            return;
        }
    }

    fn encode(&self, link: &Link<'_>, key: Digest) -> Vec<u8> {
        let json = object(|out| {
            self.session.write(out);
            out.raw("server", &self.server_info);
            self.logs_from.into_iter().for_each(|level| _ = out.raw("logs", &level.min(8).to_string()));
        });
        // Only the caller's own credentials can close its session when another takes the slot.
        let credentials = object(|out| {
            let shown = link
                .visit
                .headers()
                .of(Roles::CREDENTIAL)
                .filter(|(_, value)| link.sees_caller() && value.len() < MAX_KEPT_CREDENTIALS);
            shown.for_each(|(name, value)| {
                _ = out.string(&String::from_utf8_lossy(name), &String::from_utf8_lossy(value))
            });
        });
        [&key.0, &link.visit.worker.now_ms().to_le_bytes()[..], json.as_bytes(), b"\0", credentials.as_bytes()].concat()
    }
}

/// A slot: key, time of last use, the session as JSON, a zero byte, and the caller's credentials as JSON.
struct Stored<'a> {
    key: Digest,
    touched_ms: u64,
    session: &'a [u8],
    credentials: &'a [u8],
}

impl<'a> Stored<'a> {
    fn read(value: &'a [u8]) -> Option<Self> {
        let (key, rest) = value.split_first_chunk()?;
        let (touched, rest) = rest.split_first_chunk()?;
        let (session, rest) = rest.split_at_checked(memchr::memchr(0, rest)?)?;
        Some(Self { key: Digest(*key), touched_ms: u64::from_le_bytes(*touched), session, credentials: rest.get(1..)? })
    }

    fn lease(&self) -> Option<Lease> {
        let document = scan_reply(self.session, 1).ok()?;
        let root = document.root();
        let logs_from = root.get("logs").and_then(|level| level.as_i64()?.try_into().ok());
        Some(Lease { logs_from, ..Lease::resumed(Session::read(root)?, root.get("server")?.raw().to_owned(), false) })
    }

    fn close(&self, link: &Link<'_>) {
        let (Some(lease), Ok(document)) = (self.lease(), scan_reply(self.credentials, 1)) else { return };
        let credentials: Vec<_> = document.root().members().map(|(name, value)| (name.text(), value.text())).collect();
        let mut headers = lease.session.headers();
        headers.extend(credentials.iter().map(|(name, value)| field(name, &**value)));
        let mut request = link.aside("DELETE", headers, b"");
        request.keep = Roles::empty();
        if lease.session.id.is_some() {
            link.visit.exchange.call_and_forget(&request);
        }
    }
}

fn slots<'a>(link: &'a Link<'_>, key: Digest) -> impl Iterator<Item = String> + 'a {
    (0..CHOICES).filter_map(move |choice| {
        let number = u16::from_le_bytes(*key.0.as_chunks().0.get(choice)?) % SLOTS;
        Some(["toolweir.session.", &link.pool.cluster, ".", &number.to_string()].concat())
    })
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

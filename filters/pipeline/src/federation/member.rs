//! One MCP server of a federation, and its lists as clients see them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_mcp::Era;
use toolweir_seal::Digest;
use toolweir_settings::Backend;

use super::fetch::Fetch;
use super::{Federation, Kind};
use crate::answer::{Failure, Fault};
use crate::request::Request;
use crate::runtime::LogLevel;
use crate::service::StartError;
use crate::tailor::Tailor;
use crate::upstream::{Cache, Cached, Link, McpServer, Sessions, Store, Wish};
use crate::worker::Worker;

/// Every client's list waits for the slowest server, so none gets long.
const LIST_PATIENCE_MS: u32 = 5_000;
/// A server that did not answer is left out of lists for this long without being asked.
const REST_MS: u64 = 5_000;
/// Any client can ask for a name that a list lacks, so a list that is this new will always do.
pub const NEW_MS: u64 = 1_000;

pub struct Member {
    /// In the settings' backends.
    pub position: usize,
    pub prefix: String,
    pub server: McpServer,
    shelves: [Shelf; Kind::COUNT],
    resting_until_ms: Cell<u64>,
}

#[derive(Default)]
struct Shelf {
    cache: Cache<Rc<List>>,
    /// Most callers get the same list, and then share this one copy.
    latest: RefCell<Rc<List>>,
}

#[derive(Default)]
pub struct List {
    pub entries: Vec<Entry>,
    /// Of the entries, by name.
    positions: FxHashMap<String, usize>,
    /// Of the entries' definitions.
    pub digest: Digest,
    /// Of the entries from the first on, as far as search has come.
    pub search_index: RefCell<Vec<toolweir_search::Segment<'static>>>,
}

pub struct Entry {
    /// With its prefix.
    pub name: String,
    pub(super) modern: String,
    /// Absent when it would repeat `modern`.
    pub(super) legacy: Option<String>,
}

impl List {
    /// Of entries with one name, the first stays.
    pub(super) fn new(mut entries: Vec<Entry>, digest: Digest) -> Self {
        let mut positions = FxHashMap::default();
        entries.retain(|entry| {
            let next = positions.len();
            *positions.entry(entry.name.clone()).or_insert(next) == next
        });
        Self { entries, positions, digest, search_index: RefCell::default() }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.entries.get(self.position(name)?)
    }
}

impl Entry {
    pub fn definition(&self, era: Era) -> &str {
        self.legacy.as_deref().filter(|_| era == Era::Legacy).unwrap_or(&self.modern)
    }
}

impl Member {
    pub fn new(
        worker: &Worker,
        position: usize,
        backend: &Backend,
        store: Option<Rc<dyn Store>>,
    ) -> Result<Self, StartError> {
        // A lone server behind search is still the one that the caller's credentials are meant for.
        let sees_caller = worker.settings.backends.len() == 1 && backend.prefix.is_empty();
        let mut server = McpServer::new(worker, backend, sees_caller)?;
        server.sessions = Sessions::new(store);
        Ok(Self {
            position,
            prefix: backend.prefix.clone(),
            server,
            shelves: Default::default(),
            resting_until_ms: Cell::default(),
        })
    }

    /// A server is spoken to in the client's era if it can be, since some keep state only in a legacy session.
    pub fn wish(&self, request: &Request<'_>) -> Wish {
        Wish::of(request.era())
    }

    /// This caller's list: one that is kept, unless that lacks the `sought` name, or else a new one. A failure is
    /// logged and counted. A search for a name holds up no other server's list, so it waits longer.
    pub async fn list(
        &self,
        federation: &Federation,
        request: &Request<'_>,
        kind: Kind,
        sought: Option<&str>,
    ) -> Result<Rc<Cached<Rc<List>>>, Failure> {
        let (worker, name) = (request.visit.worker, &self.server.name);
        let resting = || Failure::backend(name, Fault::Other("failed a moment ago".into()), false);
        let is_resting = || sought.is_none() && worker.now_ms() < self.resting_until_ms.get();
        let Some(shelf) = self.shelves.get(kind as usize).filter(|_| !is_resting()) else {
            worker.count("backend_list_failures", &[("backend", name)]);
            return Err(resting());
        };
        let work = async |link: &Link<'_>| {
            let (now, key) = (worker.now_ms(), || private_key(link, request));
            let is_usable = |list: &Cached<Rc<List>>| {
                let will_do = sought.is_none_or(|name| list.value.find(name).is_some());
                now < list.expires_ms && (now < list.fetched_ms + NEW_MS || will_do)
            };
            if let Some(list) = shelf.cache.find(key, is_usable) {
                return Ok(list);
            }
            let fetch = async {
                if is_resting() {
                    return Err(resting());
                }
                Fetch { federation, member: self, link, request, kind }.run(&shelf.latest).await
            };
            Box::pin(shelf.cache.refresh(worker, key(), fetch)).await
        };
        let wish = self.wish(request);
        let wish = if sought.is_some() { wish } else { Wish { patience_ms: LIST_PATIENCE_MS, ..wish } };
        let listed = self.server.serve(request.visit, wish, work).await;
        if let Err(Failure::Backend(failure)) = &listed {
            worker.log(LogLevel::Warning, &format!("{failure} It is left out of {}.", kind.method()));
            worker.count("backend_list_failures", &[("backend", name)]);
            if matches!(failure.fault, Fault::Send(_)) && !Tailor::has_tenants(request.visit, name) {
                self.resting_until_ms.set(worker.now_ms() + REST_MS);
            }
        }
        listed
    }
}

/// Rule: MCP 2026-07-28, Caching: "a different access token requires a different cache". One caller's tokens may grant
/// different things, and so may those that they are exchanged for.
fn private_key(link: &Link<'_>, request: &Request<'_>) -> Option<Digest> {
    let key = link.private_key(request)?;
    let token = request.visit.identity().and_then(|caller| caller.token.as_deref());
    Some(token.map_or(key, |token| Digest::of(&[&key.0, token.as_bytes()])))
}

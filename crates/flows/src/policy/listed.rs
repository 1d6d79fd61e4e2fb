//! Under access rules, only what a server lists exists.
//!
//! A server has its own words for a name that it lacks, by which a caller could tell that from a name that the rules
//! hide. So the gateway answers for both. It also keeps a lenient server from taking `Drop_all` for `drop_all`.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use toolweir_mcp::{Roles, header};
use toolweir_policy::{Kind, Target};
use toolweir_seal::{Digest, Digester};

use super::access::unknown;
use crate::answer::Failure;
use crate::backends::Backends;
use crate::federation::{self, NEW_MS};
use crate::lookup::search_pages;
use crate::request::Request;

const MAX_KNOWN: usize = 65_536;
const MAX_RECENT: usize = 64;

#[derive(Default)]
pub struct KnownNames {
    /// The names that have been listed for each caller. One that is gone since needs no hiding, so none expires.
    known: RefCell<FxHashSet<Digest>>,
    /// A transparent server's lists are not kept, and each made-up name would have it send the whole of one again.
    recent: RefCell<Vec<RecentList>>,
}

struct RecentList {
    asker: Digest,
    until_ms: u64,
    names: FxHashSet<String>,
}

impl KnownNames {
    /// Refuses a name that its server does not list for this caller.
    pub async fn require(&self, request: &Request<'_>, backends: &Backends, target: Target<'_>) -> Result<(), Failure> {
        let is_tool = target.kind == Kind::Tool;
        if is_tool && backends.owner(target.name).is_some_and(|owner| owner.rest.is_some()) {
            return Ok(());
        }
        let caller = request.visit.caller().unwrap_or_default();
        let key = Digest::of(&[&caller.0, &[target.kind as u8], target.name.as_bytes()]);
        if !self.known.borrow().contains(&key) {
            if !Box::pin(self.is_listed(request, backends, list_of(target), target.name)).await? {
                return Err(unknown(target).into());
            }
            let mut known = self.known.borrow_mut();
            if known.len() >= MAX_KNOWN {
                known.clear();
            }
            known.insert(key);
        }
        if is_tool {
            request.visit.trail().tool_is_listed();
        }
        Ok(())
    }

    /// Takes as long as [`KnownNames::require`] would, and fails as it would, if there were no such name.
    pub async fn look_in_vain(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        target: Target<'_>,
    ) -> Result<(), Failure> {
        self.is_listed(request, backends, list_of(target), &[target.name, "\0"].concat()).await.map(drop)
    }

    async fn is_listed(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        kind: federation::Kind,
        name: &str,
    ) -> Result<bool, Failure> {
        let Backends::Transparent(router) = backends else {
            return Ok(backends.definition(request, kind, name).await?.is_some());
        };
        let (worker, asker) = (request.visit.worker, asker(request, kind));
        let now = worker.now_ms();
        self.recent.borrow_mut().retain(|list| now < list.until_ms);
        if let Some(list) = self.recent.borrow().iter().find(|list| list.asker == asker) {
            return Ok(list.names.contains(name));
        }
        let mut names = FxHashSet::default();
        let mut is_sought = |found: &str| names.insert(found.to_owned()) && found == name;
        let is_listed = search_pages(router, request, kind, &mut is_sought).await?.is_some();
        let mut recent = self.recent.borrow_mut();
        if !is_listed && recent.len() < MAX_RECENT {
            recent.push(RecentList { asker, until_ms: worker.now_ms() + NEW_MS, names });
        }
        Ok(is_listed)
    }
}

/// Names all that could make the server give one request another list than the next.
fn asker(request: &Request<'_>, kind: federation::Kind) -> Digest {
    let (mut digest, headers) = (Digester::default(), request.visit.headers());
    digest.add(&request.visit.caller().unwrap_or_default().0).add(&[kind as u8, request.version as u8]);
    digest.add(request.client.capabilities.as_bytes()).add(headers.get(header::SESSION).unwrap_or_default());
    headers
        .of(Roles::UNREAD | Roles::CREDENTIAL)
        .fold(&mut digest, |digest, (name, value)| digest.add(name).add(value))
        .finish()
}

fn list_of(target: Target<'_>) -> federation::Kind {
    match target.kind {
        Kind::Tool => federation::Kind::Tools,
        Kind::Prompt => federation::Kind::Prompts,
        Kind::Resource => federation::Kind::Resources,
    }
}

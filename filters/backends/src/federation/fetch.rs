//! Fetching one of a member's lists, and writing its entries as clients see them.

use std::cell::RefCell;
use std::rc::Rc;

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::{for_legacy_client, for_modern_client};
use toolweir_mcp::{Caching, Era, ListKind, method, mirror, shown};
use toolweir_runtime::{BackendError, Failure, LogLevel, Request};
use toolweir_seal::{Digest, Digester};

use super::list::{List, ListEntry};
use super::member::Member;
use super::members::Federation;
use crate::definitions::{adapted, without_claimed};
use crate::upstream::{AskedAs, Cached, Fetched, Lease, Link, LinkOptions, Mirrors, NEW_MS, is_lost_session};

/// Every client's list waits for the slowest server, so none gets long.
const LIST_TIMEOUT_MS: u32 = 5_000;
/// A server that did not answer is left out of lists for this long without being asked.
const SKIP_MS: u64 = 5_000;

impl Federation {
    /// This caller's list: one that is kept, unless that lacks the `sought` name, or else a new one. A failure is
    /// logged and counted. A search for a name holds up no other server's list, so it waits longer.
    pub(super) async fn list_of_member(
        &self,
        member: &Member,
        request: &Request<'_>,
        kind: ListKind,
        sought: Option<&str>,
    ) -> Result<Rc<Cached<Rc<List>>>, Failure> {
        let worker = request.context.worker;
        let name = &member.server.name;
        let skipped = || Failure::backend(name, BackendError::Other("failed a moment ago".into()), false);
        let is_skipped = || sought.is_none() && worker.now_ms() < member.skipped_until_ms.get();
        let Some(kept) = member.lists.get(kind as usize).filter(|_| !is_skipped()) else {
            worker.count("backend_list_failures", &[("backend", name)]);
            return Err(skipped());
        };
        let work = async |link: &Link<'_>| {
            let now = worker.now_ms();
            let key = || private_key(link, request);
            let is_usable = |list: &Cached<Rc<List>>| {
                let will_do = sought.is_none_or(|name| list.value.find(name).is_some());
                now < list.expires_ms && (now < list.fetched_ms + NEW_MS || will_do)
            };
            if let Some(list) = kept.cache.find(key, is_usable) {
                return Ok(list);
            }
            let fetch = async {
                if is_skipped() {
                    return Err(skipped());
                }
                Fetch { federation: self, member, link, request, kind }.run(&kept.latest).await
            };
            Box::pin(kept.cache.refresh(worker, key(), fetch)).await
        };
        let options = LinkOptions::of(request.version.era());
        let options =
            if sought.is_some() { options } else { LinkOptions { own_timeout_ms: LIST_TIMEOUT_MS, ..options } };
        let listed = member.server.serve(request.context, options, work).await;
        if let Err(Failure::Backend(failure)) = &listed {
            worker.log(LogLevel::Warning, &format!("{failure} It is left out of {}.", kind.method()));
            worker.count("backend_list_failures", &[("backend", name)]);
            if matches!(failure.cause, BackendError::Send(_)) && !member.server.has_tenants() {
                member.skipped_until_ms.set(worker.now_ms() + SKIP_MS);
            }
        }
        listed
    }
}

struct Fetch<'a> {
    federation: &'a Federation,
    member: &'a Member,
    link: &'a Link<'a>,
    request: &'a Request<'a>,
    kind: ListKind,
}

impl Fetch<'_> {
    /// `latest` is the list that was fetched last, for anyone. It is shared if this one is the same.
    async fn run(&self, latest: &RefCell<Rc<List>>) -> Result<Fetched<Rc<List>>, Failure> {
        let (entries, caching) =
            if self.kind == ListKind::Capabilities { self.capabilities().await? } else { self.in_any_era().await? };
        let digest =
            entries.iter().fold(&mut Digester::default(), |digest, entry| digest.add(entry.modern.as_bytes())).finish();
        let mut bytes = 0;
        if latest.borrow().digest != digest {
            bytes = entries.iter().map(|entry| entry.modern.len() + 128).sum();
            latest.replace(Rc::new(List::new(entries, digest)));
        }
        Ok((Rc::clone(&latest.borrow()), caching, bytes))
    }

    async fn in_any_era(&self) -> Result<(Vec<ListEntry>, Caching), Failure> {
        let Self { link, request, .. } = *self;
        if link.era == Era::Modern {
            return self.entries(AskedAs::Modern(request.client)).await;
        }
        let mut may_renew = true;
        loop {
            let lease = self.member.server.sessions.acquire(link, request).await?;
            let entries = self.entries(AskedAs::Legacy(&lease.session)).await;
            if !(std::mem::take(&mut may_renew)
                && lease.reused
                && entries.as_ref().is_err_and(|failure| is_lost_session(request, failure)))
            {
                lease.release(link);
                return entries;
            }
            self.member.server.sessions.forget(link, request, lease).await;
        }
    }

    async fn entries(&self, asked_as: AskedAs<'_>) -> Result<(Vec<ListEntry>, Caching), Failure> {
        let Self { link, kind, .. } = *self;
        let mut entries = Vec::new();
        let mut mirrors = Mirrors::default();
        let mut add = |item: Value<'_>| {
            entries.extend(self.entry(item));
            mirrors.add(item);
        };
        let caching =
            link.list(asked_as, kind.method(), kind.list_key(), &mut add).await.map_err(|cause| link.unsent(cause))?;
        if kind == ListKind::Tools {
            self.member.server.schemas.remember(link, link.private_key(self.request), mirrors, caching);
        }
        Ok((entries, caching))
    }

    fn entry(&self, item: Value<'_>) -> Option<ListEntry> {
        let Self { federation, member, link, kind, .. } = *self;
        let name = item.get(kind.name_key())?.as_str().filter(|_| for_modern_client::is_callable(item))?;
        if !kind.takes_prefix() {
            return Some(ListEntry { name: name.into_owned(), modern: item.raw().to_owned(), legacy: None });
        }
        let name = [&member.prefix, &*name].concat();
        let owner = if kind == ListKind::Tools {
            federation.owner(&name)?.backend
        } else {
            federation.member_named(&name)?.position
        };
        if owner != member.position {
            let clash = format!(
                "Backend '{}' lists {}, a name that leads to another backend; change a prefix.",
                link.name,
                shown(&name)
            );
            link.context.worker.log(LogLevel::Warning, &clash);
            return None;
        }
        if kind == ListKind::Tools && link.era == Era::Modern && !mirror::is_valid(item) {
            let cause = format!("Backend '{}' lists {} with an invalid x-mcp-header", link.name, shown(&name));
            link.context.worker.log(LogLevel::Warning, &format!("{cause}, so it is left out."));
            return None;
        }
        let mut modern = object(|out| _ = out.string("name", &name).copy_except(Some(item), &["name", "execution"]));
        if kind == ListKind::Tools {
            modern = federation.rules.as_ref().and_then(|rules| adapted(rules, &name, &modern)).unwrap_or(modern);
            let policies = federation.tool_policies.as_ref();
            modern = policies.and_then(|policies| without_claimed(policies, &name, &modern)).unwrap_or(modern);
        }
        let legacy = (kind == ListKind::Tools && !for_legacy_client::accepts_tool(item)).then(|| {
            let mut legacy = String::new();
            scan_reply(modern.as_bytes(), 3)
                .map(|renamed| for_legacy_client::tool(&mut legacy, renamed.root()))
                .ok()?;
            Some(legacy)
        });
        Some(ListEntry { name, legacy: legacy.flatten(), modern })
    }

    async fn capabilities(&self) -> Result<(Vec<ListEntry>, Caching), Failure> {
        let Self { link, request, .. } = *self;
        let hello = match link.era {
            Era::Modern => link
                .ask(AskedAs::Modern(request.client), method::DISCOVER, &|_| {})
                .await
                .map_err(|cause| link.unsent(cause))?,
            Era::Legacy => {
                let (lease, hello) = Lease::open(link, request).await?;
                lease.release(link);
                hello
            }
        };
        let document = scan_reply(hello.as_bytes(), 3).map_err(|_| link.unsent(BackendError::NotMcp))?;
        let offered = document.root().get("capabilities");
        let extensions = offered.and_then(|offered| offered.get("extensions")).filter(|_| link.era == Era::Modern);
        let names = offered.into_iter().chain(extensions).flat_map(Value::members).map(|(name, _)| name);
        let entries =
            names.map(|name| ListEntry { name: name.text().into_owned(), modern: name.raw().to_owned(), legacy: None });
        Ok((entries.collect(), link.caching(document.root())))
    }
}

/// Rule: MCP 2026-07-28, Caching: "a different access token requires a different cache". One caller's tokens may grant
/// different things, and so may those that they are exchanged for.
fn private_key(link: &Link<'_>, request: &Request<'_>) -> Option<Digest> {
    let key = link.private_key(request)?;
    let token = request.context.identity().and_then(|caller| caller.token.as_deref());
    Some(token.map_or(key, |token| Digest::of(&[&key.0, token.as_bytes()])))
}

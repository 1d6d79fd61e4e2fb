//! Fetching one of a member's lists, and writing its entries as clients see them.

use std::cell::RefCell;
use std::rc::Rc;

use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::translate::{for_legacy_client, for_modern_client};
use toolweir_mcp::{Era, method, mirror, shown};
use toolweir_seal::Digester;

use super::{Entry, Federation, Kind, List, Member};
use crate::answer::{Failure, Fault};
use crate::policy::without_claimed;
use crate::request::Request;
use crate::runtime::LogLevel;
use crate::state::adapted;
use crate::upstream::{Caching, Dialect, Fetched, Lease, Link, Mirrors, is_lost_session};

pub struct Fetch<'a> {
    pub federation: &'a Federation,
    pub member: &'a Member,
    pub link: &'a Link<'a>,
    pub request: &'a Request<'a>,
    pub kind: Kind,
}

impl Fetch<'_> {
    /// `latest` is the list that was fetched last, for anyone. It is shared if this one is the same.
    pub async fn run(&self, latest: &RefCell<Rc<List>>) -> Result<Fetched<Rc<List>>, Failure> {
        let (entries, caching) =
            if self.kind == Kind::Capabilities { self.capabilities().await? } else { self.in_any_era().await? };
        let digest =
            entries.iter().fold(&mut Digester::default(), |digest, entry| digest.add(entry.modern.as_bytes())).finish();
        let mut bytes = 0;
        if latest.borrow().digest != digest {
            bytes = entries.iter().map(|entry| entry.modern.len() + 128).sum();
            latest.replace(Rc::new(List::new(entries, digest)));
        }
        Ok((Rc::clone(&latest.borrow()), caching, bytes))
    }

    async fn in_any_era(&self) -> Result<(Vec<Entry>, Caching), Failure> {
        let Self { link, request, .. } = *self;
        if link.era == Era::Modern {
            return self.entries(Dialect::Modern(request.client)).await;
        }
        let mut may_renew = true;
        loop {
            let lease = self.member.server.sessions.acquire(link, request).await?;
            let entries = self.entries(Dialect::Legacy(&lease.session)).await;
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

    async fn entries(&self, dialect: Dialect<'_>) -> Result<(Vec<Entry>, Caching), Failure> {
        let Self { link, kind, .. } = *self;
        let (mut entries, mut mirrors) = (Vec::new(), Mirrors::default());
        let mut add = |item: Value<'_>| {
            entries.extend(self.entry(item));
            mirrors.add(item);
        };
        let caching =
            link.list(dialect, kind.method(), kind.list_key(), &mut add).await.map_err(|fault| link.unsent(fault))?;
        if kind == Kind::Tools {
            self.member.server.schemas.remember(link, link.private_key(self.request), mirrors, caching);
        }
        Ok((entries, caching))
    }

    fn entry(&self, item: Value<'_>) -> Option<Entry> {
        let Self { federation, member, link, kind, .. } = *self;
        let name = item.get(kind.name_key())?.as_str().filter(|_| for_modern_client::is_callable(item))?;
        if !kind.takes_prefix() {
            return Some(Entry { name: name.into_owned(), modern: item.raw().to_owned(), legacy: None });
        }
        let name = [&member.prefix, &*name].concat();
        let owner = if kind == Kind::Tools {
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
            link.visit.worker.log(LogLevel::Warning, &clash);
            return None;
        }
        if kind == Kind::Tools && link.era == Era::Modern && !mirror::is_valid(item) {
            let cause = format!("Backend '{}' lists {} with an invalid x-mcp-header", link.name, shown(&name));
            link.visit.worker.log(LogLevel::Warning, &format!("{cause}, so it is left out."));
            return None;
        }
        let modern = object(|out| _ = out.string("name", &name).copy_except(Some(item), &["name", "execution"]));
        let modern =
            (kind == Kind::Tools).then(|| adapted(&federation.rules, &name, &modern)).flatten().unwrap_or(modern);
        let hidden = (kind == Kind::Tools).then(|| without_claimed(link.visit.worker, &name, &modern));
        let modern = hidden.flatten().unwrap_or(modern);
        let legacy = (kind == Kind::Tools && !for_legacy_client::accepts_tool(item)).then(|| {
            let mut legacy = String::new();
            scan_reply(modern.as_bytes(), 3)
                .map(|renamed| for_legacy_client::tool(&mut legacy, renamed.root()))
                .ok()?;
            Some(legacy)
        });
        Some(Entry { name, legacy: legacy.flatten(), modern })
    }

    async fn capabilities(&self) -> Result<(Vec<Entry>, Caching), Failure> {
        let Self { link, request, .. } = *self;
        let hello = match link.era {
            Era::Modern => link
                .ask(Dialect::Modern(request.client), method::DISCOVER, &|_| {})
                .await
                .map_err(|fault| link.unsent(fault))?,
            Era::Legacy => {
                let (lease, hello) = Lease::open(link, request).await?;
                lease.release(link);
                hello
            }
        };
        let document = scan_reply(hello.as_bytes(), 3).map_err(|_| link.unsent(Fault::NotMcp))?;
        let offered = document.root().get("capabilities");
        let extensions = offered.and_then(|offered| offered.get("extensions")).filter(|_| link.era == Era::Modern);
        let names = offered.into_iter().chain(extensions).flat_map(Value::members).map(|(name, _)| name);
        let entries =
            names.map(|name| Entry { name: name.text().into_owned(), modern: name.raw().to_owned(), legacy: None });
        Ok((entries.collect(), link.caching(document.root())))
    }
}

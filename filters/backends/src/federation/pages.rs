//! Merged lists: the gateway's own tools, the catalogue, then each server in the config's order.
//!
//! A cursor names the last entry that was shown. So a page costs no more for coming late, and no entry is skipped when
//! a server before it fails or changes between pages.

use std::rc::Rc;

use toolweir_json::{object, scan_reply};
use toolweir_mcp::{ListKind, Refusal};
use toolweir_policy::uri::qualified;
use toolweir_runtime::{Outcome, Request};

use super::list::List;
use super::member::Member;
use super::members::Federation;
use super::owners::Offers;
use crate::endpoint::own_caching;
use crate::view::{Listed, View};

/// The parts of a list. A server's is this plus its position among the backends.
const OWN: usize = 0;
const CATALOGUE: usize = 1;
const SERVERS: usize = 2;

/// Where a page begins.
#[derive(Clone, Copy, Default)]
struct Start {
    part: usize,
    position: usize,
}

impl Start {
    /// What of a part is left, each item with its position.
    fn left_of<T>(self, part: usize, items: &[T]) -> impl Iterator<Item = (usize, &T)> {
        let first = if part == self.part { self.position } else { 0 };
        (first..).zip(items.get(first..).filter(|_| part >= self.part).unwrap_or_default())
    }
}

struct Row<'a> {
    part: usize,
    /// For the gateway's own tools, the position will do.
    name: Result<&'a str, usize>,
    definition: &'a str,
}

impl Row<'_> {
    fn cursor(&self) -> String {
        format!("{}:{}", self.part, self.name.map_or_else(|position| position.to_string(), String::from))
    }
}

type Servers<'a> = [(&'a Member, Rc<List>)];

impl Federation {
    pub(super) async fn list(&self, request: &Request<'_>, kind: ListKind, view: View<'_>) -> Outcome {
        let members = self.members_for(request.context);
        let fetched = if kind.takes_prefix() || members.len() == 1 {
            vec![self.lists(&members, request, kind).await?]
        } else {
            self.uri_lists(&members, request).await?
        };
        let offers = Offers::of(&fetched);
        let wanted = if kind == ListKind::Templates { fetched.last() } else { fetched.first() };
        let lists = wanted.map_or(&[][..], |wanted| &wanted.lists);
        let mut caching = own_caching(request);
        caching.public &= view.visible.is_none();
        for lists in &fetched {
            caching = caching.and(lists.caching);
        }
        let visible = |name: &str, backend| view.shows(Listed { kind, name, backend });
        let start = match request.message.param("cursor") {
            Some(cursor) => self.start_after(&cursor.text(), lists, &visible).ok_or_else(Refusal::bad_cursor)?,
            None => Start::default(),
        };
        let catalogue = self.rest.catalogue();
        let of_tools = kind == ListKind::Tools;
        let own = start.left_of(OWN, if of_tools { view.first } else { &[] });
        let own = own.map(|(position, definition)| Row { part: OWN, name: Err(position), definition });
        let rest = start.left_of(CATALOGUE, if of_tools { catalogue.tools() } else { &[] });
        let rest = rest.filter(|(_, tool)| visible(&tool.name, tool.backend.to_native() as usize)).map(|(at, tool)| {
            Row { part: CATALOGUE, name: Ok(&tool.name), definition: self.rest.definition(at, request.version) }
        });

        let served = lists.iter().flat_map(|(member, list)| {
            start.left_of(SERVERS + member.position, &list.entries).map(|(_, entry)| (member.position, entry))
        });
        let served = served.filter(|(backend, entry)| {
            (view.on_listed)(Listed { kind, name: &entry.name, backend: *backend });
            visible(&entry.name, *backend)
        });
        let served = served.map(|(backend, entry)| Row {
            part: SERVERS + backend,
            name: Ok(&entry.name),
            definition: entry.definition(request.version),
        });

        let mut rows = own.chain(rest).chain(served);
        let page_size = request.context.worker.settings.server.page_size.map_or(usize::MAX, |size| size.get());
        let page: Vec<_> = rows.by_ref().take(page_size).collect();
        let cursor = rows.next().and(page.last()).map(Row::cursor);
        Ok(self.rest.endpoint.page(request, kind, cursor, caching, |out| {
            out.reserve(page.iter().map(|row| row.definition.len() + 1).sum::<usize>() + 1024);
            for (index, row) in page.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                let qualified = (!kind.takes_prefix()).then(|| self.qualified_row(row, kind, offers.as_ref(), view));
                out.push_str(qualified.flatten().as_deref().unwrap_or(row.definition));
            }
        }))
    }

    /// The definition of a resource or a template, if its URI must name its server.
    fn qualified_row(
        &self,
        row: &Row<'_>,
        kind: ListKind,
        offers: Option<&Offers<'_>>,
        view: View<'_>,
    ) -> Option<String> {
        let name = row.name.ok()?;
        let owner = row.part.checked_sub(SERVERS)?;
        // A server that the caller can neither see it at nor read it at must not show in its URI.
        let is_rival = |backend| {
            let listed = Listed { kind, name, backend };
            backend != owner && (view.shows(listed) || (view.readable)(listed))
        };
        let is_shared = offers.is_some_and(|offers| match kind {
            ListKind::Templates => offers.is_template_shared(name, &is_rival),
            _ => offers.is_uri_shared(owner, name, &is_rival),
        });
        if !is_shared && self.split_uri(name).is_none() {
            return None;
        }
        let backend = &self.members.iter().find(|member| member.position == owner)?.server.name;
        let definition = scan_reply(row.definition.as_bytes(), 1).ok()?;
        let key = kind.name_key();
        Some(object(|out| _ = out.string(key, &qualified(backend, name)).copy_except(Some(definition.root()), &[key])))
    }

    /// A cursor that names a hidden entry is as bad as one that names none.
    fn start_after(&self, cursor: &str, lists: &Servers<'_>, visible: &dyn Fn(&str, usize) -> bool) -> Option<Start> {
        let (part, name) = cursor.split_once(':')?;
        let part = part.parse().ok()?;
        let last = match part {
            OWN => name.parse().ok()?,
            CATALOGUE => {
                self.rest.catalogue().find(name).filter(|(_, tool)| visible(name, tool.backend.to_native() as usize))?.0
            }
            _ => match lists.iter().find(|(member, _)| member.position == part - SERVERS) {
                Some((member, list)) => list.position(name).filter(|_| visible(name, member.position))?,
                // Its server has failed since, and costs only its own entries.
                None => self.members.iter().find(|member| member.position == part - SERVERS).map(|_| 0)?,
            },
        };
        Some(Start { part, position: last.checked_add(1)? })
    }
}

//! Merged lists: the gateway's own tools, the catalogue, then each server in the config's order.
//!
//! A cursor names the last entry that was shown. So a page costs no more for coming late, and no entry is skipped when
//! a server before it fails or changes between pages.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use toolweir_mcp::Era;

use super::lists::Lists;
use super::{Federation, Kind, List, Member};
use crate::answer::Outcome;
use crate::backends::{Listed, View};
use crate::endpoint::bad_cursor;
use crate::request::Request;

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
    pub(super) async fn list(&self, request: &Request<'_>, kind: Kind, view: View<'_>) -> Outcome {
        let Lists { lists, mut caching, .. } = self.lists(&self.members_for(request.visit), request, kind).await?;
        caching.public &= view.visible.is_none();
        let visible = |name: &str, backend| view.visible.is_none_or(|visible| visible(Listed { kind, name, backend }));
        let start = match request.message.param("cursor") {
            Some(cursor) => self.start_after(&cursor.text(), &lists, &visible).ok_or_else(bad_cursor)?,
            None => Start::default(),
        };
        let (catalogue, era, of_tools) = (self.rest.catalogue, request.era(), kind == Kind::Tools);
        let own = start.left_of(OWN, if of_tools { view.first } else { &[] });
        let own = own.map(|(position, definition)| Row { part: OWN, name: Err(position), definition });
        let rest = start.left_of(CATALOGUE, if of_tools { catalogue.tools() } else { &[] });
        let rest = rest.filter(|(_, tool)| visible(&tool.name, tool.backend.to_native() as usize)).map(|(at, tool)| {
            Row { part: CATALOGUE, name: Ok(&tool.name), definition: catalogue.definition(at, era == Era::Legacy) }
        });

        // Two servers may have one URI, and then the first owns it.
        let mut taken = FxHashSet::default();
        let passed = lists.partition_point(|(member, _)| SERVERS + member.position <= start.part);
        let was_shown = |name: &str, backend| {
            let mut earlier = lists.iter().take(passed).filter(|(member, _)| member.position < backend);
            earlier.any(|(member, list)| list.find(name).is_some() && visible(name, member.position))
        };
        let served = lists.iter().flat_map(|(member, list)| {
            start.left_of(SERVERS + member.position, &list.entries).map(|(_, entry)| (member.position, entry))
        });
        let served = served.filter(|(backend, entry)| {
            Listed { kind, name: &entry.name, backend: *backend }.note(request.visit);
            visible(&entry.name, *backend)
                && (kind.takes_prefix() || (!was_shown(&entry.name, *backend) && taken.insert(&entry.name)))
        });
        let served = served.map(|(backend, entry)| Row {
            part: SERVERS + backend,
            name: Ok(&entry.name),
            definition: entry.definition(era),
        });

        let mut rows = own.chain(rest).chain(served);
        let page_size = request.visit.worker.settings.server.page_size.map_or(usize::MAX, |size| size.get());
        let page: Vec<_> = rows.by_ref().take(page_size).collect();
        let cursor = rows.next().and(page.last()).map(Row::cursor);
        Ok(self.rest.endpoint.page(request, kind.list_key(), cursor, caching, |out| {
            out.reserve(page.iter().map(|row| row.definition.len() + 1).sum::<usize>() + 1024);
            for (index, row) in page.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                out.push_str(row.definition);
            }
        }))
    }

    /// A cursor that names a hidden entry is as bad as one that names none.
    fn start_after(&self, cursor: &str, lists: &Servers<'_>, visible: &dyn Fn(&str, usize) -> bool) -> Option<Start> {
        let (part, name) = cursor.split_once(':')?;
        let part = part.parse().ok()?;
        let last = match part {
            OWN => name.parse().ok()?,
            CATALOGUE => {
                self.rest.catalogue.find(name).filter(|(_, tool)| visible(name, tool.backend.to_native() as usize))?.0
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

//! Which servers may have a URI, by their lists of resources and of templates.
//!
//! Clients see a URI as its server gave it, unless another server may have it too. Then it is
//! [qualified](toolweir_policy::uri::qualified) with its backend's name, which any replica can read back.

use toolweir_mcp::ListKind;
use toolweir_policy::uri::split_qualified;
use toolweir_runtime::{Failure, Request, join_all};

use super::list::List;
use super::lists::Lists;
use super::member::Member;
use super::members::Federation;

/// The resources and templates of several servers.
pub struct Offers<'a> {
    pub resources: &'a Lists<'a>,
    pub templates: &'a Lists<'a>,
}

impl Federation {
    /// The server that a qualified URI names, and the URI as that server knows it.
    pub fn split_uri<'u>(&self, uri: &'u str) -> Option<(&Member, &'u str)> {
        let (backend, own) = split_qualified(uri)?;
        Some((self.members.iter().find(|member| member.server.name == backend)?, own))
    }

    /// The lists of resources and of templates, fetched side by side.
    pub(super) async fn uri_lists<'a>(
        &self,
        members: &[&'a Member],
        request: &Request<'_>,
    ) -> Result<Vec<Lists<'a>>, Failure> {
        let kinds = [ListKind::Resources, ListKind::Templates];
        join_all(kinds.into_iter().map(|kind| self.lists(members, request, kind))).await.into_iter().collect()
    }
}

impl<'a> Offers<'a> {
    /// Of what [`Federation::uri_lists`] gave.
    pub fn of(lists: &'a [Lists<'a>]) -> Option<Self> {
        let [resources, templates] = lists else { return None };
        Some(Self { resources, templates })
    }

    pub fn is_complete(&self) -> bool {
        self.resources.failure.is_none() && self.templates.failure.is_none()
    }

    /// Whether one of the servers at the positions that `among` accepts lists the URI or has a template for it.
    pub fn has(&self, uri: &str, among: &dyn Fn(usize) -> bool) -> bool {
        any(self.resources, among, &|list| list.find(uri).is_some())
            || any(self.templates, among, &|list| has_template_for(list, uri))
    }

    /// Whether a rival of the server at `owner` offers this URI too.
    pub fn is_uri_shared(&self, owner: usize, uri: &str, is_rival: &dyn Fn(usize) -> bool) -> bool {
        if !is_used_outside_mcp(uri) {
            return self.has(uri, is_rival);
        }
        // A server that fetches any web page has a template for all of them, and that must not break every link.
        let is_own_template = || any(self.templates, &|at| at == owner, &|list| has_template_for(list, uri));
        any(self.resources, is_rival, &|list| list.find(uri).is_some())
            || (is_own_template() && self.has(uri, is_rival))
    }

    /// Whether a rival offers a URI that this template could be expanded to.
    pub fn is_template_shared(&self, template: &str, is_rival: &dyn Fn(usize) -> bool) -> bool {
        any(self.templates, is_rival, &|list| list.entries.iter().any(|other| overlap(template, &other.name)))
            || any(self.resources, is_rival, &|list| list.entries.iter().any(|other| fits(template, &other.name)))
    }
}

fn any(lists: &Lists<'_>, among: &dyn Fn(usize) -> bool, test: &dyn Fn(&List) -> bool) -> bool {
    lists.lists.iter().any(|(member, list)| test(list) && among(member.position))
}

/// A client opens a web link itself, and knows an app by its scheme. Both stop working if they are qualified.
pub fn is_used_outside_mcp(uri: &str) -> bool {
    let scheme = uri.split_once("://").map_or("", |(scheme, _)| scheme);
    ["https", "http", "ui"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

pub fn has_template_for(templates: &List, uri: &str) -> bool {
    templates.entries.iter().any(|template| fits(&template.name, uri))
}

/// Whether the literal parts of a URI template are in the URI, in their order and at its ends.
fn fits(template: &str, uri: &str) -> bool {
    let Some((first, last)) = literal_ends(template) else { return template == uri };
    let Some(inner) = uri.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    let variables = template.get(first.len()..template.len() - last.len()).unwrap_or_default();
    let mut literals = variables.split(['{', '}']).step_by(2);
    literals.try_fold(inner, |rest, literal| Some(rest.split_once(literal)?.1)).is_some()
}

/// Whether one URI could fit both templates. A variable may stand for any text, so only their ends can differ.
fn overlap(one: &str, other: &str) -> bool {
    match (literal_ends(one), literal_ends(other)) {
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
        (Some(_), None) => fits(one, other),
        (None, _) => fits(other, one),
    }
}

/// The text before the first variable and after the last.
fn literal_ends(template: &str) -> Option<(&str, &str)> {
    let (first, rest) = template.split_once('{')?;
    Some((first, rest.rsplit_once('}')?.1))
}

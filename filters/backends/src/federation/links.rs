//! Makes each link in a server's result lead back to that server.

use memchr::memmem;
use rustc_hash::FxHashSet;
use toolweir_json::{Value, quoted, scan_reply};
use toolweir_mcp::{ListKind, method};
use toolweir_policy::uri::qualified;
use toolweir_runtime::{Request, Response};
use toolweir_state::Edits;

use super::member::Member;
use super::members::Federation;
use super::owners::{Offers, is_used_outside_mcp};

/// Down to `result.messages[].content.resource.uri`.
const DEPTH: usize = 7;

impl Federation {
    /// Qualifies the URIs that another server could be asked for. It never fails, since the call has run.
    pub(super) async fn qualify_links(&self, member: &Member, request: &Request<'_>, response: Response) -> Response {
        let Ok(document) = scan_reply(&response.body, DEPTH) else { return response };
        // Whoever asked for a resource by its URI knows how to find it again.
        let asked = request.message.name.as_deref().filter(|_| request.message.method == method::RESOURCES_READ);
        let uris = uris_in(document.root()).into_iter().map(|uri| uri.text().into_owned());
        let uris: FxHashSet<_> = uris.filter(|uri| Some(&**uri) != asked).collect();
        drop(document);
        let ambiguous = request.context.exchange.aside(self.ambiguous(member, request, uris)).await;
        if ambiguous.is_empty() {
            return response;
        }
        with_uris(response, &|uri| ambiguous.contains(uri).then(|| qualified(&member.server.name, uri)))
    }

    /// Those of a server's URIs that a read would not be sure to take to it.
    async fn ambiguous(&self, owner: &Member, request: &Request<'_>, mut uris: FxHashSet<String>) -> FxHashSet<String> {
        let members = self.members_for(request.context);
        // A gateway behind this one may have a backend with the name of one of ours.
        let looks_qualified = |uri: &str| self.split_uri(uri).is_some();
        if uris.is_empty() || members.len() == 1 {
            uris.retain(|uri| looks_qualified(uri));
            return uris;
        }
        let lists = self.uri_lists(&members, request).await.unwrap_or_default();
        let Some(offers) = Offers::of(&lists) else { return uris };
        let is_rival = |position| position != owner.position;
        let is_unlisted = |uri: &str| !is_used_outside_mcp(uri) && !offers.has(uri, &|at| at == owner.position);
        let rival_may_answer = uris.iter().any(|uri| is_unlisted(uri)) && {
            let rivals: Vec<_> = members.iter().copied().filter(|member| is_rival(member.position)).collect();
            self.may_have_resources(&rivals, request).await
        };
        uris.retain(|uri| {
            looks_qualified(uri)
                || offers.is_uri_shared(owner.position, uri, &is_rival)
                || (!offers.is_complete() && !is_used_outside_mcp(uri))
                || (rival_may_answer && is_unlisted(uri))
        });
        uris
    }

    async fn may_have_resources(&self, members: &[&Member], request: &Request<'_>) -> bool {
        let Ok(offered) = self.lists(members, request, ListKind::Capabilities).await else { return true };
        offered.failure.is_some() || offered.lists.iter().any(|(_, list)| list.find("resources").is_some())
    }
}

/// Tells in one pass over the bytes whether a result may have a link: a block of the type `resource` or `resource_link`.
pub fn may_have_links(request: &Request<'_>, response: &Response) -> bool {
    const TYPE: &[u8] = b"\"resource";
    let body = &response.body;
    let is_type = |at: usize| {
        let (before, after) = body.split_at(at);
        let is_value = before.trim_ascii_end().ends_with(b":");
        is_value && (after.starts_with(b"\"resource\"") || after.starts_with(b"\"resource_link\""))
    };
    request.message.method == method::RESOURCES_READ || memmem::find_iter(body, TYPE).any(is_type)
}

/// The response with each URI that `change` has another for replaced, and all else as it was written.
pub fn with_uris(response: Response, change: &dyn Fn(&str) -> Option<String>) -> Response {
    let changed = scan_reply(&response.body, DEPTH).ok().map(|document| {
        let root = document.root();
        let mut edits = Edits::default();
        for uri in uris_in(root) {
            if let Some(new) = change(&uri.text()) {
                edits.replace(uri.span(), quoted(&new));
            }
        }
        edits.apply(root.source(), root.span())
    });
    match changed {
        Some(body) => Response { body: body.into_bytes(), ..response },
        None => response,
    }
}

/// The URIs of links, of embedded resources and of what was read: in a message's result, or in that of its task.
fn uris_in(message: Value<'_>) -> Vec<Value<'_>> {
    let mut holders = Vec::new();
    for result in [message.get("result"), message.path(&["result", "result"])].into_iter().flatten() {
        let items = |key| result.get(key).into_iter().flat_map(Value::items);
        for block in items("content").chain(items("messages").filter_map(|message| message.get("content"))) {
            match block.get("type").and_then(Value::as_str).as_deref() {
                Some("resource_link") => holders.push(block),
                Some("resource") => holders.extend(block.get("resource")),
                _ => {}
            }
        }
        holders.extend(items("contents"));
    }
    holders.into_iter().filter_map(|holder| holder.get("uri").filter(|uri| uri.as_str().is_some())).collect()
}

//! The mirrored arguments of a server's tools, fetched with `tools/list` and kept as the list allows.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_json::Value;
use toolweir_mcp::mirror::{self, Mirror};
use toolweir_mcp::{Caching, Era, Roles, method};
use toolweir_runtime::{Failure, Request};
use toolweir_seal::Digest;

use super::ask::AskedAs;
use super::cache::{Cache, Cached, Fetched};
use super::link::Link;

/// A call of a tool that is not listed fetches the list again, but not more often than this.
const UNLISTED_RETRY_MS: u64 = 1_000;

#[derive(Default)]
pub struct Schemas {
    legacy: Cache<Mirrors>,
    modern: Cache<Mirrors>,
}

#[derive(Default)]
pub struct Mirrors {
    by_tool: FxHashMap<String, Vec<Mirror>>,
}

impl Mirrors {
    pub fn of(&self, tool: &str) -> &[Mirror] {
        self.by_tool.get(tool).map_or(&[], Vec::as_slice)
    }

    /// Takes in a tool's definition, scanned to its full depth.
    pub fn add(&mut self, tool: Value<'_>) {
        let Some(name) = tool.get("name").and_then(Value::as_str) else { return };
        self.by_tool.insert(name.into_owned(), tool.get("inputSchema").map(mirror::of_schema).unwrap_or_default());
    }

    fn has(&self, tool: &str) -> bool {
        self.by_tool.contains_key(tool)
    }

    fn fetched(self, caching: Caching) -> Fetched<Self> {
        let bytes = self.by_tool.values().map(|mirrors| 64 + 192 * mirrors.len()).sum();
        (self, caching, bytes)
    }
}

impl Schemas {
    /// Checks a call's `Mcp-Param-*` headers, and returns the list that it used, if it needed one.
    ///
    /// No call is refused on the word of a list that is not new.
    pub async fn check(
        &self,
        link: &Link<'_>,
        asked_as: AskedAs<'_>,
        request: &Request<'_>,
    ) -> Result<Option<Rc<Cached<Mirrors>>>, Failure> {
        let Some(tool) = request.message.name.as_deref().filter(|_| request.may_mirror()) else { return Ok(None) };
        let compare = |list: &Mirrors| {
            let mirrors = list.by_tool.get(tool).inspect(|_| request.context.record().tool_is_listed());
            request.compare_params(mirrors.map_or(&[], Vec::as_slice))
        };
        if let Some(list) = self.cached(link, asked_as, request, tool)
            && let Ok(findings) = compare(&list.value)
            && findings.mismatches.is_empty()
        {
            request.settle(findings)?;
            return Ok(Some(list));
        }
        let list = Box::pin(self.refresh(link, asked_as, request)).await?;
        request.settle(compare(&list.value)?)?;
        Ok(Some(list))
    }

    /// A list that has not expired and can be trusted about this tool.
    pub fn cached(
        &self,
        link: &Link<'_>,
        asked_as: AskedAs<'_>,
        request: &Request<'_>,
        tool: &str,
    ) -> Option<Rc<Cached<Mirrors>>> {
        let now = link.context.worker.now_ms();
        self.cache(link).find(
            || private_key(link, asked_as, request),
            |list| {
                let just_asked =
                    || now < list.fetched_ms + UNLISTED_RETRY_MS && !link.context.headers().has(Roles::MCP_PARAM);
                now < list.expires_ms && (list.value.has(tool) || just_asked())
            },
        )
    }

    pub async fn refresh(
        &self,
        link: &Link<'_>,
        asked_as: AskedAs<'_>,
        request: &Request<'_>,
    ) -> Result<Rc<Cached<Mirrors>>, Failure> {
        let fetch = async {
            let mut mirrors = Mirrors::default();
            let caching = link.list(asked_as, method::TOOLS_LIST, "tools", &mut |tool| mirrors.add(tool)).await;
            Ok(mirrors.fetched(caching.map_err(|cause| link.unsent(cause))?))
        };
        self.cache(link).refresh(link.context.worker, private_key(link, asked_as, request), fetch).await
    }

    /// Keeps what a `tools/list` that was fetched for another reason showed.
    pub fn remember(&self, link: &Link<'_>, key: Option<Digest>, mirrors: Mirrors, caching: Caching) {
        self.cache(link).store(link.context.worker, key, mirrors.fetched(caching));
    }

    /// Drops what this caller would be served, after the server has said that it is wrong.
    pub fn forget(&self, link: &Link<'_>, asked_as: AskedAs<'_>, request: &Request<'_>) {
        self.cache(link).forget(private_key(link, asked_as, request));
    }

    fn cache(&self, link: &Link<'_>) -> &Cache<Mirrors> {
        if link.era == Era::Modern { &self.modern } else { &self.legacy }
    }
}

fn private_key(link: &Link<'_>, asked_as: AskedAs<'_>, request: &Request<'_>) -> Option<Digest> {
    let key = link.private_key(request)?;
    Some(match asked_as {
        // A legacy server may list other tools in each of a caller's sessions.
        AskedAs::Legacy(session) if request.version.has_sessions() => {
            Digest::of(&[&key.0, session.id.as_deref().unwrap_or_default().as_bytes()])
        }
        AskedAs::Legacy(_) | AskedAs::Modern(_) => key,
    })
}

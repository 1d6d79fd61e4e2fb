//! An MCP server of both eras that the gateway plays itself. It keeps no session.

use std::ops::Range;

use toolweir_json::{Object, Value};
use toolweir_mcp::{Caching, ListKind, OwnServer, Refusal, method};
use toolweir_runtime::{Outcome, Request, Response};
use toolweir_settings::Server;

pub struct OwnEndpoint {
    server: OwnServer,
    /// Ties a cursor to the list that it was made for.
    version: String,
}

impl OwnEndpoint {
    pub fn new(server: &Server, version: &str) -> Self {
        Self { server: OwnServer::new(&server.name, version), version: version.to_owned() }
    }

    /// Answers the messages that need no backend. `capabilities` is JSON, and may be kept as `caching` says.
    pub fn serve(&self, request: &Request<'_>, capabilities: &str, caching: Caching) -> Outcome {
        let own = request.context.endpoint().and_then(|endpoint| endpoint.instructions.as_deref());
        let instructions = own.or(request.context.worker.settings.server.instructions.as_deref());
        let id = request.id();
        Ok(match (&*request.message.method, request.version.has_sessions()) {
            _ if !request.message.is_request() => Response::accepted(),
            (method::PING, true) => self.result(request, |_| {}),
            (method::INITIALIZE, true) => {
                Response::ok(self.server.initialized(id, request.negotiate()?, capabilities, instructions))
            }
            (method::DISCOVER, false) => Response::ok(self.server.discovered(id, capabilities, instructions, caching)),
            _ => return Err(request.message.unknown_method().into()),
        })
    }

    /// A complete result with the members that `fill` writes.
    #[inline]
    pub fn result(&self, request: &Request<'_>, fill: impl FnOnce(&mut Object<'_>)) -> Response {
        Response::ok(self.server.result(request.id(), request.version, fill))
    }

    /// A page of `count` tools. `write` appends the definitions in a range, joined by commas.
    pub fn tools(&self, request: &Request<'_>, count: usize, write: impl FnOnce(&mut String, Range<usize>)) -> Outcome {
        let start = request.message.param("cursor").map_or(Ok(0), |cursor| self.position(cursor, count))?;
        let page_size = request.context.worker.settings.server.page_size;
        let end = page_size.map_or(count, |size| count.min(start.saturating_add(size.get())));
        let cursor = (end < count).then(|| format!("{}-{end}", self.version));
        Ok(self.page(request, ListKind::Tools, cursor, own_caching(request), |items| write(items, start..end)))
    }

    /// A page of a list that has cursors of its own.
    pub fn page(
        &self,
        request: &Request<'_>,
        kind: ListKind,
        next_cursor: Option<String>,
        caching: Caching,
        write: impl FnOnce(&mut String),
    ) -> Response {
        Response::ok(self.server.page(request.id(), request.version, kind, next_cursor.as_deref(), caching, write))
    }

    fn position(&self, cursor: Value<'_>, count: usize) -> Result<usize, Refusal> {
        let position =
            || cursor.as_str()?.strip_prefix(&self.version)?.strip_prefix('-')?.parse().ok().filter(|&at| at < count);
        position().ok_or_else(Refusal::bad_cursor)
    }
}

/// How what the config alone decides may be kept.
pub fn own_caching(request: &Request<'_>) -> Caching {
    Caching { ttl_ms: request.context.worker.settings.server.ttl_ms, public: true }
}

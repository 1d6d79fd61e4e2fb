//! An MCP server of both eras that the gateway plays itself. It keeps no session.

use std::ops::Range;

use toolweir_json::{Object, Value, object, write_string};
use toolweir_mcp::{Era, Refusal, Version, meta_key, method, rpc};
use toolweir_settings::Server;

use crate::answer::{Answer, Outcome};
use crate::request::Request;
use crate::toolset::Toolset;
use crate::upstream::Caching;

pub struct Endpoint {
    /// Name and version as JSON.
    server_info: String,
    /// The members that end every modern result.
    completion: String,
    /// Ties a cursor to the list that it was made for.
    version: String,
}

impl Endpoint {
    pub fn new(server: &Server, version: &str) -> Self {
        let server_info = object(|info| _ = info.string("name", &server.name).string("version", version));
        let meta = object(|meta| _ = meta.raw(meta_key::SERVER_INFO, &server_info));
        let completion = format!(r#""resultType":"complete","_meta":{meta}"#);
        Self { server_info, completion, version: version.to_owned() }
    }

    /// Answers the messages that need no backend. `capabilities` is JSON.
    pub fn serve(&self, request: &Request<'_>, capabilities: &str) -> Outcome {
        self.serve_as(request, capabilities, own_caching(request))
    }

    /// [`Endpoint::serve`], with capabilities that may be kept as `caching` says.
    pub fn serve_as(&self, request: &Request<'_>, capabilities: &str, caching: Caching) -> Outcome {
        let own = Toolset::of(request.visit).and_then(|toolset| toolset.endpoint.as_ref()?.instructions.as_ref());
        let instructions = own.or(request.visit.worker.settings.server.instructions.as_ref());
        let describe = |result: &mut Object<'_>| {
            result.raw("capabilities", capabilities);
            instructions.iter().for_each(|instructions| _ = result.string("instructions", instructions));
        };
        Ok(match (request.era(), &*request.message.method) {
            _ if !request.message.is_request() => Answer::accepted(),
            (Era::Legacy, method::PING) => self.result(request, |_| {}),
            (Era::Legacy, method::INITIALIZE) => {
                let version = request.negotiate()?;
                self.result(request, |result| {
                    describe(result.string("protocolVersion", version.as_str()).raw("serverInfo", &self.server_info))
                })
            }
            (Era::Modern, method::DISCOVER) => self.result(request, |result| {
                describe(result.array("supportedVersions", [Version::MODERN.as_str()], write_string));
                cacheable(result, request, caching);
            }),
            _ => return Err(request.message.unknown_method().into()),
        })
    }

    /// A complete result with the members that `fill` writes.
    pub fn result(&self, request: &Request<'_>, fill: impl FnOnce(&mut Object<'_>)) -> Answer {
        Answer::ok(rpc::result(request.id(), |result| {
            fill(result);
            if request.era() == Era::Modern {
                result.members().push_str(&self.completion);
            }
        }))
    }

    /// A page of a list, under `key`. `write` appends the definitions in a range, joined by commas.
    pub fn list(
        &self,
        request: &Request<'_>,
        key: &str,
        count: usize,
        caching: Caching,
        write: impl FnOnce(&mut String, Range<usize>),
    ) -> Outcome {
        let start = request.message.param("cursor").map_or(Ok(0), |cursor| self.position(cursor, count))?;
        let page_size = request.visit.worker.settings.server.page_size;
        let end = page_size.map_or(count, |size| count.min(start.saturating_add(size.get())));
        let cursor = (end < count).then(|| format!("{}-{end}", self.version));
        Ok(self.page(request, key, cursor, caching, |items| write(items, start..end)))
    }

    /// [`Endpoint::list`], for one that has cursors of its own.
    pub fn page(
        &self,
        request: &Request<'_>,
        key: &str,
        next_cursor: Option<String>,
        caching: Caching,
        write: impl FnOnce(&mut String),
    ) -> Answer {
        self.result(request, |result| {
            let items = result.key(key);
            items.push('[');
            write(items);
            items.push(']');
            next_cursor.iter().for_each(|cursor| _ = result.string("nextCursor", cursor));
            cacheable(result, request, caching);
        })
    }

    fn position(&self, cursor: Value<'_>, count: usize) -> Result<usize, Refusal> {
        let position =
            || cursor.as_str()?.strip_prefix(&self.version)?.strip_prefix('-')?.parse().ok().filter(|&at| at < count);
        position().ok_or_else(bad_cursor)
    }
}

pub fn bad_cursor() -> Refusal {
    Refusal::InvalidParams("the cursor is not one of this list; start again without one".into())
}

/// The tool that a `tools/call` names, once the call is seen to be well-formed.
pub fn called_tool<'a>(request: &'a Request<'_>) -> Result<&'a str, Refusal> {
    if !request.message.arguments.is_none_or(|arguments| arguments.is_object() || arguments.is_null()) {
        return Err(Refusal::InvalidParams("arguments must be an object".into()));
    }
    request
        .message
        .name
        .as_deref()
        .ok_or_else(|| Refusal::InvalidParams("tools/call needs a name that is a string".into()))
}

/// How what the config alone decides may be kept.
pub fn own_caching(request: &Request<'_>) -> Caching {
    Caching { ttl_ms: request.visit.worker.settings.server.ttl_ms, public: true }
}

fn cacheable(result: &mut Object<'_>, request: &Request<'_>, Caching { ttl_ms, public }: Caching) {
    if request.era() == Era::Modern {
        result.raw("ttlMs", &ttl_ms.to_string()).string("cacheScope", if public { "public" } else { "private" });
    }
}

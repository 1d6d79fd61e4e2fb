//! Finding one tool, prompt or resource in the list that its MCP server gives the caller.

use toolweir_json::{Value, quoted, scan, scan_reply};
use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::Error;
use toolweir_mcp::{Era, Refusal, meta_key};

use crate::answer::{Answer, Failure, Fault};
use crate::backends::Backends;
use crate::federation::Kind;
use crate::request::Request;
use crate::router::Router;
use crate::service::Service;

const MAX_PAGES: usize = 1000;

impl Backends {
    /// The definition, as JSON. That there is none is never said on the word of a list over a second old.
    pub async fn definition(&self, request: &Request<'_>, kind: Kind, name: &str) -> Result<Option<String>, Failure> {
        match self {
            Self::Own(federation) => federation.definition(request, kind, name).await,
            Self::Transparent(router) => search_pages(router, request, kind, &mut |found| found == name).await,
        }
    }
}

/// The first definition whose name `is_sought`.
pub async fn search_pages(
    router: &Router,
    request: &Request<'_>,
    kind: Kind,
    is_sought: &mut dyn FnMut(&str) -> bool,
) -> Result<Option<String>, Failure> {
    let backend = request.visit.worker.settings.transparent_backend().map_or("", |backend| &backend.name);
    let failed = |fault| Failure::backend(backend, fault, false);
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let Some(page) = page(router, request, kind, cursor.as_deref()).await? else { return Ok(None) };
        let document = scan_reply(&page, 4).map_err(|_| failed(Fault::NotMcp))?;
        let result = match document.root().get("error").map(Error) {
            Some(error) if error.code() == code::METHOD_NOT_FOUND => return Ok(None),
            Some(error) => return Err(failed(Fault::rpc(200, error))),
            None => document.root().get("result").ok_or_else(|| failed(Fault::NotMcp))?,
        };
        let mut items = result.get(kind.list_key()).into_iter().flat_map(Value::items);
        let found =
            items.find(|item| item.get(kind.name_key()).and_then(Value::as_str).is_some_and(|name| is_sought(&name)));
        let next = result.get("nextCursor").filter(|next| !next.is_null()).map(|next| next.raw().to_owned());
        if found.is_some() || next.is_none() {
            return Ok(found.map(|found| found.raw().to_owned()));
        }
        if std::mem::replace(&mut cursor, next) == cursor {
            break;
        }
    }
    Err(failed(Fault::Other(format!("gave a {} that does not end", kind.method()))))
}

/// The answer that the client would get if it asked for this page now. `None` if the server lacks the method.
async fn page(
    router: &Router,
    request: &Request<'_>,
    kind: Kind,
    cursor: Option<&str>,
) -> Result<Option<Vec<u8>>, Failure> {
    let visit = request.visit;
    let text = rpc::request(Some(&quoted(&visit.worker.unique())), kind.method(), |params| {
        cursor.iter().for_each(|cursor| _ = params.raw("cursor", cursor));
        params.object("_meta", |meta| {
            meta.copy_if(request.message.meta.object, &|key| key.starts_with(meta_key::PREFIX));
        });
    });
    let document = scan(text.as_bytes()).map_err(Refusal::from)?;
    let asking = request.derived(&document)?;
    asking.inspected.set(true);
    // The client's key is for its call alone.
    let key = visit.headers().get(IDEMPOTENCY_KEY).map(|_| visit.worker.unique());
    match visit.exchange.aside(visit.exchange.tracked(key, Box::pin(router.message(&asking)))).await.0 {
        Ok(Answer::Ready(page)) => Ok(Some(page.body)),
        Ok(Answer::Passed) => Ok(None),
        Err(Failure::Backend(failure)) => match failure.fault.status_and_code() {
            (_, Some(code::METHOD_NOT_FOUND)) => Ok(None),
            (Some(404), _) if request.era() == Era::Legacy && failure.verbatim.is_some() => {
                Err(Refusal::SessionNotFound("the server has ended it".into()).into())
            }
            _ => Err(Failure::Backend(failure).before_the_call()),
        },
        Err(failure) => Err(failure),
    }
}

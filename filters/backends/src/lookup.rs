//! Finding one tool or prompt in the list that a transparent server gives the caller.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use toolweir_json::{Value, quoted, scan_reply};
use toolweir_mcp::header::{IDEMPOTENCY_KEY, SESSION};
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::Error;
use toolweir_mcp::{ListKind, Refusal, Roles, meta_key, next_cursor};
use toolweir_runtime::{BackendError, Failure, Outcome, Request};
use toolweir_seal::{Digest, Digester};

use crate::upstream::NEW_MS;

const MAX_PAGES: usize = 1000;
const MAX_RECENT: usize = 64;

/// A transparent server's lists are not kept, and each made-up name would have it send the whole of one again.
#[derive(Default)]
pub struct RecentLists(RefCell<Vec<RecentList>>);

struct RecentList {
    asker: Digest,
    until_ms: u64,
    names: FxHashSet<String>,
}

impl RecentLists {
    /// Whether this caller's list has a name. `serve` takes a request to the server.
    pub async fn has(
        &self,
        serve: &impl AsyncFn(&Request<'_>) -> Outcome,
        request: &Request<'_>,
        kind: ListKind,
        name: &str,
    ) -> Result<bool, Failure> {
        let worker = request.context.worker;
        let asker = asker(request, kind);
        let now = worker.now_ms();
        self.0.borrow_mut().retain(|list| now < list.until_ms);
        if let Some(list) = self.0.borrow().iter().find(|list| list.asker == asker) {
            return Ok(list.names.contains(name));
        }
        let mut names = FxHashSet::default();
        let mut is_sought = |found: &str| names.insert(found.to_owned()) && found == name;
        let is_listed = search_pages(serve, request, kind, &mut is_sought).await?.is_some();
        let mut recent = self.0.borrow_mut();
        if !is_listed && recent.len() < MAX_RECENT {
            recent.push(RecentList { asker, until_ms: worker.now_ms() + NEW_MS, names });
        }
        Ok(is_listed)
    }
}

/// Names all that could make the server give one request another list than the next.
fn asker(request: &Request<'_>, kind: ListKind) -> Digest {
    let mut digest = Digester::default();
    let headers = request.context.headers();
    digest.add(&request.context.caller().unwrap_or_default().0).add(&[kind as u8, request.version as u8]);
    digest.add(request.client.capabilities.as_bytes()).add(headers.get(SESSION).unwrap_or_default());
    headers
        .of(Roles::UNREAD | Roles::CREDENTIAL)
        .fold(&mut digest, |digest, (name, value)| digest.add(name).add(value))
        .finish()
}

/// The first definition whose name `is_sought`.
pub async fn search_pages(
    serve: &impl AsyncFn(&Request<'_>) -> Outcome,
    request: &Request<'_>,
    kind: ListKind,
    is_sought: &mut dyn FnMut(&str) -> bool,
) -> Result<Option<String>, Failure> {
    let backend = request.context.worker.settings.transparent_backend().map_or("", |backend| &backend.name);
    let failed = |cause| Failure::backend(backend, cause, false);
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let Some(page) = page(serve, request, kind, cursor.as_deref()).await? else { return Ok(None) };
        let document = scan_reply(&page, 4).map_err(|_| failed(BackendError::NotMcp))?;
        let result = match document.root().get("error").map(Error) {
            Some(error) if error.code() == code::METHOD_NOT_FOUND => return Ok(None),
            Some(error) => return Err(failed(BackendError::rpc(200, error))),
            None => document.root().get("result").ok_or_else(|| failed(BackendError::NotMcp))?,
        };
        let mut items = result.get(kind.list_key()).into_iter().flat_map(Value::items);
        let found =
            items.find(|item| item.get(kind.name_key()).and_then(Value::as_str).is_some_and(|name| is_sought(&name)));
        let next = next_cursor(result);
        if found.is_some() || next.is_none() {
            return Ok(found.map(|found| found.raw().to_owned()));
        }
        if std::mem::replace(&mut cursor, next) == cursor {
            break;
        }
    }
    Err(failed(BackendError::Other(format!("gave a {} that does not end", kind.method()))))
}

/// The answer that the client would get if it asked for this page now. `None` if the server lacks the method.
async fn page(
    serve: &impl AsyncFn(&Request<'_>) -> Outcome,
    request: &Request<'_>,
    kind: ListKind,
    cursor: Option<&str>,
) -> Result<Option<Vec<u8>>, Failure> {
    let context = request.context;
    let text = rpc::request(Some(&quoted(&context.worker.unique())), kind.method(), |params| {
        if let Some(cursor) = cursor {
            params.raw("cursor", cursor);
        }
        params.object("_meta", |meta| {
            meta.copy_if(request.message.meta.object, &|key| key.starts_with(meta_key::PREFIX));
        });
    });
    // The client's key is for its call alone.
    let key = context.headers().get(IDEMPOTENCY_KEY).map(|_| context.worker.unique());
    let ask = async |asking: &Request<'_>| context.exchange.tracked(key, Box::pin(serve(asking))).await.0;
    match context.exchange.aside(request.derive(text, ask)).await {
        Ok(page) => Ok(Some(page.body)),
        Err(Failure::Backend(failure)) => match failure.cause.status_and_code() {
            (_, Some(code::METHOD_NOT_FOUND)) => Ok(None),
            (Some(404), _) if request.version.has_sessions() && failure.verbatim.is_some() => {
                Err(Refusal::SessionNotFound("the server has ended it".into()).into())
            }
            _ => Err(Failure::Backend(failure).before_the_call()),
        },
        Err(failure) => Err(failure),
    }
}

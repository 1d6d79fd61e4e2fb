//! Whatever the proxy's own routes lead to. A request goes on as it came, once its `Mcp-Param-*` headers are checked.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_mcp::guard::legacy_version;
use toolweir_mcp::{Era, header};
use toolweir_runtime::{Answer, Edit, Failure, HttpContext, Request, StartError, Worker};
use toolweir_settings::{McpBackend, Pool};

use crate::backend::Mode;
use crate::upstream::{Link, Original, Schemas, Session};

/// Clients choose the host and the query, so the number of servers that are told apart needs a bound.
const MAX_SERVERS: usize = 256;

pub struct Passthrough {
    /// Where schemas are fetched, if not from the request's own cluster, host and path.
    pool: Option<Pool>,
    schemas: RefCell<FxHashMap<[String; 3], Rc<Schemas>>>,
}

impl Passthrough {
    pub fn start(worker: &Worker) -> Result<Self, StartError> {
        if !worker.settings.disabled.is_empty() {
            return Err(StartError::Unsuited("the guard module cannot honour `disabled`; the router module can"));
        }
        let pool = match worker.settings.transparent_backend().and_then(|backend| backend.mcp.as_ref()) {
            Some(McpBackend::Ask(pool)) => Some(pool.clone()),
            None if worker.settings.backends.is_empty() => None,
            _ => {
                return Err(StartError::Unsuited(
                    "the guard module takes at most one backend, with one pool under `ask`",
                ));
            }
        };
        Ok(Self { pool, schemas: RefCell::default() })
    }

    pub async fn message(&self, request: &Request<'_>) -> Result<Answer, Failure> {
        self.pass(request.context, request.version.era(), Original::of(request, Mode::Forward)).await
    }

    pub async fn batch(
        &self,
        context: HttpContext<'_>,
        body: &[u8],
        requests: &[Request<'_>],
    ) -> Result<Answer, Failure> {
        self.pass(context, Era::Legacy, Original::batch(body, requests)).await
    }

    pub async fn session_request(&self, context: HttpContext<'_>) -> Result<Answer, Failure> {
        self.pass(context, Era::Legacy, Original::BODILESS).await
    }

    async fn pass(&self, context: HttpContext<'_>, era: Era, original: Original<'_>) -> Result<Answer, Failure> {
        let text = |name| context.headers().text(name).map(str::to_owned);
        let needs_schemas = original.requests.iter().any(Request::may_mirror);
        let pool = self.pool.clone().unwrap_or_else(|| {
            let cluster = needs_schemas.then(|| context.exchange.property(&["xds", "cluster_name"])).flatten();
            let cluster = String::from_utf8(cluster.unwrap_or_default()).unwrap_or_default();
            Pool {
                route: None,
                timeout_ms: None,
                cluster,
                authority: text(":authority").unwrap_or_default(),
                path: text(":path").unwrap_or_default(),
            }
        });
        let schemas = self.schemas_of(&pool);
        let session = legacy_version(context.headers()).filter(|_| era == Era::Legacy);
        let session = session.map(|version| Session { id: text(header::SESSION), affinity: String::new(), version });
        let link = Link::unfiltered(context, "upstream", &pool, era);
        let reply = link.pass(&schemas, original, session.as_ref()).await?;
        Ok(reply.pass(Edit::NONE).map_or(Answer::Passed, Answer::Ready))
    }

    fn schemas_of(&self, pool: &Pool) -> Rc<Schemas> {
        let mut known = self.schemas.borrow_mut();
        if known.len() > MAX_SERVERS {
            known.clear();
        }
        Rc::clone(known.entry([pool.cluster.clone(), pool.authority.clone(), pool.path.clone()]).or_default())
    }
}

//! One MCP server of a federation.

use std::cell::Cell;
use std::rc::Rc;

use toolweir_mcp::ListKind;
use toolweir_runtime::{HttpContext, StartError, Worker};

use super::list::ListCache;
use crate::sections::Sections;
use crate::upstream::{McpServer, Sessions, Store};

pub struct Member {
    /// In the settings' backends.
    pub position: usize,
    pub prefix: String,
    pub(super) server: McpServer,
    pub(super) lists: [ListCache; ListKind::COUNT],
    /// Until then it is left out of lists without being asked.
    pub(super) skipped_until_ms: Cell<u64>,
}

impl Member {
    pub(super) fn new(
        worker: &Worker,
        sections: &Sections,
        position: usize,
        backend: &toolweir_settings::Backend,
        store: Option<Rc<dyn Store>>,
    ) -> Result<Self, StartError> {
        let mut server = McpServer::new(worker, backend, worker.settings.sees_caller_by_default(backend))?;
        server.sessions = Sessions::new(store);
        server.apply_policy(worker, sections)?;
        Ok(Self {
            position,
            prefix: backend.prefix.clone(),
            server,
            lists: Default::default(),
            skipped_until_ms: Cell::default(),
        })
    }

    /// Whether the endpoint has the server, and the server has the caller's tenant.
    pub(super) fn is_reachable(&self, context: HttpContext<'_>) -> bool {
        context.reaches(self.position) && self.server.serves(context)
    }
}

//! What the stages may ask of whatever lies behind them.

use toolweir_catalogue::ArchivedTool;
use toolweir_mcp::Refusal;
use toolweir_policy::Kind as ItemKind;
use toolweir_runtime::{Answer, CatalogueBytes, Failure, HttpContext, Request, StartError, Worker};

use crate::sections::Sections;
use crate::view::View;

/// Whether anyone needs to see a reply before the client does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The reply may stream to the client unread.
    Forward,
    /// The answer must be [`Answer::Ready`].
    Read,
}

/// Where a tool's calls go.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    /// A position in the settings' backends.
    pub backend: usize,
    /// A REST tool, with its position in the catalogue.
    pub rest: Option<(usize, &'a ArchivedTool)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Listed,
    Missing,
    /// The name has the prefix of a server that this request may not reach, and so cannot ask.
    OnAnotherServer,
}

impl Presence {
    pub(crate) fn of(is_listed: bool) -> Self {
        if is_listed { Self::Listed } else { Self::Missing }
    }
}

#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Backend: Sized + 'static {
    fn start(worker: &Worker, catalogue: Option<CatalogueBytes>, sections: &Sections) -> Result<Self, StartError>;

    /// Whether this is one MCP server that clients see as it is.
    fn is_transparent(&self) -> bool;

    /// Where a tool of this name would belong. An MCP server may turn out not to have it.
    fn owner(&self, tool: &str) -> Option<Owner<'_>>;

    fn rest_tool(&self, name: &str) -> Option<&ArchivedTool> {
        self.owner(name)?.rest.map(|(_, tool)| tool)
    }

    /// Whether this caller's list has a tool or prompt.
    async fn presence(&self, request: &Request<'_>, kind: ItemKind, name: &str) -> Result<Presence, Failure>;

    async fn serve(&self, request: &Request<'_>, view: View<'_>, mode: Mode) -> Result<Answer, Failure>;

    /// Serves a batch whole, whose text is `body`. `None` if this backend takes only one message at a time.
    async fn batch(
        &self,
        _context: HttpContext<'_>,
        _body: &[u8],
        _requests: &[Request<'_>],
    ) -> Option<Result<Answer, Failure>> {
        None
    }

    /// A legacy client's GET or DELETE.
    async fn session_request(&self, _context: HttpContext<'_>) -> Result<Answer, Failure> {
        Err(Refusal::HttpMethod.into())
    }
}

//! The tools of a catalogue, served by calling REST services.

mod call;
mod catalogue;
mod services;
mod tries;

use toolweir_mcp::{Refusal, method};
use toolweir_policy::Kind as ItemKind;
use toolweir_runtime::{Answer, CatalogueBytes, Failure, Outcome, Request, StartError, Worker};

pub use self::call::check_params;
pub use self::services::Rest;
use crate::backend::{Backend, Mode, Owner, Presence};
use crate::endpoint::own_caching;
use crate::filtered::filtered_page;
use crate::sections::Sections;
use crate::view::View;

impl Backend for Rest {
    fn start(worker: &Worker, catalogue: Option<CatalogueBytes>, _: &Sections) -> Result<Self, StartError> {
        Self::new(worker, catalogue)
    }

    fn is_transparent(&self) -> bool {
        false
    }

    fn owner(&self, tool: &str) -> Option<Owner<'_>> {
        self.find(tool)
    }

    async fn presence(&self, _: &Request<'_>, kind: ItemKind, name: &str) -> Result<Presence, Failure> {
        Ok(Presence::of(kind == ItemKind::Tool && self.find(name).is_some()))
    }

    async fn serve(&self, request: &Request<'_>, view: View<'_>, _: Mode) -> Result<Answer, Failure> {
        let outcome = match &*request.message.method {
            method::TOOLS_CALL if request.message.is_request() => {
                let name = request.message.called_tool()?;
                let (_, tool) = self.catalogue().find(name).ok_or_else(|| Refusal::UnknownTool(name.to_owned()))?;
                check_params(request, tool)?;
                self.call(request, tool).await
            }
            method::TOOLS_LIST if request.message.is_request() => self.list(request, view),
            _ => self.endpoint.serve(request, r#"{"tools":{}}"#, own_caching(request)),
        };
        outcome.map(Answer::Ready)
    }
}

impl Rest {
    fn list(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let catalogue = self.catalogue();
        let page = self.endpoint.tools(request, catalogue.tools().len(), |out, range| {
            let definitions = catalogue.definitions(range, request.version.needs_object_output());
            out.reserve(definitions.len() + 1024);
            out.push_str(definitions);
        })?;
        let owner = |tool: &str| self.find(tool).map(|owner| owner.backend);
        Ok(match view.filtered_list(request) {
            Some(kind) => filtered_page(request, page, kind, view, &owner, &|_, _| None),
            None => page,
        })
    }
}

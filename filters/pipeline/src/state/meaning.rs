//! What a person agrees to: the tool as it is now and, for a REST tool, the request that the call becomes.

use toolweir_json::scan_reply;
use toolweir_mapping::{self as mapping, Inputs, RequestError};
use toolweir_mcp::Refusal;
use toolweir_seal::Digester;

use super::confirm::{Confirmation, Stop};
use crate::answer::Failure;
use crate::backends::Backends;
use crate::federation::Kind;
use crate::request::Visit;
use crate::trail::Ending;

/// What a confirmation is for, beyond the tool's name and arguments.
pub struct Meaning {
    pub digest: String,
    pub title: Option<String>,
}

impl Confirmation<'_> {
    /// Also spares a person the question about a call that could not be made.
    pub(super) async fn meaning(&self) -> Result<Meaning, Stop> {
        let mut digest = Digester::default();
        let definition = match (self.tool.rest, self.stage.backends) {
            (Some((position, tool)), Backends::Own(federation)) => {
                let (catalogue, arguments) = (federation.rest.catalogue, self.outgoing.message.arguments);
                match mapping::request(
                    catalogue,
                    tool,
                    arguments.filter(|given| given.is_object()),
                    &Blanks(self.request.visit),
                ) {
                    Ok(rest) => _ = digest.add(rest.method.as_bytes()).add(rest.path.as_bytes()).add(&rest.body),
                    Err(RequestError::Arguments(text)) => return Err(Stop::ToolError(Ending::BadArguments, text)),
                    Err(RequestError::Setup(_)) => {}
                }
                catalogue.definition(position, false).to_owned()
            }
            (_, backends) => {
                let definition = Box::pin(backends.definition(self.request, Kind::Tools, self.tool.name)).await?;
                definition.ok_or_else(|| Failure::from(Refusal::UnknownTool(self.tool.name.to_owned())))?
            }
        };
        let document = scan_reply(definition.as_bytes(), 1).ok();
        let title = document.as_ref().and_then(|document| Some(document.root().get("title")?.as_str()?.into_owned()));
        Ok(Meaning { digest: digest.add(definition.as_bytes()).finish().hex(), title })
    }
}

/// Stands in for what differs from one sending of a call to the next.
struct Blanks<'a>(Visit<'a>);

impl Inputs for Blanks<'_> {
    fn secret(&self, _: &str) -> Option<&str> {
        Some("-")
    }

    fn oauth_token(&self) -> Option<&str> {
        Some("-")
    }

    fn claim(&self, name: &str) -> Option<String> {
        self.0.identity()?.claim(name, |claim| claim.raw().to_owned())
    }

    fn random(&self) -> [u8; 16] {
        [0; 16]
    }
}

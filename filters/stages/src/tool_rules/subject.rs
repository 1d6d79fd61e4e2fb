//! What a person agrees to: the tool as it is now and, for a REST tool, the request that the call becomes.

use toolweir_backends::Backends;
use toolweir_json::scan_reply;
use toolweir_mapping::{self as mapping, Inputs, RequestError};
use toolweir_mcp::Refusal;
use toolweir_runtime::{Failure, HttpContext, Request};
use toolweir_seal::Digester;

use super::parts::Tool;

/// What a confirmation is for, beyond the tool's name and arguments.
pub struct Subject {
    pub digest: String,
    pub title: Option<String>,
}

impl Subject {
    /// `outgoing` is the call as the backend will get it. If its arguments make no request, the inner error says why,
    /// which spares a person the question.
    pub async fn of(
        backends: &Backends,
        tool: Tool<'_>,
        request: &Request<'_>,
        outgoing: &Request<'_>,
    ) -> Result<Result<Self, String>, Failure> {
        let mut digest = Digester::default();
        let definition = match tool.rest.zip(backends.federation()) {
            Some(((position, tool), federation)) => {
                let catalogue = federation.rest.catalogue();
                let arguments = outgoing.message.arguments.filter(|given| given.is_object());
                match mapping::request(catalogue, tool, arguments, &Placeholders(request.context)) {
                    Ok(rest) => _ = digest.add(rest.method.as_bytes()).add(rest.path.as_bytes()).add(&rest.body),
                    Err(RequestError::Arguments(text)) => return Ok(Err(text)),
                    Err(RequestError::Setup(_)) => {}
                }
                catalogue.definition(position, false).to_owned()
            }
            None => {
                let definition = Box::pin(backends.definition(request, tool.name)).await?;
                definition.ok_or_else(|| Refusal::UnknownTool(tool.name.to_owned()))?
            }
        };
        let document = scan_reply(definition.as_bytes(), 1).ok();
        let title = document.as_ref().and_then(|document| Some(document.root().get("title")?.as_str()?.into_owned()));
        Ok(Ok(Self { digest: digest.add(definition.as_bytes()).finish().hex(), title }))
    }
}

/// Stands in for what differs from one sending of a call to the next.
struct Placeholders<'a>(HttpContext<'a>);

impl Inputs for Placeholders<'_> {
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

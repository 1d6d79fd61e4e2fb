//! Idempotency keys: a call runs at most once for each caller, tool and key, and a repeat gets its result.

mod guarded;
mod key;
mod record;
mod small;

use std::borrow::Cow;

use toolweir_catalogue::ArchivedTool;
use toolweir_mcp::{Era, Refusal};
use toolweir_seal::Digest;

use self::guarded::Guarded;
pub use self::key::Key;
use self::key::{META_KEY, Scope};
pub use self::small::{Keyed, Tools};
use crate::answer::{Answer, Outcome};
use crate::bridge::listens;
use crate::ledger::{Ledger, LedgerError};
use crate::request::Request;
use crate::trail::Ending;

/// A `tools/call` that may carry a key.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub request: &'a Request<'a>,
    /// Absent for a tool of an MCP server.
    pub rest: Option<&'a ArchivedTool>,
    /// The `requestState` that an MCP server gave, when this continues a call that asked for input.
    pub resumes: Option<&'a str>,
    /// Whether `inputResponses` are for the server.
    pub answers_server: bool,
}

impl<'a> Call<'a> {
    pub fn new(request: &'a Request<'a>, rest: Option<&'a ArchivedTool>) -> Self {
        let answers_server = rest.is_none() && request.era() == Era::Modern;
        let resumes = request.message.param("requestState").filter(|state| answers_server && !state.is_null());
        let resumes = resumes.map(|state| state.raw());
        Self { request, rest, resumes, answers_server }
    }

    /// Runs the call, unless its key has been used.
    pub async fn once(self, ledger: Option<&impl Ledger>, run: impl AsyncFn(&Request<'_>) -> Outcome) -> Outcome {
        let request = self.request;
        let Some(key) = Key::of(request)? else { return run(request).await };
        let lack = match (ledger, request.visit.account()) {
            (Some(ledger), Some(caller)) => {
                let mut scope = Scope::new(request, caller, &key)?;
                if let Some(with_cookies) = request.visit.caller().filter(|with_cookies| *with_cookies != caller) {
                    // Earlier versions scoped a key to the cookies too, and a call begun there stays there.
                    let former = Scope::new(request, with_cookies, &key)?;
                    match ledger.read(request.visit.worker, former.entry(false)).await {
                        Ok(Some(_)) => scope = former,
                        Ok(None) => {}
                        Err(error) => return Ok(self.stopped_by(&error)),
                    }
                }
                let is_later = self.resumes.is_some() || !self.questions().is_empty();
                if is_later
                    && let Some(answer) = Box::pin(Guarded::new(self, ledger, scope, false).bar_later_round()).await
                {
                    return Ok(answer);
                }
                return Guarded::new(self, ledger, scope, is_later).run(key.in_meta, run).await;
            }
            // The backend sees one credential for all, and would give one caller another's result for the same key.
            (None, Some(caller)) if !key.in_meta && request.visit.identity().is_some() => {
                let derived = Scope::new(request, caller, &key)?.for_backend(self.round());
                return request.visit.exchange.tracked(Some(derived), Box::pin(run(request))).await.0;
            }
            // The backend may know what to do with the header, but nothing would honour the other.
            _ if !key.in_meta => return run(request).await,
            (None, _) => "this gateway has no ledger",
            (_, None) => "the request has no credentials to tell its caller by",
        };
        Err(Refusal::InvalidParams(format!("_meta[\"{META_KEY}\"] cannot be honoured: {lack}")).into())
    }

    fn stopped_by(self, error: &LedgerError) -> Answer {
        self.request.tool_error(Ending::BackendFailure, &error.report(self.request.visit.worker))
    }

    /// The cookies that the tool's backend gets.
    fn cookies(self) -> Option<Digest> {
        let visit = self.request.visit;
        let backends = &visit.worker.settings.backends;
        if let Some(tool) = self.rest {
            return visit.cookies_for(backends.get(tool.backend.to_native() as usize)?);
        }
        let name = self.request.message.name.as_deref()?;
        let mut servers = backends.iter().filter(|backend| backend.mcp.is_some() && name.starts_with(&backend.prefix));
        servers.find_map(|server| visit.cookies_for(server))
    }

    /// The names of the server's questions that this round answers.
    fn questions(self) -> Vec<Cow<'a, str>> {
        let answers = self.request.message.param("inputResponses").filter(|_| self.answers_server);
        let mut questions: Vec<_> = answers.iter().flat_map(|all| all.members()).map(|(key, _)| key.text()).collect();
        questions.sort_unstable();
        questions
    }

    fn round(self) -> Digest {
        Digest::of(&[self.resumes.unwrap_or_default().as_bytes(), self.questions().join("\n").as_bytes()])
    }

    /// Whether the client needs to hear from the backend before the result, which a callout cannot carry.
    fn must_stream(self) -> bool {
        self.rest.is_none() && (self.request.era() == Era::Legacy || listens(self.request))
    }
}

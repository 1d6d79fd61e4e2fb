//! The stage for what a config says of single tools: confirmation, handles, tasks, `undo` and retries.
//!
//! A call meets its idempotency key first, so that a repeat gets its result even when the tokens in it have expired.
//! Then its handles are opened, then it is confirmed, and only then sent.

mod call;
mod confirm;
mod handles;
mod listing;
mod meaning;
mod tasks;
mod ticket;
mod undo;

use std::borrow::Cow;
use std::rc::Rc;

use toolweir_mcp::{Era, method};
use toolweir_seal::{Binding, TokenError};
use toolweir_state::{Rule, Rules};

pub use self::listing::adapted;
use crate::answer::Outcome;
use crate::backends::{Backends, View};
use crate::idempotency::Key;
use crate::ledger::AnyLedger;
use crate::policy::Policy;
use crate::request::Request;
use crate::service::StartError;
use crate::worker::{Sealer, Worker};

pub struct State {
    pub rules: Rc<Rules>,
    ledger: Option<AnyLedger>,
    /// There is one if any rule needs it.
    sealer: Option<Sealer>,
    has_rules: bool,
    has_tasks: bool,
    adapts_definitions: bool,
}

impl State {
    pub fn start(worker: &Worker) -> Result<Self, StartError> {
        let settings = worker.settings.state.as_ref().map(|section| section.read()).transpose();
        let rules = Rules::new(settings.map_err(|error| StartError::Section("state", error))?.unwrap_or_default());
        let ledger = AnyLedger::start(worker)?;
        if ledger.is_none() && rules.any(Rule::needs_confirmation) {
            return Err(StartError::Unsuited("an irreversible tool needs a `ledger`"));
        }
        Ok(Self {
            ledger,
            sealer: rules.any(Rule::seals_tokens).then(|| Sealer::new(worker)).transpose()?,
            has_rules: rules.any(|_| true),
            has_tasks: rules.any(|rule| rule.task.is_some()),
            adapts_definitions: rules.any(Rule::changes_definition),
            rules: Rc::new(rules),
        })
    }

    /// Whether this stage has any part in a request.
    #[inline]
    pub fn concerns(&self, backends: &Backends, request: &Request<'_>) -> bool {
        let by_rule = || match &*request.message.method {
            method::TOOLS_CALL => request.message.name.as_ref().is_some_and(|name| self.rule(backends, name).is_some()),
            method::TOOLS_LIST => self.adapts_definitions && matches!(backends, Backends::Transparent(_)),
            other => {
                self.has_tasks
                    && request.era() == Era::Modern
                    && (other == method::DISCOVER || other.starts_with("tasks/"))
            }
        };
        Key::is_on(request) || (self.has_rules && by_rule())
    }

    /// Serves a request that [`State::concerns`].
    pub async fn serve(
        &self,
        backends: &Backends,
        policy: Option<&Policy>,
        request: &Request<'_>,
        view: View<'_>,
    ) -> Outcome {
        let stage = Stage { state: self, backends, policy, view };
        match &*request.message.method {
            method::TOOLS_CALL => stage.call(request).await,
            method::TOOLS_LIST => stage.list(request).await,
            method::DISCOVER => stage.discover(request).await,
            _ => stage.task_request(request).await,
        }
    }

    fn rule(&self, backends: &Backends, tool: &str) -> Option<Cow<'_, Rule>> {
        match backends.owner(tool)?.rest {
            Some(_) => self.rules.of_rest_tool(tool).map(Cow::Borrowed),
            None => self.rules.of_mcp_tool(tool),
        }
    }

    fn seal(&self, request: &Request<'_>, binding: Binding, lifetime_ms: u64, payload: &str) -> String {
        let seal = |sealer: &Sealer| sealer.seal(request.visit.worker, binding, lifetime_ms, payload.as_bytes());
        self.sealer.as_ref().map(seal).unwrap_or_default()
    }

    fn open(&self, request: &Request<'_>, binding: Binding, token: &str) -> Result<Vec<u8>, TokenError> {
        self.sealer.as_ref().ok_or(TokenError::Altered)?.open(request.visit.worker, binding, token.as_bytes())
    }
}

/// This stage and what lies behind it, for one request.
#[derive(Clone, Copy)]
struct Stage<'a> {
    state: &'a State,
    backends: &'a Backends,
    /// For what this stage asks and sends on its own account, which the policy has not seen.
    policy: Option<&'a Policy>,
    view: View<'a>,
}

impl Stage<'_> {
    async fn next(self, request: &Request<'_>) -> Outcome {
        Box::pin(self.backends.serve(request, self.view)).await
    }
}

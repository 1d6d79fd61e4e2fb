//! The config's rules for single tools, with the key for the tokens that they call for.

use std::borrow::Cow;
use std::rc::Rc;

use toolweir_backends::{Backend, Sections};
use toolweir_runtime::{Request, Sealer, StartError, Worker};
use toolweir_seal::{Binding, TokenError};
use toolweir_state::{Rule, Rules};

pub struct RuleSet {
    pub rules: Rc<Rules>,
    /// There is one if any rule needs it.
    sealer: Option<Sealer>,
}

impl RuleSet {
    /// `None` if no tool has a rule.
    pub fn start(worker: &Worker, sections: &Sections) -> Result<Option<Self>, StartError> {
        let Some(rules) = sections.rules.clone() else { return Ok(None) };
        let sealer = rules.any(Rule::seals_tokens).then(|| Sealer::new(worker)).transpose()?;
        Ok(Some(Self { rules, sealer }))
    }

    pub fn of_tool(&self, backend: &impl Backend, tool: &str) -> Option<Cow<'_, Rule>> {
        match backend.owner(tool)?.rest {
            Some(_) => self.rules.of_rest_tool(tool).map(Cow::Borrowed),
            None => self.rules.of_mcp_tool(tool),
        }
    }

    pub fn seal(&self, request: &Request<'_>, binding: Binding, lifetime_ms: u64, payload: &str) -> String {
        let seal = |sealer: &Sealer| sealer.seal(request.context.worker, binding, lifetime_ms, payload.as_bytes());
        self.sealer.as_ref().map(seal).unwrap_or_default()
    }

    pub fn open(&self, request: &Request<'_>, binding: Binding, token: &str) -> Result<Vec<u8>, TokenError> {
        self.sealer.as_ref().ok_or(TokenError::Altered)?.open(request.context.worker, binding, token.as_bytes())
    }
}

//! Opens the token that a confirmation travels in. It opens only for the same caller, tool and arguments.
//!
//! This stage refuses no ticket, so that a repeat under an idempotency key gets its result after its ticket has expired.
//! It leaves what it finds in [`Request::ticket`].

use toolweir_backends::Backend;
use toolweir_json::Value;
use toolweir_mcp::{Refusal, rounds};
use toolweir_runtime::{Failure, Request, StartError, token};
use toolweir_seal::Purpose;
use toolweir_state::definition::TOKEN_ARGUMENT;
use toolweir_state::{Rule, Ticket};

use crate::rule_set::RuleSet;
use crate::stage::{Handled, Next, Setup, Stage};

pub struct Tickets(RuleSet);

impl<B: Backend> Stage<B> for Tickets {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        let set = RuleSet::start(setup.worker, setup.sections)?;
        Ok(set.filter(|set| set.rules.any(Rule::needs_confirmation)).map(Self))
    }

    fn concerns(&self, request: &Request<'_>, backend: &B) -> bool {
        let rule = request.message.tool().and_then(|tool| self.0.of_tool(backend, tool));
        rule.is_some_and(|rule| rule.needs_confirmation()) && request.message.is_request()
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        let rule = self.0.of_tool(next.backend(), request.message.called_tool()?);
        let moved = rule.filter(|rule| rule.allows_two_step()).and_then(|_| with_token_as_state(request));
        let go_on = async |request: &Request<'_>| {
            let ticket = open_ticket(&self.0, request);
            next.forward(&Request { ticket: Some(&ticket), ..request.clone() }).await
        };
        request.amend(moved, go_on).await
    }
}

fn open_ticket(set: &RuleSet, request: &Request<'_>) -> Result<Option<Ticket>, Refusal> {
    let Some(sealed) = request.message.param(rounds::STATE).map(Value::text) else { return Ok(None) };
    request.context.record().note("confirmation", &token::fingerprint(&sealed));
    let open = |binding| set.open(request, binding, &sealed);
    let payload = token::open(request.context, Purpose::Confirmation, &[&request.action_digest().0], open);
    let payload = payload.map_err(|error| refused_ticket(&error.to_string()))?;
    Ticket::from_json(&payload).map(Some).ok_or_else(|| refused_ticket("a newer gateway issued it"))
}

pub fn seal_ticket(set: &RuleSet, request: &Request<'_>, ticket: &Ticket) -> String {
    let binding = token::binding(request.context, Purpose::Confirmation, &[&request.action_digest().0]);
    let sealed = set.seal(request, binding, Ticket::LIFETIME_MS, &ticket.to_json());
    request.context.record().note("issued_confirmation", &token::fingerprint(&sealed));
    sealed
}

pub fn refused_ticket(why: &str) -> Refusal {
    Refusal::InvalidParams(format!("the confirmation is refused, and this call did not run: {why}"))
}

/// The call with its two-step token where any other confirmation is, so that both have the same arguments.
fn with_token_as_state(request: &Request<'_>) -> Option<String> {
    let token = request.message.arguments?.get(TOKEN_ARGUMENT)?;
    // Models fill an optional argument with null or "". A server's own state, on a later round, comes first.
    let state =
        request.message.param(rounds::STATE).or(Some(token).filter(|token| !token.is_null() && !token.is_text("")));
    Some(request.rewritten(&["arguments", rounds::STATE], |params| {
        params.object("arguments", |out| _ = out.copy_except(request.message.arguments, &[TOKEN_ARGUMENT]));
        params.value(rounds::STATE, state);
    }))
}

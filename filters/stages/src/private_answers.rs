//! Answers that a server takes to be the same for everyone, and that the policy makes one caller's.

use toolweir_mcp::{Refusal, method, results, rounds};
use toolweir_runtime::{Failure, Request, StartError, lacks_resource, map_result};

use crate::stage::{Handled, Next, Setup, Stage};

pub struct PrivateAnswers {
    has_access_rules: bool,
    has_tenants: bool,
}

impl<B> Stage<B> for PrivateAnswers {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        let policy = setup.sections.policy.as_ref().filter(|policy| policy.access.is_some() || policy.has_tenants);
        Ok(policy.map(|policy| Self { has_access_rules: policy.access.is_some(), has_tenants: policy.has_tenants }))
    }

    fn concerns(&self, request: &Request<'_>, _: &B) -> bool {
        match &*request.message.method {
            method::RESOURCES_READ => true,
            method::DISCOVER => self.has_tenants,
            _ => false,
        }
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        let outcome = next.read(request).await;
        let is_first_round = request.message.param(rounds::STATE).is_none();
        // The server's own words would tell a resource that is not there from one that is hidden.
        if let Some(uri) = request.message.name.as_deref()
            && self.has_access_rules
            && is_first_round
            && lacks_resource(&outcome)
        {
            return Err(Refusal::UnknownResource(uri.to_owned()).into());
        }
        // A shared cache must not give others what only this caller may read.
        Ok(map_result(request, outcome?, 2, |result| results::private(result, request.version)).into())
    }
}

//! Answers that a server takes to be the same for everyone, and that the policy makes one caller's.

use toolweir_json::{Value, object};
use toolweir_mcp::{Era, Refusal, method};

use super::Policy;
use crate::answer::Outcome;
use crate::request::Request;
use crate::results::{lacks_resource, map_result};

impl Policy {
    pub(super) fn is_personal(&self, request: &Request<'_>) -> bool {
        match &*request.message.method {
            method::RESOURCES_READ => self.access.is_some() || self.has_tenants,
            method::DISCOVER => self.has_tenants,
            _ => false,
        }
    }

    pub(super) async fn personal_answer(
        &self,
        request: &Request<'_>,
        next: impl AsyncFn(&Request<'_>) -> Outcome,
    ) -> Outcome {
        request.inspected.set(true);
        let outcome = next(request).await;
        let is_first_round = request.message.param("requestState").is_none();
        match request.message.name.as_deref() {
            // The server's own words would tell a resource that is not there from one that is hidden.
            Some(uri) if self.access.is_some() && is_first_round && lacks_resource(&outcome) => {
                Err(Refusal::UnknownResource(uri.to_owned()).into())
            }
            _ if request.era() == Era::Modern => Ok(map_result(request, outcome?, 2, private)),
            _ => outcome,
        }
    }
}

/// A shared cache must not give others what only this caller may read.
fn private(result: Value<'_>) -> Option<String> {
    let is_complete = result.get("resultType").is_none_or(|kind| kind.is_text("complete"));
    is_complete
        .then(|| object(|out| _ = out.copy_except(Some(result), &["cacheScope"]).string("cacheScope", "private")))
}

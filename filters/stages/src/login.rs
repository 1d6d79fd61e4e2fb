//! Finds the caller before the body is read, or sends the client to log in.

use std::rc::Rc;

use toolweir_backends::PolicySection;
use toolweir_mcp::Refusal;
use toolweir_policy::Rejection;
use toolweir_runtime::{Failure, HttpContext, Request, Response, StartError};
use toolweir_settings::names::{JWT_FILTER, state};

use crate::stage::{Handled, Next, Setup, Stage};

pub struct Login(Rc<PolicySection>);

impl<B> Stage<B> for Login {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        Ok(setup.sections.policy.clone().filter(|policy| !policy.identities.is_empty()).map(Self))
    }

    fn concerns(&self, _: &Request<'_>, _: &B) -> bool {
        false
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        next.forward(request).await
    }

    /// The protected resource metadata. It is public, so any page may read it.
    fn public_page(&self, context: HttpContext<'_>) -> Option<Response> {
        let further = context.worker.toolsets.iter().skip(1);
        let further = further.filter_map(|toolset| Some(toolset.endpoint.as_ref()?.path.as_str()));
        let paths = [context.worker.settings.path.as_deref().unwrap_or_default()].into_iter().chain(further);
        let metadata =
            self.0.identities.iter().zip(paths).find_map(|(own, path)| own.metadata(context.headers(), [path]))?;
        let response = match context.headers().get(":method")? {
            b"GET" => Response::json(200, metadata),
            b"OPTIONS" => Response::empty(204).with("access-control-allow-headers", "*"),
            _ => Response::empty(405).with("allow", "GET"),
        };
        Some(response.with("access-control-allow-origin", "*"))
    }

    fn authenticate(&self, context: HttpContext<'_>) -> Result<(), Failure> {
        let Some(identity) = self.0.identity(context) else { return Ok(()) };
        let HttpContext { worker, exchange } = context;
        let proof = ["metadata", "filter_metadata", JWT_FILTER, &identity.payload_key, "iss"];
        let caller = identity.authenticate(context.headers(), worker.now_ms(), || exchange.property(&proof).is_some());
        let caller = caller.map_err(|rejection| {
            worker.count("unauthenticated", &[("cause", label(rejection))]);
            context.record().note("reason", &rejection.to_string());
            Refusal::Unauthorized {
                status: rejection.status(),
                reason: rejection.to_string(),
                challenge: identity.challenge(context.headers(), rejection),
            }
        })?;
        if let Some(header) = &identity.api_key_header {
            exchange.amend(header.clone(), None);
        }
        context.record().note_caller("issuer", &caller.issuer);
        context.record().note_caller("subject", &caller.subject);
        exchange.publish(state::SUBJECT, &caller.subject);
        if let Some(tenant) = &caller.tenant {
            context.record().note_caller("tenant", tenant);
            exchange.publish(state::TENANT, tenant);
        }
        exchange.caller.get_or_init(|| Box::new(caller));
        Ok(())
    }
}

fn label(rejection: Rejection) -> &'static str {
    match rejection {
        Rejection::Missing => "missing",
        Rejection::Malformed => "malformed",
        Rejection::Unknown => "unknown",
        Rejection::Issuer => "issuer",
        Rejection::Audience => "audience",
        Rejection::Expired => "expired",
        Rejection::Unverified => "unverified",
        Rejection::NoSubject => "no_subject",
    }
}

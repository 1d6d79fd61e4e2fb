//! Finds the caller before the body is read, or sends the client to log in.

use toolweir_policy::Rejection;
use toolweir_settings::names::{JWT_FILTER, state};

use super::Policy;
use crate::answer::{Barred, Failure};
use crate::request::Visit;
use crate::runtime::Response;
use crate::trail::Ending;

impl Policy {
    /// The protected resource metadata, if that is what is asked for. It is public, so any page may read it.
    pub fn metadata(&self, visit: Visit<'_>) -> Option<Response> {
        let further = visit.worker.toolsets.get().into_iter().flatten().skip(1);
        let further = further.filter_map(|toolset| Some(toolset.endpoint.as_ref()?.path.as_str()));
        let paths = [visit.worker.settings.path.as_deref().unwrap_or_default()].into_iter().chain(further);
        let metadata =
            self.identities.iter().zip(paths).find_map(|(own, path)| own.metadata(visit.headers(), [path]))?;
        let response = match visit.headers().get(":method")? {
            b"GET" => Response::json(200, metadata),
            b"OPTIONS" => Response::empty(204).with("access-control-allow-headers", "*"),
            _ => Response::empty(405).with("allow", "GET"),
        };
        Some(response.with("access-control-allow-origin", "*"))
    }

    pub fn authenticate(&self, visit: Visit<'_>) -> Result<(), Failure> {
        let Some(identity) = self.identity(visit) else { return Ok(()) };
        let Visit { worker, exchange } = visit;
        let proof = ["metadata", "filter_metadata", JWT_FILTER, &identity.payload_key, "iss"];
        let caller = identity.authenticate(visit.headers(), worker.now_ms(), || exchange.property(&proof).is_some());
        let caller = caller.map_err(|rejection| {
            worker.count("unauthenticated", &[("cause", cause(rejection))]);
            visit.trail().note("reason", &rejection.to_string());
            Barred::new(Ending::Unauthenticated, rejection.status(), format!("Unauthorized: {rejection}"))
                .with("www-authenticate", identity.challenge(visit.headers(), rejection))
        })?;
        if let Some(header) = &identity.api_key_header {
            exchange.amend(header.clone(), None);
        }
        visit.trail().note_caller("issuer", &caller.issuer);
        visit.trail().note_caller("subject", &caller.subject);
        exchange.publish(state::SUBJECT, &caller.subject);
        if let Some(tenant) = &caller.tenant {
            visit.trail().note_caller("tenant", tenant);
            exchange.publish(state::TENANT, tenant);
        }
        exchange.caller.get_or_init(|| Box::new(caller));
        Ok(())
    }
}

fn cause(rejection: Rejection) -> &'static str {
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

//! The stage that decides every request: who calls, whether it may, and how often.

mod access;
mod answers;
mod audit;
mod claimed;
mod listed;
mod login;
mod rate;
mod tasks;

use std::rc::Rc;

use toolweir_mcp::method;
use toolweir_policy::{Access, ExactNames, Identity, ToolPolicies};
use toolweir_settings::Endpoint;

pub use self::claimed::without_claimed;
use self::listed::KnownNames;
use crate::answer::{Failure, Outcome};
use crate::backends::Backends;
use crate::request::{Request, Visit};
use crate::service::StartError;
use crate::tailor::Tailor;
use crate::toolset::Toolset;
use crate::trail::Ending;
use crate::worker::{Sealer, Worker};

pub struct Policy {
    /// With an identity, one for each endpoint.
    identities: Vec<Identity>,
    access: Option<Access>,
    known: KnownNames,
    tools: Rc<ToolPolicies>,
    has_tenants: bool,
    /// For the ids of tasks. A gateway with no key has no backend that could start one.
    sealer: Option<Sealer>,
}

impl Policy {
    /// Adds the policy's exact names to `names`.
    pub fn start(worker: &Worker, endpoints: &[Endpoint], names: &mut ExactNames) -> Result<Option<Self>, StartError> {
        let Some(section) = &worker.settings.policy else { return Ok(None) };
        let policy: toolweir_policy::Policy = section.read().map_err(|error| StartError::Section("policy", error))?;
        policy.add_names_to(names);
        let toolweir_policy::Policy { identity, access, tools, backends } = policy;
        let has_tenants = backends.values().any(|backend| !backend.tenants.is_empty());
        let tailors = backends.into_iter().map(|(name, policy)| Ok((name, Tailor::new(worker, policy)?)));
        let tailors = tailors.collect::<Result<_, StartError>>()?;
        worker.tailors.get_or_init(|| tailors);
        let tools = Rc::clone(worker.tool_policies.get_or_init(|| Rc::new(ToolPolicies::new(tools))));
        let sealer = Sealer::new(worker).ok().filter(|_| identity.is_some() || access.is_some());
        let identities = match identity {
            Some(shared) if !endpoints.is_empty() => {
                endpoints.iter().map(|own| shared.for_endpoint(own.resource.as_ref(), own.scopes.as_ref())).collect()
            }
            only => Vec::from_iter(only),
        };
        let (access, known) = (access.map(Access::new), KnownNames::default());
        Ok(Some(Self { identities, access, known, tools, has_tenants, sealer }))
    }

    fn identity(&self, visit: Visit<'_>) -> Option<&Identity> {
        self.identities.get(Toolset::of(visit).map_or(0, |toolset| toolset.position))
    }

    /// Judges a message, and hands it to `next` if it may go on.
    pub async fn message(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        next: impl AsyncFn(&Request<'_>) -> Outcome,
    ) -> Outcome {
        let message = &request.message;
        let tool = message.name.as_deref().filter(|_| message.method == method::TOOLS_CALL);
        if let Some(tool) = tool {
            self.describe_call(request, backends, tool)?;
        }
        if let Some(access) = &self.access {
            self.judge(access, request, backends).await?;
        }
        let counted = tool.map(|tool| self.count_call(request.visit, tool)).transpose()?.flatten();
        let go_on = async |request: &Request<'_>| self.go_on(request, backends, &next).await;
        let of_server = |tool: &&str| backends.owner(tool).is_some_and(|owner| owner.rest.is_none());
        let outcome =
            match tool.filter(|_| self.tools.has_claimed()).filter(of_server).map(|tool| self.tools.claimed(tool)) {
                Some(claimed) if !claimed.is_empty() => Box::pin(claimed::fill(request, claimed, go_on)).await,
                _ => go_on(request).await,
            };
        let stopped_at_confirmation = || match &outcome {
            Err(Failure::Barred(barred)) => barred.ending == Ending::RateLimited,
            _ => request.visit.trail().ending() == Some(Ending::Unconfirmed),
        };
        if let Some(counted) = counted.filter(|_| stopped_at_confirmation()) {
            counted.give_back(request.visit);
        }
        outcome
    }

    async fn go_on(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        next: &impl AsyncFn(&Request<'_>) -> Outcome,
    ) -> Outcome {
        match &self.sealer {
            Some(sealer) if tasks::concerns(request) => {
                Box::pin(self.guard_tasks(sealer, request, backends, next)).await
            }
            _ if self.is_personal(request) => Box::pin(self.personal_answer(request, next)).await,
            _ => next(request).await,
        }
    }
}

fn backend_name(visit: Visit<'_>, position: usize) -> Option<&str> {
    visit.worker.settings.backends.get(position).map(|backend| backend.name.as_str())
}

//! Holds each request and each list to the access rules, and tells the access log of each call.

mod audit;
mod known_names;

use toolweir_backends::{Backends, Listed};
use toolweir_mcp::Refusal;
use toolweir_policy::{Access, DenyReason, Kind, Need, Target, needs};
use toolweir_runtime::{Failure, HttpContext, Request, StartError};

use self::audit::describe_call;
use self::known_names::KnownNames;
use crate::permissions::Permissions;
use crate::stage::{Handled, Next, Setup, Stage};
use crate::unknown::unknown;

pub struct AccessRules {
    permissions: Permissions,
    known: KnownNames,
}

impl Stage<Backends> for AccessRules {
    fn start(setup: Setup<'_, Backends>) -> Result<Option<Self>, StartError> {
        Ok(Permissions::of(setup.sections).map(|permissions| Self { permissions, known: KnownNames::default() }))
    }

    fn concerns(&self, _: &Request<'_>, _: &Backends) -> bool {
        true
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<Backends>) -> Result<Handled, Failure> {
        let policy = self.permissions.policy();
        if let Some(tool) = request.message.tool() {
            describe_call(policy, request, next.backend(), tool)?;
        }
        if let Some(access) = &policy.access {
            self.judge(access, request, next.backend()).await?;
        }
        next.forward(request).await
    }

    fn visibility<'a>(
        &'a self,
        request: &'a Request<'a>,
        backends: &'a Backends,
    ) -> Option<impl Fn(Listed<'_>) -> bool> {
        self.permissions.visibility(request.context, backends)
    }

    fn may_read(&self, context: HttpContext<'_>, resource: Listed<'_>) -> bool {
        self.permissions.may_read(context, resource)
    }
}

impl AccessRules {
    /// Refuses a message that needs a permission which the caller lacks, or that names what no server lists.
    async fn judge(&self, access: &Access, request: &Request<'_>, backends: &Backends) -> Result<(), Failure> {
        let context = request.context;
        for Need { kind, name, arguments } in needs(&request.message)? {
            let target = self.permissions.target(context, backends, kind, &name);
            match access.may_call(context.identity(), target, arguments) {
                Ok(rule) if kind == Kind::Tool => context.record().note("rule", &rule.name),
                Ok(_) => {}
                Err(reason) => {
                    return Err(match Box::pin(self.deny(request, backends, target, &reason)).await {
                        // As for a resource that is not there, the answer repeats a qualified URI whole.
                        Failure::Refused(Refusal::UnknownResource(_)) => unknown(kind, &name).into(),
                        failure => failure,
                    });
                }
            }
            // A tool may link to a resource that no list has.
            if kind != Kind::Resource {
                self.known.require(request, backends, target).await?;
            }
        }
        Ok(())
    }

    /// [`Permissions::refuse`], in the very steps that a name which does not exist takes.
    async fn deny(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        target: Target<'_>,
        reason: &DenyReason<'_>,
    ) -> Failure {
        let refusal = self.permissions.refuse(request.context, target, reason);
        let is_hidden = !matches!(refusal, Refusal::Forbidden { .. });
        let looked_up = match target.kind {
            Kind::Resource if is_hidden || matches!(reason, DenyReason::Scopes(_)) => Ok(()),
            _ if is_hidden => self.known.look_up_as_missing(request, backends, target).await,
            _ => self.known.require(request, backends, target).await,
        };
        looked_up.err().unwrap_or(refusal.into())
    }
}

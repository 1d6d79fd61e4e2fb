//! Holds each request and each list to the access rules.

use std::cell::OnceCell;

use toolweir_mcp::{Refusal, shown};
use toolweir_policy::{Access, Denial, Effect, Kind, Need, Target, Viewer, needs};

use super::{Policy, backend_name};
use crate::answer::{Barred, Failure};
use crate::backends::{Backends, Listed};
use crate::lookup::unknown;
use crate::request::{Request, Visit};
use crate::tailor::Tailor;
use crate::trail::Ending;

impl Policy {
    /// What this caller's lists and searches may show, unless that is everything.
    pub fn visibility<'a>(
        &'a self,
        visit: Visit<'a>,
        backends: &'a Backends,
    ) -> Option<impl Fn(Listed<'_>) -> bool + use<'a>> {
        (self.access.is_some() || self.tools.has_claimed() || self.has_tenants).then(|| {
            let viewer = OnceCell::new();
            move |listed: Listed<'_>| {
                let kind = listed.item_kind();
                let backend = backend_name(visit, listed.backend);
                let target =
                    Target { kind, name: listed.name, backend, effect: self.effect(backends, kind, listed.name) };
                may_discover(visit, viewer.get_or_init(|| self.viewer(visit)).as_ref(), target)
            }
        })
    }

    /// Whether the caller may read a resource at the server that it would be asked of.
    pub fn may_read(&self, visit: Visit<'_>, Listed { name, backend, .. }: Listed<'_>) -> bool {
        let target = resource(name, backend_name(visit, backend));
        self.access.as_ref().is_none_or(|access| access.may_call(visit.identity(), target, None).is_ok())
    }

    /// Refuses a message that needs a permission which the caller lacks, or that names what no server lists.
    pub(super) async fn judge(
        &self,
        access: &Access,
        request: &Request<'_>,
        backends: &Backends,
    ) -> Result<(), Failure> {
        let visit = request.visit;
        for Need { kind, name, arguments } in needs(&request.message)? {
            let target = self.target(visit, backends, kind, &name);
            match access.may_call(visit.identity(), target, arguments) {
                Ok(rule) if kind == Kind::Tool => visit.trail().note("rule", &rule.name),
                Ok(_) => {}
                Err(denial) => {
                    return Err(match Box::pin(self.deny(request, backends, target, &denial)).await {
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

    /// [`Policy::refuse`], in the very steps that a name which does not exist takes.
    async fn deny(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        target: Target<'_>,
        denial: &Denial<'_>,
    ) -> Failure {
        let refusal = self.refuse(request.visit, target, denial);
        let looked_up = match (&refusal, target.kind, denial) {
            (Failure::Refused(_), Kind::Resource, _) | (_, Kind::Resource, Denial::Scopes(_)) => Ok(()),
            (Failure::Refused(_), ..) => self.known.look_in_vain(request, backends, target).await,
            _ => self.known.require(request, backends, target).await,
        };
        looked_up.err().unwrap_or(refusal)
    }

    /// The log gets the whole reason. The caller learns of nothing that it may not discover.
    pub(super) fn refuse(&self, visit: Visit<'_>, target: Target<'_>, denial: &Denial<'_>) -> Failure {
        visit.trail().note("reason", &denial.to_string());
        visit.trail().end(Ending::Denied);
        if !may_discover(visit, self.viewer(visit).as_ref(), target) {
            return unknown(target.kind, target.name).into();
        }
        let forbidden =
            |why: &str| Barred::new(Ending::Denied, 403, format!("Forbidden: {} {why}", shown(target.name)));
        match (denial, self.identity(visit)) {
            (Denial::Scopes(rule), Some(identity)) => forbidden(&format!("needs the scopes {}", rule.scopes.join(" ")))
                .with("www-authenticate", identity.scope_challenge(visit.headers(), &rule.scopes)),
            (Denial::Unmet(_) | Denial::Failed(..), _) => forbidden("is not allowed with these arguments"),
            _ => forbidden("is not allowed"),
        }
        .into()
    }

    pub(super) fn target<'a>(&self, visit: Visit<'a>, backends: &Backends, kind: Kind, name: &'a str) -> Target<'a> {
        let backend = match (kind, backends) {
            (_, Backends::Transparent(_)) => Some(0),
            (Kind::Tool, _) => backends.owner(name).map(|owner| owner.backend),
            (Kind::Prompt, Backends::Own(federation)) => federation.member_named(name).map(|member| member.position),
            (Kind::Resource, Backends::Own(federation)) => match federation.split_uri(name) {
                Some((member, own)) => return resource(own, backend_name(visit, member.position)),
                None => return self.best_resource(visit, name),
            },
        };
        let backend = backend.and_then(|position| backend_name(visit, position));
        Target { kind, name, backend, effect: self.effect(backends, kind, name) }
    }

    /// Any server may turn out to own a URI, so it is judged at the one where the caller fares best. The federation
    /// then asks only those that [`Policy::may_read`].
    fn best_resource<'a>(&self, visit: Visit<'a>, uri: &'a str) -> Target<'a> {
        let servers = visit.worker.settings.backends.iter().filter(|backend| backend.mcp.is_some());
        let targets = servers.map(|server| resource(uri, Some(&server.name)));
        let is_allowed = |target: &Target<'_>| {
            self.access.as_ref().is_some_and(|access| access.may_call(visit.identity(), *target, None).is_ok())
        };
        let discoverable = || {
            let viewer = self.viewer(visit);
            targets.clone().find(|target| may_discover(visit, viewer.as_ref(), *target))
        };
        let best = targets.clone().find(is_allowed).or_else(discoverable).or_else(|| targets.clone().next());
        best.unwrap_or(resource(uri, None))
    }

    fn effect(&self, backends: &Backends, kind: Kind, name: &str) -> Effect {
        if kind != Kind::Tool {
            return Effect::Read;
        }
        match backends.owner(name).and_then(|owner| owner.rest) {
            Some((_, tool)) => tool.effect.get(),
            None => self.tools.get(name, |policy| policy.effect).unwrap_or(Effect::Write),
        }
    }

    fn viewer<'a>(&'a self, visit: Visit<'a>) -> Option<Viewer<'a>> {
        self.access.as_ref().map(|access| Viewer::new(access, visit.identity()))
    }
}

fn may_discover(visit: Visit<'_>, viewer: Option<&Viewer<'_>>, target: Target<'_>) -> bool {
    target.backend.is_none_or(|backend| Tailor::serves(visit, backend))
        && viewer.is_none_or(|viewer| viewer.may_discover(target))
}

fn resource<'a>(uri: &'a str, backend: Option<&'a str>) -> Target<'a> {
    Target { kind: Kind::Resource, name: uri, backend, effect: Effect::Read }
}

//! What the policy lets one caller call and discover. Several stages ask it.

use std::cell::OnceCell;
use std::rc::Rc;

use toolweir_backends::{Backend, Backends, Listed, PolicySection, Sections};
use toolweir_mcp::{Refusal, shown};
use toolweir_policy::{DenyReason, Effect, Kind, Target, Viewer};
use toolweir_runtime::{Ending, HttpContext, Request};

use crate::unknown::unknown;

pub struct Permissions(Rc<PolicySection>);

impl Permissions {
    pub fn of(sections: &Sections) -> Option<Self> {
        sections.policy.clone().map(Self)
    }

    pub fn policy(&self) -> &PolicySection {
        &self.0
    }

    /// What this caller's lists and searches may show, unless that is everything.
    pub fn visibility<'a>(
        &'a self,
        context: HttpContext<'a>,
        backends: &'a Backends,
    ) -> Option<impl Fn(Listed<'_>) -> bool + use<'a>> {
        (self.0.access.is_some() || self.0.tools.has_claimed() || self.0.has_tenants).then(|| {
            let viewer = OnceCell::new();
            move |listed: Listed<'_>| {
                let kind = listed.item_kind();
                let backend = context.backend_name(listed.backend);
                let target =
                    Target { kind, name: listed.name, backend, effect: self.effect(backends, kind, listed.name) };
                self.may_discover(context, viewer.get_or_init(|| self.viewer(context)).as_ref(), target)
            }
        })
    }

    /// Whether the caller may read a resource at the server that it would be asked of.
    pub fn may_read(&self, context: HttpContext<'_>, Listed { name, backend, .. }: Listed<'_>) -> bool {
        let target = resource(name, context.backend_name(backend));
        self.0.access.as_ref().is_none_or(|access| access.may_call(context.identity(), target, None).is_ok())
    }

    /// The log gets the whole reason. The caller learns of nothing that it may not discover.
    pub fn refuse(&self, context: HttpContext<'_>, target: Target<'_>, reason: &DenyReason<'_>) -> Refusal {
        context.record().note("reason", &reason.to_string());
        context.record().end(Ending::Denied);
        if !self.may_discover(context, self.viewer(context).as_ref(), target) {
            return unknown(target.kind, target.name);
        }
        let (why, challenge) = match (reason, self.0.identity(context)) {
            (DenyReason::Scopes(rule), Some(identity)) => {
                let challenge = identity.scope_challenge(context.headers(), &rule.scopes);
                (format!("needs the scopes {}", rule.scopes.join(" ")), Some(challenge))
            }
            (DenyReason::Unmet(_) | DenyReason::Failed(..), _) => ("is not allowed with these arguments".into(), None),
            _ => ("is not allowed".into(), None),
        };
        Refusal::Forbidden { reason: format!("{} {why}", shown(target.name)), challenge }
    }

    /// Whether the caller may still use the tool that started a task.
    pub fn require_for_task(&self, context: HttpContext<'_>, backends: &Backends, tool: &str) -> Result<(), Refusal> {
        let Some(access) = &self.0.access else { return Ok(()) };
        let target = self.target(context, backends, Kind::Tool, tool);
        access.may_go_on(context.identity(), target).map(drop).map_err(|reason| self.refuse(context, target, &reason))
    }

    /// Judges the call of a task's status or cancel tool, which the gateway makes for the method `asked`. It needs no
    /// rule that allows it, but yields to one that denies it.
    pub fn admit_behind_task(&self, call: &Request<'_>, backends: &Backends, asked: &str) -> Result<(), Refusal> {
        let Some(access) = &self.0.access else { return Ok(()) };
        let context = call.context;
        let target = self.target(context, backends, Kind::Tool, call.message.tool().unwrap_or_default());
        access.is_not_denied(context.identity(), target, call.message.arguments).map_err(|reason| {
            context.record().note("reason", &reason.to_string());
            Refusal::Forbidden { reason: format!("{asked} is not allowed for this task"), challenge: None }
        })
    }

    pub fn target<'a>(&self, context: HttpContext<'a>, backends: &Backends, kind: Kind, name: &'a str) -> Target<'a> {
        let backend = match (kind, backends) {
            (_, Backends::Transparent(_)) => Some(0),
            (Kind::Tool, _) => backends.owner(name).map(|owner| owner.backend),
            (Kind::Prompt, Backends::Federated(federation)) => {
                federation.member_named(name).map(|member| member.position)
            }
            (Kind::Resource, Backends::Federated(federation)) => match federation.split_uri(name) {
                Some((member, own)) => return resource(own, context.backend_name(member.position)),
                None => return self.best_resource(context, name),
            },
        };
        let backend = backend.and_then(|position| context.backend_name(position));
        Target { kind, name, backend, effect: self.effect(backends, kind, name) }
    }

    /// Any server may turn out to own a URI, so it is judged at the one where the caller fares best. The federation
    /// then asks only those that [`Permissions::may_read`].
    fn best_resource<'a>(&self, context: HttpContext<'a>, uri: &'a str) -> Target<'a> {
        let servers = context.worker.settings.backends.iter().filter(|backend| backend.mcp.is_some());
        let targets = servers.map(|server| resource(uri, Some(&server.name)));
        let is_allowed = |target: &Target<'_>| {
            self.0.access.as_ref().is_some_and(|access| access.may_call(context.identity(), *target, None).is_ok())
        };
        let discoverable = || {
            let viewer = self.viewer(context);
            targets.clone().find(|target| self.may_discover(context, viewer.as_ref(), *target))
        };
        let best = targets.clone().find(is_allowed).or_else(discoverable).or_else(|| targets.clone().next());
        best.unwrap_or(resource(uri, None))
    }

    fn effect(&self, backends: &Backends, kind: Kind, name: &str) -> Effect {
        if kind != Kind::Tool {
            return Effect::Read;
        }
        match backends.rest_tool(name) {
            Some(tool) => tool.effect.get(),
            None => self.0.tools.get(name, |policy| policy.effect).unwrap_or(Effect::Write),
        }
    }

    fn may_discover(&self, context: HttpContext<'_>, viewer: Option<&Viewer<'_>>, target: Target<'_>) -> bool {
        target.backend.is_none_or(|backend| self.0.serves(context, backend))
            && viewer.is_none_or(|viewer| viewer.may_discover(target))
    }

    fn viewer<'a>(&'a self, context: HttpContext<'a>) -> Option<Viewer<'a>> {
        self.0.access.as_ref().map(|access| Viewer::new(access, context.identity()))
    }
}

fn resource<'a>(uri: &'a str, backend: Option<&'a str>) -> Target<'a> {
    Target { kind: Kind::Resource, name: uri, backend, effect: Effect::Read }
}

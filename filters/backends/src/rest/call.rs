//! One call of a REST tool: its request, its tries and its result.

use toolweir_catalogue::ArchivedTool;
use toolweir_json::Value;
use toolweir_mapping::{self as mapping, Inputs, RequestError, ResultOptions};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::{Refusal, Roles, is_same_header};
use toolweir_runtime::{
    BackendError, Ending, Failure, HttpContext, Outcome, Outgoing, Request, SendError, Target, field,
};

use super::services::{Rest, RestTenant};
use super::tries::Tries;
use crate::credentials::Credential;
use crate::per_caller::ForCaller;

pub fn check_params(request: &Request<'_>, tool: &ArchivedTool) -> Result<(), Refusal> {
    let mut findings = Findings::default();
    for mirrored in tool.mirrored.iter() {
        let argument = mirrored.path.iter().fold(request.sent_arguments, |object, key| object?.get(key));
        request.compare_param(&mut findings, &mirrored.name, argument);
    }
    request.settle(findings)
}

impl Rest {
    /// Calls a tool. Whatever goes wrong with arguments or service is a tool error, which a model can act on.
    pub(crate) async fn call(&self, request: &Request<'_>, tool: &ArchivedTool) -> Outcome {
        let context = request.context;
        let worker = request.context.worker;
        let record = request.context.record();
        let position = tool.backend.to_native() as usize;
        let name = context.backend_name(position).unwrap_or(&tool.authority);
        record.backend(name);
        record.tool_is_listed();
        let ended = |ending, text: &str| {
            record.end(ending);
            Ok(self.tool_error(request, text))
        };
        let failed = |cause, sent| match Failure::backend(name, cause, sent) {
            Failure::Backend(failure) => ended(Ending::BackendFailure, &failure.to_string()),
            other => Err(other),
        };
        let service = self.services.get(position);
        let per_caller = service.and_then(|service| service.per_caller.as_ref());
        let ForCaller { tenant, headers: mut callers_headers } = match ForCaller::of(per_caller, context) {
            Ok(for_caller) => for_caller,
            Err(cause) => return failed(cause, false),
        };
        if tool.plan.is_for_stranger {
            callers_headers.clear();
        }
        let credential = tenant.map(|tenant| &tenant.credential).or(service.map(|service| &service.credential));
        let credential = credential.filter(|_| !tool.plan.is_for_stranger).unwrap_or(&Credential::None);
        let oauth_token = match credential {
            Credential::Oauth(client) if tool.plan.needs_oauth_token() => match Box::pin(client.token(context)).await {
                Ok(token) => Some(token),
                Err(cause) => return failed(cause, false),
            },
            _ => None,
        };
        let inputs = CallInputs { context, tenant, oauth_token };
        let arguments = request.message.arguments.filter(|arguments| Value::is_object(*arguments));
        let rest = match mapping::request(self.catalogue(), tool, arguments, &inputs) {
            Ok(rest) => rest,
            Err(RequestError::Arguments(text)) => return ended(Ending::BadArguments, &text),
            Err(error) => return ended(Ending::BackendFailure, &error.to_string()),
        };
        let (route, cluster, authority): (&str, &str, &str) =
            match tenant.and_then(|tenant| tenant.routes.get(tool.route.as_str())) {
                Some(own) => (&own.route, &own.cluster, &own.authority),
                None => (&tool.route, &tool.cluster, &tool.authority),
            };
        let planned =
            rest.headers.iter().filter(|(name, _)| callers_headers.iter().all(|own| !is_same_header(own.0, name)));
        let planned = planned.map(|(name, value)| field(name, &**value));
        let mut keep = Roles::TRACING | Roles::IDEMPOTENCY;
        keep.set(Roles::CREDENTIAL, matches!(credential, Credential::Caller) && context.identity().is_none());
        let outgoing = Outgoing {
            target: Target { route: Some(route), cluster, authority, timeout_ms: tool.timeout_ms.to_native() },
            method: rest.method,
            path: &rest.path,
            keep,
            remove: Vec::new(),
            set: planned.chain(callers_headers.iter().map(|(name, value)| field(name, value))).collect(),
            body: &rest.body,
            body_is_original: false,
        };
        let is_routed = context.exchange.can_stream();
        let mut sent = context.exchange.send(&outgoing).await.map_err(BackendError::from);
        let mut tries = Tries::new(tool.effect.get(), is_routed);
        if sent.as_ref().map_or(true, |reply| reply.status >= 400) {
            let oauth = credential.oauth().zip(inputs.oauth_token.as_deref());
            sent = Box::pin(tries.run(context, &outgoing, oauth, sent)).await;
        }
        let mut reply = match sent {
            Ok(reply) => reply,
            Err(cause) => {
                let was_sent = matches!(cause, BackendError::Send(_));
                return match Failure::backend(name, cause, was_sent) {
                    Failure::Backend(mut failure) => {
                        failure.may_have_run |= tries.retry.may_have_written;
                        ended(Ending::BackendFailure, &failure.to_string())
                    }
                    other => Err(other),
                };
            }
        };
        let limit = worker.settings.limits.reply;
        let (body, is_too_large) = match context.body_of(&mut reply).await {
            Ok(body) => (body, false),
            Err(SendError::TooLarge(_)) => (Vec::new(), true),
            Err(error) => return failed(BackendError::Send(error), true),
        };
        let headers = reply.headers();
        let reply = mapping::Reply {
            status: reply.status,
            content_type: headers.text("content-type"),
            content_encoding: headers.text("content-encoding"),
            headers: Some(headers),
            body: &body,
            is_too_large,
            follows_unknown: tries.retry.may_have_written,
        };
        let renewed = tries.new_token.map(|token| CallInputs { context, tenant, oauth_token: Some(token) });
        let options = ResultOptions {
            legacy: request.version.needs_object_output(),
            limit,
            inputs: renewed.as_ref().unwrap_or(&inputs),
        };
        Ok(self.endpoint.result(request, |result| {
            let ending = match mapping::result(self.catalogue(), tool, &reply, &options, result.members()) {
                mapping::Outcome::Success => Ending::Ok,
                mapping::Outcome::Failure if (400..500).contains(&reply.status) => Ending::ToolError,
                mapping::Outcome::Failure => Ending::BackendFailure,
            };
            record.end(ending);
        }))
    }
}

struct CallInputs<'a> {
    context: HttpContext<'a>,
    tenant: Option<&'a RestTenant>,
    oauth_token: Option<String>,
}

impl Inputs for CallInputs<'_> {
    fn secret(&self, name: &str) -> Option<&str> {
        let own = self.tenant.and_then(|tenant| tenant.variables.get(name));
        self.context.worker.secret(own.map_or(name, String::as_str))
    }

    fn claim(&self, name: &str) -> Option<String> {
        self.context.identity()?.claim(name, |claim| claim.raw().to_owned())
    }

    fn oauth_token(&self) -> Option<&str> {
        self.oauth_token.as_deref()
    }

    fn random(&self) -> [u8; 16] {
        self.context.worker.random()
    }
}

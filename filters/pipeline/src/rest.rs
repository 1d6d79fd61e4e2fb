//! The tools of a catalogue, served by calling REST services.

use toolweir_catalogue::{ArchivedTool, Catalogue};
use toolweir_json::Value;
use toolweir_mapping::{self as mapping, Inputs, RequestError, ResultOptions};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::{Era, Refusal, Roles, is_same_header, method};

use crate::answer::{Answer, Failure, Fault, Outcome};
use crate::credentials::Credential;
use crate::endpoint::{Endpoint, called_tool, own_caching};
use crate::request::{Request, Visit};
use crate::rest_retry::Retry;
use crate::runtime::{Outgoing, SendError, Target, field};
use crate::service::{Service, StartError};
use crate::tailor::{Tailor, Tailored, Tenancy};
use crate::trail::Ending;
use crate::worker::Worker;

/// The `openapi` module: the guard, and REST services as tools.
pub struct Rest {
    pub(crate) endpoint: Endpoint,
    pub(crate) catalogue: Catalogue<'static>,
    /// By position in the settings' backends.
    credentials: Vec<Credential>,
}

impl Service for Rest {
    fn start(worker: &Worker, catalogue: Option<&'static [u8]>) -> Result<Self, StartError> {
        let catalogue =
            catalogue.ok_or(StartError::Unsuited("this module needs a catalogue, baked in or in its config"))?;
        let catalogue = Catalogue::open(catalogue)?;
        let credentials =
            worker.settings.backends.iter().map(|backend| Credential::new(worker, backend.credentials.as_ref()));
        let endpoint = Endpoint::new(&worker.settings.server, catalogue.digest());
        Ok(Self { endpoint, catalogue, credentials: credentials.collect::<Result<_, _>>()? })
    }

    async fn message(&self, request: &Request<'_>) -> Outcome {
        match &*request.message.method {
            method::TOOLS_CALL if request.message.is_request() => {
                let name = called_tool(request)?;
                let (_, tool) = self.catalogue.find(name).ok_or_else(|| Refusal::UnknownTool(name.to_owned()))?;
                check_params(request, tool)?;
                self.call(request, tool).await
            }
            method::TOOLS_LIST if request.message.is_request() => {
                self.endpoint.list(request, "tools", self.catalogue.tools().len(), own_caching(request), |out, page| {
                    let definitions = self.catalogue.definitions(page, request.era() == Era::Legacy);
                    out.reserve(definitions.len() + 1024);
                    out.push_str(definitions);
                })
            }
            _ => self.endpoint.serve(request, r#"{"tools":{}}"#),
        }
    }
}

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
        let (visit, worker, trail) = (request.visit, request.visit.worker, request.visit.trail());
        let position = tool.backend.to_native() as usize;
        let name = worker.settings.backends.get(position).map_or(tool.authority.as_str(), |backend| &backend.name);
        trail.backend(name);
        trail.tool_is_listed();
        let ended = |ending, text: &str| {
            trail.end(ending);
            Ok(self.tool_error(request, text))
        };
        let failed = |fault, sent| match Failure::backend(name, fault, sent) {
            Failure::Backend(failure) => ended(Ending::BackendFailure, &failure.to_string()),
            other => Err(other),
        };
        let Tailored { tenancy, headers: mut tailored } = match Tailor::fit(visit, name) {
            Ok(tailored) => tailored,
            Err(fault) => return failed(fault, false),
        };
        if tool.plan.is_for_stranger {
            tailored.clear();
        }
        let credential = tenancy.map(|tenancy| &tenancy.credential).or(self.credentials.get(position));
        let credential = credential.filter(|_| !tool.plan.is_for_stranger).unwrap_or(&Credential::None);
        let oauth_token = match credential {
            Credential::Oauth(client) if tool.plan.needs_oauth_token() => match Box::pin(client.token(visit)).await {
                Ok(token) => Some(token),
                Err(fault) => return failed(fault, false),
            },
            _ => None,
        };
        let inputs = Secrets { visit, tenancy, oauth_token };
        let arguments = request.message.arguments.filter(|arguments| Value::is_object(*arguments));
        let rest = match mapping::request(self.catalogue, tool, arguments, &inputs) {
            Ok(rest) => rest,
            Err(RequestError::Arguments(text)) => return ended(Ending::BadArguments, &text),
            Err(error) => return ended(Ending::BackendFailure, &error.to_string()),
        };
        let (route, cluster, authority): (&str, &str, &str) =
            match tenancy.and_then(|tenancy| tenancy.routes.get(tool.route.as_str())) {
                Some(own) => (&own.route, &own.cluster, &own.authority),
                None => (&tool.route, &tool.cluster, &tool.authority),
            };
        let planned = rest.headers.iter().filter(|(name, _)| tailored.iter().all(|own| !is_same_header(own.0, name)));
        let planned = planned.map(|(name, value)| field(name, &**value));
        let mut keep = Roles::TRACING | Roles::IDEMPOTENCY;
        keep.set(Roles::CREDENTIAL, matches!(credential, Credential::Caller) && visit.identity().is_none());
        let outgoing = Outgoing {
            target: Target { route: Some(route), cluster, authority, timeout_ms: tool.timeout_ms.to_native() },
            method: rest.method,
            path: &rest.path,
            keep,
            remove: Vec::new(),
            set: planned.chain(tailored.iter().map(|(name, value)| field(name, value))).collect(),
            body: &rest.body,
            body_is_original: false,
        };
        let is_routed = visit.exchange.can_stream();
        let mut sent = visit.exchange.send(&outgoing).await.map_err(Fault::from);
        let mut retry = Retry::new(tool.effect.get(), is_routed);
        if sent.as_ref().map_or(true, |reply| reply.status >= 400) {
            let oauth = credential.oauth().zip(inputs.oauth_token.as_deref());
            sent = Box::pin(retry.run(visit, &outgoing, oauth, sent)).await;
        }
        let mut reply = match sent {
            Ok(reply) => reply,
            Err(fault) => {
                let was_sent = matches!(fault, Fault::Send(_));
                return match Failure::backend(name, fault, was_sent) {
                    Failure::Backend(mut failure) => {
                        failure.may_have_run |= retry.may_have_written;
                        ended(Ending::BackendFailure, &failure.to_string())
                    }
                    other => Err(other),
                };
            }
        };
        let limit = worker.settings.limits.reply;
        let (body, is_too_large) = match visit.body_of(&mut reply).await {
            Ok(body) => (body, false),
            Err(SendError::TooLarge(_)) => (Vec::new(), true),
            Err(error) => return failed(Fault::Send(error), true),
        };
        let headers = reply.headers();
        let reply = mapping::Reply {
            status: reply.status,
            content_type: headers.text("content-type"),
            content_encoding: headers.text("content-encoding"),
            headers: Some(headers),
            body: &body,
            is_too_large,
            follows_unknown: retry.may_have_written,
        };
        let renewed = retry.new_token.map(|token| Secrets { visit, tenancy, oauth_token: Some(token) });
        let options =
            ResultOptions { legacy: request.era() == Era::Legacy, limit, inputs: renewed.as_ref().unwrap_or(&inputs) };
        Ok(self.endpoint.result(request, |result| {
            trail.end(match mapping::result(self.catalogue, tool, &reply, &options, result.members()) {
                mapping::Outcome::Success => Ending::Ok,
                mapping::Outcome::Failure if (400..500).contains(&reply.status) => Ending::ToolError,
                mapping::Outcome::Failure => Ending::BackendFailure,
            })
        }))
    }

    #[cold]
    pub(crate) fn tool_error(&self, request: &Request<'_>, text: &str) -> Answer {
        self.endpoint.result(request, |result| mapping::tool_error(result.members(), text))
    }
}

struct Secrets<'a> {
    visit: Visit<'a>,
    tenancy: Option<&'a Tenancy>,
    oauth_token: Option<String>,
}

impl Inputs for Secrets<'_> {
    fn secret(&self, name: &str) -> Option<&str> {
        let own = self.tenancy.and_then(|tenancy| tenancy.variables.get(name));
        self.visit.worker.secret(own.map_or(name, String::as_str))
    }

    fn claim(&self, name: &str) -> Option<String> {
        self.visit.identity()?.claim(name, |claim| claim.raw().to_owned())
    }

    fn oauth_token(&self) -> Option<&str> {
        self.oauth_token.as_deref()
    }

    fn random(&self) -> [u8; 16] {
        self.visit.worker.random()
    }
}

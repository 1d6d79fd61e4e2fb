//! A message that has passed the guard, and who sent it.

use std::cell::{Cell, RefCell};

use toolweir_json::{Document, Kind, Object, Value};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::mirror::Mirror;
use toolweir_mcp::translate::for_server::Client;
use toolweir_mcp::{Era, Headers, Message, Refusal, Roles, Version, header, header_value, method, rpc, trace};
use toolweir_policy::Caller;
use toolweir_seal::{Digest, Digester};
use toolweir_settings::Checks;
use toolweir_settings::names::state;

use crate::answer::{Answer, Failure};
use crate::runtime::{Exchange, LogLevel, Reply, Response, SendError};
use crate::trail::{Ending, Trail};
use crate::worker::Worker;

/// One HTTP request.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub worker: &'a Worker,
    pub exchange: &'a Exchange,
}

/// One JSON-RPC message of a visit.
#[derive(Clone)]
pub struct Request<'a> {
    pub visit: Visit<'a>,
    pub message: Message<'a>,
    pub version: Version,
    /// What the client says of itself: in `_meta` or, if it is bridged, in its session.
    pub client: Client<'a>,
    /// There is one for a legacy client that holds a session id of the gateway's own.
    pub conversation: Option<Conversation<'a>>,
    /// The gateway wrote this message.
    pub is_derived: bool,
    /// Whether the client's `Mcp-Param-*` headers are about this call.
    pub is_mirrored: bool,
    /// The arguments as the client sent them, which are what those headers repeat.
    pub sent_arguments: Option<Value<'a>>,
    /// Set by a stage that must see the answer, so that a transparent backend's is not passed unread.
    pub inspected: Cell<bool>,
    /// Changes that make the MCP headers true, for when the request goes on as it came.
    pub corrections: RefCell<Vec<(String, Option<String>)>>,
}

/// All that a legacy client does between its `initialize` and its DELETE.
#[derive(Clone, Copy)]
pub struct Conversation<'a> {
    /// As the client has it. No two are the same.
    pub session_id: &'a [u8],
    /// The [`Visit::account`] that began it, which may have renewed its token since.
    pub account: Option<&'a str>,
}

impl<'a> Visit<'a> {
    pub fn headers(self) -> &'a Headers {
        &self.exchange.headers
    }

    pub fn trail(self) -> &'a Trail {
        &self.exchange.trail
    }

    /// The authenticated caller. With `identity` in the config, every request that reaches a service has one.
    pub fn identity(self) -> Option<&'a Caller> {
        self.exchange.caller.get().map(|caller| &**caller)
    }

    /// Who is calling. Nothing may be shared or replayed between requests that have no caller.
    pub fn caller(self) -> Option<Digest> {
        if let Some(caller) = self.identity() {
            return Some(caller.digest());
        }
        let mut credentials = self.headers().of(Roles::CREDENTIAL).filter(|(_, value)| !value.is_empty()).peekable();
        credentials.peek()?;
        Some(credentials.fold(&mut Digester::default(), |digest, (name, value)| digest.add(name).add(value)).finish())
    }

    /// Counts and logs a large reply that the proxy had no memory for.
    #[cold]
    pub fn note_dropped_reply(self) {
        self.worker.count("dropped_replies", &[]);
        self.trail().note("dropped", "short_of_memory");
    }

    /// A reply's whole body, within the limit on replies.
    pub async fn body_of(self, reply: &mut Reply<'_>) -> Result<Vec<u8>, SendError> {
        let body = reply.body(self.worker.settings.limits.reply).await;
        if matches!(body, Err(SendError::NoRoom)) {
            self.note_dropped_reply();
        }
        body
    }

    /// Who may use a session id. Without an identity, credentials cannot serve, since a token is renewed
    /// within a session; the backend sees them on every request and judges them itself.
    pub fn session_owner(self) -> Digest {
        self.identity().map(Caller::digest).unwrap_or_default()
    }
}

impl<'a> Request<'a> {
    /// Checks a message against the headers that it came with.
    #[inline(always)]
    pub fn admit(visit: Visit<'a>, message: Message<'a>) -> Result<Self, Refusal> {
        let mut findings = Findings::default();
        let version = findings.check_message(visit.headers(), &message);
        let corrections = if findings.is_empty() { Vec::new() } else { settle(visit.worker, findings)? }.into();
        let client = Client::of(&message);
        Ok(Self {
            visit,
            is_mirrored: true,
            sent_arguments: message.arguments,
            message,
            version: version?,
            client,
            conversation: None,
            is_derived: false,
            inspected: false.into(),
            corrections,
        })
    }

    /// The text of this request with the parameters in `without` left out and those of `fill` added.
    pub fn rewritten(&self, without: &[&str], fill: impl FnOnce(&mut Object<'_>)) -> String {
        let id = self.message.id.map(Value::raw);
        rpc::request(id, &self.message.method, |params| fill(params.copy_except(self.message.params, without)))
    }

    /// The request that a scan of [`Request::rewritten`] stands for.
    pub fn derived<'b>(&'b self, document: &'b Document<'_>) -> Result<Request<'b>, Refusal> {
        let message = Message::read(document.root())?;
        let stale = self.visit.headers().of(Roles::MCP_PARAM);
        let mut corrections: Vec<_> =
            stale.map(|(name, _)| (String::from_utf8_lossy(name).into_owned(), None)).collect();
        corrections.push((header::METHOD.into(), Some(header_value::encode(&message.method).into())));
        corrections.push((header::NAME.into(), message.name.as_deref().map(|name| header_value::encode(name).into())));
        Ok(Request { message, is_derived: true, is_mirrored: false, corrections: corrections.into(), ..self.clone() })
    }

    /// [`Request::derived`], for what is still the client's own call, whose headers must agree with what it sent.
    pub fn amended<'b>(&'b self, document: &'b Document<'_>) -> Result<Request<'b>, Refusal> {
        Ok(Request { is_mirrored: self.is_mirrored, ..self.derived(document)? })
    }

    /// Ends a call that the gateway stops with words for the model.
    pub fn tool_error(&self, ending: Ending, text: &str) -> Answer {
        self.visit.trail().end(ending);
        Answer::ok(rpc::result(self.id(), |result| {
            toolweir_mapping::tool_error(result.members(), text);
            if self.era() == Era::Modern {
                result.string("resultType", "complete");
            }
        }))
    }

    /// Whether a server may answer this request by asking the client for input.
    pub fn may_be_asked(&self) -> bool {
        let declares = |kind: &&str| self.message.meta.capabilities.and_then(|all| all.get(kind)).is_some();
        self.era() == Era::Modern
            && method::may_need_input(&self.message.method)
            && ["elicitation", "sampling", "roots"].iter().any(declares)
    }

    /// Starts the message's line in the access log, and has backends join its trace.
    pub fn begin(&self) {
        let (Self { message, visit, .. }, exchange) = (self, self.visit.exchange);
        visit.trail().begin(self.era().name(), method::known(&message.method).unwrap_or("other"), message);
        let said = |key| message.meta.other(key)?.as_str();
        let list = |key| said(key).filter(|list| trace::is_list(list)).map(String::from);
        let parent = said(trace::PARENT).filter(|parent| trace::trace_id(parent).is_some());
        if let Some(id) = parent.as_deref().or_else(|| visit.headers().text(trace::PARENT)).and_then(trace::trace_id) {
            exchange.publish_for_log(state::TRACE, id);
        }
        if let Some(parent) = parent {
            exchange.amend(trace::PARENT, Some(parent.into_owned()));
            // A state in the headers would be that of another trace.
            exchange.amend(trace::STATE, list(trace::STATE));
        }
        if let Some(baggage) = list(trace::BAGGAGE) {
            exchange.amend(trace::BAGGAGE, Some(baggage));
        }
    }

    pub fn era(&self) -> Era {
        self.version.era()
    }

    pub fn id(&self) -> &'a str {
        self.message.raw_id()
    }

    #[cold]
    pub fn response_to(&self, failure: Failure) -> Response {
        self.visit.trail().fail(&failure);
        let id = self.message.id.filter(|_| self.message.is_request()).map(Value::raw);
        let response = failure.response(id, self.era());
        // Only a status can tell a client that its notification was refused.
        if id.is_none() && response.status == 200 { Response { status: 400, ..response } } else { response }
    }

    /// Names what is asked for: method, name and arguments, however the client orders or escapes them.
    pub fn action_digest(&self) -> Digest {
        let mut digest = Digester::default();
        digest.add(self.message.method.as_bytes()).add(self.message.name.as_deref().unwrap_or_default().as_bytes());
        match self.message.arguments.filter(|arguments| !arguments.is_null()) {
            Some(arguments) => add_value(&mut digest, arguments),
            None => _ = digest.add(&[Kind::Object as u8]).add(b""),
        }
        digest.finish()
    }

    /// The version to answer an `initialize` with.
    pub fn negotiate(&self) -> Result<Version, Refusal> {
        let wanted = self.message.param("protocolVersion").and_then(Value::as_str);
        let wanted = wanted.ok_or_else(|| Refusal::InvalidParams("initialize needs a protocolVersion".into()))?;
        let version = Version::negotiate(&wanted);
        if version.as_str() < &*wanted {
            crate::front::count_downgrade(self.visit.worker, "older_version");
        }
        Ok(version)
    }

    /// Whether a header is owed for each mirrored argument.
    fn needs_params(&self) -> bool {
        self.era() == Era::Modern && self.message.is_request()
    }

    /// Whether any schema could find fault with this call's `Mcp-Param-*` headers.
    pub fn may_mirror(&self) -> bool {
        let has_arguments = || self.sent_arguments.is_some_and(|arguments| arguments.members().next().is_some());
        self.is_mirrored
            && self.message.method == method::TOOLS_CALL
            && ((self.needs_params() && has_arguments()) || self.visit.headers().has(Roles::MCP_PARAM))
    }

    /// Compares one mirrored argument with its header.
    pub fn compare_param(&self, findings: &mut Findings, name: &str, argument: Option<Value<'_>>) {
        if self.is_mirrored {
            findings.check_param(self.visit.headers(), name, argument, self.needs_params());
        }
    }

    pub fn compare_params(&self, mirrors: &[Mirror]) -> Result<Findings, Refusal> {
        let mut findings = Findings::default();
        for mirror in mirrors {
            let argument = mirror.argument(self.sent_arguments)?;
            self.compare_param(&mut findings, &mirror.name, argument);
            if let Some(argument) = argument.filter(|_| self.needs_params()) {
                findings.require_scalar(self.visit.headers(), &mirror.name, argument);
            }
        }
        Ok(findings)
    }

    /// Refuses the first mismatch, or where they are only reported, notes how to correct them.
    pub fn settle(&self, findings: Findings) -> Result<(), Refusal> {
        if !findings.is_empty() {
            self.corrections.borrow_mut().extend(settle(self.visit.worker, findings)?);
        }
        Ok(())
    }
}

#[cold]
fn settle(worker: &Worker, findings: Findings) -> Result<Vec<(String, Option<String>)>, Refusal> {
    for mismatch in findings.mismatches {
        // A backend chooses the names of parameters, so they all count as one.
        let lower = mismatch.header.to_ascii_lowercase();
        let label = if lower.starts_with(header::PARAM_PREFIX) { "mcp-param" } else { &lower };
        worker.count("mismatches", &[("header", label)]);
        let refusal = Refusal::Mismatch(Box::new(mismatch));
        match worker.settings.checks {
            Checks::Enforce => return Err(refusal),
            Checks::Report => {
                worker.log(LogLevel::Warning, &format!("{refusal} (corrected, since checks are only reported)"))
            }
        }
    }
    Ok(findings.corrections)
}

/// An empty part ends each container, and no value starts with one.
fn add_value(digest: &mut Digester, value: Value<'_>) {
    digest.add(&[value.kind() as u8]);
    let mut members: Vec<_> = value.members().collect();
    members.sort_by_cached_key(|(key, _)| key.text());
    members.into_iter().flat_map(<[_; 2]>::from).chain(value.items()).for_each(|inner| add_value(digest, inner));
    match value.kind() {
        Kind::Object | Kind::Array => digest.add(b""),
        Kind::Null | Kind::Bool | Kind::Number | Kind::String => digest.add(value.text().as_bytes()),
    };
}

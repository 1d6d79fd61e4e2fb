//! A message that has passed the guard, and the requests that the gateway makes of it.

use std::cell::RefCell;

use toolweir_json::{Document, Kind, Object, Value, scan};
use toolweir_mcp::guard::Findings;
use toolweir_mcp::mirror::Mirror;
use toolweir_mcp::translate::for_server::Client;
use toolweir_mcp::{
    Message, Refusal, Roles, Version, header, header_value, method, results, rounds, rpc, tasks, trace,
};
use toolweir_seal::{Digest, Digester};
use toolweir_settings::names::state;
use toolweir_state::Ticket;

use crate::context::HttpContext;
use crate::ending::Ending;
use crate::failure::Failure;
use crate::http::Response;
use crate::mismatches::settle_mismatches;

/// One JSON-RPC message of an HTTP request.
#[derive(Clone)]
pub struct Request<'a> {
    pub context: HttpContext<'a>,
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
    /// For a call that needs confirming: the ticket that it came with, if any, or why that is refused.
    pub ticket: Option<&'a Result<Option<Ticket>, Refusal>>,
    /// Changes that make the MCP headers true, for when the request goes on as it came.
    pub corrections: RefCell<Vec<(String, Option<String>)>>,
}

/// All that a legacy client does between its `initialize` and its DELETE.
#[derive(Clone, Copy)]
pub struct Conversation<'a> {
    /// As the client has it. No two are the same.
    pub session_id: &'a [u8],
    /// The [`HttpContext::account`] that began it, which may have renewed its token since.
    pub account: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Checks a message against the headers that it came with.
    #[inline(always)]
    pub fn admit(context: HttpContext<'a>, message: Message<'a>) -> Result<Self, Refusal> {
        let mut findings = Findings::default();
        let version = findings.check_message(context.headers(), &message);
        let corrections =
            if findings.is_empty() { Vec::new() } else { settle_mismatches(context.worker, findings)? }.into();
        let client = Client::of(&message);
        Ok(Self {
            context,
            is_mirrored: true,
            sent_arguments: message.arguments,
            message,
            version: version?,
            client,
            conversation: None,
            is_derived: false,
            ticket: None,
            corrections,
        })
    }

    /// The text of this request with the parameters in `without` left out and those of `fill` added.
    pub fn rewritten(&self, without: &[&str], fill: impl FnOnce(&mut Object<'_>)) -> String {
        let id = self.message.id.map(Value::raw);
        rpc::request(id, &self.message.method, |params| fill(params.copy_except(self.message.params, without)))
    }

    /// Runs `then` on a request of the gateway's own, whose text is `text`, from the same client.
    pub async fn derive<T>(
        &self,
        text: String,
        then: impl AsyncFnOnce(&Request<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.replaced(Some(text), false, then).await
    }

    /// [`Request::derive`] for what is still the client's call, whose headers must agree with what the client sent.
    /// With no text, `then` gets this request.
    pub async fn amend<T>(
        &self,
        text: Option<String>,
        then: impl AsyncFnOnce(&Request<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.replaced(text, self.is_mirrored, then).await
    }

    async fn replaced<T>(
        &self,
        text: Option<String>,
        is_mirrored: bool,
        then: impl AsyncFnOnce(&Request<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let document = text.as_deref().map(|text| scan(text.as_bytes())).transpose().map_err(Refusal::from)?;
        let other = document.as_ref().map(|document| self.read_other(document, is_mirrored)).transpose()?;
        then(other.as_ref().unwrap_or(self)).await
    }

    fn read_other<'b>(&'b self, document: &'b Document<'_>, is_mirrored: bool) -> Result<Request<'b>, Refusal> {
        let message = Message::read(document.root())?;
        let stale = self.context.headers().of(Roles::MCP_PARAM);
        let mut corrections: Vec<_> =
            stale.map(|(name, _)| (String::from_utf8_lossy(name).into_owned(), None)).collect();
        corrections.push((header::METHOD.into(), Some(header_value::encode(&message.method).into())));
        corrections.push((header::NAME.into(), message.name.as_deref().map(|name| header_value::encode(name).into())));
        Ok(Request { message, is_derived: true, is_mirrored, corrections: corrections.into(), ..self.clone() })
    }

    /// Ends a call that the gateway stops with words for the model.
    pub fn tool_error(&self, ending: Ending, text: &str) -> Response {
        self.context.record().end(ending);
        Response::ok(rpc::result(self.id(), |result| {
            toolweir_mapping::tool_error(result.members(), text);
            results::mark_complete(result, self.version);
        }))
    }

    /// Whether a server may answer this request by asking the client for input.
    pub fn may_be_asked(&self) -> bool {
        rounds::may_be_asked(&self.message, self.version)
    }

    /// Whether the client has said that it wants to hear from the server before the result. A callout cannot carry that.
    pub fn listens(&self) -> bool {
        let meta = self.message.meta;
        meta.progress_token.is_some() || meta.log_level.is_some() || self.may_be_asked()
    }

    #[inline]
    pub fn takes_tasks(&self) -> bool {
        tasks::are_declared(&self.message, self.version)
    }

    /// Starts the message's line in the access log, and has backends join its trace.
    pub fn begin(&self) {
        let Self { message, context, .. } = self;
        let exchange = context.exchange;
        context.record().begin(self.version, message);
        let said = |key| message.meta.other(key)?.as_str();
        let list = |key| said(key).filter(|list| trace::is_list(list)).map(String::from);
        let parent = said(trace::PARENT).filter(|parent| trace::trace_id(parent).is_some());
        if let Some(id) = parent.as_deref().or_else(|| context.headers().text(trace::PARENT)).and_then(trace::trace_id)
        {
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

    pub fn id(&self) -> &'a str {
        self.message.raw_id()
    }

    #[cold]
    pub fn response_to(&self, failure: Failure) -> Response {
        self.context.record().fail(&failure);
        let id = self.message.id.filter(|_| self.message.is_request()).map(Value::raw);
        let response = failure.response(id, self.version);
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
            self.context.worker.count_downgrade("older_version");
        }
        Ok(version)
    }

    /// Whether a header is owed for each mirrored argument.
    fn needs_params(&self) -> bool {
        self.version.mirrors_params() && self.message.is_request()
    }

    /// Whether any schema could find fault with this call's `Mcp-Param-*` headers.
    pub fn may_mirror(&self) -> bool {
        let has_arguments = || self.sent_arguments.is_some_and(|arguments| arguments.members().next().is_some());
        self.is_mirrored
            && self.message.method == method::TOOLS_CALL
            && ((self.needs_params() && has_arguments()) || self.context.headers().has(Roles::MCP_PARAM))
    }

    /// Compares one mirrored argument with its header.
    pub fn compare_param(&self, findings: &mut Findings, name: &str, argument: Option<Value<'_>>) {
        if self.is_mirrored {
            findings.check_param(self.context.headers(), name, argument, self.needs_params());
        }
    }

    pub fn compare_params(&self, mirrors: &[Mirror]) -> Result<Findings, Refusal> {
        let mut findings = Findings::default();
        for mirror in mirrors {
            let argument = mirror.argument(self.sent_arguments)?;
            self.compare_param(&mut findings, &mirror.name, argument);
            if let Some(argument) = argument.filter(|_| self.needs_params()) {
                findings.require_scalar(self.context.headers(), &mirror.name, argument);
            }
        }
        Ok(findings)
    }

    /// Refuses the first mismatch, or where they are only reported, notes how to correct them.
    pub fn settle(&self, findings: Findings) -> Result<(), Refusal> {
        if !findings.is_empty() {
            self.corrections.borrow_mut().extend(settle_mismatches(self.context.worker, findings)?);
        }
        Ok(())
    }
}

/// An empty part ends each container, and no value starts with one.
fn add_value(digest: &mut Digester, value: Value<'_>) {
    digest.add(&[value.kind() as u8]);
    let mut members: Vec<_> = value.members().collect();
    members.sort_by_cached_key(|(key, _)| key.text());
    for inner in members.into_iter().flat_map(<[_; 2]>::from).chain(value.items()) {
        add_value(digest, inner);
    }
    match value.kind() {
        Kind::Object | Kind::Array => digest.add(b""),
        Kind::Null | Kind::Bool | Kind::Number | Kind::String => digest.add(value.text().as_bytes()),
    };
}

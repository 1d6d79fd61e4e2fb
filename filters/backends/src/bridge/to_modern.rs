//! A request written anew for a modern server: a legacy client's, or one that the gateway has changed.

use std::rc::Rc;

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::rpc::{self, code};
use toolweir_mcp::translate::{self, Error, for_legacy_client, for_server};
use toolweir_mcp::{Era, Version, header, header_value, method, results, rounds};
use toolweir_runtime::{BackendError, Failure, Outcome, Request, Response, field};
use toolweir_settings::names::AFFINITY_HEADER;

use crate::upstream::{AskedAs, Cached, Link, McpServer, Mirrors, scan_event};

/// How often a server may answer "ask me again" before the call is given up.
const MAX_ROUNDS: u64 = 10;
const ROUND_PAUSE_MS: u64 = 50;

/// Serves any message but `initialize`. With an `affinity`, the request goes to the replica that it names.
pub async fn serve(server: &McpServer, link: &Link<'_>, request: &Request<'_>, affinity: Option<&str>) -> Outcome {
    let is_legacy = request.version.era() == Era::Legacy;
    match &*request.message.method {
        _ if !request.message.is_request() => return Ok(Response::accepted()),
        method::PING if is_legacy => return Ok(Response::ok(rpc::result(request.id(), |_| {}))),
        other if (is_legacy && method::is_bound_to_its_era(other)) || !header_value::is_plain(other) => {
            return Err(request.message.unknown_method().into());
        }
        _ if is_legacy => link.context.worker.count("bridged_calls", &[("direction", "legacy_to_modern")]),
        _ => {}
    }
    let call = Call { server, link, request, affinity };
    let asked_as = AskedAs::Modern(request.client);
    let checked = server.schemas.check(link, asked_as, request).await?;
    let known = checked.or_else(|| server.schemas.cached(link, asked_as, request, call.tool()?));
    let mut params = call.param_headers(known).await?;
    let mut refreshed = false;
    let mut state = None;
    for round in 0..MAX_ROUNDS {
        let step = call.attempt(&params, state.as_deref()).await;
        match step.map_err(|failure| if state.is_some() { link.after_a_round(failure) } else { failure })? {
            Step::Done(status, message) => return Ok(Response::json(status, message)),
            Step::WrongHeaders(message) if !std::mem::replace(&mut refreshed, true) => {
                if std::mem::replace(&mut params, call.param_headers(None).await?) == params {
                    return Ok(Response::ok(message));
                }
            }
            Step::WrongHeaders(message) => return Ok(Response::ok(message)),
            Step::Again(next) => {
                state = Some(next);
                link.context.worker.io.sleep(round * ROUND_PAUSE_MS).await;
            }
        }
    }
    Err(link.sent(BackendError::Other(format!("asked {MAX_ROUNDS} times for the call to be repeated"))))
}

struct Call<'a> {
    server: &'a McpServer,
    link: &'a Link<'a>,
    request: &'a Request<'a>,
    affinity: Option<&'a str>,
}

enum Step {
    Done(u16, String),
    /// The server refused the `Mcp-Param-*` headers; this is the error if they cannot be put right.
    WrongHeaders(String),
    /// The server wants the call again, with this `requestState`.
    Again(String),
}

impl Call<'_> {
    /// The tool that is called, if the call has any argument to mirror.
    fn tool(&self) -> Option<&str> {
        let message = &self.request.message;
        message.arguments?.members().next()?;
        message.tool()
    }

    /// The `Mcp-Param-*` headers that a modern client would have sent, from this list or else a new one.
    async fn param_headers(&self, list: Option<Rc<Cached<Mirrors>>>) -> Result<Vec<(String, String)>, Failure> {
        let Self { server, link, request, .. } = self;
        let Some(tool) = self.tool() else { return Ok(Vec::new()) };
        let list = match list {
            Some(list) => list,
            None => Box::pin(server.schemas.refresh(link, AskedAs::Modern(request.client), request)).await?,
        };
        let headers =
            list.value.of(tool).iter().filter_map(|mirror| mirror.header(request.message.arguments).transpose());
        Ok(headers.collect::<Result<_, _>>()?)
    }

    async fn attempt(&self, params: &[(String, String)], state: Option<&str>) -> Result<Step, Failure> {
        let link = self.link;
        let message = &self.request.message;
        let id = state.map_or_else(|| message.raw_id().to_owned(), |_| link.new_id());
        let body = match self.request.version.era() {
            Era::Legacy => for_server::modern(message, &id, self.request.client, state),
            Era::Modern => for_server::renamed(message),
        };
        let name = message.name.as_deref().map(header_value::encode);
        let mut headers = Vec::with_capacity(8);
        headers.extend([field(header::VERSION, Version::MODERN.as_str()), field(header::METHOD, &*message.method)]);
        headers.extend(name.iter().map(|name| field(header::NAME, &**name)));
        headers.extend(self.affinity.map(|affinity| field(AFFINITY_HEADER, affinity)));
        headers.extend(params.iter().map(|(name, value)| field(name, value)));
        let reply = link
            .context
            .exchange
            .send(&link.written("POST", headers, body.as_bytes()))
            .await
            .map_err(|error| link.sent(error))?;
        let mut events = match link.read(reply).await {
            Ok(events) => events,
            Err(cause) => return self.refused(cause),
        };
        loop {
            let event = events.next().await.map_err(|cause| link.sent(cause))?;
            let document = scan_event(&event, translate::depth(&message.method)).map_err(|cause| link.sent(cause))?;
            let root = document.root();
            if root.get("jsonrpc").is_none() {
                return Err(link.sent(BackendError::NotMcp));
            } else if let Some(result) = root.get("result").filter(|result| result.is_object()) {
                return Ok(self.result(result));
            } else if let Some(error) = root.get("error") {
                return Ok(self.error(200, Error(error)));
            } else if root.get("method").is_some() && root.get("id").is_none() {
                link.context.exchange.notify(root.raw());
            }
        }
    }

    /// A modern server gives its errors a status, which a legacy client would misread.
    fn refused(&self, cause: BackendError) -> Result<Step, Failure> {
        match &cause {
            // These may come from a server that no longer speaks this era.
            BackendError::Rpc { code: code::UNSUPPORTED_VERSION | code::INVALID_REQUEST | -32001..=-32000, .. } => {}
            BackendError::Rpc { status, error, .. } => {
                if let Ok(document) = scan_reply(error.as_bytes(), 3) {
                    return Ok(self.error(*status, Error(document.root())));
                }
            }
            _ => {}
        }
        Err(self.link.sent(cause))
    }

    fn error(&self, status: u16, error: Error<'_>) -> Step {
        let id = self.request.id();
        match (error.code(), self.request.version.era()) {
            // Only with this status is it the transport that refused, before any tool ran.
            (code::HEADER_MISMATCH, _) if status == 400 => {
                Step::WrongHeaders(error.rewritten(id, code::INTERNAL_ERROR))
            }
            (_, Era::Legacy) => Step::Done(200, for_legacy_client::error(id, &self.request.message.method, error)),
            (code, Era::Modern) => Step::Done(status, error.rewritten(id, code)),
        }
    }

    fn result(&self, result: Value<'_>) -> Step {
        let id = self.request.id();
        if self.request.version.era() == Era::Modern {
            return Step::Done(200, rpc::result(id, |out| _ = out.copy_except(Some(result), &[])));
        }
        let Some(kind) = results::unfinished_type(result) else {
            return Step::Done(
                200,
                for_legacy_client::result(id, &self.request.message.method, self.request.version, result),
            );
        };
        let asked = || rounds::asked_methods(result);
        match result.get(rounds::STATE).filter(|_| rounds::asks_for_input(result)) {
            _ if asked().next().is_some() => Step::Done(200, for_legacy_client::needs_input(id, asked())),
            Some(state) => Step::Again(state.raw().to_owned()),
            None => Step::Done(200, for_legacy_client::needs_input(id, [kind].into_iter())),
        }
    }
}

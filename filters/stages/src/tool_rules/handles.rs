//! Sealing and opening the handles of one call. Each opens for one caller, one kind of handle and one version of it.

use toolweir_json::{Value, quoted, scan_reply};
use toolweir_mcp::shown;
use toolweir_runtime::{Ending, Failure, Request, Response, token};
use toolweir_seal::{Binding, Purpose, TokenError};
use toolweir_state::handles::Substitution;
use toolweir_state::{Handle, Rule, Spot};

use crate::rule_set::RuleSet;

/// A list may issue thousands.
const MAX_LOGGED: usize = 16;

pub struct Handles<'a> {
    tokens: HandleTokens<'a>,
    substitution: Substitution,
}

struct HandleTokens<'a> {
    set: &'a RuleSet,
    request: &'a Request<'a>,
    logged: Vec<String>,
}

impl<'a> Handles<'a> {
    pub fn new(set: &'a RuleSet, request: &'a Request<'a>, is_rest: bool) -> Self {
        let substitution = if is_rest { Substitution::for_rest() } else { Substitution::default() };
        Self { tokens: HandleTokens { set, request, logged: Vec::new() }, substitution }
    }

    /// The call's arguments with ids in place of handles, if its tool takes any; or else the words for the model.
    pub fn reveal(&mut self, rule: &Rule) -> Result<Option<String>, String> {
        let arguments =
            self.tokens.request.message.arguments.filter(|given| given.is_object() && !rule.opens.is_empty());
        let reveal =
            |arguments| self.substitution.reveal(arguments, &rule.opens, |spot, token| self.tokens.open(spot, token));
        let revealed = arguments.map(reveal).transpose();
        self.tokens.note("handles");
        revealed
    }

    /// Has [`Handles::conceal`] also hide the ids in the arguments of a call that the gateway made itself.
    pub fn adopt(&mut self, arguments: Value<'_>, spots: &[Spot]) {
        self.substitution.learn(arguments, spots, |kind, id| self.tokens.seal(kind, id));
    }

    /// Keeps ids out of the progress, logs and questions that an MCP server sends before its result.
    pub fn filter_events(&self, rule: &Rule) {
        let substitution = self.substitution.clone();
        let awaits_ids = !rule.seals.is_empty();
        let filter = move |message: &str| substitution.conceal_early(message, awaits_ids);
        self.tokens.request.context.exchange.event_filter.get_or_init(|| Box::new(filter));
    }

    /// A server that fails may quote the id that it was given.
    pub fn conceal_failure(&mut self, mut failure: Failure) -> Failure {
        if let Failure::Backend(failure) = &mut failure
            && let Some(words) = failure.cause.words_mut()
            && !self.substitution.is_empty()
        {
            *words = self.substitution.conceal_in(words);
            if let Some(response) = &mut failure.verbatim {
                let concealed = scan_reply(&response.body, usize::MAX)
                    .map(|document| self.substitution.conceal(document.root(), &[], |_, _| String::new()));
                response.body = concealed.unwrap_or_default().into_bytes();
            }
        }
        failure
    }

    pub fn conceal(&mut self, spots: &[Spot], response: Response) -> Response {
        if spots.is_empty() && self.substitution.is_empty() {
            return response;
        }
        let Ok(document) = scan_reply(&response.body, usize::MAX) else {
            return self.tokens.request.tool_error(
                Ending::BackendFailure,
                "The call did run, but its result is nested too deeply to be given.",
            );
        };
        let body =
            self.substitution.conceal(document.root(), spots, |kind, id| self.tokens.seal(kind, id)).into_bytes();
        self.tokens.note("issued_handles");
        Response { body, ..response }
    }
}

impl HandleTokens<'_> {
    fn seal(&mut self, kind: usize, id: &str) -> String {
        let Some(handle) = self.set.rules.handles.get(kind) else { return String::new() };
        let token = self.set.seal(self.request, self.binding(handle), handle.ttl_ms, id);
        self.log(&token);
        token
    }

    fn open(&mut self, spot: &Spot, token: &str) -> Result<Vec<u8>, String> {
        self.log(token);
        let handle = self.set.rules.handles.get(spot.handle).ok_or("The gateway's settings lack a handle.")?;
        self.set.open(self.request, self.binding(handle), token).map_err(|error| {
            let why = match error {
                TokenError::Altered => "it is not a handle, or was altered",
                TokenError::Expired => "the handle has expired",
                TokenError::Foreign => "the handle is another caller's, of another kind, or revoked",
            };
            let argument = shown(&spot.at.0.join("/"));
            let Handle { name, issuers, .. } = handle;
            format!("Invalid argument {argument}: {why}. It takes a `{name}` handle, exactly as {issuers} gave it.")
        })
    }

    fn binding(&self, handle: &Handle) -> Binding {
        token::binding(self.request.context, Purpose::Handle, &[handle.name.as_bytes(), handle.version.as_bytes()])
    }

    fn log(&mut self, token: &str) {
        if self.logged.len() < MAX_LOGGED {
            self.logged.push(quoted(&token::fingerprint(token)));
        }
    }

    /// Puts the handles that were seen since the last call into the access log.
    fn note(&mut self, member: &str) {
        if !self.logged.is_empty() {
            self.request
                .context
                .record()
                .note_json(member, &format!("[{}]", std::mem::take(&mut self.logged).join(",")));
        }
    }
}

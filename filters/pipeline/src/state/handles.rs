//! Sealing and opening the handles of one call. Each opens for one caller, one kind of handle and one version of it.

use toolweir_json::{Value, quoted, scan_reply};
use toolweir_mcp::shown;
use toolweir_seal::{Binding, Purpose, TokenError};
use toolweir_state::handles::Substitution;
use toolweir_state::{Handle, Rule, Spot};

use super::State;
use crate::answer::{Answer, Failure, Fault};
use crate::request::Request;
use crate::runtime::Response;
use crate::token::{binding, fingerprint};
use crate::trail::Ending;

/// A list may issue thousands.
const MAX_LOGGED: usize = 16;

pub struct Handles<'a> {
    mint: Mint<'a>,
    substitution: Substitution,
}

struct Mint<'a> {
    state: &'a State,
    request: &'a Request<'a>,
    logged: Vec<String>,
}

impl<'a> Handles<'a> {
    pub fn new(state: &'a State, request: &'a Request<'a>, is_rest: bool) -> Self {
        let substitution = if is_rest { Substitution::for_rest() } else { Substitution::default() };
        Self { mint: Mint { state, request, logged: Vec::new() }, substitution }
    }

    /// The call's arguments with ids in place of handles, if its tool takes any; or else the words for the model.
    pub fn reveal(&mut self, rule: &Rule) -> Result<Option<String>, String> {
        let arguments = self.mint.request.message.arguments.filter(|given| given.is_object() && !rule.opens.is_empty());
        let reveal =
            |arguments| self.substitution.reveal(arguments, &rule.opens, |spot, token| self.mint.open(spot, token));
        let revealed = arguments.map(reveal).transpose();
        self.mint.note("handles");
        revealed
    }

    /// Has [`Handles::conceal`] also hide the ids in the arguments of a call that the gateway made itself.
    pub fn adopt(&mut self, arguments: Value<'_>, spots: &[Spot]) {
        self.substitution.learn(arguments, spots, |kind, id| self.mint.seal(kind, id));
    }

    /// Keeps ids out of the progress, logs and questions that an MCP server sends before its result.
    pub fn censor(&self, rule: &Rule) {
        let (substitution, awaits_ids) = (self.substitution.clone(), !rule.seals.is_empty());
        let censor = move |message: &str| substitution.conceal_early(message, awaits_ids);
        self.mint.request.visit.exchange.censor.get_or_init(|| Box::new(censor));
    }

    /// A server that fails may quote the id that it was given.
    pub fn conceal_failure(&mut self, mut failure: Failure) -> Failure {
        if let Failure::Backend(failure) = &mut failure
            && let Fault::Status { words, .. } | Fault::Rpc { message: words, .. } = &mut failure.fault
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

    pub fn conceal(&mut self, spots: &[Spot], answer: Answer) -> Answer {
        let response = match answer {
            Answer::Ready(response) if !(spots.is_empty() && self.substitution.is_empty()) => response,
            other => return other,
        };
        let Ok(document) = scan_reply(&response.body, usize::MAX) else {
            return self.mint.request.tool_error(
                Ending::BackendFailure,
                "The call did run, but its result is nested too deeply to be given.",
            );
        };
        let body = self.substitution.conceal(document.root(), spots, |kind, id| self.mint.seal(kind, id)).into_bytes();
        self.mint.note("issued_handles");
        Answer::Ready(Response { body, ..response })
    }
}

impl Mint<'_> {
    fn seal(&mut self, kind: usize, id: &str) -> String {
        let Some(handle) = self.state.rules.handles.get(kind) else { return String::new() };
        let token = self.state.seal(self.request, self.binding(handle), handle.ttl_ms, id);
        self.log(&token);
        token
    }

    fn open(&mut self, spot: &Spot, token: &str) -> Result<Vec<u8>, String> {
        self.log(token);
        let handle = self.state.rules.handles.get(spot.handle).ok_or("The gateway's settings lack a handle.")?;
        self.state.open(self.request, self.binding(handle), token).map_err(|error| {
            let why = match error {
                TokenError::Altered => "it is not a handle, or was altered",
                TokenError::Expired => "the handle has expired",
                TokenError::Foreign => "the handle is another caller's, of another kind, or revoked",
            };
            let (argument, Handle { name, issuers, .. }) = (shown(&spot.at.0.join("/")), handle);
            format!("Invalid argument {argument}: {why}. It takes a `{name}` handle, exactly as {issuers} gave it.")
        })
    }

    fn binding(&self, handle: &Handle) -> Binding {
        binding(self.request.visit, Purpose::Handle, &[handle.name.as_bytes(), handle.version.as_bytes()])
    }

    fn log(&mut self, token: &str) {
        if self.logged.len() < MAX_LOGGED {
            self.logged.push(quoted(&fingerprint(token)));
        }
    }

    /// Puts the handles that were seen since the last call into the access log.
    fn note(&mut self, member: &str) {
        if !self.logged.is_empty() {
            self.request.visit.trail().note_json(member, &format!("[{}]", std::mem::take(&mut self.logged).join(",")));
        }
    }
}

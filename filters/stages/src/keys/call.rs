//! What a key's stage needs to know of a call.

use std::borrow::Cow;

use toolweir_catalogue::ArchivedTool;
use toolweir_json::Value;
use toolweir_mcp::rounds;
use toolweir_runtime::ledger::LedgerError;
use toolweir_runtime::{Ending, Request, Response};
use toolweir_seal::Digest;

/// A `tools/call` that carries a key.
#[derive(Clone, Copy)]
pub struct KeyedCall<'a> {
    pub request: &'a Request<'a>,
    /// Absent for a tool of an MCP server.
    pub rest: Option<&'a ArchivedTool>,
    /// The state that an MCP server gave, when this continues a call that asked for input.
    resumes: Option<&'a str>,
    /// Whether the answers in the request are for the server, and not for the gateway's own confirmation.
    answers_server: bool,
}

impl<'a> KeyedCall<'a> {
    pub fn new(request: &'a Request<'a>, rest: Option<&'a ArchivedTool>) -> Self {
        if let Some(ticket) = request.ticket {
            // The server's state is inside the ticket.
            let resumed = ticket.as_ref().ok().and_then(|ticket| ticket.as_ref()?.resumed());
            return Self { request, rest, resumes: resumed.flatten(), answers_server: resumed.is_some() };
        }
        let answers_server = rest.is_none() && request.version.has_rounds();
        let resumes = request.message.param(rounds::STATE).filter(|_| answers_server).map(Value::raw);
        Self { request, rest, resumes, answers_server }
    }

    pub fn stopped_by(self, error: &LedgerError) -> Response {
        self.request.tool_error(Ending::BackendFailure, &error.report(self.request.context.worker))
    }

    /// The cookies that the tool's backend gets.
    pub fn cookies(self) -> Option<Digest> {
        let context = self.request.context;
        let backends = &context.worker.settings.backends;
        if let Some(tool) = self.rest {
            return context.cookies_for(backends.get(tool.backend.to_native() as usize)?);
        }
        let name = self.request.message.name.as_deref()?;
        let mut servers = backends.iter().filter(|backend| backend.mcp.is_some() && name.starts_with(&backend.prefix));
        servers.find_map(|server| context.cookies_for(server))
    }

    pub fn is_later_round(self) -> bool {
        self.resumes.is_some() || !self.questions().is_empty()
    }

    pub fn round(self) -> Digest {
        Digest::of(&[self.resumes.unwrap_or_default().as_bytes(), self.questions().join("\n").as_bytes()])
    }

    /// Whether the client needs to hear from the backend before the result, which a callout cannot carry.
    pub fn must_stream(self) -> bool {
        self.rest.is_none() && (self.request.version.has_sessions() || self.request.listens())
    }

    /// The names of the server's questions that this round answers.
    fn questions(self) -> Vec<Cow<'a, str>> {
        if self.answers_server { rounds::answered(&self.request.message) } else { Vec::new() }
    }
}

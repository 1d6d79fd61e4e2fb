//! An irreversible call runs only after it has been confirmed, and once for each confirmation.
//!
//! Rule: MCP 2026-07-28, "Multi Round-Trip Requests". State that affects logic must be protected against change, and
//! single use must be enforced on the server. Missing answers are asked for again.
//!
//! Our choice: a confirmation from another ledger, or for a tool that has changed, is not an error. It is asked for
//! again.

use toolweir_backends::Backends;
use toolweir_mcp::rounds;
use toolweir_runtime::ledger::{AnyLedger, Claim, Entry, LedgerError};
use toolweir_runtime::{Ending, Failure, Ledger, Outcome, Request, Response, map_result, may_have_run};
use toolweir_seal::{Digest, Purpose};
use toolweir_settings::names::CONFIRMATION_QUESTION;
use toolweir_state::definition::TOKEN_ARGUMENT;
use toolweir_state::{Step, Ticket, prompt};

use super::parts::{Parts, Tool};
use super::subject::Subject;
use crate::tickets::{refused_ticket, seal_ticket};

pub struct Confirmation<'a> {
    pub parts: &'a Parts,
    pub backends: &'a Backends,
    pub tool: Tool<'a>,
    /// As the client made it, which is what a person is shown.
    pub request: &'a Request<'a>,
    /// As the backend will get it.
    pub outgoing: &'a Request<'a>,
}

/// Why the call goes no further.
enum Stop {
    Failure(Failure),
    /// For the model to read.
    ToolError(Ending, String),
    Ledger(LedgerError),
}

impl Confirmation<'_> {
    pub async fn guard(&self, ticket: Option<Ticket>, send: impl Future<Output = Outcome>) -> Outcome {
        match self.decide(ticket, send).await {
            Ok(response) => Ok(response),
            Err(Stop::Failure(failure)) => Err(failure),
            Err(Stop::ToolError(ending, text)) => Ok(self.request.tool_error(ending, &text)),
            Err(Stop::Ledger(error)) => {
                Ok(self.request.tool_error(Ending::BackendFailure, &error.report(self.request.context.worker)))
            }
        }
    }

    async fn decide(&self, ticket: Option<Ticket>, send: impl Future<Output = Outcome>) -> Result<Response, Stop> {
        let context = self.request.context;
        let worker = self.request.context.worker;
        let ledger = self.ledger()?;
        let subject = Subject::of(self.backends, self.tool, self.request, self.outgoing).await?;
        let subject = subject.map_err(|text| Stop::ToolError(Ending::BadArguments, text))?;
        let Some(ticket) = ticket else { return self.ask(subject).await };
        if ticket.subject != subject.digest {
            self.count_misuse("changed_tool");
            return self.ask(subject).await;
        }
        let Some(agrees) = self.agrees(&ticket) else { return self.ask(subject).await };

        let record = worker.unique();
        let entry = Entry {
            id: Digest::of(&[b"confirmation", ticket.serial.as_bytes()]),
            caller: context.account().unwrap_or_default(),
            // It must outlast the ticket on any replica's clock.
            lifetime_ms: 2 * Ticket::LIFETIME_MS,
            record: record.as_bytes(),
        };
        let claim = ledger.claim(worker, entry).await?;
        // Asked after the claim: a ledger that is still the issuer now was the issuer then.
        let identity = self.identity().await;
        let give_back = async || ledger.release(worker, entry).await.unwrap_or_else(|error| _ = error.report(worker));
        if !identity.as_ref().is_ok_and(|identity| *identity == ticket.ledger) {
            if claim == Claim::Won {
                give_back().await;
            }
            identity?;
            self.count_misuse("other_ledger");
            return self.ask(subject).await;
        }
        if claim != Claim::Won {
            self.count_misuse("spent");
            return Err(Failure::from(refused_ticket("it has been used")).into());
        }
        if ticket.resumed().is_none() {
            worker.count("confirmations", &[("outcome", if agrees { "accepted" } else { "declined" })]);
        }
        if !agrees {
            return Err(Stop::ToolError(
                Ending::Unconfirmed,
                "The user did not confirm this call, so it did not run.".into(),
            ));
        }
        let (outcome, delivery) = context.exchange.tracked(None, send).await;
        if !may_have_run(&outcome, &delivery) {
            give_back().await;
        }
        Ok(self.carry_on(ticket, outcome?))
    }

    /// `None` if the answer is missing.
    fn agrees(&self, ticket: &Ticket) -> Option<bool> {
        if ticket.step != Step::Asked {
            return Some(true);
        }
        rounds::is_confirmed(&self.request.message, CONFIRMATION_QUESTION)
    }

    async fn ask(&self, subject: Subject) -> Result<Response, Stop> {
        let Self { request, tool, .. } = *self;
        let step = if rounds::can_confirm(&request.message, request.version) {
            Step::Asked
        } else if tool.rule.allows_two_step() {
            Step::Told
        } else if request.version.has_rounds() {
            return Err(Failure::from(rounds::NEEDS_FORMS).into());
        } else {
            return Err(Stop::ToolError(Ending::Unconfirmed, CANNOT_ASK.into()));
        };
        if let Some(limits) = &self.parts.rate_limits {
            limits.count_question(request.context, tool.name).map_err(Failure::from)?;
        }
        let worker = request.context.worker;
        let ticket = Ticket { serial: worker.unique(), ledger: self.identity().await?, subject: subject.digest, step };
        let token = seal_ticket(&self.parts.set, request, &ticket);
        let message = prompt::describe(tool.name, subject.title.as_deref(), request.message.arguments);
        worker.count("confirmations", &[("outcome", "asked")]);
        if ticket.step == Step::Told {
            return Err(Stop::ToolError(
                Ending::Unconfirmed,
                format!(
                    "Nothing was done yet. Put this to the user:\n\n{message}\n\nIf they agree, call again within 10 \
                 minutes, with the same arguments and \"{TOKEN_ARGUMENT}\": \"{token}\""
                ),
            ));
        }
        request.context.record().end(Ending::Unconfirmed);
        Ok(Response::ok(rounds::ask_to_confirm(request.id(), CONFIRMATION_QUESTION, &message, &token)))
    }

    /// A server that asks for input of its own gets the next round without a second confirmation.
    fn carry_on(&self, ticket: Ticket, response: Response) -> Response {
        map_result(self.request, response, 2, |result| {
            rounds::asks_for_input(result).then(|| {
                let step = Step::Resumed(result.get(rounds::STATE).map(|state| state.raw().to_owned()));
                let ticket = Ticket { serial: self.request.context.worker.unique(), step, ..ticket };
                rounds::with_state(result, &seal_ticket(&self.parts.set, self.request, &ticket))
            })
        })
    }

    async fn identity(&self) -> Result<String, LedgerError> {
        Ok(Digest::of(&[&self.ledger()?.identity(self.request.context.worker).await?]).hex())
    }

    fn ledger(&self) -> Result<&AnyLedger, LedgerError> {
        self.parts.ledger.as_ref().ok_or_else(|| LedgerError::Unavailable("There is none.".into()))
    }

    fn count_misuse(&self, cause: &str) {
        self.request
            .context
            .worker
            .count("token_errors", &[("purpose", Purpose::Confirmation.name()), ("cause", cause)]);
    }
}

const CANNOT_ASK: &str = "This tool cannot be undone, so a person must confirm each call. The gateway can ask only a \
                          client that speaks MCP 2026-07-28 and supports elicitation. The call did not run.";

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<LedgerError> for Stop {
    fn from(error: LedgerError) -> Self {
        Self::Ledger(error)
    }
}

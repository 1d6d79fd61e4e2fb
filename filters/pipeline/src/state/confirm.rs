//! An irreversible call runs only after it has been confirmed, and once for each confirmation.
//!
//! Rule: MCP 2026-07-28, "Multi Round-Trip Requests". State that affects logic must be protected against change, and
//! single use must be enforced on the server. Missing answers are asked for again.
//!
//! Our choice: a confirmation from another ledger, or for a tool that has changed, is not an error. It is asked for
//! again.

use toolweir_json::{Value, object};
use toolweir_mcp::translate::for_modern_client::{can_answer, input_required};
use toolweir_mcp::{Era, Refusal};
use toolweir_seal::{Digest, Purpose};
use toolweir_settings::names::CONFIRMATION_QUESTION;
use toolweir_state::definition::TOKEN_ARGUMENT;
use toolweir_state::prompt;

use super::Stage;
use super::call::Tool;
use super::meaning::Meaning;
use super::ticket::{self, Step, Ticket};
use crate::answer::{Answer, Failure, Outcome, may_have_run};
use crate::ledger::{AnyLedger, Claim, Entry, Ledger, LedgerError};
use crate::request::Request;
use crate::results::{has_type, map_result};
use crate::trail::Ending;

const ELICIT: &str = "elicitation/create";
const FORM: &str =
    r#"{"type":"object","properties":{"confirm":{"type":"boolean","title":"Run it"}},"required":["confirm"]}"#;

pub struct Confirmation<'a> {
    pub stage: Stage<'a>,
    pub tool: Tool<'a>,
    /// As the client made it, which is what a person is shown.
    pub request: &'a Request<'a>,
    /// As the backend will get it.
    pub outgoing: &'a Request<'a>,
}

/// Why the call goes no further.
pub(super) enum Stop {
    Failure(Failure),
    /// For the model to read.
    ToolError(Ending, String),
    Ledger(LedgerError),
}

impl Confirmation<'_> {
    pub async fn guard(&self, ticket: Option<Ticket>, send: impl Future<Output = Outcome>) -> Outcome {
        match self.decide(ticket, send).await {
            Ok(answer) => Ok(answer),
            Err(Stop::Failure(failure)) => Err(failure),
            Err(Stop::ToolError(ending, text)) => Ok(self.request.tool_error(ending, &text)),
            Err(Stop::Ledger(error)) => {
                Ok(self.request.tool_error(Ending::BackendFailure, &error.report(self.request.visit.worker)))
            }
        }
    }

    async fn decide(&self, ticket: Option<Ticket>, send: impl Future<Output = Outcome>) -> Result<Answer, Stop> {
        let (visit, worker, ledger) = (self.request.visit, self.request.visit.worker, self.ledger()?);
        let meaning = self.meaning().await?;
        let Some(ticket) = ticket else { return self.ask(meaning).await };
        if ticket.meaning != meaning.digest {
            self.count_misuse("changed_tool");
            return self.ask(meaning).await;
        }
        let Some(agrees) = self.agrees(&ticket) else { return self.ask(meaning).await };

        let record = worker.unique();
        let entry = Entry {
            id: Digest::of(&[b"confirmation", ticket.serial.as_bytes()]),
            caller: visit.account().unwrap_or_default(),
            // It must outlast the ticket on any replica's clock.
            lifetime_ms: 2 * ticket::LIFETIME_MS,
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
            return self.ask(meaning).await;
        }
        if claim != Claim::Won {
            self.count_misuse("spent");
            return Err(Failure::from(ticket::refused("it has been used")).into());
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
        let (outcome, delivery) = visit.exchange.tracked(None, send).await;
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
        let answer = self.request.message.param("inputResponses")?.get(CONFIRMATION_QUESTION)?;
        let ticked = answer.path(&["content", "confirm"]).and_then(Value::as_bool) == Some(true);
        Some(answer.get("action")?.is_text("accept") && ticked)
    }

    async fn ask(&self, meaning: Meaning) -> Result<Answer, Stop> {
        let Self { request, tool, .. } = *self;
        let step = match request.era() {
            Era::Modern if can_answer(&request.message.meta, ELICIT, None) => Step::Asked,
            _ if tool.rule.allows_two_step() => Step::Told,
            Era::Modern => {
                let required = r#"{"elicitation":{"form":{}}}"#;
                return Err(Failure::from(Refusal::MissingCapability { required }).into());
            }
            Era::Legacy => return Err(Stop::ToolError(Ending::Unconfirmed, CANNOT_ASK.into())),
        };
        if let Some(policy) = self.stage.policy {
            policy.count_question(request.visit, tool.name)?;
        }
        let worker = request.visit.worker;
        let ticket = Ticket { serial: worker.unique(), ledger: self.identity().await?, meaning: meaning.digest, step };
        let token = ticket.seal(self.stage.state, request);
        let message = prompt::describe(tool.name, meaning.title.as_deref(), request.message.arguments);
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
        request.visit.trail().end(Ending::Unconfirmed);
        let question = object(|out| {
            out.string("method", ELICIT).object("params", |params| {
                params.string("mode", "form").string("message", &message).raw("requestedSchema", FORM);
            });
        });
        Ok(Answer::ok(input_required(request.id(), &[(CONFIRMATION_QUESTION.into(), question)], Some(&token))))
    }

    /// A server that asks for input of its own gets the next round without a second confirmation.
    fn carry_on(&self, ticket: Ticket, answer: Answer) -> Answer {
        map_result(self.request, answer, 2, |result| {
            has_type(result, "input_required").then_some(())?;
            let step = Step::Resumed(result.get("requestState").map(|state| state.raw().to_owned()));
            let token = Ticket { serial: self.request.visit.worker.unique(), step, ..ticket }
                .seal(self.stage.state, self.request);
            Some(object(|out| _ = out.copy_except(Some(result), &["requestState"]).string("requestState", &token)))
        })
    }

    async fn identity(&self) -> Result<String, LedgerError> {
        Ok(Digest::of(&[&self.ledger()?.identity(self.request.visit.worker).await?]).hex())
    }

    fn ledger(&self) -> Result<&AnyLedger, LedgerError> {
        self.stage.state.ledger.as_ref().ok_or_else(|| LedgerError::Unavailable("There is none.".into()))
    }

    fn count_misuse(&self, cause: &str) {
        self.request.visit.worker.count("token_errors", &[("purpose", Purpose::Confirmation.name()), ("cause", cause)]);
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

//! Takes a call through the rounds that `input_required` asks for. The only question that it answers is a confirmation.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use toolweir_host_test::{Request, Response};
use toolweir_json::{Value, object, scan_reply};
use toolweir_mcp::meta_key;
use toolweir_settings::names::CONFIRMATION_QUESTION;

use crate::client;
use crate::wording::printable;

const MAX_ROUNDS: usize = 10;
const FORMS: &str = r#"{"elicitation":{"form":{}}}"#;
const ACCEPTED: &str = r#"{"action":"accept","content":{"confirm":true}}"#;

#[derive(Clone, Copy)]
pub enum Consent {
    /// The gateway confirms nothing, so no server is told that we can be asked.
    Unneeded,
    Given,
    /// Up to the person at the terminal.
    Ask,
}

/// The last reply. `send` gives none if the call is left unanswered, as a dry run's is.
pub fn complete(
    call: &Request,
    consent: Consent,
    mut send: impl FnMut(Request) -> Result<Option<Response>>,
) -> Result<Option<Response>> {
    let mut request = round(call, consent, None)?;
    for _ in 0..MAX_ROUNDS {
        let Some(reply) = send(request)? else { return Ok(None) };
        let message = client::message(&reply)?;
        let document = scan_reply(&message, 5).ok();
        let result = document.as_ref().and_then(|document| document.root().get("result"));
        let Some(asked) = result.filter(is_input_required) else { return Ok(Some(reply)) };
        request = round(call, consent, Some(asked))?;
    }
    bail!("the tool still asks for another round after {MAX_ROUNDS}")
}

fn is_input_required(result: &Value) -> bool {
    result.get("resultType").is_some_and(|kind| kind.is_text("input_required"))
}

/// The call, with its answers to the result that `asked` for input.
fn round(call: &Request, consent: Consent, asked: Option<Value>) -> Result<Request> {
    let questions = asked.and_then(|asked| asked.get("inputRequests"));
    for (key, question) in questions.into_iter().flat_map(Value::members) {
        let words = question.path(&["params", "message"]).or(question.get("method")).map(Value::text);
        let words = words.unwrap_or_default();
        ensure!(key.is_text(CONFIRMATION_QUESTION), "only an MCP client can answer the tool: {}", printable(&words));
        consent.obtain(&words)?;
    }
    let body = call.body();
    let document = scan_reply(&body, 3)?;
    let params = document.root().get("params");
    let body = object(|message| {
        message.copy_except(Some(document.root()), &["params"]).object("params", |out| {
            out.copy_except(params, &["_meta"]).value("requestState", asked.and_then(|all| all.get("requestState")));
            if questions.is_some_and(|all| all.get(CONFIRMATION_QUESTION).is_some()) {
                out.object("inputResponses", |answers| _ = answers.raw(CONFIRMATION_QUESTION, ACCEPTED));
            }
            out.object("_meta", |meta| {
                meta.copy_except(params.and_then(|params| params.get("_meta")), &[meta_key::CAPABILITIES]);
                meta.raw(meta_key::CAPABILITIES, if matches!(consent, Consent::Unneeded) { "{}" } else { FORMS });
            });
        });
    });
    Ok(call.clone().with_body(body))
}

impl Consent {
    fn obtain(self, question: &str) -> Result<()> {
        if matches!(self, Self::Given) {
            return Ok(());
        }
        question.lines().for_each(|line| eprintln!("{}", printable(line)));
        ensure!(io::stdin().is_terminal(), "the call did not run; --yes confirms it");
        eprint!("Run it? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "the call did not run");
        Ok(())
    }
}

//! A request that takes several rounds, because its result asks the client for input.
//!
//! Rule: MCP 2026-07-28, "Multi Round-Trip Requests".

use std::borrow::Cow;

use toolweir_json::{Value, object};

use crate::results::has_type;
use crate::translate::for_modern_client::{can_answer, input_required};
use crate::{Message, Refusal, Version, method};

/// The member of a result that the next round repeats as a parameter.
pub const STATE: &str = "requestState";
/// The parameter with the client's answers.
pub const ANSWERS: &str = "inputResponses";

const ELICIT: &str = "elicitation/create";
const CONFIRMATION_FORM: &str =
    r#"{"type":"object","properties":{"confirm":{"type":"boolean","title":"Run it"}},"required":["confirm"]}"#;

/// For a client with rounds that has not declared forms.
pub const NEEDS_FORMS: Refusal = Refusal::MissingCapability { required: r#"{"elicitation":{"form":{}}}"# };

/// Whether the client could be told to send this request again.
pub fn may_go_on(message: &Message<'_>, version: Version) -> bool {
    version.has_rounds() && method::may_need_input(&message.method)
}

/// Whether a server may answer this request with a question.
pub fn may_be_asked(message: &Message<'_>, version: Version) -> bool {
    let declares = |kind: &&str| message.meta.capabilities.and_then(|all| all.get(kind)).is_some();
    may_go_on(message, version) && ["elicitation", "sampling", "roots"].iter().any(declares)
}

/// The names of the questions that a request answers, sorted.
pub fn answered<'a>(message: &Message<'a>) -> Vec<Cow<'a, str>> {
    let answers = message.param(ANSWERS).into_iter().flat_map(Value::members);
    let mut names: Vec<_> = answers.map(|(name, _)| name.text()).collect();
    names.sort_unstable();
    names
}

pub fn asks_for_input(result: Value<'_>) -> bool {
    has_type(result, "input_required")
}

/// The methods of a result's questions.
pub fn asked_methods(result: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    let questions = result.get("inputRequests").into_iter().flat_map(Value::members);
    questions.filter_map(|(_, question)| question.get("method"))
}

/// The result with another state for the next round.
pub fn with_state(result: Value<'_>, state: &str) -> String {
    object(|out| _ = out.copy_except(Some(result), &[STATE]).string(STATE, state))
}

/// Whether the client can show its user the question of [`ask_to_confirm`].
pub fn can_confirm(message: &Message<'_>, version: Version) -> bool {
    version.has_rounds() && can_answer(&message.meta, ELICIT, None)
}

/// The answer that has the client ask its user to agree to `text`, as the question `name`.
pub fn ask_to_confirm(id: &str, name: &str, text: &str, state: &str) -> String {
    let question = object(|out| {
        out.string("method", ELICIT).object("params", |params| {
            params.string("mode", "form").string("message", text).raw("requestedSchema", CONFIRMATION_FORM);
        });
    });
    input_required(id, &[(name.into(), question)], Some(state))
}

/// What the user said to [`ask_to_confirm`]. `None` if the answer is missing.
pub fn is_confirmed(message: &Message<'_>, name: &str) -> Option<bool> {
    let answer = message.param(ANSWERS)?.get(name)?;
    let is_ticked = answer.path(&["content", "confirm"]).and_then(Value::as_bool) == Some(true);
    Some(answer.get("action")?.is_text("accept") && is_ticked)
}

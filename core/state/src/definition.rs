//! Makes a tool's definition say what the gateway takes and gives, where that is not what the backend does.

use toolweir_catalogue::Effect;
use toolweir_json::{Value, object};

use crate::handles::names_an_id;
pub use crate::schema::scalar_at;
use crate::schema::{widened, with_handle_at};
use crate::{Handle, Rule, Spot};

/// The argument that carries a two-step confirmation.
pub const TOKEN_ARGUMENT: &str = "confirmationToken";
const TOKEN_DESCRIPTION: &str =
    "Leave this out at first. The call then only describes the action, and gives the token that carries it out.";

/// The definition as clients see it under `rule`, if that differs. `definition` must be scanned in full.
pub fn adapt(definition: Value<'_>, rule: &Rule, handles: &[Handle]) -> Option<String> {
    if !rule.changes_definition() {
        return None;
    }
    let with_handles = |key, spots: &[Spot], says: fn(&Handle) -> String| {
        let original = definition.get(key)?.raw().to_owned();
        Some(spots.iter().fold(original, |schema, spot| {
            let note = handles.get(spot.handle).map(says).unwrap_or_default();
            rewritten(&schema, |root| with_handle_at(root, &spot.at, &note))
        }))
    };
    let input = with_handles("inputSchema", &rule.opens, |handle| {
        format!("A `{}` handle, exactly as {} gave it.", handle.name, handle.issuers)
    });
    let input = input.map(|schema| if rule.allows_two_step() { rewritten(&schema, with_token) } else { schema });
    // A task ends with the result of another operation, which this schema does not describe.
    let output = with_handles("outputSchema", &rule.seals, |handle| format!("A `{}` handle.", handle.name));
    let output = output.filter(|_| rule.task.is_none());
    let is_id = |key: &str| names_an_id(key) || rule.opens.iter().chain(&rule.seals).any(|at| at.key() == Some(key));
    let output =
        output.map(|schema| if rule.has_handles() { rewritten(&schema, |root| widened(root, &is_id)) } else { schema });
    let said = definition.get("annotations");
    let annotations = rule.effect.map(|effect| with_hints(said, effect)).or(said.map(|said| said.raw().to_owned()));
    Some(object(|out| {
        out.copy_except(Some(definition), &["inputSchema", "outputSchema", "annotations"]);
        for (key, value) in [("inputSchema", input), ("outputSchema", output), ("annotations", annotations)] {
            if let Some(value) = &value {
                out.raw(key, value);
            }
        }
    }))
}

/// The config's word on a tool's effect counts for more than the server's.
fn with_hints(annotations: Option<Value<'_>>, effect: Effect) -> String {
    let hints = [
        ("readOnlyHint", Some(effect == Effect::Read)),
        ("destructiveHint", matches!(effect, Effect::Read | Effect::Irreversible).then_some(effect != Effect::Read)),
        ("idempotentHint", Some(matches!(effect, Effect::Read | Effect::Idempotent))),
    ];
    let hints = || hints.iter().filter_map(|(name, value)| Some((*name, (*value)?)));
    object(|out| {
        out.copy_if(annotations, &|key| hints().all(|(name, _)| name != key));
        hints().for_each(|(name, value)| _ = out.raw(name, &value.to_string()));
    })
}

fn rewritten(schema: &str, rewrite: impl FnOnce(Value<'_>) -> String) -> String {
    toolweir_json::scan_reply(schema.as_bytes(), usize::MAX)
        .map_or_else(|_| schema.to_owned(), |document| rewrite(document.root()))
}

fn with_token(schema: Value<'_>) -> String {
    object(|out| {
        out.copy_except(Some(schema), &["properties"]).object("properties", |properties| {
            properties.copy_except(schema.get("properties"), &[TOKEN_ARGUMENT]).object(TOKEN_ARGUMENT, |token| {
                token.string("type", "string").string("description", TOKEN_DESCRIPTION);
            });
        });
    })
}

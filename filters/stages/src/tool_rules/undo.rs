//! Telling the client how a call can be undone.

use toolweir_json::{Value, object};
use toolweir_mcp::results;
use toolweir_runtime::{Request, Response, map_result};
use toolweir_state::Rule;

const UNDO_KEY: &str = "toolweir/undo";

/// Names the tool that undoes a call that succeeded: in text for the model, in `_meta` for the client, and in the log.
pub fn with_undo(request: &Request<'_>, rule: &Rule, response: Response) -> Response {
    let Some(undo) = &rule.undo else { return response };
    request.context.record().note("undo", undo);
    map_result(request, response, 3, |result| {
        let content = result.get("content").filter(|_| !results::is_error(result))?;
        let hint =
            object(|block| _ = block.string("type", "text").string("text", &format!("To undo this, call {undo}.")));
        Some(object(|out| {
            out.copy_except(Some(result), &["content", "_meta"]);
            out.array("content", content.items().map(Value::raw).chain([&*hint]), String::push_str);
            out.object("_meta", |meta| _ = meta.copy_except(result.get("_meta"), &[UNDO_KEY]).string(UNDO_KEY, undo));
        }))
    })
}

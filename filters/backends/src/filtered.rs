//! Takes what a caller may not see out of a page that was made for everyone.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::{ListKind, results, rpc};
use toolweir_runtime::{Request, Response};

use crate::view::{Listed, View};

/// `owner` gives the backend of an item, and `change` another definition for a tool, if it needs one.
pub fn filtered_page(
    request: &Request<'_>,
    response: Response,
    kind: ListKind,
    view: View<'_>,
    owner: &dyn Fn(&str) -> Option<usize>,
    change: &dyn Fn(&str, &str) -> Option<String>,
) -> Response {
    let Ok(document) = scan_reply(&response.body, 4) else { return response };
    let Some(result) = document.root().get("result") else { return response };
    let is_shown = |item: &Value<'_>| {
        let Some(name) = item.get(kind.name_key()).map(Value::text) else { return false };
        let Some(backend) = owner(&name) else { return false };
        let listed = Listed { kind, name: &name, backend };
        (view.on_listed)(listed);
        view.shows(listed)
    };
    let write = |out: &mut String, item: Value<'_>| {
        let tool = item.get("name").filter(|_| kind == ListKind::Tools);
        let changed = tool.and_then(|tool| change(&tool.text(), item.raw()));
        out.push_str(changed.as_deref().unwrap_or(item.raw()));
    };
    let items = result.get(kind.list_key()).into_iter().flat_map(Value::items).filter(is_shown);
    let page = rpc::result(request.id(), |out| results::private_page(result, kind, request.version, items, write, out));
    Response { body: page.into_bytes(), ..response }
}

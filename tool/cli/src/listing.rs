//! Reading every page of an endpoint's `tools/list`.

use anyhow::{Context, Result, bail};
use toolweir_host_test::{Request, Response};
use toolweir_json::{Value, scan_reply};

use crate::client;

/// A server whose cursors never end must not keep us for ever.
const MAX_PAGES: usize = 1000;

/// Each tool's definition, as the gateway wrote it.
pub fn definitions(path: &str, send: impl Fn(Request) -> Result<Response>) -> Result<Vec<String>> {
    pages(|members| send(client::request(path, "tools/list", members)))
}

/// The same in any era. `ask` sends `tools/list` with the members of `params` that it is given.
pub fn pages(ask: impl Fn(&[(&str, &str)]) -> Result<Response>) -> Result<Vec<String>> {
    let (mut definitions, mut cursor) = (Vec::new(), None::<String>);
    for _ in 0..MAX_PAGES {
        let members = cursor.as_deref().map(|cursor| ("cursor", cursor));
        let reply = ask(members.as_slice())?;
        let refused =
            || format!("tools/list got HTTP {}: {:.200}", reply.status(), reply.text().escape_debug().to_string());
        let message = client::message(&reply)?;
        let document = scan_reply(&message, 3).ok().with_context(refused)?;
        let page = document.root().get("result").with_context(refused)?;
        definitions.extend(page.get("tools").into_iter().flat_map(Value::items).map(|tool| tool.raw().to_owned()));
        match page.get("nextCursor").filter(|next| !next.is_null()) {
            Some(next) => cursor = Some(next.raw().to_owned()),
            None => return Ok(definitions),
        }
    }
    bail!("tools/list does not end")
}

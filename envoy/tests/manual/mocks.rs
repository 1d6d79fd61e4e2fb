//! What stands in for the hosts that examples name.

use std::cell::LazyCell;

use regex_lite::{Captures, Regex};
use serde_json::json;
use toolweir_testkit::net::{Gateway, Served};
use toolweir_testkit::{Answer, McpServer, Request, Rest};

use crate::support::before_mcp;

pub const ORIGIN: &str = r"(?i:https?)://[\w.:@\[\]-]+";

pub struct Mocks {
    service: Served<Rest>,
    /// Behind a gateway, so that `doctor` finds nothing wrong with it.
    mcp: LazyCell<(Gateway, Served<McpServer>)>,
}

impl Mocks {
    pub fn start() -> Self {
        let mcp = || {
            let server = Served::start(McpServer::modern("notes"));
            (before_mcp(server.endpoint()).start(), server)
        };
        Self { service: Served::start(Rest::new(answer)), mcp: LazyCell::new(mcp) }
    }

    /// Points every URL in `text` at loopback: one with the path `/mcp` at an MCP server, any other at a service.
    pub fn redirect(&self, text: &str) -> String {
        let url = Regex::new(&format!(r"{ORIGIN}(/mcp\b)?")).unwrap();
        let mock = |url: &Captures| if url.get(1).is_some() { self.mcp.0.url.clone() } else { self.service.url() };
        url.replace_all(text, mock).into_owned()
    }
}

fn answer(request: &Request) -> Answer {
    let draft = json!({ "description": "Does its job.", "keywords": ["job"] }).to_string();
    match request.target.ends_with("/chat/completions") {
        true => Answer::json(200, &json!({ "choices": [{ "message": { "content": draft } }] })),
        false => Answer::json(200, &json!({ "id": 7 })),
    }
}

//! Which of the headers that an operation's responses declare are shown to the model.

use toolweir_catalogue::Credential;

use super::{Compiler, Operation};
use crate::credentials::Schemes;
use crate::document::Set;

impl<'a> Compiler<'a> {
    /// In lower case.
    pub(super) fn reply_headers(&self, operation: &Operation<'a>) -> Vec<String> {
        let responses = operation.node.entries("responses").filter_map(|(_, response)| self.document.follow(response));
        let declared = responses.flat_map(|response| response.entries("headers"));
        let declared = declared.take_while(|(name, _)| self.document.budget().spend_on_text(name.len()));
        let declared: Set<_> = declared.map(|(name, _)| name.to_ascii_lowercase()).collect();
        let is_shown = |name: &String| !is_about_transport(name) && !names_a_secret(name) && !self.carries_key(name);
        declared.into_iter().filter(is_shown).collect()
    }

    /// Whether the config or the document has an API key in this header.
    fn carries_key(&self, header: &str) -> bool {
        self.credentials.iter().any(|sent| matches!(sent, Credential::Header { name, .. } if name == header))
            || Schemes::of(self.document).has_key_named(header)
    }
}

/// These describe a message that the model never gets.
fn is_about_transport(name: &str) -> bool {
    const NAMES: [&str; 9] = [
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "date",
        "keep-alive",
        "server",
        "transfer-encoding",
        "vary",
    ];
    NAMES.contains(&name) || [":", "access-control-", "x-envoy-"].iter().any(|start| name.starts_with(start))
}

/// Cookies and authentication have no fixed names, so this goes by the words in one, and errs towards hiding.
fn names_a_secret(name: &str) -> bool {
    const ALWAYS: [&str; 16] = [
        "assertion",
        "authoris",
        "authoriz",
        "bearer",
        "cookie",
        "credential",
        "csrf",
        "dpop",
        "jwt",
        "nonce",
        "otp",
        "passw",
        "secret",
        "session",
        "signature",
        "xsrf",
    ];
    const UNLESS_PAGING: [&str; 4] = ["key", "sid", "ticket", "token"];
    const PAGING: [&str; 6] = ["continuation", "cursor", "next", "page", "paging", "pagination"];
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has(&ALWAYS) || name.replace("author", "").contains("auth") || (has(&UNLESS_PAGING) && !has(&PAGING))
}

//! Telling the operator of a header that gives one caller a new session with each request.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use toolweir_json::fingerprint;
use toolweir_mcp::{shown, transit};
use toolweir_runtime::{LogLevel, field};
use toolweir_seal::Digest;

use crate::upstream::link::Link;

/// So many sessions in a row must differ in a header.
const STREAK: u32 = 8;
const MAX_CALLERS: usize = 1024;
const MAX_LOGGED: usize = 32;

#[derive(Default)]
pub struct ChangingHeaders {
    /// For each caller, the headers that its last session was opened with, by the hash of their name.
    last: RefCell<FxHashMap<Digest, FxHashMap<u64, Seen>>>,
    logged: RefCell<FxHashSet<u64>>,
}

struct Seen {
    value: u64,
    /// How many sessions in a row have had another value than the one before.
    changes: u32,
}

impl ChangingHeaders {
    pub fn note_new_session(&self, link: &Link<'_>, caller: Digest) {
        let mut headers = link.callers_headers();
        let mut caller = caller;
        if link.context.is_known_by_cookies() {
            let cookies: Vec<_> = transit::own_cookies(link.context.headers()).collect();
            // Clients send their oldest cookie first, which is the likeliest to stay.
            caller = Digest::of(cookies.get(..1).unwrap_or_default());
            headers.retain(|(name, _)| *name != b"cookie");
            headers.extend(cookies.into_iter().map(|cookie| field("cookie", cookie)));
        }
        let mut last = self.last.borrow_mut();
        let before = last.remove(&caller).unwrap_or_default();
        if last.len() >= MAX_CALLERS {
            last.clear();
        }
        let now = last.entry(caller).or_default();
        for (header, value) in headers {
            let cookie = value.split(|&byte| byte == b'=').next().filter(|_| header == b"cookie");
            let name = fingerprint(0, cookie.unwrap_or(header));
            let value = fingerprint(0, value);
            let changes = before.get(&name).filter(|seen| seen.value != value).map_or(0, |seen| seen.changes + 1);
            if changes == STREAK {
                self.log_once(link, name, cookie.map_or(("header", header), |cookie| ("cookie", cookie)));
            }
            now.insert(name, Seen { value, changes });
        }
    }

    #[cold]
    fn log_once(&self, link: &Link<'_>, hash: u64, (kind, name): (&str, &[u8])) {
        let mut logged = self.logged.borrow_mut();
        if logged.len() < MAX_LOGGED && logged.insert(hash) {
            let message = format!(
                "One caller's {kind} {} keeps changing, and each value opens a new session with backend '{}'.",
                shown(&String::from_utf8_lossy(name)),
                link.name,
            );
            link.context.worker.log(LogLevel::Warning, &message);
        }
    }
}

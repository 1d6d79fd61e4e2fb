//! What each caller's last search found. It feeds one counter, and no answer depends on it.
//!
//! The next call may come to another worker, so this lives in shared memory. Nothing there is ever
//! freed, so callers share a fixed number of slots, and a caller whose slot was taken is not counted.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use toolweir_mcp::header;
use toolweir_runtime::HttpContext;
use toolweir_seal::Digest;

const SLOTS: u16 = 4096;

pub fn remember(context: HttpContext<'_>, found: &[&str]) {
    let host = &context.worker.io.host;
    let (slot, searcher) = slot_of(context);
    let record: Vec<u8> = searcher.0.into_iter().chain(found.iter().flat_map(|name| fingerprint(name))).collect();
    // Losing a race means that another search is the last one.
    host.shared_swap(&slot, &record, host.shared_get(&slot).map(|(_, version)| version));
}

/// Whether the caller has searched, and that search did not return this tool.
pub fn was_missed(context: HttpContext<'_>, name: &str) -> bool {
    let (slot, searcher) = slot_of(context);
    let Some((record, _)) = context.worker.io.host.shared_get(&slot) else { return false };
    record.strip_prefix(&searcher.0).is_some_and(|found| !found.as_chunks().0.contains(&fingerprint(name)))
}

/// Clients with neither credentials nor a session cannot be told apart, and count as one.
fn slot_of(context: HttpContext<'_>) -> (String, Digest) {
    let caller = context.account().unwrap_or_default();
    let session = context.headers().get(header::SESSION);
    let searcher =
        Digest::of(&[context.worker.settings.server.name.as_bytes(), &caller.0, session.unwrap_or_default()]);
    let [low, high, ..] = searcher.0;
    (format!("toolweir/search/{}", u16::from_le_bytes([low, high]) % SLOTS), searcher)
}

fn fingerprint(name: &str) -> [u8; 8] {
    FxBuildHasher.hash_one(name).to_le_bytes()
}

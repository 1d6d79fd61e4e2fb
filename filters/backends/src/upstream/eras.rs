//! Which eras a server at a plain URL speaks, found by asking.
//!
//! Each era is asked about when a client of that era first needs it. An answer that is about the
//! caller or the moment (401, 403, 429, 5xx, no connection) settles nothing.

use std::cell::Cell;

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::rpc::code;
use toolweir_mcp::translate::for_server::Client;
use toolweir_mcp::{Era, Version, method, tasks};
use toolweir_runtime::{BackendError, SendError};
use toolweir_seal::Digest;

use super::ask::AskedAs;
use super::link::Link;

/// A "yes" that has become wrong shows in a refusal, so it can be kept for long.
const YES_MS: u64 = 300_000;
/// A "no" that has become wrong shows nowhere.
const NO_MS: u64 = 30_000;

#[derive(Default)]
pub struct Eras {
    modern: Cell<Option<Verdict>>,
    legacy: Cell<Option<Verdict>>,
    /// The server was asked, and did not offer the Tasks extension.
    pub lacks_tasks: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Verdict {
    spoken: bool,
    until_ms: u64,
}

impl Eras {
    fn verdict(&self, era: Era) -> &Cell<Option<Verdict>> {
        if era == Era::Modern { &self.modern } else { &self.legacy }
    }

    pub fn known(&self, link: &Link<'_>, is_handshake: bool) -> Option<bool> {
        let verdict = self.verdict(link.era).get()?;
        (link.context.worker.now_ms() < verdict.until_ms && (verdict.spoken || !is_handshake)).then_some(verdict.spoken)
    }

    pub async fn probe(&self, link: &Link<'_>) -> Result<bool, BackendError> {
        let worker = link.context.worker;
        let slot = self.verdict(link.era);
        let before = slot.get();
        let began_ms = worker.now_ms();
        let flight = worker.io.lead(Digest::of(&[b"probe", link.name.as_bytes(), link.era.name().as_bytes()])).await;
        if let Some(verdict) = slot.get().filter(|verdict| flight.is_none() && Some(*verdict) != before) {
            return Ok(verdict.spoken);
        }
        let answer = if flight.is_none() && link.has_waited_out(began_ms) {
            Err(SendError::TimedOut.into())
        } else {
            self.speaks(link).await
        };
        let spoken = match answer {
            Ok(spoken) => spoken,
            Err(cause) if cause.is_inconclusive() => return slot.get().map(|stale| stale.spoken).ok_or(cause),
            Err(cause) => {
                matches!(cause.status_and_code(), (_, Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY)))
                    && link.era == Era::Modern
            }
        };
        slot.set(Some(Verdict { spoken, until_ms: worker.now_ms() + if spoken { YES_MS } else { NO_MS } }));
        Ok(spoken)
    }

    /// Forgets all verdicts if a server of the other era would refuse a request of `era` like this.
    pub fn forget_if_changed(&self, era: Era, cause: &BackendError) -> bool {
        let may_have_changed = match (era, cause.status_and_code()) {
            (
                Era::Modern,
                (Some(400), Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::INVALID_PARAMS)),
            ) => false,
            (Era::Modern, (Some(404), Some(code::METHOD_NOT_FOUND))) => false,
            (Era::Modern, (Some(400 | 404 | 405 | 406), _)) | (Era::Legacy, (Some(400), _)) => true,
            (Era::Legacy, (_, Some(code::UNSUPPORTED_VERSION | code::METHOD_NOT_FOUND))) => true,
            _ => false,
        };
        if may_have_changed {
            self.modern.take();
            self.legacy.take();
        }
        may_have_changed
    }

    async fn speaks(&self, link: &Link<'_>) -> Result<bool, BackendError> {
        if link.era == Era::Legacy {
            let (session, _) = link.initialize(Client::UNKNOWN).await?;
            link.close(&session);
            return Ok(true);
        }
        let result = link.ask(AskedAs::Modern(Client::UNKNOWN), method::DISCOVER, &|_| {}).await?;
        let document = scan_reply(result.as_bytes(), 3).map_err(|_| BackendError::NotMcp)?;
        self.lacks_tasks.set(!tasks::are_offered(document.root()));
        let mut versions = document.root().get("supportedVersions").into_iter().flat_map(Value::items);
        Ok(versions.any(|version| version.is_text(Version::MODERN.as_str())))
    }
}

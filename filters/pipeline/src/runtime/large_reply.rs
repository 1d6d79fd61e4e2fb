//! Reads a large reply whole, for as long as the proxy has the memory to collect it.

use std::cell::Cell;

use super::io::until;
use super::{Exchange, LARGE_REPLY_BYTES, OnDrop, Reply, SendError};

/// For all the large replies of one worker. A filter cannot slow a backend down, so a reply that does not fit is
/// dropped, which makes room for the others.
const MAX_COLLECTING_BYTES: usize = 128 << 20;
/// The flow hears of a reply each time that it has grown by so much.
const STEP_BYTES: usize = 1 << 20;
/// A complete reply waits while more than this has been released and not yet seen by the overload manager.
const PACE_BYTES: u64 = 32 << 20;
const PAUSE_MS: u64 = 20;

impl Reply<'_> {
    /// The length of a large reply that still lies in the proxy, if it says it. One that does not is counted as it goes
    /// to the client, and cut if the proxy runs short of memory.
    #[inline]
    pub fn stated_large_length(&self) -> Option<usize> {
        if self.callout.is_some() {
            return None;
        }
        let Some(length) = self.headers().get("content-length") else {
            self.exchange.stream.streamed.set(Some(0));
            return None;
        };
        let length = Some(length).filter(|digits| digits.len() > 5)?;
        str::from_utf8(length).ok()?.parse().ok().filter(|length| *length > LARGE_REPLY_BYTES)
    }

    pub(super) async fn large_body(&self, limit: usize) -> Result<Vec<u8>, SendError> {
        let Exchange { stream, io, .. } = self.exchange;
        let booked = Cell::new(0);
        let _unbook = OnDrop(|| io.collecting_bytes.update(|all| all - booked.get()));
        loop {
            let reading = io.read_memory().await;
            let length = stream.unread_response();
            if stream.closed.get() {
                return Err(SendError::ClientGone);
            }
            if length > limit {
                return Err(SendError::TooLarge(limit));
            }
            if reading.is_some_and(|reading| !reading.has_room(io.host.now_ms())) {
                return Err(SendError::NoRoom);
            }
            let is_complete = stream.response.ended.get();
            if is_complete && reading.is_none_or(|reading| reading.unseen_bytes() <= PACE_BYTES) {
                return Ok(stream.take_response(self.exchange.host()));
            }
            io.collecting_bytes.update(|all| all - booked.replace(length) + length);
            if io.collecting_bytes.get() > MAX_COLLECTING_BYTES {
                return Err(SendError::NoRoom);
            }
            if is_complete {
                io.sleep(PAUSE_MS).await;
                continue;
            }
            let next = limit.min(length + STEP_BYTES);
            stream.response.ignores_up_to.set(Some(next));
            let has_news = || stream.closed.get() || stream.response.ended.get() || stream.unread_response() > next;
            until(|| has_news().then_some(())).await;
        }
    }
}

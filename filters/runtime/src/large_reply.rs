//! Reads a large reply whole, for as long as the proxy has the memory to collect it.

use std::cell::Cell;

use crate::exchange::Exchange;
use crate::http::SendError;
use crate::io::{OnDrop, until};

/// For all the large replies of one worker. A filter cannot slow a backend down, so a reply that does not fit is
/// dropped, which makes room for the others.
const MAX_COLLECTING_BYTES: usize = 128 << 20;
/// The flow hears of a reply each time that it has grown by so much.
const STEP_BYTES: usize = 1 << 20;
/// A complete reply waits while more than this has been released and not yet seen by the overload manager.
const PACE_BYTES: u64 = 32 << 20;
const PAUSE_MS: u64 = 20;

impl Exchange {
    pub(crate) async fn large_reply_body(&self, limit: usize) -> Result<Vec<u8>, SendError> {
        let Exchange { stream, io, .. } = self;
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
                return Ok(stream.take_response(self.host()));
            }
            io.collecting_bytes.update(|all| all - booked.replace(length) + length);
            if io.collecting_bytes.get() > MAX_COLLECTING_BYTES.max(limit) {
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

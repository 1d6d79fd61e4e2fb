//! Follows a client's call to its backend, for the stages that must know whether it may have run.

use toolweir_mcp::header::IDEMPOTENCY_KEY;

use super::{Exchange, Outgoing, Reply, SendError, field};

/// What became of the requests that [`Exchange::send`] was given.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// Sent as `Idempotency-Key`, in place of any other.
    key: Option<String>,
    /// Whether the backend may have acted on any: one reached it, and was not answered with 401.
    pub sent: bool,
    /// Of the last reply.
    pub status: Option<u16>,
    /// Where the last reply says to look for more.
    pub location: Option<String>,
}

impl Exchange {
    /// Runs `work`, and tells what became of what it sent. It sends with `key`, or else with that of a stage further
    /// out.
    pub async fn tracked<T>(&self, key: Option<String>, work: impl Future<Output = T>) -> (T, Delivery) {
        let outer = self.delivery.take();
        let key = key.or_else(|| outer.as_ref()?.key.clone());
        self.delivery.replace(Some(Box::new(Delivery { key, ..Delivery::default() })));
        let value = work.await;
        let own = *self.delivery.take().unwrap_or_default();
        self.delivery.replace(
            outer.map(|outer| Box::new(Delivery { key: outer.key, sent: outer.sent || own.sent, ..own.clone() })),
        );
        (value, own)
    }

    /// Runs `work` by callouts alone, unheard by the client and untracked, and leaves the client's own request as it
    /// was.
    pub async fn aside<T>(&self, work: impl Future<Output = T>) -> T {
        let before = (self.can_forward.replace(false), self.can_notify.replace(false), self.delivery.take());
        let value = work.await;
        self.can_forward.set(before.0);
        self.can_notify.set(before.1);
        self.delivery.replace(before.2);
        value
    }

    pub(super) async fn send_tracked(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        let key = self.delivery.borrow().as_ref().and_then(|delivery| delivery.key.clone());
        let mut request = request.clone();
        if let Some(key) = &key {
            request.set.retain(|(name, _)| *name != IDEMPOTENCY_KEY.as_bytes());
            request.set.push(field(IDEMPOTENCY_KEY, key));
        }
        let reply = self.dispatch(&request).await;
        if let Some(delivery) = &mut *self.delivery.borrow_mut() {
            let header = |name| reply.as_ref().ok()?.headers().text(name).map(str::to_owned);
            delivery.status = reply.as_ref().ok().map(|reply| reply.status);
            delivery.sent |= !matches!(reply, Err(SendError::Unreachable)) && delivery.status != Some(401);
            delivery.location = ["operation-location", "location", "content-location"].into_iter().find_map(header);
        }
        reply
    }
}

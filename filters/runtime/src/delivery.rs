//! What became of a client's call on the way to its backend, for the stages that must know whether it may have run.

/// What became of the requests that [`Exchange::send`](crate::Exchange::send) was given.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// Sent as `Idempotency-Key`, in place of any other.
    pub(crate) key: Option<String>,
    /// Whether the backend may have acted on any: one reached it, and was not answered with 401.
    pub sent: bool,
    /// Of the last reply.
    pub status: Option<u16>,
    /// Where the last reply says to look for more.
    pub location: Option<String>,
}

//! When a call is sent a second time, for REST services and MCP servers alike.

use toolweir_catalogue::Effect;

use crate::failure::BackendError;
use crate::http::SendError;

/// A call gets one more try after a transient failure, if its effect allows.
pub struct Retry {
    is_write: bool,
    may_repeat: bool,
    /// Whether a try before the last may have changed something.
    pub may_have_written: bool,
}

impl Retry {
    /// `has_own_route` is whether the call goes by a route that was built for its tool, which repeats some calls itself.
    #[inline]
    pub fn new(effect: Effect, has_own_route: bool) -> Self {
        let may_repeat = effect.may_repeat() && !(has_own_route && effect.is_repeated_by_route());
        Self { is_write: effect != Effect::Read, may_repeat, may_have_written: false }
    }

    /// Uses up the second try for a transient failure, and says whether there was one.
    pub fn take(&mut self, first_may_have_run: bool) -> bool {
        let may_repeat = std::mem::take(&mut self.may_repeat);
        self.may_have_written |= may_repeat && self.is_write && first_may_have_run;
        may_repeat
    }
}

/// Whether a second try may well do better.
pub fn is_transient(error: &BackendError) -> bool {
    match error {
        BackendError::Status { status, .. } => is_transient_status(*status),
        BackendError::Send(error) => matches!(error, SendError::Unreachable | SendError::BrokeOff),
        _ => false,
    }
}

/// These are what Envoy's `gateway-error` stands for in a route.
pub fn is_transient_status(status: u16) -> bool {
    matches!(status, 502..=504)
}

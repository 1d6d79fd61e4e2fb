//! Sending a REST call again: once after a transient failure if its effect allows, and once with a new OAuth token.

use toolweir_catalogue::Effect;

use crate::answer::Fault;
use crate::oauth::{OauthClient, Try};
use crate::request::Visit;
use crate::runtime::{Outgoing, Reply, SendError, field};

pub struct Retry {
    is_write: bool,
    may_repeat: bool,
    /// Whether a try before the last may have changed something.
    pub may_have_written: bool,
    /// What the last try carried, if the first token was refused.
    pub new_token: Option<String>,
}

impl Retry {
    /// A read's route tries again by itself. A write's does not, since the proxy would not say how the first try ended.
    #[inline]
    pub fn new(effect: Effect, is_routed: bool) -> Self {
        let may_repeat = effect == Effect::Idempotent || (effect == Effect::Read && !is_routed);
        Self { is_write: effect != Effect::Read, may_repeat, may_have_written: false, new_token: None }
    }

    /// What comes of the last try. `oauth` has the token that `request` carries, and `sent` is what came of it.
    #[cold]
    pub async fn run<'a>(
        &mut self,
        visit: Visit<'a>,
        request: &Outgoing<'_>,
        oauth: Option<(&OauthClient, &str)>,
        mut sent: Result<Reply<'a>, Fault>,
    ) -> Result<Reply<'a>, Fault> {
        loop {
            let status = sent.as_ref().ok().map(|reply| reply.status);
            let is_transient = matches!(status, Some(502..=504)) || sent.as_ref().is_err_and(Fault::is_passing);
            if is_transient && std::mem::take(&mut self.may_repeat) {
                self.may_have_written = self.is_write && !matches!(sent, Err(Fault::Send(SendError::Unreachable)));
            } else if let (Some(401), Some((client, first_token))) = (status, oauth)
                && self.is_worth_a_new_token(visit, client, first_token)
            {
                self.new_token = Some(client.token(visit).await?);
            } else {
                return sent;
            }
            // The request is not mapped again, so that a UUID in it stays the same.
            let authorization = self.new_token.as_ref().map(|token| format!("Bearer {token}"));
            let mut again = request.clone();
            if let Some(authorization) = &authorization {
                again.set.retain(|(name, _)| *name != b"authorization");
                again.set.push(field("authorization", authorization));
            }
            sent = visit.exchange.send(&again).await.map_err(Fault::from);
        }
    }

    fn is_worth_a_new_token(&self, visit: Visit<'_>, client: &OauthClient, first_token: &str) -> bool {
        match &self.new_token {
            None => client.rejected(visit, first_token, Try::First),
            Some(token) => client.rejected(visit, token, Try::Second),
        }
    }
}

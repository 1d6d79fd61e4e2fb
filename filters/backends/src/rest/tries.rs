//! Sending a REST call again: once after a transient failure if its effect allows, and once with a new OAuth token.

use toolweir_catalogue::Effect;
use toolweir_runtime::{
    BackendError, HttpContext, Outgoing, Reply, Retry, SendError, field, is_transient, is_transient_status,
};

use crate::oauth::{OauthClient, Try};

pub struct Tries {
    pub retry: Retry,
    /// What the last try carried, if the first token was refused.
    pub new_token: Option<String>,
}

impl Tries {
    #[inline]
    pub fn new(effect: Effect, is_routed: bool) -> Self {
        Self { retry: Retry::new(effect, is_routed), new_token: None }
    }

    /// What comes of the last try. `oauth` has the token that `request` carries, and `sent` is what came of it.
    #[cold]
    pub async fn run<'a>(
        &mut self,
        context: HttpContext<'a>,
        request: &Outgoing<'_>,
        oauth: Option<(&OauthClient, &str)>,
        mut sent: Result<Reply<'a>, BackendError>,
    ) -> Result<Reply<'a>, BackendError> {
        loop {
            let status = sent.as_ref().ok().map(|reply| reply.status);
            let may_have_run = !matches!(sent, Err(BackendError::Send(SendError::Unreachable)));
            let has_failed_briefly = sent.as_ref().map_or_else(is_transient, |reply| is_transient_status(reply.status));
            if !(has_failed_briefly && self.retry.take(may_have_run)) {
                let (Some(401), Some((client, first_token))) = (status, oauth) else { return sent };
                if !self.is_worth_a_new_token(context, client, first_token) {
                    return sent;
                }
                self.new_token = Some(client.token(context).await?);
            }
            // The request is not mapped again, so that a UUID in it stays the same.
            let authorization = self.new_token.as_ref().map(|token| format!("Bearer {token}"));
            let mut again = request.clone();
            if let Some(authorization) = &authorization {
                again.set.retain(|(name, _)| *name != b"authorization");
                again.set.push(field("authorization", authorization));
            }
            sent = context.exchange.send(&again).await.map_err(BackendError::from);
        }
    }

    fn is_worth_a_new_token(&self, context: HttpContext<'_>, client: &OauthClient, first_token: &str) -> bool {
        match &self.new_token {
            None => client.rejected(context, first_token, Try::First),
            Some(token) => client.rejected(context, token, Try::Second),
        }
    }
}

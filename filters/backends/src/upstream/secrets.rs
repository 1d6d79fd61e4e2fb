//! Keeping the gateway's own credentials out of what a server answers.

use std::borrow::Cow;

use toolweir_mcp::sse;
use toolweir_redact::Secrets;
use toolweir_runtime::{Answer, BackendError, Edit, Failure, Reply, Response, SendError};

use super::link::Link;

impl Link<'_> {
    /// Whether the server is sent a secret, so that all it answers must be read.
    pub(super) fn has_secrets(&self) -> bool {
        self.credential_header.is_some()
    }

    /// A body or an event's data, less the secrets that the server was sent.
    #[inline]
    pub(super) fn redacted(&self, data: Vec<u8>) -> Vec<u8> {
        match &self.credential_header {
            Some((_, sent)) => redact(&self.credential.secrets(sent), data),
            None => data,
        }
    }

    /// A reply's whole body, redacted.
    pub(super) async fn body_of(&self, reply: &mut Reply<'_>) -> Result<Vec<u8>, SendError> {
        Ok(self.redacted(self.context.body_of(reply).await?))
    }

    /// Gives the client a successful reply as it comes, with its headers edited.
    pub async fn pass_reply(&self, reply: Reply<'_>, edit: Edit<'_>) -> Result<Answer, Failure> {
        let response = if self.has_secrets() {
            Box::pin(self.pass_redacted(reply, edit)).await.map_err(|cause| self.sent(cause))?
        } else {
            if let Some(length) = reply.stated_large_length()
                && !Box::pin(self.context.worker.io.may_release_reply(length)).await
            {
                self.context.note_dropped_reply();
                return Err(self.sent(SendError::NoRoom));
            }
            reply.pass(edit)
        };
        Ok(response.map_or(Answer::Passed, Answer::Ready))
    }

    async fn pass_redacted(&self, mut reply: Reply<'_>, edit: Edit<'_>) -> Result<Option<Response>, BackendError> {
        if reply.headers().is_compressed() {
            return Err(BackendError::Other("compressed its reply, although it was not asked to".into()));
        }
        if !reply.headers().has_media_type(sse::MEDIA_TYPE) {
            let body = self.body_of(&mut reply).await?;
            return Ok(Some(Response::relayed(reply.status, reply.headers(), edit, body)));
        }
        let mut parser = sse::Parser::default();
        let rewrite = |chunk, out: &mut Vec<u8>| {
            parser.push(chunk);
            parser.rewrite(out, &|data| self.redacted(data));
            let fits = parser.pending() <= self.limit() && self.context.worker.has_room(parser.pending());
            if fits { Ok(()) } else { Err(SendError::TooLarge(self.limit())) }
        };
        Ok(reply.pass_rewritten(edit, rewrite).await?)
    }
}

#[inline(never)]
fn redact(secrets: &Secrets<'_>, data: Vec<u8>) -> Vec<u8> {
    let text = simdutf8::basic::from_utf8(&data).map_or_else(|_| String::from_utf8_lossy(&data), Cow::Borrowed);
    match secrets.hide_in_message(&text) {
        Cow::Owned(hidden) => hidden.into_bytes(),
        Cow::Borrowed(_) => data,
    }
}

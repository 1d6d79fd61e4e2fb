//! Sending requests to backends, and tracking what became of them.

use toolweir_mcp::header::IDEMPOTENCY_KEY;
use toolweir_mcp::{Headers, Roles};
use toolweir_settings::names::ROUTE_HEADER;

use crate::delivery::Delivery;
use crate::edit::Edit;
use crate::ending::Ending;
use crate::exchange::Exchange;
use crate::host::Side;
use crate::http::{Outgoing, SendError, field, status_of};
use crate::io::until;
use crate::reply::Reply;

impl Exchange {
    /// Sends a request to a backend: as the client's own request if that is still here, else as a callout.
    pub async fn send(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        if self.is_closed() {
            return Err(SendError::ClientGone);
        }
        if self.delivery.borrow().is_some() {
            return Box::pin(self.send_tracked(request)).await;
        }
        self.dispatch(request).await
    }

    async fn dispatch(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        if !self.can_forward.replace(false) {
            return Box::pin(self.call(request)).await;
        }
        self.publish_record(if request.body_is_original { Ending::Passed } else { Ending::Interrupted });
        self.forward(request);
        let headers = until(|| match self.stream.response_headers.get() {
            None if self.is_closed() => Some(Err(SendError::ClientGone)),
            headers => headers.map(Ok),
        });
        let status = status_of(headers.await?).ok_or(SendError::BrokeOff)?;
        match (status >= 400).then(|| self.property(&["response", "code_details"])).flatten() {
            Some(details)
                if details != b"via_upstream" && !details.is_empty() && matches!(status, 404 | 408 | 502..=504) =>
            {
                Err(SendError::from_proxy(status, &details))
            }
            _ => Ok(Reply { exchange: self, status, callout: None }),
        }
    }

    /// Sends a request as a callout, whether or not the client is still there.
    pub async fn call(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
        self.publish_record(Ending::Interrupted);
        // The proxy's idle timeout may end the request meanwhile.
        self.publish_id();
        let amendments = self.amendments.borrow().clone();
        let headers = request.callout_headers(&self.headers, &amendments);
        let (status, headers, body) = self.io.call(request.target, &headers, request.body).await?;
        Ok(Reply { exchange: self, status, callout: Some(Box::new((headers, body))) })
    }

    /// Sends a request as a callout whose reply nobody waits for.
    pub fn call_and_forget(&self, request: &Outgoing<'_>) {
        let Outgoing { target, body, .. } = request;
        let amendments = self.amendments.borrow();
        self.host().call(target.cluster, &request.callout_headers(&self.headers, &amendments), body, target.timeout_ms);
    }

    /// The headers with which [`Exchange::call`] would send a request, for sending it when this exchange is over.
    pub fn callout_headers(&self, request: &Outgoing<'_>) -> Headers {
        request.callout_headers(&self.headers, &self.amendments.borrow()).into_iter().collect()
    }

    fn forward(&self, request: &Outgoing<'_>) {
        let amendments = self.amendments.borrow();
        let mut length = itoa::Buffer::new();
        let mut set = Vec::new();
        // A request that goes on as it came needs no room.
        set.reserve(if request.body_is_original { 0 } else { request.set.len() + 4 });
        if request.method != "POST" {
            set.push(field(":method", request.method));
        }
        match request.target.route {
            Some(route) => {
                // On a shared listener, the route also asks for the id, which no client can set.
                self.publish_id();
                set.extend([field(":path", request.path), field(ROUTE_HEADER, route)]);
            }
            None if !self.headers.get(":path").is_some_and(|path| path.contains(&b'?'))
                || request.path.contains('?') => {}
            None => set.extend(
                self.headers.text(":path").and_then(|path| path.split_once('?')).map(|(path, _)| field(":path", path)),
            ),
        }
        if !request.body_is_original {
            self.host().set_body(self.stream.id, Side::Request, request.body);
            set.push(field("content-length", length.format(request.body.len())));
        }
        set.extend(request.added(&amendments));
        let keep = request.kept() | Roles::PSEUDO | Roles::SCHEME | Roles::LENGTH;
        let edit = Edit { keep, remove: &request.removed(&amendments), set: &set };
        edit.apply(self.host(), self.stream.id, Side::Request, &self.headers);
        self.stream.release(self.host(), Side::Request);
    }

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
        let can_forward = self.can_forward.replace(false);
        let can_notify = self.can_notify.replace(false);
        let delivery = self.delivery.take();
        let value = work.await;
        self.can_forward.set(can_forward);
        self.can_notify.set(can_notify);
        self.delivery.replace(delivery);
        value
    }

    async fn send_tracked(&self, request: &Outgoing<'_>) -> Result<Reply<'_>, SendError> {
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

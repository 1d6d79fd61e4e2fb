//! One request through the harness's proxy, which keeps no record of it as a `Host` would.

use std::time::Duration;

use anyhow::{Result, bail};
use toolweir_host_test::proxy::{Event, Properties, Proxy};
use toolweir_host_test::{Ending, Error, Request, Response};

use crate::workload::{Message, Reply};

/// A filter that answers each callout with another would never finish.
const MAX_CALLOUTS: usize = 10_000;
/// How far the virtual clock may move for one request: Envoy's default stream idle timeout.
const MAX_WAIT: Duration = Duration::from_secs(300);

/// `serve` answers what leaves the proxy, and is told whether that is a callout.
pub fn exchange(
    proxy: &mut Proxy,
    request: Request,
    mut serve: impl FnMut(&Request, bool) -> Response,
) -> Result<Response> {
    let (id, limit) = (proxy.open(0, Properties::default()), proxy.now() + MAX_WAIT);
    request.into_frames().into_iter().for_each(|frame| proxy.client_sends(id, frame));
    let (mut forwarded, mut response, mut closed, mut callouts) = (Request::default(), Response::default(), false, 0);
    while callouts < MAX_CALLOUTS {
        match proxy.poll() {
            Some(Event::ToUpstream(_, frame)) => {
                forwarded.receive(frame);
                if forwarded.ending == Ending::Complete {
                    serve(&forwarded, false)
                        .into_frames()
                        .into_iter()
                        .for_each(|frame| proxy.upstream_sends(id, frame));
                }
            }
            Some(Event::Callout(callout)) => {
                callouts += 1;
                let frames = serve(&callout.request, true).into_frames();
                frames.into_iter().for_each(|frame| proxy.callout_receives(callout.id, frame));
            }
            Some(Event::ToClient(_, frame)) => response.receive(frame),
            Some(Event::Closed(..)) => closed = true,
            Some(Event::Failed { error, .. }) => return Err(error.into()),
            Some(_) => {}
            None if closed => return Ok(response),
            None => match proxy.next_deadline().filter(|&deadline| deadline <= limit) {
                Some(deadline) => proxy.advance_to(deadline),
                None => bail!(Error::Hang(proxy.explain(id).unwrap_or_default())),
            },
        }
    }
    bail!("the filter made {MAX_CALLOUTS} callouts for one request")
}

pub fn request_of(message: &Message) -> Request {
    let mut request = Request::post("/mcp").with_chunks(message.chunks());
    request.headers.extend(message.headers.iter().filter(|(name, _)| *name != "host").cloned());
    request
}

pub fn response_of(Reply { status, headers, chunks }: Reply) -> Response {
    let mut response = Response::new(status).with_chunks(chunks);
    response.headers.extend(headers);
    response
}

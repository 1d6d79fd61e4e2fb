//! The way in for every request: path, origin, body, then the guard, then the module's service.

use toolweir_mcp::{Era, Message, Post, Refusal, guard, method, origin, readable_id};
use toolweir_settings::OtherPaths;
use toolweir_settings::names::state;

use crate::answer::{Answer, Failure, Outcome};
use crate::large_answer;
use crate::listening::Listening;
use crate::request::{Request, Visit};
use crate::runtime::{BodyError, Exchange, Response};
use crate::service::Service;
use crate::toolset::Toolset;
use crate::worker::Worker;

/// So much of a body may arrive before it counts against the worker's memory.
const UNBOOKED_BYTES: usize = 256 << 10;

pub async fn handle<S: Service>(worker: &Worker, service: &S, exchange: &Exchange) {
    let visit = Visit { worker, exchange };
    let http_method = visit.headers().get(":method").unwrap_or_default();
    let response = match (service.public_page(visit), is_for_endpoint(visit, http_method)) {
        (Some(page), _) => Some(page),
        (None, Ok(false)) => return exchange.step_aside(),
        (None, Err(refusal)) => Some(Failure::from(refusal).response(None, Era::Modern)),
        (None, Ok(true)) => {
            let listening = Listening::begin(visit, http_method);
            let mut response = match route(service, visit, http_method).await {
                Ok(Answer::Passed) => None,
                Ok(Answer::Ready(response)) => Some(response),
                Err(failure) => Some(failed(visit, failure, None, Era::Modern)),
            };
            exchange.publish_trail(visit.trail().conclude(worker, exchange.request_id(), response.as_mut()));
            if let Some(listening) = listening.filter(|_| response.is_none()) {
                listening.until_closed().await;
            }
            response
        }
    };
    if let Some(response) = response {
        exchange.finish(response).await;
    }
}

#[cold]
fn failed(visit: Visit<'_>, failure: Failure, id: Option<&str>, era: Era) -> Response {
    visit.trail().fail(&failure);
    failure.response(id, era)
}

async fn route<S: Service>(service: &S, visit: Visit<'_>, http_method: &[u8]) -> Outcome {
    let Visit { worker, exchange } = visit;
    let (headers, settings) = (visit.headers(), &worker.settings);
    if let Some(origin) = origin::check(headers, &settings.origins)? {
        exchange.add_response_header("access-control-allow-origin", origin);
        exchange.add_response_header("access-control-expose-headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After");
        exchange.add_response_header("vary", "Origin, Accept-Encoding");
        if http_method == b"OPTIONS" {
            return Ok(Answer::Ready(preflight(visit)));
        }
    }
    service.authenticate(visit)?;
    match http_method {
        b"POST" => {
            guard::check_post(headers, settings.limits.request)?;
            let body = match exchange.body(settings.limits.request.min(UNBOOKED_BYTES)).await {
                Ok(body) => body,
                Err(_) => Box::pin(large_body(visit)).await?,
            };
            Ok(post(service, visit, &body).await.unwrap_or_else(|refusal| refuse(visit, refusal, &body)))
        }
        b"GET" | b"DELETE" if guard::legacy_version(headers).is_some() => {
            // A body here would reach the server unchecked.
            exchange.body(0).await.map_err(|_| Refusal::Invalid("GET and DELETE take no body"))?;
            exchange.note_id("null");
            Box::pin(service.session_request(visit)).await
        }
        b"GET" | b"DELETE" => Err(guard::refusal_of_bodiless(headers).into()),
        _ => Err(Refusal::HttpMethod.into()),
    }
}

/// Books memory as the body grows. Booking its stated length would let a client take that without sending a byte.
async fn large_body(visit: Visit<'_>) -> Result<Vec<u8>, Failure> {
    let (limit, mut size) = (visit.worker.settings.limits.request, UNBOOKED_BYTES);
    loop {
        size = limit.min(2 * size);
        let _booked = visit.worker.book_upload(size)?;
        match visit.exchange.body(size).await {
            Ok(body) => return Ok(body),
            Err(BodyError::TooLarge) if size < limit => {}
            Err(BodyError::TooLarge) => return Err(Refusal::TooLarge(limit).into()),
            Err(BodyError::ClientGone) => return Err(Failure::ClientGone),
        }
    }
}

/// Whether the request is ours to judge, or else may go on to the proxy's other routes.
fn is_for_endpoint(visit: Visit<'_>, http_method: &[u8]) -> Result<bool, Refusal> {
    let (settings, path) = (&visit.worker.settings, visit.headers().get(":path").unwrap_or_default());
    let Some(endpoint) = &settings.path else {
        // Clients look up a server's login metadata here, with their MCP headers on.
        return Ok(!(http_method == b"GET" && path.starts_with(b"/.well-known/")));
    };
    match path.strip_prefix(endpoint.as_bytes()).map(<[u8]>::first) {
        Some(None | Some(b'?')) => Ok(true),
        _ if Toolset::at_path(visit).is_some() => Ok(true),
        // A server behind a prefix route would take these for the endpoint.
        Some(Some(b'/' | b';')) if endpoint != "/" => Err(Refusal::NotAnEndpoint),
        _ if settings.other_paths == OtherPaths::Pass => Ok(false),
        _ => Err(Refusal::NotAnEndpoint),
    }
}

#[cold]
fn preflight(visit: Visit<'_>) -> Response {
    // The names of `Mcp-Param-*` headers are the tools' to choose, so all that are asked for are allowed.
    let asked = visit.headers().get("access-control-request-headers").unwrap_or(b"content-type");
    Response::empty(204)
        .with("access-control-allow-methods", "POST, GET, DELETE")
        .with("access-control-allow-headers", asked)
        .with("access-control-max-age", "600")
}

/// A refusal here is the guard's. What a service refuses is an answer already.
async fn post<S: Service>(service: &S, visit: Visit<'_>, body: &[u8]) -> Result<Answer, Refusal> {
    let document = toolweir_json::scan(body)?;
    if !visit.worker.has_room(body.len() + document.memory()) {
        return Err(Refusal::Overloaded);
    }
    match Post::read(document.root())? {
        Post::One(message) => {
            let request = admit(visit, message)?;
            let Message { method, name, .. } = &request.message;
            visit.exchange.note_id(request.id());
            visit.exchange.publish_for_log(state::METHOD, method);
            if let Some(name) = name {
                visit.exchange.publish_for_log(state::NAME, name);
            }
            request.begin();
            let outcome = service.message(&request).await;
            if outcome.is_err() && method == method::DISCOVER {
                count_downgrade(visit.worker, "discover_failed");
            }
            let answer = outcome.unwrap_or_else(|failure| large_answer::of_failure(&request, failure));
            if large_answer::is_large(&answer) {
                return Ok(Box::pin(large_answer::admit(&request, answer)).await);
            }
            Ok(answer)
        }
        Post::Batch(messages) => {
            guard::check_batch(visit.headers(), &messages)?;
            let requests = messages.into_iter().map(|message| admit(visit, message)).collect::<Result<Vec<_>, _>>()?;
            visit.exchange.note_id("null");
            visit.exchange.publish_for_log(state::METHOD, "batch");
            let outcome = Box::pin(service.batch(visit, body, &requests)).await;
            let answer = outcome.unwrap_or_else(|failure| Answer::Ready(failed(visit, failure, None, Era::Legacy)));
            if large_answer::is_large(&answer) {
                return Ok(Box::pin(large_answer::admit_batch(visit, &requests, answer)).await);
            }
            Ok(answer)
        }
    }
}

#[inline(always)]
fn admit<'a>(visit: Visit<'a>, message: Message<'a>) -> Result<Request<'a>, Refusal> {
    let request = Request::admit(visit, message)?;
    let method = method::known(&request.message.method).unwrap_or("other");
    visit.worker.count("requests", &[("era", request.era().name()), ("method", method)]);
    Ok(request)
}

#[cold]
fn refuse(visit: Visit<'_>, refusal: Refusal, body: &[u8]) -> Answer {
    if matches!(refusal, Refusal::UnsupportedVersion(_)) {
        count_downgrade(visit.worker, "unsupported_version");
    }
    Answer::Ready(failed(visit, refusal.into(), readable_id(body).as_deref(), Era::Modern))
}

/// Counts a client that is led to an older version than it asked for, which it does without a word.
#[cold]
pub fn count_downgrade(worker: &Worker, cause: &str) {
    worker.count("downgrades", &[("cause", cause)]);
}

//! The way in for every request: path, origin, body, then the guard, then the module's service.

use toolweir_mcp::{Message, Post, Refusal, Version, guard, method, origin, readable_id};
use toolweir_runtime::{
    Answer, BodyError, CatalogueBytes, Failure, Handler, HttpContext, Request, Response, StartError, Worker,
};
use toolweir_settings::OtherPaths;
use toolweir_settings::names::state;

use crate::large_answer;
use crate::listening::Listening;
use crate::service::Service;

/// So much of a body may arrive before it counts against the worker's memory.
const UNBOOKED_BYTES: usize = 256 << 10;

/// The checks that every request meets, in front of a module's service.
pub struct Front<S>(S);

impl<S: Service> Handler for Front<S> {
    fn start(worker: &mut Worker, catalogue: Option<CatalogueBytes>) -> Result<Self, StartError> {
        S::start(worker, catalogue).map(Self)
    }

    fn handle(&self, context: HttpContext<'_>) -> impl Future<Output = ()> {
        handle(&self.0, context)
    }
}

async fn handle<S: Service>(service: &S, context: HttpContext<'_>) {
    let HttpContext { worker, exchange } = context;
    let http_method = context.headers().get(":method").unwrap_or_default();
    let response = match (service.public_page(context), is_for_endpoint(context, http_method)) {
        (Some(page), _) => Some(page),
        (None, Ok(false)) => return exchange.step_aside(),
        (None, Err(refusal)) => Some(Failure::from(refusal).response(None, Version::ASSUMED)),
        (None, Ok(true)) => {
            let listening = Listening::begin(context, http_method);
            let mut response = match route(service, context, http_method).await {
                Ok(Answer::Passed) => None,
                Ok(Answer::Ready(response)) => Some(response),
                Err(failure) => Some(failed(context, failure, None, Version::ASSUMED)),
            };
            exchange.publish_record(context.record().conclude(worker, exchange.request_id(), response.as_mut()));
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
fn failed(context: HttpContext<'_>, failure: Failure, id: Option<&str>, version: Version) -> Response {
    context.record().fail(&failure);
    failure.response(id, version)
}

async fn route<S: Service>(service: &S, context: HttpContext<'_>, http_method: &[u8]) -> Result<Answer, Failure> {
    let HttpContext { worker, exchange } = context;
    let headers = context.headers();
    let settings = &worker.settings;
    if let Some(origin) = origin::check(headers, &settings.origins)? {
        exchange.add_response_header("access-control-allow-origin", origin);
        exchange.add_response_header("access-control-expose-headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After");
        exchange.add_response_header("vary", "Origin, Accept-Encoding");
        if http_method == b"OPTIONS" {
            return Ok(Answer::Ready(preflight(context)));
        }
    }
    service.authenticate(context)?;
    match http_method {
        b"POST" => {
            guard::check_post(headers, settings.limits.request)?;
            let body = match exchange.body(settings.limits.request.min(UNBOOKED_BYTES)).await {
                Ok(body) => body,
                Err(_) => Box::pin(large_body(context)).await?,
            };
            Ok(post(service, context, &body).await.unwrap_or_else(|refusal| refuse(context, refusal, &body)))
        }
        b"GET" | b"DELETE" if guard::legacy_version(headers).is_some() => {
            // A body here would reach the server unchecked.
            exchange.body(0).await.map_err(|_| Refusal::Invalid("GET and DELETE take no body"))?;
            exchange.note_id("null");
            Box::pin(service.session_request(context)).await
        }
        b"GET" | b"DELETE" => Err(guard::refusal_of_bodiless(headers).into()),
        _ => Err(Refusal::HttpMethod.into()),
    }
}

/// Books memory as the body grows. Booking its stated length would let a client take that without sending a byte.
async fn large_body(context: HttpContext<'_>) -> Result<Vec<u8>, Failure> {
    let limit = context.worker.settings.limits.request;
    let mut size = UNBOOKED_BYTES;
    loop {
        size = limit.min(2 * size);
        let _booked = context.worker.book_upload(size)?;
        match context.exchange.body(size).await {
            Ok(body) => return Ok(body),
            Err(BodyError::TooLarge) if size < limit => {}
            Err(BodyError::TooLarge) => return Err(Refusal::TooLarge(limit).into()),
            Err(BodyError::ClientGone) => return Err(Failure::ClientGone),
        }
    }
}

/// Whether the request is ours to judge, or else may go on to the proxy's other routes.
fn is_for_endpoint(context: HttpContext<'_>, http_method: &[u8]) -> Result<bool, Refusal> {
    let settings = &context.worker.settings;
    let path = context.headers().get(":path").unwrap_or_default();
    let Some(endpoint) = &settings.path else {
        // Clients look up a server's login metadata here, with their MCP headers on.
        return Ok(!(http_method == b"GET" && path.starts_with(b"/.well-known/")));
    };
    match path.strip_prefix(endpoint.as_bytes()).map(<[u8]>::first) {
        Some(None | Some(b'?')) => Ok(true),
        _ if context.toolset_at_path().is_some() => Ok(true),
        // A server behind a prefix route would take these for the endpoint.
        Some(Some(b'/' | b';')) if endpoint != "/" => Err(Refusal::NotAnEndpoint),
        _ if settings.other_paths == OtherPaths::Pass => Ok(false),
        _ => Err(Refusal::NotAnEndpoint),
    }
}

#[cold]
fn preflight(context: HttpContext<'_>) -> Response {
    // The names of `Mcp-Param-*` headers are the tools' to choose, so all that are asked for are allowed.
    let asked = context.headers().get("access-control-request-headers").unwrap_or(b"content-type");
    Response::empty(204)
        .with("access-control-allow-methods", "POST, GET, DELETE")
        .with("access-control-allow-headers", asked)
        .with("access-control-max-age", "600")
}

/// A refusal here is the guard's. What a service refuses is an answer already.
async fn post<S: Service>(service: &S, context: HttpContext<'_>, body: &[u8]) -> Result<Answer, Refusal> {
    let document = toolweir_json::scan(body)?;
    if !context.worker.has_room(body.len() + document.memory()) {
        return Err(Refusal::Overloaded);
    }
    match Post::read(document.root())? {
        Post::One(message) => {
            let request = admit(context, message)?;
            let Message { method, name, .. } = &request.message;
            context.exchange.note_id(request.id());
            context.exchange.publish_for_log(state::METHOD, method);
            if let Some(name) = name {
                context.exchange.publish_for_log(state::NAME, name);
            }
            request.begin();
            let outcome = service.message(&request).await;
            if outcome.is_err() && method == method::DISCOVER {
                context.worker.count_downgrade("discover_failed");
            }
            let answer = outcome.unwrap_or_else(|failure| Answer::Ready(large_answer::of_failure(&request, failure)));
            Ok(match answer {
                Answer::Ready(response) if large_answer::is_large(&response) => {
                    Answer::Ready(Box::pin(large_answer::admit(&request, response)).await)
                }
                answer => answer,
            })
        }
        Post::Batch(messages) => {
            guard::check_batch(context.headers(), &messages)?;
            let requests =
                messages.into_iter().map(|message| admit(context, message)).collect::<Result<Vec<_>, _>>()?;
            context.exchange.note_id("null");
            context.exchange.publish_for_log(state::METHOD, "batch");
            let outcome = Box::pin(service.batch(context, body, &requests)).await;
            let answer =
                outcome.unwrap_or_else(|failure| Answer::Ready(failed(context, failure, None, Version::WITH_BATCHES)));
            Ok(match answer {
                Answer::Ready(response) if large_answer::is_large(&response) => {
                    Answer::Ready(Box::pin(large_answer::admit_batch(context, &requests, response)).await)
                }
                answer => answer,
            })
        }
    }
}

#[inline(always)]
fn admit<'a>(context: HttpContext<'a>, message: Message<'a>) -> Result<Request<'a>, Refusal> {
    let request = Request::admit(context, message)?;
    let method = method::known(&request.message.method).unwrap_or("other");
    context.worker.count("requests", &[("era", request.version.era().name()), ("method", method)]);
    Ok(request)
}

#[cold]
fn refuse(context: HttpContext<'_>, refusal: Refusal, body: &[u8]) -> Answer {
    if matches!(refusal, Refusal::UnsupportedVersion(_)) {
        context.worker.count_downgrade("unsupported_version");
    }
    Answer::Ready(failed(context, refusal.into(), readable_id(body).as_deref(), Version::ASSUMED))
}

//! A REST service that keeps nothing, and answers with the nonce and the user that it was called with.

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Request};

use crate::rig::Nonce;

pub fn document() -> Value {
    let named = |name: &str| json!({ "operationId": name, "summary": name });
    let parameter =
        |name: &str| json!([{ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }]);
    let posting = |name: &str| {
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" }, "more": {} } });
        json!({ "operationId": name, "requestBody": { "content": { "application/json": { "schema": schema } } } })
    };
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Notes", "version": "1" },
        "paths": {
            "/notes": { "post": posting("writeNote") },
            "/notes/{text}": { "parameters": parameter("text"), "get": named("readNote"), "head": named("hasNote") },
            "/shredder": { "post": posting("shredNote") },
            "/secrets": { "post": posting("writeSecret") },
            "/jobs": { "post": posting("startJob") },
            "/jobs/{job}": { "parameters": parameter("job"), "get": named("getJob") },
        },
    })
}

pub fn answer(request: &Request, nonce: Option<Nonce>) -> Answer {
    let of_job = || request.target.strip_prefix("/jobs/job")?.parse().ok().map(Nonce);
    let Some(nonce) = nonce.or_else(of_job) else { return Answer::empty(400) };
    let mut note = json!({ "text": nonce.to_string(), "user": request.header("x-user") });
    if request.target == "/jobs" {
        note["job"] = format!("job{}", nonce.0).into();
    }
    match &*request.method {
        "HEAD" => Answer::empty(200).with_header("location", nonce.to_string()),
        _ => Answer::json(200, &note),
    }
}

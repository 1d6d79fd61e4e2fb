//! A REST service whose calls must not happen twice, and that knows nothing of keys, handles or tasks.
//!
//! - `pay` answers with the payment's number and its `memo`; `refund` and `closeAccount` with their path.
//! - `startImport` answers 202 for job 1017. `getImport` says `running` once and then `done`, or `canceled` after
//!   `cancelImport`.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::{Answer, Request, Rest};

pub fn document() -> Value {
    let operation = |name: &str, summary: &str| json!({ "operationId": name, "summary": summary });
    let in_path =
        |name: &str, schema: Value| json!([{ "name": name, "in": "path", "required": true, "schema": schema }]);
    let payment =
        json!({ "type": "object", "properties": { "amount": { "type": "integer" }, "memo": { "type": "string" } } });
    let mut pay = operation("pay", "Send a payment");
    pay["requestBody"] = json!({ "content": { "application/json": { "schema": payment } } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Payments", "version": "1" },
        "paths": {
            "/rates": { "get": operation("getRates", "Read exchange rates") },
            "/payments": { "post": pay },
            "/refunds": { "post": operation("refund", "Take a payment back") },
            "/accounts/{owner}": {
                "parameters": in_path("owner", json!({ "type": "string" })),
                "delete": operation("closeAccount", "Close an account"),
            },
            "/imports": { "post": operation("startImport", "Start an import") },
            "/imports/{job}": {
                "parameters": in_path("job", json!({ "type": "integer" })),
                "get": operation("getImport", "Read an import"),
                "delete": operation("cancelImport", "Stop an import"),
            },
        },
    })
}

pub fn service() -> Rest {
    let earlier = Mutex::new(Vec::new());
    Rest::new(move |request| answer(request, &mut earlier.lock().unwrap()))
}

fn answer(request: &Request, calls: &mut Vec<String>) -> Answer {
    let call = format!("{} {}", request.method, request.target);
    calls.push(call.clone());
    let count = |wanted: &str| calls.iter().filter(|made| *made == wanted).count();
    let job = |state| json!({ "job": 1017, "state": state, "self": "/imports/1017" });
    match call.as_str() {
        "POST /payments" => Answer::json(200, &json!({ "payment": count(&call), "memo": request.json()["memo"] })),
        "POST /imports" => Answer::json(202, &job("queued")).with_header("location", "/imports/1017"),
        "GET /imports/1017" if count("DELETE /imports/1017") > 0 => Answer::json(200, &job("canceled")),
        "GET /imports/1017" => Answer::json(200, &job(if count(&call) == 1 { "running" } else { "done" })),
        _ => Answer::json(200, &json!({ "done": request.target })),
    }
}

/// The call that answers an `input_required` with `action`, having ticked every box of its forms.
pub fn confirming(call: &Value, asked: &Value, action: &str) -> Value {
    assert_eq!(asked["resultType"], "input_required", "nothing was asked: {asked}");
    let mut params = call.clone();
    params["requestState"] = asked["requestState"].clone();
    for (key, question) in asked["inputRequests"].as_object().expect("questions") {
        let boxes = question["params"]["requestedSchema"]["properties"].as_object().expect("a form");
        let content: Value = boxes.keys().map(|name| (name.as_str(), true)).collect();
        params["inputResponses"][key] = json!({ "action": action, "content": content });
    }
    params
}

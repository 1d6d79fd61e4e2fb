//! Access rules, and the features that seal or remember something.

use serde_json::{Value, json};
use toolweir_bench::workload::{self, Answer, Backend, CONFIRMED_TOOL, Message, Reply, access, identity};

use super::data::{END, record_id, records};
use super::servers::listing;
use super::{Calls, Case, Feature, Gateway};

const RECORDS: (usize, &str) = (15, "records");

pub fn features() -> Vec<Feature> {
    vec![
        Feature::new("access: call", (100, "tools, a rule for every 10"), |count| {
            Case::new(
                guarded(count),
                returning(1),
                Message::call_of("put_kind_1", json!({ "id": "a" })).signed_in(),
                END,
            )
        }),
        Feature::new("access: filtered tools/list", (100, "tools, a rule for every 10"), |count| {
            let last = format!("put_kind_{}", count - 1);
            Case::new(guarded(count), returning(1), Message::list().signed_in(), last).lacking(workload::TOOL)
        }),
        Feature::new("access: filtered list of a server", (100, "tools"), |count| {
            let gateway =
                Gateway::mcp("filtered", "modern").with("identity", identity()).with("access", access(10, "create_*"));
            Case::new(gateway, listing(count), Message::list().signed_in(), r#""create_"#).lacking("delete_")
        }),
        Feature::new("access: `when` over an array", RECORDS, |count| {
            stateful(1, carrying("judge", count)).sending(END)
        }),
        Feature::new("sealing: ask to confirm", RECORDS, |count| {
            stateful(1, carrying(CONFIRMED_TOOL, count)).holding("requestState")
        }),
        Feature::new("sealing: confirmed call", RECORDS, |count| {
            let calls = Calls::after(carrying(CONFIRMED_TOOL, count), move |asked, _| confirming(count, asked));
            stateful(1, Calls { single_use: true, ..calls }).lacking("requestState").sending(END)
        }),
        Feature::new("sealing: new idempotency key", RECORDS, |count| {
            let keyed =
                move |_: &Answer, serial| carrying("store", count).with("idempotency-key", &format!("key-{serial}"));
            stateful(count, Calls { opener: None, call: Box::new(keyed), single_use: true }).sending(END)
        }),
        Feature::new("sealing: replayed result", RECORDS, |count| {
            stateful(count, carrying("store", count).with("idempotency-key", &format!("again-{count}")))
        }),
        Feature::new("sealing: issue handles", RECORDS, |count| {
            stateful(count, carrying("issue", 1)).lacking(record_id(count))
        }),
        Feature::new("sealing: open handles", RECORDS, |count| {
            let calls = Calls::after(carrying("issue", 1), |issued, _| {
                let items = issued.result()["structuredContent"]["items"].as_array().cloned().unwrap_or_default();
                call("redeem", json!({ "ids": items.iter().map(|item| item["id"].clone()).collect::<Value>() }))
            });
            stateful(count, calls).sending(record_id(count)).lacking(record_id(count))
        }),
    ]
}

fn returning(count: usize) -> Backend {
    Backend::Rest(Reply::json(json!({ "items": records(count) }).to_string()))
}

fn guarded(tools: usize) -> Gateway {
    let gateway = Gateway::rest(&format!("guarded{tools}"), workload::openapi(tools));
    gateway.with("identity", identity()).with("access", access(tools / 10, "put_kind_*"))
}

fn call(tool: &str, arguments: Value) -> Message {
    Message::call_of(tool, arguments).signed_in()
}

fn carrying(tool: &str, count: usize) -> Message {
    call(tool, json!({ "items": records(count) }))
}

fn confirming(count: usize, asked: &Answer) -> Message {
    let asked = asked.result();
    let mut params = json!({ "name": CONFIRMED_TOOL, "arguments": { "items": records(count) }, "requestState": asked["requestState"] });
    for (key, question) in asked["inputRequests"].as_object().into_iter().flatten() {
        let boxes = question["params"]["requestedSchema"]["properties"].as_object().into_iter().flatten();
        let ticked: Value = boxes.map(|(name, _)| (name.as_str(), true)).collect();
        params["inputResponses"][key] = json!({ "action": "accept", "content": ticked });
    }
    Message::modern("tools/call", params).with("mcp-name", CONFIRMED_TOOL).signed_in()
}

fn stateful(returned: usize, calls: impl Into<Calls>) -> Case {
    let fields = json!({ "items": { "type": "array" }, "ids": { "type": "array", "items": { "type": "string" } } });
    let body = json!({ "content": { "application/json": { "schema": { "type": "object", "properties": fields } } } });
    let path = |name| (format!("/{name}"), json!({ "post": { "operationId": name, "requestBody": body } }));
    let paths = ["judge", CONFIRMED_TOOL, "store", "issue", "redeem"].map(path).into_iter().collect();
    let when = "args.items.all(item, item.price < 5000 && item.owner.login.startsWith('user'))";
    let access = json!([
        { "allow": "call", "tools": [CONFIRMED_TOOL, "store", "issue", "redeem"] },
        { "allow": "call", "tools": "judge", "when": when },
    ]);
    let handle =
        json!({ "from": { "tool": "issue", "at": "/items/*/id" }, "into": { "tool": "redeem", "argument": "ids" } });
    let gateway = Gateway::rest("stateful", workload::document(paths))
        .with("identity", identity())
        .with("access", access)
        .with("tools", json!({ CONFIRMED_TOOL: { "effect": "irreversible" } }))
        .with("handles", json!({ "order": handle }));
    Case::new(gateway, returning(returned), calls, END)
}

//! Calls of a REST service.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use toolweir_bench::workload::{self, Backend, Message, Reply, TOOL, view_schema};

use super::data::{self, END, SHAPES, Shape, record_id, records};
use super::{Case, Feature, Gateway, Native};

const DONE: &str = "it is done";

pub fn features() -> Vec<Feature> {
    let request = |(name, usual, make): Shape| {
        Feature::new(&format!("request: {name}"), usual, move |size| {
            sent(Message::carrying(&make(size))).beside(Native::CheckAndBridge)
        })
    };
    let reply = |(name, usual, make): Shape| {
        Feature::new(&format!("reply: {name}"), usual, move |size| {
            received(Reply::json(make(size)), END).beside(Native::CheckAndBridge)
        })
    };
    SHAPES.map(request).into_iter().chain(requests()).chain(SHAPES.map(reply)).chain(replies()).collect()
}

fn requests() -> Vec<Feature> {
    let call = |tool, arguments| sent(Message::call_of(tool, arguments));
    let ids = |count| (0..count).map(record_id).collect::<Value>();
    let checked = move |key: &str, items| call("check", json!({ key: items, "z": END }));
    vec![
        Feature::new("request: 1-byte chunks", (1, "KB"), |size| {
            sent(Message::carrying(&json!(data::text("word ", size)).to_string()).byte_by_byte())
        }),
        Feature::new("request: query string", (50, "values"), move |count| {
            call("query", json!({ "ids": ids(count), "q": format!("订单 & {END}") }))
        }),
        Feature::new("request: form", (100, "fields"), move |count| call("form", data::wide("key", count))),
        Feature::new("request: form of Chinese text", (6, "KB"), move |size| {
            call("form", json!({ "text": data::chinese(size) }))
        }),
        Feature::new("request: multipart", (100, "fields"), move |count| call("upload", data::wide("key", count))),
        Feature::new("request: multipart file", (64, "KB"), move |size| {
            call("upload", json!({ "file": STANDARD.encode([data::noise(size), END.into()].concat()) }))
        }),
        Feature::new("schema: records", (50, "records"), move |count| checked("records", records(count))),
        Feature::new("schema: enum of 250", (200, "items"), move |count| {
            checked("zones", (0..count).map(|n| zone(data::scattered(n) % 250)).collect())
        }),
        Feature::new("schema: pattern", (100, "items"), move |count| checked("ids", ids(count))),
        Feature::new("schema: uniqueItems", (500, "items"), move |count| checked("labels", ids(count))),
        Feature::new("schema: uniqueItems of records", (50, "records"), move |count| checked("set", records(count))),
    ]
}

fn replies() -> Vec<Feature> {
    let listed = |tool, count| {
        let reply = Reply::json(json!({ "items": records(count) }).to_string());
        Case { calls: Message::call_of(tool, json!({})).into(), ..received(reply, END) }
    };
    vec![
        Feature::new("reply: indented", (50, "records"), |count| {
            received(Reply::json(format!("{:#}", records(count))), END).beside(Native::CheckAndBridge)
        }),
        Feature::new("reply: 1-byte chunks", (1, "KB"), |size| {
            received(Reply::json(json!(data::text("word ", size)).to_string()).byte_by_byte(), END)
        }),
        Feature::new("reply: gzip", (50, "records"), |count| {
            let (json, mut packed) = (records(count).to_string(), Vec::new());
            let mut packer = flate2::read::GzEncoder::new(json.as_bytes(), flate2::Compression::default());
            packer.read_to_end(&mut packed).expect("memory can be read");
            received(Reply::json(packed).with("content-encoding", "gzip"), END)
        }),
        Feature::new("reply: image", (64, "KB"), |size| {
            received(Reply::of("image/png", data::noise(size)), &STANDARD.encode(data::noise(size)))
        }),
        Feature::new("reply: outputSchema", (50, "records"), move |count| listed("typed", count)),
        Feature::new("reply: select", (50, "records"), move |count| listed("trimmed", count).lacking("urgent")),
        Feature::new("reply: select with sort_by", (50, "records"), move |count| {
            listed("sorted", count).lacking("urgent")
        }),
    ]
}

fn sent(call: Message) -> Case {
    Case::new(gateway(), Backend::Rest(Reply::json(json!({ "state": DONE }).to_string())), call, DONE).sending(END)
}

fn received(reply: Reply, holds: &str) -> Case {
    Case::new(gateway(), Backend::Rest(reply), Message::carrying("{}"), holds)
}

fn zone(n: usize) -> String {
    format!("Europe/Zone_{n:03}")
}

fn gateway() -> Gateway {
    let array = |items: &Value| json!({ "type": "array", "items": items });
    let set = |items: &Value| json!({ "type": "array", "items": items, "uniqueItems": true });
    let (text, record) = (json!({ "type": "string" }), data::record_schema());
    let content = |media: &str, properties| {
        let schema = json!({ "type": "object", "properties": properties, "additionalProperties": true });
        json!({ "description": "Its content.", "content": { media: { "schema": schema } } })
    };
    let post = |name, media, fields| json!({ "post": { "operationId": name, "requestBody": content(media, fields) } });
    let get = |name, key: &str, value| json!({ "get": { "operationId": name, key: value } });
    let query = |name, schema| json!({ "name": name, "in": "query", "schema": schema });
    let checked = json!({
        "records": array(&record),
        "zones": array(&json!({ "enum": (0..250).map(zone).collect::<Value>() })),
        "ids": array(&json!({ "type": "string", "pattern": "^[a-z]{3}-[0-9]{8}$" })),
        "labels": set(&text),
        "set": set(&json!({})),
    });
    let listed = json!({ "200": content("application/json", json!({ "items": array(&record) })) });
    let paths = json!({
        "/v1/items/{id}": { "put": {
            "operationId": TOOL,
            "parameters": [{ "name": "id", "in": "path", "required": true, "schema": text }, query("view", view_schema())],
            "requestBody": content("application/json", json!({ "payload": {} })),
        } },
        "/query": get("query", "parameters", json!([query("ids", array(&text)), query("q", text.clone())])),
        "/form": post("form", "application/x-www-form-urlencoded", json!({ "text": text })),
        "/upload": post("upload", "multipart/form-data", json!({ "file": { "type": "string", "format": "binary" } })),
        "/check": post("check", "application/json", checked),
        "/typed": get("typed", "responses", listed.clone()),
        "/trimmed": get("trimmed", "responses", listed.clone()),
        "/sorted": get("sorted", "responses", listed),
    });
    let tools = json!({
        "trimmed": { "select": "items[?paid].{id: id, name: name, by: owner.login}" },
        "sorted": { "select": "sort_by(items, &price)[].[name, price]" },
    });
    let mut gateway = Gateway::rest("mapped", workload::document(paths)).with("tools", tools);
    gateway.config["backends"]["mapped"]["output_schema"] = true.into();
    gateway
}

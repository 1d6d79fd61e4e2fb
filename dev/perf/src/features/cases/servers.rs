//! Calls of MCP servers: passed through, bridged, federated and searched.

use serde_json::{Value, json};
use toolweir_bench::workload::{Backend, Message, Server};

use super::data::{self, END, SHAPES, Shape, records};
use super::{Calls, Case, Feature, Gateway, Native};

/// In the usual server's result.
const ANSWERED: &str = "item number 1000";
const TOOLS_OF_A_MEMBER: usize = 20;
const SEARCHED: (usize, &str) = (4076, "tools");
const ONE_STEP: &str = "What is the weather forecast for my city?";
const THREE_STEPS: &str = "Find the invoice of this customer and check whether its payment has arrived. Then cancel the \
    shipment from the warehouse. Finally, send an email with a report to the team.";

pub fn features() -> Vec<Feature> {
    let passed = |(name, usual, make): Shape| {
        Feature::new(&format!("pass through: {name}"), usual, move |size| {
            let case =
                Case::new(server("modern"), Backend::Mcp(Server::default()), Message::carrying(&make(size)), ANSWERED);
            case.sending(END).beside(Native::Check)
        })
    };
    let mut features: Vec<_> = SHAPES.map(passed).into();
    features.extend([
        Feature::new("pass through: SSE", (1000, "events"), |count| streamed("modern", count)),
        Feature::new("bridge to legacy: SSE", (1000, "events"), |count| streamed("legacy", count)),
        Feature::new("bridge to legacy: SSE in 1-byte chunks", (1, "KB"), |size| {
            let result = format!(r#""content":[{{"type":"text","text":"{}"}}]"#, data::text("word ", size));
            let backend = Backend::Mcp(Server { result, events: Some(0), byte_by_byte: true, ..Server::default() });
            Case::new(server("legacy"), backend, Message::carrying("{}").signed_in(), END)
        }),
        Feature::new("bridge to legacy: call and result", (50, "records"), |count| {
            let call = Message::modern_call(json!({ "payload": records(count) })).signed_in();
            Case::new(server("legacy"), returning(count), call, END).holding("resultType").sending(END)
        }),
        Feature::new("bridge to modern: SSE", (1000, "events"), |count| Case {
            calls: as_legacy(json!({}), Message::with_progress),
            ..streamed("modern", count)
        }),
        Feature::new("bridge to modern: call and result", (50, "records"), |count| {
            let calls = as_legacy(json!({ "payload": records(count) }), |call| call);
            Case::new(server("modern"), returning(count), calls, END).sending(END)
        }),
        Feature::new("federation: call", (5, "backends"), |count| {
            let call = Message::call_of(&format!("s{count}_any"), json!({}));
            Case::new(federation(count), listing(TOOLS_OF_A_MEMBER), call, ANSWERED).sending(r#""name":"any""#)
        }),
        Feature::new("federation: tools/list", (5, "backends"), |count| {
            Case::new(federation(count), listing(TOOLS_OF_A_MEMBER), Message::list(), format!("s{count}_"))
        }),
        Feature::new("federation: uncached tools/list", (5, "backends"), |count| {
            let gateway = members("fickle", count);
            Case::new(gateway, changing(TOOLS_OF_A_MEMBER), Message::list(), format!("s{count}_"))
        }),
        Feature::new("search: one step", SEARCHED, |count| search(count, ONE_STEP).holding("weather_")),
        Feature::new("search: three steps", SEARCHED, |count| search(count, THREE_STEPS).holding("shipment_")),
        Feature::new("search: tools/list of the same", SEARCHED, |count| {
            Case::new(searching("search", count), listing(count), Message::list(), format!("_{count}\""))
        }),
        Feature::new("search: fetch and index first", SEARCHED, |count| Case {
            gateway: searching("index", count),
            backend: changing(count),
            ..search(count, ONE_STEP).holding("weather_")
        }),
    ]);
    features
}

fn server(era: &str) -> Gateway {
    Gateway::mcp(era, era)
}

pub(super) fn listing(tools: usize) -> Backend {
    Backend::Mcp(Server { tools: data::tools(tools), ..Server::default() })
}

fn changing(tools: usize) -> Backend {
    Backend::Mcp(Server { tools: data::tools(tools), changes: true, ..Server::default() })
}

fn returning(count: usize) -> Backend {
    let data = json!({ "items": records(count) });
    let result =
        format!(r#""content":[{{"type":"text","text":{}}}],"structuredContent":{data}"#, json!(data.to_string()));
    Backend::Mcp(Server { result, ..Server::default() })
}

fn streamed(era: &str, events: usize) -> Case {
    let backend = Backend::Mcp(Server { events: Some(events), ..Server::default() });
    let call = Message::carrying("{}").with_progress().signed_in();
    Case::new(server(era), backend, call, ANSWERED).holding(format!("at step {events}\""))
}

fn as_legacy(arguments: Value, finish: fn(Message) -> Message) -> Calls {
    Calls::after(Message::initialize().signed_in(), move |hello, _| {
        finish(Message::legacy_call(arguments.clone(), &hello.session).signed_in())
    })
}

fn federation(count: usize) -> Gateway {
    members("steady", count)
}

fn members(kind: &str, count: usize) -> Gateway {
    let name = format!("{kind}{count}");
    let member = |n| (format!("{name}-{n}"), json!({ "mcp": { "modern": null }, "prefix": format!("s{n}_") }));
    Gateway::mcp(&name, "modern").with("backends", (1..=count).map(member).collect())
}

fn searching(kind: &str, tools: usize) -> Gateway {
    Gateway::mcp(&format!("{kind}{tools}"), "modern").with("search", "add".into())
}

fn search(tools: usize, query: &str) -> Case {
    let call = Message::call_of("search_tools", json!({ "query": query }));
    Case::new(searching("search", tools), listing(tools), call, "inputSchema")
}

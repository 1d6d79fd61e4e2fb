//! What `toolweir bench` times when it is not given a module.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use toolweir_bench::workload::{Backend, MODERN, Message, Server, Size};
use toolweir_bench::{Axis, Point, Workload};
use toolweir_compiler::{Host, Location, Project};
use toolweir_host_test::{Config, Request, Response};
use toolweir_sample::Fill;

use crate::files::Files;
use crate::project::Source;
use crate::{client, embedded, stdio};

/// Of a large document's tools, this many are timed, evenly spread.
const MAX_TOOLS: usize = 20;
/// No workload reaches it, or any other address.
const NOWHERE: &str = "http://backend.invalid";

const CHECK: &str = "check and forward";
const MAP: &str = "check and map";

pub fn usual_reply() -> Response {
    json_reply(Size::Fields(5).rest_reply().into())
}

fn json_reply(body: Vec<u8>) -> Response {
    Response::new(200).with_header("content-type", "application/json").with_body(body)
}

/// A built-in row, before anything is compiled for it.
struct Case {
    job: &'static str,
    label: String,
    size: Size,
    tools: usize,
}

pub fn built_in(only: &str) -> Result<Vec<Workload>> {
    let sizes = [Size::Fields(5), Size::Fields(20), Size::Fields(100), Size::LargeOfFields, Size::LargeString];
    let sized = |job, size: Size| Case { job, label: size.label(), size, tools: 1 };
    let among = |tools| Case { label: format!("5 fields, {tools} tools"), tools, ..sized(MAP, Size::Fields(5)) };
    let cases = [CHECK, MAP].into_iter().flat_map(|job| sizes.map(|size| sized(job, size)));
    let cases = cases.chain([sized(MAP, Size::LargeReply)]).chain([100, 1000, 10_000].map(among));
    cases.filter(|case| case.name().contains(only)).map(|case| case.workload()).collect()
}

impl Case {
    fn name(&self) -> String {
        format!("{}, {}", self.job, self.label)
    }

    fn workload(&self) -> Result<Workload> {
        let payload = self.size.payload();
        // The path's and the query's arguments come on top of the payload.
        let fields = payload.as_object().map_or(0, |fields| fields.len() + 2);
        let message = Message::modern_call(payload);
        let point = |axis, at| Point { curve: self.job.to_owned(), axis, at };
        let by_size = || vec![point(Axis::Fields, fields), point(Axis::Bytes, message.body.len())];
        let points = match self.size {
            _ if self.tools > 1 => vec![point(Axis::Tools, self.tools)],
            Size::Fields(5) if self.job == MAP => [by_size(), vec![point(Axis::Tools, 1)]].concat(),
            Size::Fields(_) | Size::LargeOfFields => by_size(),
            Size::LargeString | Size::LargeReply => Vec::new(),
        };
        Ok(Workload {
            name: self.name(),
            config: self.config()?,
            request: toolweir_bench::request_of(&message).with_body(message.body.clone()),
            reply: json_reply(self.size.rest_reply().into()),
            callouts: Some(stand_in),
            comparable: self.job == MAP && self.tools == 1,
            points,
        })
    }

    fn config(&self) -> Result<Config> {
        let backend = match self.job {
            CHECK => json!({ "mcp": { "modern": format!("{NOWHERE}/mcp") } }),
            _ => json!({ "openapi": "items.json", "url": NOWHERE }),
        };
        let files =
            BTreeMap::from([("items.json".to_owned(), toolweir_bench::workload::openapi(self.tools).to_string())]);
        let config = json!({ "backends": { "items": backend } }).to_string();
        let project = Project::load(Location::new("toolweir.json", Path::new("")), config.into(), None, &files)?;
        embedded::offline(&crate::project::link(project, Host::Envoy)?)
    }
}

/// Answers what a gateway asks before it forwards: an OAuth token, a server's versions, or its tools.
fn stand_in(callout: &Request) -> Response {
    embedded::stand_in_token(callout).unwrap_or_else(|| {
        let reply = Backend::Mcp(Server::default()).answer(Some(MODERN.as_bytes()), &callout.body(), 0);
        json_reply(reply.chunks.concat())
    })
}

/// Calls of the user's own OpenAPI tools, with every argument filled in.
pub fn of_tools(source: &Source, only: &str, reply: &Response) -> Result<Vec<Workload>> {
    let mut project = source.load(&Files::default())?;
    project.keep_endpoint(None)?;
    stdio::leave_unstarted(&mut project);
    for tool in project.services.iter_mut().flatten().flat_map(|service| &mut service.tools) {
        tool.origin.get_or_insert_with(|| NOWHERE.to_owned());
    }
    let matching: Vec<_> = project.tools().filter(|tool| tool.name.contains(only)).collect();
    let chosen = matching.iter().step_by(matching.len().div_ceil(MAX_TOOLS).max(1));
    let chosen: Vec<_> = chosen.map(|tool| (tool.name.clone(), tool.definition.clone())).collect();
    if chosen.len() < matching.len() {
        eprintln!("note: timing {} of {} tools; --only picks others", chosen.len(), matching.len());
    }
    let gateway = crate::project::link_in_process(project)?;
    let config = embedded::offline(&gateway)?;

    let workload = |(name, definition): (String, String)| {
        let arguments =
            toolweir_sample::arguments(&serde_json::from_str::<Value>(&definition)?["inputSchema"], Fill::All);
        let text = arguments.to_string();
        let document = toolweir_json::scan(text.as_bytes())?;
        let request = client::call(&gateway.topology.path, &name, Some(&definition), document.root())?;
        let sizes =
            [(Axis::Fields, arguments.as_object().map_or(0, |all| all.len())), (Axis::Bytes, request.body().len())];
        let points = sizes.map(|(axis, at)| Point { curve: "your tools".to_owned(), axis, at }).into();
        let (config, reply) = (config.clone(), reply.clone());
        Ok(Workload { name, config, request, reply, callouts: Some(stand_in), comparable: true, points })
    };
    chosen.into_iter().map(workload).collect()
}

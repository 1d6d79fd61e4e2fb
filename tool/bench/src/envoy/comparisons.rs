//! What is compared with what, and the target for each.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::load::{Bench, Samples};
use super::report::Target::{Cheaper, Within};
use super::report::{Report, Row};
use super::variants::Variant::{self, *};
use super::variants::{FEW_RULES, LISTED_TOOLS, MANY_RULES, MOST_TOOLS};
use crate::workload::Size::{self, *};
use crate::workload::{Backend, Message, Reply, Server, TOOL};

/// In every reply to a call that reached the upstream.
const ANSWERED: &str = "item number 1000";
const SMALL: Size = Fields(5);

pub async fn all(bench: &mut Bench, report: &mut Report) -> Result<()> {
    checking(bench, report).await?;
    mapping(bench, report).await?;
    bridging(bench, report).await?;
    access_rules(bench, report).await?;
    many_tools(bench, report).await
}

async fn checking(bench: &mut Bench, report: &mut Report) -> Result<()> {
    report.section("Check a call and forward it", "toolweir", "native mcp");
    bench.upstream.state().backend = Backend::Mcp(Server::default());
    for (size, least) in
        [(SMALL, 2.0), (Fields(20), 2.0), (Fields(100), 2.5), (LargeOfFields, 5.0), (LargeString, 10.0)]
    {
        let call = Message::modern_call(size.payload());
        let jobs = [NoFilter, EmptyWasm, NativeCheck, ModernServer].map(|variant| (variant, &call));
        let [none, empty, native, own] = bench.measure(jobs, ANSWERED).await?;
        let (toolweir, other) = (own.added_to(&none), native.added_to(&none));
        report.row(Row { label: size.label(), toolweir, other, target: Cheaper(least), note: floors(&none, &empty) });
    }
    Ok(())
}

async fn mapping(bench: &mut Bench, report: &mut Report) -> Result<()> {
    // The least ratio against the two native filters together, and against the bridge alone, which checks less.
    let targets = [
        (SMALL, 2.0, 1.0),
        (Fields(20), 2.0, 1.25),
        (Fields(100), 4.0, 2.5),
        (LargeOfFields, 10.0, 10.0),
        (LargeString, 10.0, 10.0),
        (LargeReply, 2.0, 2.0),
    ];
    report.section("Check a call, and map it to REST and back", "toolweir", "mcp + bridge");
    let mut against_bridge = Vec::new();
    for (size, least_of_both, least_of_bridge) in targets {
        bench.upstream.state().backend = Backend::Rest(Reply::json(size.rest_reply()));
        // The native bridge takes a body as one argument.
        let (flat, nested) =
            (Message::modern_call(size.payload()), Message::modern_call(json!({ "payload": size.payload() })));
        let jobs = [
            (NoFilter, &flat),
            (EmptyWasm, &flat),
            (NativeCheckAndBridge, &nested),
            (NativeBridge, &nested),
            (Rest(1), &flat),
        ];
        for job in &jobs[2..] {
            bench.send(*job).await?;
            expect_mapped(bench, job.0, &size.payload())?;
        }
        let [none, empty, both, bridge, own] = bench.measure(jobs, ANSWERED).await?;
        let row = |native: &Samples, least, note| {
            let (toolweir, other) = (own.added_to(&none), native.added_to(&none));
            Row { label: size.label(), toolweir, other, target: Cheaper(least), note }
        };
        report.row(row(&both, least_of_both, floors(&none, &empty)));
        against_bridge.push(row(&bridge, least_of_bridge, String::new()));
    }
    report.section("The same, against the native bridge alone", "toolweir", "bridge");
    against_bridge.into_iter().for_each(|row| report.row(row));
    Ok(())
}

fn expect_mapped(bench: &Bench, variant: Variant, payload: &Value) -> Result<()> {
    let (line, body) = &bench.upstream.state().last;
    let same_body = serde_json::from_slice::<Value>(body).is_ok_and(|sent| sent == *payload);
    ensure!(line == "PUT /v1/items/item-42?view=full" && same_body, "{variant:?} made another request: {line}");
    Ok(())
}

fn floors(none: &Samples, empty: &Samples) -> String {
    format!("empty wasm filter {:.1}; no filter {:.1} total", empty.added_to(none), none.total())
}

async fn bridging(bench: &mut Bench, report: &mut Report) -> Result<()> {
    report.section("A returning caller's call of 5 fields, to a server of the other era", "bridged", "passed through");
    for (framing, events) in [("JSON", None), ("SSE", Some(0))] {
        bench.upstream.state().backend = Backend::Mcp(Server { events, ..Server::default() });
        let modern = Message::modern_call(SMALL.payload()).signed_in();
        let (passed_legacy, bridged_legacy) =
            (legacy_call(bench, LegacyServer).await?, legacy_call(bench, ModernServer).await?);
        let directions = [
            ("modern", (ModernServer, &modern), (LegacyServer, &modern)),
            ("legacy", (LegacyServer, &passed_legacy), (ModernServer, &bridged_legacy)),
        ];
        for (era, passed, bridged) in directions {
            let [none, passed, bridged] = bench.measure([(NoFilter, passed.1), passed, bridged], ANSWERED).await?;
            report.row(Row {
                label: format!("{era} client, {framing} reply"),
                toolweir: bridged.added_to(&none),
                other: passed.added_to(&none),
                target: Within(2.0),
                note: format!("{:.2} upstream exchanges per call", bridged.upstream_exchanges_per_request()),
            });
        }
    }
    Ok(())
}

async fn legacy_call(bench: &mut Bench, variant: Variant) -> Result<Message> {
    let hello = bench.send((variant, &Message::initialize().signed_in())).await?;
    Ok(Message::legacy_call(SMALL.payload(), &hello.session).signed_in())
}

async fn access_rules(bench: &mut Bench, report: &mut Report) -> Result<()> {
    bench.upstream.state().backend = Backend::Rest(Reply::json(SMALL.rest_reply()));
    let call = Message::modern_call(SMALL.payload()).signed_in();
    let guarded = |rules, when| Guarded { rules, when };
    let jobs = [NoFilter, EmptyWasm, guarded(FEW_RULES, false), guarded(MANY_RULES, false), guarded(FEW_RULES, true)];
    let [none, empty, few, many, when] = bench.measure(jobs.map(|variant| (variant, &call)), ANSWERED).await?;
    let row = |label, toolweir, other, most| Row { label, toolweir, other, target: Within(most), note: String::new() };

    report.section("A mapped call of 5 fields, under access rules", "many rules", &format!("{FEW_RULES} rules"));
    report.row(row(format!("{MANY_RULES} rules"), many.added_to(&none), few.added_to(&none), 1.1));
    report.section("What a condition adds to that call", "toolweir", "empty filter");
    report.row(row("a `when` of two tests".into(), when.added_to(&few), empty.added_to(&none), 1.0));
    Ok(())
}

async fn many_tools(bench: &mut Bench, report: &mut Report) -> Result<()> {
    report.section("A mapped call of 5 fields, among many tools", "many tools", "1 tool");
    bench.upstream.state().backend = Backend::Rest(Reply::json(SMALL.rest_reply()));
    let call = Message::modern_call(SMALL.payload());
    let jobs = [NoFilter, Rest(1), Rest(LISTED_TOOLS), Rest(MOST_TOOLS)].map(|variant| (variant, &call));
    let [none, one, some, most] = bench.measure(jobs, ANSWERED).await?;
    for (tools, many) in [(LISTED_TOOLS, some), (MOST_TOOLS, most)] {
        let (toolweir, other) = (many.added_to(&none), one.added_to(&none));
        report.row(Row { label: format!("{tools} tools"), toolweir, other, target: Within(1.1), note: String::new() });
    }

    report.section("tools/list, in total", "toolweir", "native bridge");
    let list = Message::list();
    let jobs = [(Rest(LISTED_TOOLS), &list), (NativeList, &list)];
    let kilobytes = [bench.send(jobs[0]).await?, bench.send(jobs[1]).await?].map(|reply| reply.body.len() / 1000);
    let [own, native] = bench.measure(jobs, TOOL).await?;
    report.row(Row {
        label: format!("{LISTED_TOOLS} tools"),
        toolweir: own.total(),
        other: native.total(),
        target: Cheaper(2.0),
        note: format!("replies of {} and {} KB", kilobytes[0], kilobytes[1]),
    });
    Ok(())
}

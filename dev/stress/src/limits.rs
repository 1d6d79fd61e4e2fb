//! Goes far past each limit that the docs state. The refusal must be quick, and take little memory.

use std::io::Write;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use toolweir_testkit::net::Connection;
use toolweir_testkit::{Answer, LEGACY, LEGACY_VERSIONS, MODERN, Request, tool};

use crate::mix;
use crate::proxy::Proxy;
use crate::rig::{Nonce, Rig};
use crate::user::{Call, User, keyed, params, watched};
use crate::wire::{Fault, Point, Quirk, Then};

/// A refusal takes well under a second. This is for a busy machine, and still ends long before an endless reply would.
const MAX_TIME: Duration = Duration::from_secs(60);
const MAX_RISE_MIB: usize = 256;
const LEDGER_SLOTS: usize = 65_536;
const ENDLESS: usize = 1 << 40;

/// The limit, the words of its refusal, the client's version, and how it is crossed.
type Limit = (&'static str, &'static str, &'static str, for<'a> fn(&'a User<'a>, Nonce) -> Call<'a>);

const LIMITS: [Limit; 19] = [
    ("request size", "4194304", MODERN, |user, nonce| raw(user, nonce, vec![b' '; 40 << 20])),
    ("nesting", "128", MODERN, |user, nonce| raw(user, nonce, vec![b'['; 4 << 20])),
    ("batch", "100", LEGACY_VERSIONS[0], |user, nonce| {
        let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
        raw(user, nonce, format!("[{}]", [ping].repeat(20_000).join(",")).into())
    }),
    ("path of a REST request", "too long", MODERN, |user, nonce| {
        with(user, nonce, "readNote", "text", "é".repeat(1 << 20).into())
    }),
    ("steps of a condition", "Forbidden", MODERN, |user, nonce| {
        with(user, nonce, "writeSecret", "more", json!(vec!["ann"; 20_000]))
    }),
    ("length of a query", "16384", MODERN, |user, nonce| {
        search(user, nonce, json!({ "query": "note ".repeat(1 << 19) }))
    }),
    ("results of a search", "100", MODERN, |user, nonce| {
        search(user, nonce, json!({ "query": "note", "limit": 1 << 30 }))
    }),
    ("length of a key", "255", MODERN, |user, nonce| {
        let mut call = keyed("writeNote", nonce);
        call["_meta"]["toolweir/idempotencyKey"] = "k".repeat(1 << 20).into();
        user.ask("tools/call", call, nonce)
    }),
    ("result kept for a key", "already ran", MODERN, |user, nonce| {
        user.rig.backends.arm(nonce, Quirk { padding: 1 << 20, ..Quirk::default() });
        user.ask("tools/call", keyed("writeNote", nonce), nonce).echoed();
        user.ask("tools/call", keyed("writeNote", nonce), nonce)
    }),
    ("REST reply", "limit", MODERN, |user, nonce| endless(user, nonce, Point::InBody, params("writeNote", nonce))),
    ("REST reply to a callout", "unknown", MODERN, |user, nonce| {
        endless(user, nonce, Point::InBody, keyed("writeNote", nonce))
    }),
    ("MCP reply in JSON", "limit", LEGACY, |user, nonce| {
        endless(user, nonce, Point::InBody, params("new_echo", nonce))
    }),
    ("MCP event", "limit", MODERN, |user, nonce| endless(user, nonce, Point::InEvent, params("old_echo", nonce))),
    ("MCP event after progress", "limit", MODERN, |user, nonce| {
        endless(user, nonce, Point::InEvent, watched("old_echo", nonce))
    }),
    ("decompressed reply", "limit", MODERN, |user, nonce| {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&vec![b' '; 20 << 20]).unwrap();
        let bomb = Answer::bytes(200, "text/plain", gzip.finish().unwrap().repeat(50));
        instead(user, nonce, bomb.with_header("content-encoding", "gzip"));
        user.call("writeNote", nonce)
    }),
    ("text of an error", "500", MODERN, |user, nonce| {
        instead(user, nonce, Answer::bytes(500, "text/plain", vec![1; 15 << 20]));
        user.call("writeNote", nonce)
    }),
    ("rounds of a call", "10 times", LEGACY, |user, nonce| {
        let again = json!({ "resultType": "input_required", "requestState": "again" });
        (0..10).for_each(|_| instead(user, "hub tools/call", result(again.clone())));
        user.ask("tools/call", json!({ "name": "new_whoami" }), nonce)
    }),
    ("pages of a list", "does not end", MODERN, |user, nonce| pages(user, nonce, 1000, 0)),
    ("size of a list", "limit", MODERN, |user, nonce| pages(user, nonce, 20, 8 << 20)),
];

pub fn cross_each(rig: &Rig) {
    let proxy = Proxy::start(rig, "limits", mix::hub(rig));
    let connection = Connection::to(proxy.endpoint().over_http2());
    for (limit, words, version, cross) in LIMITS {
        let user = User::new(rig, &connection, version, Some("ann".into()));
        let user = user.with(|client| client.with_header("mcp-protocol-version", version));
        rig.check(limit, || {
            let began = Instant::now();
            let rise = proxy.rise_in_mib(|| cross(&user, rig.nonce()).fails_with(words));
            println!("  {limit}: refused in {} ms, with {rise} MiB more", began.elapsed().as_millis());
            assert!(began.elapsed() < MAX_TIME && rise < MAX_RISE_MIB);
        });
        rig.backends.disarm("hub tools/list");
    }
    let user = |name: &str| User::new(rig, &connection, MODERN, Some(name.into()));
    if rig.size.calls > LEDGER_SLOTS {
        rig.check("a caller's share of the ledger", || fill_ledger(rig, &proxy, &user("bob")));
        rig.check("the largest limits", || at_the_largest_limits(rig));
    }
    let nonce = rig.nonce();
    user("ann").ask("tools/call", keyed("new_echo", nonce), nonce).echoed();
    proxy.assert_comes_to_rest();
}

/// The bodies that take the most memory for their size still fit a module.
fn at_the_largest_limits(rig: &Rig) {
    let mut config = mix::single(rig, "rest");
    config["limits"] = json!({ "request": "32MiB", "reply": "32MiB" });
    let proxy = Proxy::start(rig, "largest", config);
    let user = User::new(rig, &Connection::to(proxy.endpoint()), MODERN, None);
    let nonce = rig.nonce();
    let mut call = params("writeNote", nonce);
    call["arguments"]["more"] = json!(vec![0; (16 << 20) - 1000]);
    instead(&user, nonce, Answer::bytes(200, "text/plain", vec![1; 32 << 20]));
    let rise = proxy.rise_in_mib(|| _ = user.ask("tools/call", call, nonce).result());
    println!("  32 MiB of zeros in, 32 MiB of control characters out: answered with {rise} MiB more");
}

fn fill_ledger(rig: &Rig, proxy: &Proxy, user: &User) {
    let call = |_| {
        let nonce = rig.nonce();
        user.ask("tools/call", keyed("writeNote", nonce), nonce)
    };
    let mut kept = 0;
    let rise = proxy.rise_in_mib(|| {
        for _ in 0..LEDGER_SLOTS / 64 {
            kept += (0..48).map(call).collect::<Vec<_>>().into_iter().map(Call::survives).filter(|ran| *ran).count();
        }
    });
    println!("  share of the ledger: {kept} keys kept and the rest refused, with {rise} MiB more");
    assert!((20_000..=LEDGER_SLOTS / 2).contains(&kept) && rise < MAX_RISE_MIB);
}

fn raw<'a>(user: &'a User, nonce: Nonce, body: Vec<u8>) -> Call<'a> {
    user.send(Request { body, ..user.client.request("ping", json!({})) }.with_trailer("x-checksum", "1"), nonce)
}

fn with<'a>(user: &'a User, nonce: Nonce, tool: &str, argument: &str, value: Value) -> Call<'a> {
    user.ask("tools/call", json!({ "name": tool, "arguments": { argument: value } }), nonce)
}

fn search<'a>(user: &'a User, nonce: Nonce, arguments: Value) -> Call<'a> {
    user.ask("tools/call", json!({ "name": "search_tools", "arguments": arguments }), nonce)
}

/// `at` says whether an MCP server answers in JSON or in SSE.
fn endless<'a>(user: &'a User, nonce: Nonce, at: Point, call: Value) -> Call<'a> {
    user.rig
        .backends
        .arm(nonce, Quirk { padding: ENDLESS, ..Fault { at, wait: Duration::ZERO, then: Then::Close }.into() });
    user.ask("tools/call", call, nonce)
}

fn instead(user: &User, site: impl ToString, answer: Answer) {
    user.rig.backends.arm(site, Quirk { instead: Some(answer), ..Quirk::default() });
}

fn result(result: Value) -> Answer {
    Answer::json(200, &json!({ "jsonrpc": "2.0", "id": 1, "result": result }))
}

/// A header that no known schema explains makes the gateway fetch the server's list again.
fn pages<'a>(user: &'a User, nonce: Nonce, count: usize, padding: usize) -> Call<'a> {
    for number in 0..count {
        let tools = [tool(&format!("nonce-{number}"), "", json!({}))];
        let page = result(json!({ "tools": tools, "nextCursor": number.to_string() }));
        user.rig.backends.arm("hub tools/list", Quirk { instead: Some(page), padding, ..Quirk::default() });
    }
    user.send(user.client.request("tools/call", params("new_unlisted", nonce)).with_header("mcp-param-x", "1"), nonce)
}

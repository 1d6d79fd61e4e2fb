//! The gateways that the load goes to, and the things that its users do.

use std::time::Duration;

use serde_json::{Value, json};
use toolweir_testkit::net::{Connection, tokens};
use toolweir_testkit::payments::confirming;
use toolweir_testkit::{Client, LEGACY, MODERN, Request, Transport};

use crate::rig::{Nonce, Rig};
use crate::user::{User, keyed, params, watched};
use crate::wire::{Fault, Point, Quirk, Then};

/// The `gateway` module with every stage, before backends of each kind, some over TLS.
pub fn hub(rig: &Rig) -> Value {
    let (backends, user) = (&rig.backends, json!({ "x-user": { "claim": "sub" } }));
    let oauth = json!({ "oauth": {
        "token_url": backends.url("hub", "token"), "client_id": { "env": "ID" }, "client_secret": { "env": "SECRET" },
    } });
    let rest = backends.secure_url("hub", "rest");
    json!({
        "backends": {
            "notes": { "openapi": "notes.json", "url": rest, "headers": user, "credentials": oauth, "timeout": "5m" },
            "new": { "mcp": backends.url("hub", "modern"), "prefix": "new_", "headers": user, "timeout": "5m" },
            "old": { "mcp": backends.secure_url("hub", "legacy"), "prefix": "old_", "headers": user, "timeout": "5m" },
        },
        "identity": tokens::identity(),
        "access": [
            { "allow": ["discover", "call"], "tools": ["*Note", "*Job", "new_*", "old_*"] },
            { "allow": "discover", "tools": "writeSecret" },
            { "allow": "call", "tools": "writeSecret", "when": "args.more.all(a, args.more.all(b, b == claims.sub))" },
        ],
        "tools": { "shredNote": { "effect": "irreversible" }, "readNote": { "rate": "100000/second" } },
        "handles": { "job": { "from": { "tool": "startJob", "at": "/job" }, "into": { "tool": "getJob", "argument": "job" } } },
        "search": "add",
        "search_model": "none",
    })
}

/// The `openapi` module for `rest`, and else the `router` module before one transparent server.
pub fn single(rig: &Rig, kind: &str) -> Value {
    let url = rig.backends.url("single", kind);
    let mut backend =
        if kind == "rest" { json!({ "openapi": "notes.json", "url": url }) } else { json!({ "mcp": url }) };
    backend["timeout"] = "5m".into();
    json!({ "backends": { "only": backend } })
}

/// One of the load's users, and the tools that write for it.
pub struct JobInput<'a> {
    pub user: User<'a>,
    pub nonce: Nonce,
    pub tool: &'static str,
    /// Another replica of the gateway, or else the same.
    pub other: &'a Connection,
}

/// A name, how often it is done in comparison with the others, and what is done.
pub type Job = (&'static str, usize, fn(JobInput));

/// For any gateway.
pub const COMMON: [Job; 8] = [
    ("a call", 40, |visit| _ = visit.user.call(visit.tool, visit.nonce).echoed()),
    ("a call with progress", 12, |visit| {
        _ = visit.user.ask("tools/call", watched(visit.tool, visit.nonce), visit.nonce).echoed()
    }),
    ("a large call", 1, large_call),
    ("a list", 2, list),
    ("a header that disagrees", 2, mismatch),
    ("a body that is not JSON", 1, |visit| {
        let request = Request { body: b"{\"id\":".into(), ..visit.user.client.request("ping", json!({})) };
        visit.user.send(request, visit.nonce).fails_with("Parse error");
    }),
    ("an interim reply", 1, |JobInput { user, nonce, tool, .. }| {
        user.rig.backends.arm(nonce, Quirk { interim: Some([100, 102, 103][nonce.0 % 3]), ..Quirk::default() });
        user.call(tool, nonce).echoed();
    }),
    ("a client that leaves", 2, abandoned_call),
];

pub const BROKEN: Job = ("a backend that breaks off", 2, |JobInput { user, nonce, tool, .. }| {
    // Closing an idle connection may fail whichever call comes next, so that is left to the faults at each step.
    let (at, then) = (Point::ALL[nonce.0 % 4], [Then::Close, Then::Reset][nonce.0 / 4 % 2]);
    user.rig.backends.arm(nonce, Fault { at, wait: Duration::from_millis(nonce.0 as u64 % 3), then });
    let user = user.with(|client| client.with_header("x-envoy-retry-on", "5xx,reset"));
    assert!(!user.ask("tools/call", watched(tool, nonce), nonce).survives());
});

pub const REST: [Job; 3] = [
    ("a read", 10, |visit| _ = visit.user.call("readNote", visit.nonce).echoed()),
    ("a HEAD request", 1, |visit| _ = visit.user.call("hasNote", visit.nonce).echoed()),
    ("a read that is tried again", 1, |JobInput { user, nonce, .. }| {
        user.rig.backends.arm(nonce, Fault { at: Point::BeforeHeaders, wait: Duration::ZERO, then: Then::Reset });
        user.call("readNote", nonce).echoed();
    }),
];

/// For [`hub`], with tokens that one replica seals and the other opens.
pub const SEALED: [Job; 3] = [("a key", 1, keyed_call), ("a confirmation", 1, confirmed_call), ("a handle", 2, handle)];

/// For [`hub`].
pub const GUARDED: [Job; 4] = [
    // So often that Envoy's cache of 4,096 tokens for each worker is full well before half of the calls are made.
    ("a token that is seen once", 40, |JobInput { user, nonce, .. }| {
        fresh(&user, MODERN, nonce).call("readNote", nonce).echoed();
    }),
    ("a search", 2, |JobInput { user, nonce, .. }| {
        let search = json!({ "name": "search_tools", "arguments": { "query": "shred a note" } });
        assert!(user.ask("tools/call", search, nonce).result().to_string().contains("shredNote"));
    }),
    ("a call that is not allowed", 1, |JobInput { user, nonce, .. }| {
        let call = json!({ "name": "writeSecret", "arguments": { "text": nonce.to_string(), "more": ["nobody"] } });
        assert!(!user.ask("tools/call", call, nonce).survives() && !user.rig.backends.has_written(nonce));
    }),
    ("a forged token", 1, |JobInput { user, nonce, tool, .. }| {
        let user = user.with(|client| client.with_header("authorization", "Bearer a.b.c"));
        assert!(!user.call(tool, nonce).survives() && !user.rig.backends.has_written(nonce));
    }),
];

/// A legacy client's whole life, or for a modern client just a call.
pub const SESSION: Job = ("a session", 2, |JobInput { user, nonce, tool, other }| {
    let user = if user.client.is_modern() { user } else { fresh(&user, LEGACY, nonce).with(Client::connect) };
    let user = moved(user, other);
    user.call(tool, nonce).echoed();
    if let Some(session) = user.client.session() {
        let end = Request { method: "DELETE".into(), body: Vec::new(), ..user.client.request("ping", json!({})) };
        let status = other.send(end.with_header("mcp-session-id", session)).status;
        assert!(matches!(status, 200 | 405), "DELETE got {status}");
    }
});

pub const NEWCOMER: Job = ("a caller that is seen once", 5, |JobInput { user, nonce, tool, .. }| {
    fresh(&user, MODERN, nonce).call(tool, nonce).echoed();
});

pub const ANONYMOUS: Job = ("a caller with no credentials", 1, |JobInput { user, nonce, tool, other }| {
    let user = User::new(user.rig, other, MODERN, None);
    match nonce.0 % 4 {
        0 => abandoned_call(JobInput { user, nonce, tool, other }),
        _ => _ = user.call(tool, nonce).echoed(),
    }
});

fn fresh<'a>(like: &User<'a>, version: &str, nonce: Nonce) -> User<'a> {
    User::new(like.rig, &like.client.transport, version, Some(format!("guest{}", nonce.0)))
}

fn moved<'a>(mut user: User<'a>, to: &Connection) -> User<'a> {
    user.client.transport = to.clone();
    user
}

fn large_call(JobInput { user, nonce, tool, .. }: JobInput) {
    let mut call = params(tool, nonce);
    call["arguments"]["more"] = "é\n".repeat(nonce.0 % 16_000).into();
    user.rig.backends.arm(nonce, Quirk { padding: 1 + nonce.0 % 100_000, ..Quirk::default() });
    user.ask("tools/call", call, nonce).echoed();
}

fn list(JobInput { user, nonce, tool, .. }: JobInput) {
    let list = user.ask("tools/list", json!({}), nonce).result();
    assert!(list["tools"].as_array().is_some_and(|tools| tools.iter().any(|listed| listed["name"] == tool)), "{list}");
}

fn mismatch(JobInput { user, nonce, tool, .. }: JobInput) {
    let request = user.client.request("tools/call", params(tool, nonce));
    user.send(request.with_header("mcp-name", "other"), nonce).fails_with("Header mismatch");
    assert!(!user.rig.backends.has_written(nonce));
}

fn abandoned_call(JobInput { user, nonce, tool, .. }: JobInput) {
    let fault = Fault { at: Point::ALL[nonce.0 / 4 % 4], wait: Duration::from_millis(50), then: Then::GoOn };
    user.rig.backends.arm(nonce, fault);
    user.ask("tools/call", watched(tool, nonce), nonce).leave_after(Duration::from_millis(nonce.0 as u64 / 16 % 6));
    user.rig.backends.disarm(nonce);
}

pub fn keyed_call(JobInput { user, nonce, tool, other }: JobInput) {
    let call = keyed(tool, nonce);
    let racing = [(); 2].map(|()| user.ask("tools/call", call.clone(), nonce));
    assert!(racing.map(|call| call.survives()).contains(&true));
    moved(user, other).ask("tools/call", call, nonce).echoed();
}

fn confirmed_call(JobInput { user, nonce, other, .. }: JobInput) {
    let user = fresh(&user, MODERN, nonce).with(|client| client.with_capabilities(json!({ "elicitation": {} })));
    let confirmed = confirming(&params("shredNote", nonce), &user.call("shredNote", nonce).echoed(), "accept");
    assert!(!user.rig.backends.has_written(nonce));
    let user = moved(user, other);
    user.ask("tools/call", confirmed.clone(), nonce).echoed();
    user.ask("tools/call", confirmed, nonce).fails_with("has been used");
}

fn handle(JobInput { user, nonce, other, .. }: JobInput) {
    let job = user.call("startJob", nonce).echoed()["structuredContent"]["job"].take();
    let call = json!({ "name": "getJob", "arguments": { "job": job } });
    assert!(!fresh(&user, MODERN, nonce).ask("tools/call", call.clone(), nonce).ending().is_result());
    moved(user, other).ask("tools/call", call, nonce).echoed();
}

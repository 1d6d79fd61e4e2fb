//! A fault at each point of each step that a call takes, with other calls waiting on that step.
//!
//! A worker remembers what it has learnt of a backend, so each case has a backend of its own.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir_testkit::net::Connection;
use toolweir_testkit::{Client, LEGACY, MODERN, eventually};

use crate::proxy::Proxy;
use crate::rig::Rig;
use crate::user::{User, keyed, params, watched};
use crate::wire::{Fault, Point, Quirk, Then};

/// Long enough for other calls to queue up behind the first.
const MOMENT: Duration = Duration::from_millis(100);
const FOLLOWERS: usize = 3;

/// The kind of backend, the step, and whether calls have an idempotency key and so go as callouts.
const STEPS: [(&str, &str, bool); 14] = [
    ("modern", "server/discover", false),
    ("modern", "tools/list", false),
    ("modern", "tools/call", false),
    ("modern", "tools/call", true),
    ("legacy", "server/discover", false),
    ("legacy", "initialize", false),
    ("legacy", "notifications/initialized", false),
    ("legacy", "tools/list", false),
    ("legacy", "tools/call", false),
    ("legacy", "tools/call", true),
    ("rest", "token", false),
    ("rest", "rest", false),
    ("rest", "rest", true),
    ("rest", "etcd", true),
];

#[derive(Debug)]
struct Case {
    place: String,
    kind: &'static str,
    step: &'static str,
    is_keyed: bool,
    /// A backend that goes on after its wait does so without the first client, which has left.
    fault: Fault,
    version: &'static str,
}

pub fn break_each(rig: &Rig) {
    let manners =
        [(MOMENT, Then::Close), (MOMENT, Then::Reset), (rig.size.stall, Then::Close), (MOMENT * 3, Then::GoOn)];
    let faults = || Point::ALL.into_iter().flat_map(|at| manners.map(|(wait, then)| Fault { at, wait, then }));
    let combinations = STEPS.into_iter().flat_map(|step| faults().map(move |fault| (step, fault)));
    let cases = combinations.enumerate().map(|(number, ((kind, step, is_keyed), fault))| {
        // A legacy client has its server asked about its own era, and between two of that era no header depends on a list.
        let needs_modern = step == "server/discover" || (kind, step) == ("legacy", "tools/list");
        let version = if number % 3 == 0 && !is_keyed && !needs_modern { LEGACY } else { MODERN };
        Case { place: format!("c{number}"), kind, step, is_keyed, fault, version }
    });
    let cases: Vec<_> = cases.collect();
    println!("  {} cases", cases.len());

    let _etcd = rig.backends.start_etcd();
    let backends: Value = cases.iter().map(|case| (case.place.clone(), case.backend(rig))).collect();
    let endpoints: Value =
        cases.iter().map(|case| (format!("/{}", case.place), json!({ "backends": case.place }))).collect();
    let ledger = json!({ "etcd": rig.backends.url("all", "etcd") });
    let proxy = &Proxy::start(rig, "faults", json!({ "backends": backends, "endpoints": endpoints, "ledger": ledger }));
    // All calls with a key share the ledger, so its faults come when the others are done.
    for of_ledger in [false, true] {
        thread::scope(|scope| {
            for case in cases.iter().filter(|case| (case.step == "etcd") == of_ledger) {
                scope.spawn(move || rig.check(format!("{case:?}"), || case.run(rig, proxy)));
            }
        });
    }
    let rest = cases.iter().find(|case| case.step == "rest").expect("a case");
    rig.check("clients that break off", || break_clients(rig, proxy, &rest.place));
    proxy.assert_comes_to_rest();
}

/// Clients that stop within their request, and one that never reads its reply. Each stalls, and then disconnects.
fn break_clients(rig: &Rig, proxy: &Proxy, place: &str) {
    let send = |nonce, length: usize| {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params(&format!("{place}_writeNote"), nonce) });
        let body = format!("{call:300}", call = call.to_string());
        let head =
            format!("POST /{place} HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: 300");
        let mut socket = TcpStream::connect(proxy.address()).unwrap();
        socket.write_all(format!("{:.length$}", format!("{head}\r\n\r\n{body}")).as_bytes()).unwrap();
        rig.tally.calls.add();
        rig.tally.abandoned.add();
        (nonce, socket)
    };
    // The later ones have sent all of the JSON, and lack only white space.
    let stalled: Vec<_> = (1..380).step_by(7).map(|length| send(rig.nonce(), length)).collect();
    let nonce = rig.nonce();
    rig.backends.arm(nonce, Quirk { padding: 8 << 20, ..Quirk::default() });
    let _deaf = send(nonce, 1000);
    eventually("a whole request is served meanwhile", || rig.backends.has_written(nonce));
    let nonces: Vec<_> = stalled.into_iter().map(|(nonce, _)| nonce).collect();
    eventually("the others have left", || proxy.statistic("toolweir.downstream_rq_active") <= 1);
    assert!(!nonces.into_iter().any(|nonce| rig.backends.has_written(nonce)));
}

impl Case {
    fn backend(&self, rig: &Rig) -> Value {
        let url = rig.backends.url(&self.place, self.kind);
        let mut backend =
            if self.kind == "rest" { json!({ "openapi": "notes.json", "url": url }) } else { json!({ "mcp": url }) };
        backend["prefix"] = format!("{}_", self.place).into();
        backend["timeout"] = "5s".into();
        if self.step == "token" {
            let (token_url, id, secret) =
                (rig.backends.url(&self.place, "token"), json!({ "env": "ID" }), json!({ "env": "SECRET" }));
            backend["credentials"]["oauth"] =
                json!({ "token_url": token_url, "client_id": id, "client_secret": secret });
        }
        backend
    }

    fn run(&self, rig: &Rig, proxy: &Proxy) {
        let site = format!("{} {}", if self.step == "etcd" { "all" } else { &self.place }, self.step);
        let tool = format!("{}_{}", self.place, if self.kind == "rest" { "writeNote" } else { "echo" });
        // One HTTP/2 connection keeps all calls on one worker, where they wait for each other.
        let connection = Connection::to(proxy.endpoint_at(&self.place).over_http2());
        let user = User::new(rig, &connection, self.version, Some(self.place.clone()));
        // A handshake would take the steps before the call can.
        let user = user.with(|client: Client<_>| client.with_header("mcp-protocol-version", self.version));
        let params = |nonce| if self.is_keyed { keyed(&tool, nonce) } else { watched(&tool, nonce) };
        let call = |nonce| user.ask("tools/call", params(nonce), nonce);

        rig.backends.arm(&site, self.fault);
        eventually("the fault is met", || {
            let first = call(rig.nonce());
            eventually("the call gets somewhere", || !rig.backends.is_armed(&site) || first.is_answered());
            let followers = [(); FOLLOWERS].map(|()| call(rig.nonce()));
            let mut nonces = vec![first.nonce];
            match self.fault.then {
                Then::GoOn => first.leave_after(MOMENT),
                Then::Close | Then::Reset => _ = first.survives(),
            }
            for follower in followers {
                nonces.push(follower.nonce);
                follower.survives();
            }
            // Whatever became of a call with a key, its repeat must not write again.
            nonces.into_iter().filter(|_| self.is_keyed).for_each(|nonce| _ = call(nonce).ending());
            !rig.backends.is_armed(&site)
        });
        eventually("calls succeed again", || call(rig.nonce()).survives());
    }
}

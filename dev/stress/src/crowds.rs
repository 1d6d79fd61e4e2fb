//! Very many requests that wait at the same time, on one worker.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use toolweir_testkit::net::Connection;
use toolweir_testkit::{KEY, MODERN, PATIENCE, eventually};

use crate::mix;
use crate::proxy::Proxy;
use crate::rig::Rig;
use crate::user::{Call, User, keyed};
use crate::wire::{Fault, Point, Quirk, Then};

/// What one worker may hold of requests and replies, as docs/security.md states it.
const HELD_MIB: usize = 384;

pub fn gather(rig: &Rig) {
    let url = |kind| rig.backends.url("crowd", kind);
    let backends = json!({
        "notes": { "openapi": "notes.json", "url": url("rest"), "timeout": "5m" },
        "new": { "mcp": url("modern"), "prefix": "new_", "timeout": "5m" },
    });
    let proxy = Proxy::with(rig, "crowds", json!({ "backends": backends }), KEY, 1);
    let user = || User::new(rig, &Connection::to(proxy.endpoint().over_http2()), MODERN, Some("ann".into()));
    rig.check("lists that wait for one server", || lists(rig, &proxy, &user()));
    rig.check("slow calls of one service", || slow_calls(rig, &proxy, [(); 4].map(|()| user())));
    rig.check("large calls", || large_calls(rig, &proxy, &user()));
    rig.check("large events", || large_events(rig, &proxy, &user()));
    // The memory of a module never shrinks, so this takes another proxy to show its own use.
    rig.check("uploads that do not end", || {
        uploads(rig, &Proxy::with(rig, "uploads", mix::single(rig, "rest"), KEY, 1))
    });
    user().call("writeNote", rig.nonce()).echoed();
    proxy.assert_comes_to_rest();
}

fn wait(at: Point, wait: Duration) -> Fault {
    Fault { at, wait, then: Then::GoOn }
}

/// One callout's reply answers them all.
fn lists(rig: &Rig, proxy: &Proxy, user: &User) {
    rig.backends.arm("crowd tools/list", wait(Point::BeforeHeaders, Duration::from_secs(2)));
    let calls: Vec<_> = (0..1000).map(|_| user.ask("tools/list", json!({}), rig.nonce())).collect();
    calls.into_iter().for_each(|call| assert!(call.result().to_string().contains("new_echo")));
    assert!(proxy.statistic("cluster.toolweir/new.upstream_rq_total") < 10);
}

/// More than the 1,024 that Envoy allows a cluster by default.
fn slow_calls(rig: &Rig, proxy: &Proxy, users: [User; 4]) {
    let slow = |user| {
        let nonce = rig.nonce();
        rig.backends.arm(nonce, wait(Point::BeforeHeaders, PATIENCE));
        User::call(user, "writeNote", nonce)
    };
    let calls: Vec<_> = users.iter().cycle().take(rig.size.crowd).map(slow).collect();
    eventually("the service has them all", || {
        assert!(!calls.iter().any(|call| call.is_answered()), "a call was turned away");
        proxy.statistic("cluster.toolweir/notes.upstream_rq_active") == calls.len()
    });
    calls.into_iter().for_each(Call::leave);
}

/// Each is under the limit of a reply, and all together are more than a worker may hold.
fn large_events(rig: &Rig, proxy: &Proxy, user: &User) {
    let count = rig.size.crowd / 28;
    let rise = proxy.rise_in_mib(|| {
        let large = |_| {
            let nonce = rig.nonce();
            rig.backends.arm(nonce, Quirk { padding: 12 << 20, ..wait(Point::InEvent, PATIENCE).into() });
            user.call("new_echo", nonce)
        };
        let mut calls: Vec<_> = (0..count).map(large).collect();
        eventually("those that find no room are refused", || {
            calls.extract_if(.., |call| call.is_answered()).for_each(|call| assert!(!call.survives()));
            calls.len() * 12 <= HELD_MIB
        });
        calls.into_iter().for_each(Call::leave);
    });
    println!("  {count} events of 12 MiB at once: {rise} MiB more");
    assert!(rise < 2 * HELD_MIB);
}

/// Each stage that rewrites one keeps a copy until the server answers.
fn large_calls(rig: &Rig, proxy: &Proxy, user: &User) {
    let (count, more) = (rig.size.crowd / 28, "x".repeat(4_000_000));
    let mut waiting = Vec::new();
    let rise = proxy.rise_in_mib(|| {
        for _ in 0..count {
            let nonce = rig.nonce();
            rig.backends.arm(nonce, wait(Point::BeforeHeaders, PATIENCE));
            let mut params = keyed("new_echo", nonce);
            // With progress, the call ends when its client leaves.
            params["_meta"]["progressToken"] = 1.into();
            params["arguments"]["more"] = more.clone().into();
            let call = user.ask("tools/call", params, nonce);
            eventually("it is sent or refused", || call.is_answered() || rig.backends.has_written(nonce));
            if call.is_answered() { return call.fails_with("Overloaded") } else { waiting.push(call) }
        }
        panic!("all {count} were let in");
    });
    println!("  {} calls of 4 MB at once: {rise} MiB more", waiting.len());
    waiting.into_iter().for_each(Call::leave);
    assert!(rise < 2 * HELD_MIB);
}

fn uploads(rig: &Rig, proxy: &Proxy) {
    let (count, most) = (rig.size.crowd / 10, HELD_MIB / 4);
    let rise = proxy.rise_in_mib(|| {
        let head = "POST /mcp HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: 4194304\r\n\r\n";
        let unfinished = [head.as_bytes(), &vec![b' '; (4 << 20) - 1]].concat();
        let upload = |_| {
            rig.tally.calls.add();
            let mut socket = TcpStream::connect(proxy.address()).unwrap();
            // A refusal closes the connection.
            socket.write_all(&unfinished).ok();
            socket
        };
        let _open: Vec<_> = (0..count).map(upload).collect();
        eventually("those that find no room are refused", || proxy.statistic("toolweir.downstream_rq_active") <= most);
    });
    println!("  {count} uploads of 4 MiB at once: {rise} MiB more");
    assert!(count > most && rise < 2 * HELD_MIB);
}

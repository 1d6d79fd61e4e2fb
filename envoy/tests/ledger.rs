//! The ledger in a real etcd, behind a relay that fails, loses and delays the gateway's requests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolweir_seal::{Binding, Digest, Keys, Purpose};
use toolweir_testkit::net::{Endpoint, Etcd, Gateway, Served};
use toolweir_testkit::payments::{self, confirming};
use toolweir_testkit::{Answer, Client, KEY, Reply, Request, Rest, Transport, eventually};

/// The status that a request gets in place of etcd's answer, if any.
type Fault = Box<dyn FnMut(&Request) -> Option<u16> + Send>;

struct Rig {
    etcd: Etcd,
    service: Served<Rest>,
    relay: Served<Rest>,
    fault: Arc<Mutex<Fault>>,
    /// The requests that have not reached etcd, and still may.
    held: Arc<Mutex<Vec<Request>>>,
}

impl Rig {
    fn start() -> Self {
        let etcd = Etcd::start();
        let fault: Arc<Mutex<Fault>> = Arc::new(Mutex::new(Box::new(|_| None)));
        let held: Arc<Mutex<Vec<Request>>> = Arc::default();
        let relay = Rest::new({
            let (endpoint, fault, held) = (endpoint_of(&etcd), fault.clone(), held.clone());
            move |request| {
                let request = Request::post(request.body.clone()).with_target(&request.target);
                if let Some(status) = fault.lock().unwrap()(&request) {
                    held.lock().unwrap().push(request);
                    return Answer::empty(status);
                }
                let reply = endpoint.send(request);
                Answer::bytes(reply.status, "application/json", reply.body)
            }
        });
        Self { etcd, service: Served::start(payments::service()), relay: Served::start(relay), fault, held }
    }

    fn replica(&self) -> Gateway {
        let config = json!({
            "backends": { "bank": { "openapi": "payments.json", "url": self.service.url() } },
            "tools": { "closeAccount": { "effect": "irreversible" } },
            "ledger": { "etcd": self.relay.url() },
        });
        Gateway::with(config).file("payments.json", payments::document()).start()
    }

    fn fail(&self, fault: impl FnMut(&Request) -> Option<u16> + Send + 'static) {
        *self.fault.lock().unwrap() = Box::new(fault);
    }

    /// Lets so many transactions through. From the next one on, every request times out.
    fn stall_after(&self, transactions: usize) {
        let mut seen = 0;
        self.fail(move |request| {
            seen += usize::from(request.target.ends_with("/txn"));
            (seen > transactions).then_some(504)
        });
    }

    fn recover(&self) {
        self.fail(|_| None);
    }

    /// The request that met the stall first. All after it are lost.
    fn take_delayed(&self) -> Request {
        std::mem::take(&mut *self.held.lock().unwrap()).remove(0)
    }

    fn land(&self, request: Request) {
        assert_eq!(endpoint_of(&self.etcd).send(request).status, 200);
    }

    fn entries(&self) -> usize {
        let [key, end] = ["toolweir/ledger/", "toolweir/ledger0"].map(|key| BASE64_STANDARD.encode(key));
        let range = Request::post(json!({ "key": key, "range_end": end }).to_string()).with_target("/v3/kv/range");
        let answer: Value = serde_json::from_slice(&endpoint_of(&self.etcd).send(range).body).unwrap();
        answer["kvs"].as_array().map_or(0, Vec::len)
    }
}

fn endpoint_of(etcd: &Etcd) -> Endpoint {
    Endpoint::new(&format!("http://{}", etcd.addresses[0]))
}

fn ann(gateway: &Gateway) -> Client<Endpoint> {
    gateway.modern().with_header("authorization", "Bearer ann").with_capabilities(json!({ "elicitation": {} }))
}

fn send(gateway: &Gateway, call: &Value) -> Reply {
    ann(gateway).ask("tools/call", call.clone())
}

fn payment(key: &str) -> Value {
    json!({ "name": "pay", "arguments": {}, "_meta": { "toolweir/idempotencyKey": key } })
}

/// A keyed call and a confirmed one.
fn guarded_calls(gateway: &Gateway, name: &str) -> [Value; 2] {
    let close = json!({ "name": "closeAccount", "arguments": { "owner": name } });
    [payment(name), confirming(&close, &send(gateway, &close).result(), "accept")]
}

#[test]
fn a_claim_that_lands_after_its_replica_has_stopped_bars_nobody() {
    let rig = Rig::start();
    let (doomed, other) = (rig.replica(), rig.replica());
    let calls = guarded_calls(&doomed, "a");
    let delayed = calls.each_ref().map(|call| {
        rig.stall_after(0);
        assert!(send(&doomed, call).tool_error().contains("did not run"));
        rig.take_delayed()
    });
    drop(doomed);
    rig.recover();

    for (call, delayed) in calls.iter().zip(delayed) {
        rig.land(delayed);
        send(&other, call).text();
        send(&other, call);
    }
    assert_eq!(rig.service.seen().len(), 2);
}

#[test]
fn a_claim_that_stalls_half_way_is_undone_whenever_it_lands() {
    let rig = Rig::start();
    let (first, other) = (rig.replica(), rig.replica());
    for lands_first in [true, false] {
        for call in guarded_calls(&first, &lands_first.to_string()) {
            let runs = rig.service.seen().len();
            rig.stall_after(1);
            assert!(send(&first, &call).tool_error().contains("did not run"));
            let delayed = rig.take_delayed();
            if lands_first {
                rig.land(delayed.clone());
            }
            eventually("a first try to undo it is lost", || {
                rig.held.lock().unwrap().iter().any(|held| String::from_utf8_lossy(&held.body).contains("delete"))
            });
            rig.recover();
            rig.held.lock().unwrap().clear();
            eventually("it is undone", || rig.entries() == runs);
            rig.land(delayed);

            send(&other, &call).text();
            send(&first, &call);
            assert_eq!(rig.service.seen().len(), runs + 1);
        }
    }
}

#[test]
fn a_result_that_a_stall_kept_from_the_ledger_is_recorded_afterwards() {
    let rig = Rig::start();
    let (first, other) = (rig.replica(), rig.replica());
    rig.stall_after(2);
    let paid = send(&first, &payment("k1")).text();
    eventually("more tries are lost", || rig.held.lock().unwrap().len() > 2);

    rig.recover();

    eventually("it is replayed", || send(&other, &payment("k1")).header("idempotent-replayed").is_some());
    assert_eq!((send(&other, &payment("k1")).text(), rig.service.seen().len()), (paid, 1));
}

#[test]
fn a_call_whose_result_is_too_large_for_etcd_is_known_to_have_run() {
    let rig = Rig::start();
    let gateway = rig.replica();
    rig.fail(|request| (request.body.len() > 2000).then_some(413));
    let mut call = payment("k1");
    call["arguments"]["memo"] = "m".repeat(2000).into();

    send(&gateway, &call).text();

    assert!(send(&gateway, &call).tool_error().contains("already ran"));
}

#[test]
fn a_member_that_is_down_or_has_no_leader_fails_no_call() {
    let rig = Rig::start();
    let gateway = rig.replica();
    let turn = AtomicUsize::default();
    rig.fail(move |_| (turn.fetch_add(1, Ordering::Relaxed) % 3 < 2).then_some(503));

    assert_eq!(send(&gateway, &payment("k1")).text(), send(&gateway, &payment("k1")).text());
    assert_eq!(rig.service.seen().len(), 1);
}

#[test]
fn a_record_that_was_scoped_to_a_token_and_its_cookies_is_still_found() {
    let rig = Rig::start();
    let caller = Digest::of(&[b"authorization", b"Bearer ann", b"cookie", b"lb=one"]);
    let scope = Digest::of(&[b"toolweir", &caller.0, b"pay", b"k1"]);
    let entry = Digest::of(&[b"entry", &scope.0, &[0]]);
    let action = Digest::of(&[b"tools/call", b"pay", &[toolweir_json::Kind::Object as u8], b""]).hex();
    let record =
        json!({ "action": action, "status": 200, "result": { "content": [{ "type": "text", "text": "paid" }] } });
    let binding = Binding { purpose: Purpose::Record, owner: entry };
    let sealed = Keys::parse(KEY).unwrap().seal(binding, u64::MAX, [0; 24], record.to_string().as_bytes());
    let [key, value] = [format!("toolweir/ledger/{}", entry.hex()), sealed].map(|text| BASE64_STANDARD.encode(text));
    rig.land(Request::post(json!({ "key": key, "value": value }).to_string()).with_target("/v3/kv/put"));
    let gateway = rig.replica();

    let repeat = ann(&gateway).with_header("cookie", "lb=one").ask("tools/call", payment("k1"));

    assert_eq!((repeat.text(), rig.service.seen().len()), ("paid".into(), 0));
}

//! No confirmed or keyed call runs twice: across workers, across replicas on one etcd, and when either is killed.

use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Endpoint, Etcd, Gateway, Process, Served, envoy_on, free_address, toolweir};
use toolweir_testkit::payments::{self, confirming};
use toolweir_testkit::{Answer, Client, Gate, Part, Reply, Rest, eventually};
use toolweir_toolchain::envoy;

use crate::support::{PEERS, stdout_of};

/// Envoy with two workers, as a process that can be killed.
struct Replica {
    process: Process,
    endpoint: Endpoint,
    _folder: TempDir,
}

impl Replica {
    fn start(service: &Served<Rest>, ledger: Value) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), free_address());
        let mut config = config(service, json!({ "closeAccount": { "effect": "irreversible" } }));
        (config["ledger"], config["listen"]) = (ledger, address.to_string().into());
        fs::write(folder.path().join("toolweir.yaml"), config.to_string()).unwrap();
        fs::write(folder.path().join("payments.json"), payments::document().to_string()).unwrap();
        stdout_of(toolweir().args(["build", "toolweir.yaml", "--for", "envoy", "--out", "out"]).current_dir(&folder));
        let mut process = Process::spawn(&mut envoy_on(&folder.path().join("out/envoy.yaml"), envoy::CURRENT));
        process.wait_for_port(address);
        Self { process, endpoint: Endpoint::new(&format!("http://{address}/mcp")), _folder: folder }
    }

    fn client(&self) -> Client<Endpoint> {
        let client = Client::modern(self.endpoint.clone()).with_header("authorization", "Bearer ann");
        client.with_capabilities(json!({ "elicitation": {} }))
    }

    fn send(&self, call: &Value) -> Reply {
        self.client().ask("tools/call", call.clone())
    }

    /// The call that confirms closing an account.
    fn closing(&self, owner: &str) -> Value {
        let call = json!({ "name": "closeAccount", "arguments": { "owner": owner } });
        confirming(&call, &self.send(&call).result(), "accept")
    }
}

fn config(service: &Served<Rest>, tools: Value) -> Value {
    let backend = json!({ "openapi": "payments.json", "url": service.url(), "timeout": "5m" });
    json!({ "backends": { "bank": backend }, "tools": tools })
}

fn payment(key: &str) -> Value {
    json!({ "name": "pay", "arguments": { "memo": key }, "_meta": { "toolweir/idempotencyKey": key } })
}

/// A service that takes each call at once, and answers when the gate opens.
fn slow_service(gate: &Gate) -> Served<Rest> {
    let parts = vec![Part::Wait(gate.clone()), Part::Data(b"done".into())];
    Served::start(Rest::always(Answer::stream(200, "text/plain", parts)))
}

/// Sends each of ten keyed and ten confirmed calls eight times at once, spread over the replicas.
fn race(replicas: &[Replica], service: &Rest) {
    for round in 0..10 {
        let name = format!("round-{round}");
        let calls = [payment(&name), replicas[0].closing(&name)];
        thread::scope(|scope| {
            for (replica, call) in
                replicas.iter().cycle().take(8).flat_map(|one| calls.iter().map(move |call| (one, call)))
            {
                scope.spawn(move || replica.send(call));
            }
        });
        assert_eq!(service.seen().len(), 2 * (round + 1), "{:?}", service.seen());
        for replica in replicas {
            assert_eq!(
                replica.send(&calls[0]).result()["structuredContent"],
                json!({ "payment": round + 1, "memo": name })
            );
        }
    }
}

#[test]
fn the_workers_of_one_envoy_run_concurrent_repeats_once() {
    let service = Served::start(payments::service());
    race(&[Replica::start(&service, json!("memory"))], &service);
}

#[test]
fn two_envoys_on_one_etcd_run_concurrent_repeats_once() {
    let (etcd, service) = (Etcd::start(), Served::start(payments::service()));
    race(&[(); 2].map(|()| Replica::start(&service, etcd.ledger())), &service);
}

#[test]
fn a_call_whose_envoy_is_killed_is_not_run_again_by_another() {
    let (etcd, gate) = (Etcd::start(), Gate::default());
    let service = slow_service(&gate);
    let [mut doomed, other] = [(); 2].map(|()| Replica::start(&service, etcd.ledger()));
    let (calls, unused) = ([payment("k1"), doomed.closing("a")], doomed.closing("b"));
    calls.iter().for_each(|call| doomed.endpoint.send_unheard(doomed.client().request("tools/call", call.clone())));
    eventually("the service has both calls", || service.seen().len() == 2);

    doomed.process.kill();
    gate.open();

    assert!(other.send(&calls[0]).tool_error().contains("still running"));
    assert!(other.send(&calls[1]).error_message().contains("has been used"));
    assert_eq!(service.seen().len(), 2);
    assert_eq!(other.send(&unused).text(), "done", "the other replica takes over");
}

#[test]
fn a_call_whose_etcd_is_killed_is_not_run_again_when_it_is_back() {
    let (mut etcd, gate) = (Etcd::start(), Gate::default());
    let service = slow_service(&gate);
    let replicas = [(); 2].map(|()| Replica::start(&service, etcd.ledger()));
    let calls = [payment("k1"), replicas[0].closing("a")];
    thread::scope(|scope| {
        let first = &replicas[0];
        let replies = calls.each_ref().map(|call| scope.spawn(move || first.send(call)));
        eventually("the service has both calls", || service.seen().len() == 2);
        etcd.process.kill();
        gate.open();
        assert_eq!(replies.map(|reply| reply.join().unwrap().text()), ["done"; 2]);
    });

    for call in &calls {
        assert!(replicas[1].send(call).tool_error().contains("ledger is unavailable"));
    }
    assert_eq!(replicas[1].client().call("getRates", json!({})).text(), "done");

    let etcd = Etcd::on(etcd.addresses, etcd.data);
    for replica in &replicas {
        eventually("the result is recorded", || replica.send(&calls[0]).header("idempotent-replayed").is_some());
        assert!(replica.send(&calls[1]).error_message().contains("has been used"));
    }

    // An etcd that has lost its data has lost its leases too, and is another ledger.
    let addresses = etcd.addresses;
    drop(etcd);
    let _empty = Etcd::on(addresses, TempDir::new().unwrap());
    assert_eq!(replicas[0].send(&calls[1]).result()["resultType"], "input_required");
    assert_eq!(service.seen().len(), 3);
    assert_eq!(replicas[0].send(&payment("k2")).text(), "done");
}

#[test]
fn the_python_sdk_confirms_a_call_and_polls_its_task() {
    let service = Served::start(payments::service());
    let task = json!({ "status": "getImport", "state": "/state", "poll": "10ms" });
    let config = config(&service, json!({ "startImport": { "effect": "irreversible", "task": task } }));
    let gateway = Gateway::with(config).file("payments.json", payments::document()).start();

    let printed = stdout_of(PEERS.script("python-v2/task_client.py").args([&gateway.url, "startImport", "{}"]));

    let outcome: Value = serde_json::from_str(&printed).unwrap();
    let prompt = "Run startImport (Start an import)? This cannot be undone.";
    assert_eq!(
        (&outcome["seen"], &outcome["result"]["state"]),
        (&json!([prompt, "working", "completed"]), &json!("done"))
    );
    assert_eq!(service.seen().iter().filter(|request| request.method == "POST").count(), 1);
}
